//! What `std` alone can do, for systems other than Unix: local time is UTC, names are UTF-8,
//! and the processor clock is a wall clock.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, SeekFrom, Write};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::{Errno, Opening};
use crate::io::stream::Access;
use crate::os::calendar::{Date, Zone};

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

/// `std` has no portable kind for this error.
pub(crate) fn is_out_of_descriptors(_: &io::Error) -> bool {
    false
}

pub(super) fn native_str(bytes: &[u8]) -> Option<&OsStr> {
    str::from_utf8(bytes).ok().map(OsStr::new)
}

pub(crate) fn open(path: &OsStr, access: Access, opening: Opening) -> io::Result<File> {
    File::options()
        .read(access != Access::Write)
        .write(access != Access::Read)
        .create(opening != Opening::Existing)
        .truncate(opening == Opening::Emptied)
        .append(opening == Opening::Appending)
        .open(path)
}

pub(crate) fn shell(command: &OsStr, _is_c_program: bool) -> Command {
    let mut shell = Command::new("cmd");
    shell.arg("/C");
    // This shell does its own splitting, which the usual quoting would upset.
    #[cfg(windows)]
    std::os::windows::process::CommandExt::raw_arg(&mut shell, command);
    #[cfg(not(windows))]
    shell.arg(command);
    shell
}

pub(crate) fn run_as_c(command: &OsStr) -> io::Result<ExitStatus> {
    shell(command, true).status()
}

/// Only Unix starts a call again after a signal.
pub fn let_ctrl_c_end_waits() -> io::Result<()> {
    Ok(())
}

pub(crate) fn duplicate_input() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn read_input(bytes: &mut [u8]) -> io::Result<usize> {
    io::stdin().read(bytes)
}

pub(crate) fn write_standard(mut stream: impl Write, bytes: &[u8]) -> io::Result<usize> {
    stream.write_all(bytes)?;
    stream.flush().map(|()| bytes.len())
}

pub(crate) fn fatal_signal(_: ExitStatus) -> Option<i32> {
    None
}

pub(crate) fn seek_standard<T>(_: T, _: SeekFrom) -> io::Result<u64> {
    Err(Errno::IllegalSeek.into())
}

pub(crate) fn processor_time() -> Duration {
    static FIRST_USE: LazyLock<Instant> = LazyLock::new(Instant::now);
    FIRST_USE.elapsed()
}

pub(crate) fn local_zone(_: i64) -> Option<Zone> {
    Some(Zone::universal())
}

pub(crate) fn local_time(date: &Date, _: Option<bool>) -> Option<i64> {
    Some(date.universal_time())
}
