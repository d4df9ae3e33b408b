//! Files on a target that has none, such as `wasm32-unknown-unknown`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, SeekFrom, Write};
use std::path::PathBuf;

use super::{Errno, Opening};
use crate::io::stream::Access;

impl From<Errno> for io::Error {
    fn from(errno: Errno) -> Self {
        Self::other(match errno {
            Errno::BadDescriptor => "Bad file descriptor",
            Errno::IllegalSeek => "Illegal seek",
            Errno::Invalid => "Invalid argument",
            Errno::NameTooLong => "File name too long",
        })
    }
}

fn no_files<T>() -> io::Result<T> {
    let reason = "this platform has no file system";
    Err(io::Error::new(io::ErrorKind::Unsupported, reason))
}

pub fn error_number(_: &io::Error) -> i32 {
    0
}

pub(crate) fn is_out_of_descriptors(_: &io::Error) -> bool {
    false
}

pub(super) fn native_str(bytes: &[u8]) -> Option<&OsStr> {
    str::from_utf8(bytes).ok().map(OsStr::new)
}

pub(crate) fn open(_: &OsStr, _: Access, _: Opening) -> io::Result<File> {
    no_files()
}

pub(crate) fn is_ordinary(_: &File) -> bool {
    false
}

pub(crate) fn remove(_: &OsStr) -> io::Result<()> {
    no_files()
}

pub(crate) fn rename(_: &OsStr, _: &OsStr) -> io::Result<()> {
    no_files()
}

pub(crate) fn temporary_file() -> io::Result<File> {
    no_files()
}

pub(crate) fn temporary_name() -> io::Result<PathBuf> {
    no_files()
}

pub(crate) fn duplicate_input() -> io::Result<File> {
    no_files()
}

pub(crate) fn read_input(bytes: &mut [u8]) -> io::Result<usize> {
    io::stdin().read(bytes)
}

pub(crate) fn write_standard(mut stream: impl Write, bytes: &[u8]) -> io::Result<usize> {
    stream.write_all(bytes)?;
    stream.flush().map(|()| bytes.len())
}

pub(crate) fn seek_standard<T>(_: T, _: SeekFrom) -> io::Result<u64> {
    Err(Errno::IllegalSeek.into())
}
