//! Commands, signals and time on Unix.
#![allow(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use crate::os::calendar::{Date, Zone};

/// The system's shell, set to run `command`.
///
/// Rust ignores SIGPIPE for its own sake, so `Command` gives a child the default. A C program that
/// ignores it means to, and its children do too.
pub(crate) fn shell(command: &OsStr, is_c_program: bool) -> Command {
    let mut text = OsString::new();
    if is_c_program && action_of(libc::SIGPIPE).sa_sigaction == libc::SIG_IGN {
        text.push("trap '' PIPE; ");
    }
    text.push(command);
    let mut shell = Command::new("/bin/sh");
    shell.arg0("sh").arg("-c").arg(text);
    shell
}

/// C's `system`, during which the keyboard's signals reach only the command.
#[cfg(not(any(target_os = "ios", target_os = "tvos")))]
pub(crate) fn run_as_c(command: &OsStr) -> io::Result<ExitStatus> {
    let command = std::ffi::CString::new(command.as_encoded_bytes())?;
    // SAFETY: the string ends in NUL, and outlives the call.
    match unsafe { libc::system(command.as_ptr()) } {
        -1 => Err(io::Error::last_os_error()),
        status => Ok(ExitStatus::from_raw(status)),
    }
}

/// These systems forbid `system`.
#[cfg(any(target_os = "ios", target_os = "tvos"))]
pub(crate) fn run_as_c(command: &OsStr) -> io::Result<ExitStatus> {
    shell(command, true).status()
}

fn action_of(signal: libc::c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

/// Has a read or write that waits return once the handler of SIGINT has run, and not start again.
pub fn let_ctrl_c_end_waits() -> io::Result<()> {
    let mut action = action_of(libc::SIGINT);
    action.sa_flags &= !libc::SA_RESTART;
    // SAFETY: the handler is the one that is installed already.
    match unsafe { libc::sigaction(libc::SIGINT, &action, std::ptr::null_mut()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub(crate) fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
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
    Some(Zone {
        offset: Date::from_c(&fields).universal_time() - time,
        is_summer_time: fields.tm_isdst > 0,
        name: String::from_utf8_lossy(&name[..length]).into_owned(),
    })
}

/// The time at which local clocks show `date`.
pub(crate) fn local_time(date: &Date, is_summer_time: Option<bool>) -> Option<i64> {
    let mut fields = blank_fields();
    date.to_c(&mut fields)?;
    fields.tm_isdst = is_summer_time.map_or(-1, i32::from);
    // SAFETY: the pointer comes from a reference, and `mktime` accepts any field values.
    let time = unsafe { libc::mktime(&mut fields) };
    i128::from(time).try_into().ok().filter(|&time| time != -1)
}
