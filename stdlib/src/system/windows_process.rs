//! Commands and time on Windows, as its C library shows them to `lua.exe`.
#![allow(unsafe_code)]

use std::ffi::{OsStr, c_int, c_long};
use std::os::windows::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, io};

use crate::os::calendar::{Date, Zone};

unsafe extern "C" {
    /// The milliseconds since the process started.
    safe fn clock() -> c_long;
    safe fn _localtime64(time: &i64) -> *const libc::tm;
    safe fn _mktime64(fields: &mut libc::tm) -> i64;
    fn wcsftime(text: *mut u16, room: usize, format: *const u16, fields: &libc::tm) -> usize;
}

pub(crate) fn shell(command: &OsStr, _is_c_program: bool) -> Command {
    let mut shell = Command::new(env::var_os("COMSPEC").unwrap_or("cmd.exe".into()));
    // This shell does its own splitting, which the usual quoting would upset.
    shell.arg("/c").raw_arg(command);
    shell
}

/// C's own `system` takes no UTF-8, and does no more than this.
pub(crate) fn run_as_c(command: &OsStr) -> io::Result<ExitStatus> {
    shell(command, true).status()
}

/// Only Unix starts a call again after a signal.
pub fn let_ctrl_c_end_waits() -> io::Result<()> {
    Ok(())
}

pub(crate) fn fatal_signal(_: ExitStatus) -> Option<i32> {
    None
}

/// As for C's `clock` here, it is the time since the process started, but finer.
pub(crate) fn processor_time() -> Duration {
    static FIRST_USE: LazyLock<(Duration, Instant)> = LazyLock::new(|| {
        let age = Duration::from_millis(clock().try_into().unwrap_or(0));
        (age, Instant::now())
    });
    FIRST_USE.0 + FIRST_USE.1.elapsed()
}

/// The local time zone as it is at `time`, which C knows only from 1970 to 3000.
pub(crate) fn local_zone(time: i64) -> Option<Zone> {
    // SAFETY: the result is null, or this thread's own buffer, filled in.
    let fields = unsafe { *_localtime64(&time).as_ref()? };
    let (mut name, format) = ([0; 128], b"%Z\0".map(u16::from));
    // SAFETY: it writes at most that many units, the format ends in NUL, and the fields are in range.
    unsafe { wcsftime(name.as_mut_ptr(), name.len(), format.as_ptr(), &fields) };
    // The length that Wine gives is one too few.
    let length = name.iter().position(|&unit| unit == 0)?;
    Some(Zone {
        offset: Date::from_c(&fields).universal_time() - time,
        is_summer_time: fields.tm_isdst > 0,
        name: String::from_utf16_lossy(&name[..length]),
    })
}

/// The time at which local clocks show `date`.
pub(crate) fn local_time(date: &Date, is_summer_time: Option<bool>) -> Option<i64> {
    // SAFETY: a `tm` holds only integers.
    let mut fields = unsafe { std::mem::zeroed() };
    date.to_c(&mut fields)?;
    fields.tm_isdst = is_summer_time.map_or(-1, c_int::from);
    Some(_mktime64(&mut fields)).filter(|&time| time != -1)
}
