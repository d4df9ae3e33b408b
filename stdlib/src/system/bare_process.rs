//! Commands and time on a target with no processes and no time zones, such as WebAssembly.

use std::ffi::OsStr;
use std::io;
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::time::Duration;

use perilune_bytecode::clock::Instant;

use crate::os::calendar::{Date, Zone};

/// Starting it fails.
pub(crate) fn shell(command: &OsStr, _is_c_program: bool) -> Command {
    Command::new(command)
}

pub(crate) fn run_as_c(command: &OsStr) -> io::Result<ExitStatus> {
    shell(command, true).status()
}

pub fn let_ctrl_c_end_waits() -> io::Result<()> {
    Ok(())
}

pub(crate) fn fatal_signal(_: ExitStatus) -> Option<i32> {
    None
}

/// The time that has passed stands in for it.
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
