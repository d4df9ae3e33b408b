//! Files on Windows, as its C library shows them to `lua.exe`, but with names in UTF-8.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int};
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::PathBuf;

use windows_sys::Win32::Foundation as win32;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_SHARE_READ, FILE_SHARE_WRITE, FILE_TYPE_DISK, GetFileType,
};

use super::{Errno, Opening};
use crate::io::stream::Access;

unsafe extern "C" {
    safe fn _errno() -> *mut c_int;
    fn _wremove(path: *const u16) -> c_int;
    fn _wrename(old: *const u16, new: *const u16) -> c_int;
}

/// An `io::Error` holds the system's codes, which are not C's.
#[derive(Debug, thiserror::Error)]
#[error("{}", describe(*.0))]
struct CError(c_int);

fn describe(number: c_int) -> String {
    // SAFETY: any number gives a C string, which lasts until this thread's next call.
    let text = unsafe { CStr::from_ptr(libc::strerror(number)) };
    text.to_string_lossy().into()
}

pub fn c_error(number: c_int) -> io::Error {
    let kind = match number {
        libc::EPIPE => ErrorKind::BrokenPipe,
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, CError(number))
}

/// What `errno` holds.
pub fn last_c_error() -> io::Error {
    // SAFETY: it is the address of this thread's `errno`.
    c_error(unsafe { *_errno() })
}

impl From<Errno> for io::Error {
    fn from(errno: Errno) -> Self {
        c_error(match errno {
            Errno::BadDescriptor => libc::EBADF,
            Errno::IllegalSeek => libc::ESPIPE,
            Errno::Invalid => libc::EINVAL,
            Errno::NameTooLong => libc::ENAMETOOLONG,
        })
    }
}

/// C's `errno` for an error, or 0.
pub fn error_number(error: &io::Error) -> i32 {
    if let Some(&CError(number)) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
        return number;
    }
    let Some(code) = error.raw_os_error() else {
        return 0;
    };
    match (code.cast_unsigned(), error.kind()) {
        (win32::ERROR_TOO_MANY_OPEN_FILES, _) => libc::EMFILE,
        (win32::ERROR_INVALID_HANDLE, _) => libc::EBADF,
        (win32::ERROR_NOT_SAME_DEVICE, _) => libc::EXDEV,
        (win32::ERROR_DIR_NOT_EMPTY, _) => libc::ENOTEMPTY,
        (win32::ERROR_BAD_PATHNAME | win32::ERROR_FILENAME_EXCED_RANGE, _)
        | (_, ErrorKind::NotFound) => libc::ENOENT,
        // These include a file that another process has locked, or does not share.
        (win32::ERROR_WRITE_PROTECT..=win32::ERROR_SHARING_BUFFER_EXCEEDED, _)
        | (_, ErrorKind::PermissionDenied) => libc::EACCES,
        (_, ErrorKind::AlreadyExists) => libc::EEXIST,
        (_, ErrorKind::StorageFull) => libc::ENOSPC,
        (_, ErrorKind::OutOfMemory) => libc::ENOMEM,
        (_, ErrorKind::BrokenPipe) => libc::EPIPE,
        _ => libc::EINVAL,
    }
}

pub(super) fn c_error_text(error: &io::Error) -> Option<String> {
    let number = error_number(error);
    (number != 0).then(|| describe(number))
}

pub(crate) fn is_out_of_descriptors(error: &io::Error) -> bool {
    error_number(error) == libc::EMFILE
}

pub(super) fn native_str(bytes: &[u8]) -> Option<&OsStr> {
    str::from_utf8(bytes).ok().map(OsStr::new)
}

pub(crate) fn open(path: &OsStr, access: Access, opening: Opening) -> io::Result<File> {
    let file = File::options()
        .read(access != Access::Write)
        .write(access != Access::Read)
        .create(opening != Opening::Existing)
        .truncate(false)
        .append(opening == Opening::Appending)
        .share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE)
        .open(path)?;
    // A device such as NUL cannot be emptied.
    if opening == Opening::Emptied && is_ordinary(&file) {
        file.set_len(0)?;
    }
    Ok(file)
}

/// Whether it is no pipe or device. Metadata would call a pipe a file.
pub(crate) fn is_ordinary(file: &File) -> bool {
    // SAFETY: the handle is open.
    unsafe { GetFileType(file.as_raw_handle()) == FILE_TYPE_DISK }
}

fn wide(text: &OsStr) -> Vec<u16> {
    text.encode_wide().chain([0]).collect()
}

fn check(status: c_int) -> io::Result<()> {
    (status == 0).then_some(()).ok_or_else(last_c_error)
}

pub(crate) fn remove(path: &OsStr) -> io::Result<()> {
    let path = wide(path);
    // SAFETY: the string ends in NUL, and outlives the call.
    check(unsafe { _wremove(path.as_ptr()) })
}

/// It fails if `new` exists.
pub(crate) fn rename(old: &OsStr, new: &OsStr) -> io::Result<()> {
    let (old, new) = (wide(old), wide(new));
    // SAFETY: both strings end in NUL, and outlive the call.
    check(unsafe { _wrename(old.as_ptr(), new.as_ptr()) })
}

pub(crate) fn temporary_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// No file stays, so that another can be renamed to it. The folder is the user's own.
pub(crate) fn temporary_name() -> io::Result<PathBuf> {
    Ok(tempfile::NamedTempFile::with_prefix("lua_")?.path().into())
}

fn duplicate(stream: impl AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}

pub(crate) fn duplicate_input() -> io::Result<File> {
    duplicate(io::stdin())
}

/// `std` turns a console's UTF-16 into UTF-8, but would read ahead in a file.
pub(crate) fn read_input(bytes: &mut [u8]) -> io::Result<usize> {
    match io::stdin().is_terminal() {
        true => io::stdin().read(bytes),
        false => duplicate_input()?.read(bytes),
    }
}

/// A console takes only valid UTF-8.
pub(crate) fn write_standard(mut stream: impl Write, bytes: &[u8]) -> io::Result<usize> {
    stream.write_all(bytes)?;
    stream.flush().map(|()| bytes.len())
}

pub(crate) fn seek_standard(stream: impl AsHandle, target: SeekFrom) -> io::Result<u64> {
    let file = Some(duplicate(stream)?).filter(is_ordinary);
    file.ok_or(Errno::IllegalSeek)?.seek(target)
}
