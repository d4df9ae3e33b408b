//! System calls on Unix. This is the only `unsafe` code in the libraries.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::Errno;
use crate::os::calendar::{C_BASE_YEAR, Date, Zone};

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

pub(crate) fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

pub(super) fn native_str(bytes: &[u8]) -> Option<&OsStr> {
    Some(OsStr::from_bytes(bytes))
}

pub(super) fn shell_command(command: &OsStr) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg0("sh").arg("-c").arg(command);
    shell
}

pub(crate) fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Seeks in a standard stream through a duplicate, which shares its position.
pub(crate) fn seek_standard(stream: impl AsFd, target: SeekFrom) -> io::Result<u64> {
    File::from(stream.as_fd().try_clone_to_owned()?).seek(target)
}

pub(crate) fn processor_time() -> Duration {
    // SAFETY: a `timespec` holds only integers, and `clock_gettime` writes only to the one given.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn blank_fields() -> libc::tm {
    // SAFETY: a `tm` holds integers and a pointer that may be null.
    unsafe { std::mem::zeroed() }
}

/// The local time zone as it is at `time`.
pub(crate) fn local_zone(time: i64) -> Option<Zone> {
    let seconds: libc::time_t = i128::from(time).try_into().ok()?;
    let mut fields = blank_fields();
    // SAFETY: both pointers come from references, and `localtime_r` keeps neither.
    if unsafe { libc::localtime_r(&seconds, &mut fields) }.is_null() {
        return None;
    }
    let mut name = [0_u8; 64];
    // SAFETY: `strftime` writes at most the given size, the format ends in NUL, and
    // `localtime_r` has filled `fields`.
    let length = unsafe {
        libc::strftime(
            name.as_mut_ptr().cast(),
            name.len(),
            c"%Z".as_ptr(),
            &fields,
        )
    };
    let date = Date {
        year: i64::from(fields.tm_year) + C_BASE_YEAR,
        month: i64::from(fields.tm_mon) + 1,
        day: fields.tm_mday.into(),
        hour: fields.tm_hour.into(),
        minute: fields.tm_min.into(),
        second: fields.tm_sec.into(),
    };
    Some(Zone {
        offset: date.universal_time() - time,
        is_summer_time: fields.tm_isdst > 0,
        name: String::from_utf8_lossy(&name[..length]).into_owned(),
    })
}

/// The time at which local clocks show `date`.
pub(crate) fn local_time(date: &Date, is_summer_time: Option<bool>) -> Option<i64> {
    let mut fields = blank_fields();
    fields.tm_year = (date.year - C_BASE_YEAR).try_into().ok()?;
    fields.tm_mon = (date.month - 1).try_into().ok()?;
    fields.tm_mday = date.day.try_into().ok()?;
    fields.tm_hour = date.hour.try_into().ok()?;
    fields.tm_min = date.minute.try_into().ok()?;
    fields.tm_sec = date.second.try_into().ok()?;
    fields.tm_isdst = is_summer_time.map_or(-1, i32::from);
    // SAFETY: the pointer comes from a reference, and `mktime` accepts any field values.
    let time = unsafe { libc::mktime(&mut fields) };
    i128::from(time).try_into().ok().filter(|&time| time != -1)
}
