//! Files on Unix and WASI.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, SeekFrom};
use std::os::fd::AsFd;
#[cfg(unix)]
use std::os::unix::ffi::OsStrExt;
#[cfg(target_os = "wasi")]
use std::os::wasi::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags};

use super::{Errno, Opening};
use crate::io::stream::Access;

impl From<Errno> for io::Error {
    fn from(errno: Errno) -> Self {
        Self::from_raw_os_error(match errno {
            Errno::BadDescriptor => libc::EBADF,
            Errno::IllegalSeek => libc::ESPIPE,
            Errno::Invalid => libc::EINVAL,
            Errno::NameTooLong => libc::ENAMETOOLONG,
        })
    }
}

/// C's `errno` for an error, or 0.
pub fn error_number(error: &io::Error) -> i32 {
    error.raw_os_error().unwrap_or(0)
}

pub(crate) fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

pub(super) fn native_str(bytes: &[u8]) -> Option<&OsStr> {
    Some(OsStr::from_bytes(bytes))
}

/// Unlike `std`, this returns when a signal cuts its wait short.
pub(crate) fn open(path: &OsStr, access: Access, opening: Opening) -> io::Result<File> {
    let direction = match access {
        Access::Read => OFlags::RDONLY,
        Access::Write => OFlags::WRONLY,
        Access::Both => OFlags::RDWR,
    };
    let effect = match opening {
        Opening::Existing => OFlags::empty(),
        Opening::Emptied => OFlags::CREATE | OFlags::TRUNC,
        Opening::Appending => OFlags::CREATE | OFlags::APPEND,
    };
    // WASI takes an empty name for that of the current folder.
    if path.is_empty() {
        return Err(rustix::io::Errno::NOENT.into());
    }
    let flags = direction | effect | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::from_raw_mode(0o666))?.into())
}

/// Whether it is no pipe, device or folder.
pub(crate) fn is_ordinary(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file())
}

pub(crate) fn remove(path: &OsStr) -> io::Result<()> {
    match fs::symlink_metadata(path)?.is_dir() {
        true => fs::remove_dir(path),
        false => fs::remove_file(path),
    }
}

pub(crate) fn rename(old: &OsStr, new: &OsStr) -> io::Result<()> {
    fs::rename(old, new)
}

fn temporary_folder() -> PathBuf {
    match cfg!(target_os = "wasi") {
        // `std` panics when asked there.
        true => std::env::var_os("TMPDIR").map_or("/tmp".into(), PathBuf::from),
        false => std::env::temp_dir(),
    }
}

pub(crate) fn temporary_file() -> io::Result<File> {
    tempfile::tempfile_in(temporary_folder())
}

/// The file is made, so that no other user can take the name.
pub(crate) fn temporary_name() -> io::Result<PathBuf> {
    let file = tempfile::NamedTempFile::with_prefix_in("lua_", temporary_folder())?;
    Ok(file.keep()?.1)
}

pub(crate) fn duplicate_input() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

pub(crate) fn read_input(bytes: &mut [u8]) -> io::Result<usize> {
    Ok(rustix::io::read(io::stdin(), bytes)?)
}

pub(crate) fn write_standard(stream: impl AsFd, bytes: &[u8]) -> io::Result<usize> {
    Ok(rustix::io::write(stream, bytes)?)
}

pub(crate) fn seek_standard(stream: impl AsFd, target: SeekFrom) -> io::Result<u64> {
    let target = match target {
        SeekFrom::Start(offset) => rustix::fs::SeekFrom::Start(offset),
        SeekFrom::Current(offset) => rustix::fs::SeekFrom::Current(offset),
        SeekFrom::End(offset) => rustix::fs::SeekFrom::End(offset),
    };
    Ok(rustix::fs::seek(stream, target)?)
}
