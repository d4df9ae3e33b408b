//! What `std` alone can do, for systems other than Unix: local time is UTC, names are UTF-8,
//! and the processor clock is a wall clock.

use std::ffi::OsStr;
use std::io::{self, SeekFrom};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::Errno;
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

pub(super) fn shell_command(command: &OsStr) -> Command {
    let mut shell = Command::new("cmd");
    shell.arg("/C");
    // This shell does its own splitting, which the usual quoting would upset.
    #[cfg(windows)]
    std::os::windows::process::CommandExt::raw_arg(&mut shell, command);
    #[cfg(not(windows))]
    shell.arg(command);
    shell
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
