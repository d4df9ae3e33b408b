//! What the libraries need from the operating system beyond `std::fs`.

#[cfg(not(unix))]
mod portable;
#[cfg(unix)]
mod unix;

use std::fs::{File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;
use std::process::Command;

#[cfg(not(unix))]
pub(crate) use self::portable::*;
#[cfg(unix)]
pub(crate) use self::unix::*;

/// The errors that a C library would report without asking the system.
#[derive(Clone, Copy)]
pub(crate) enum Errno {
    BadDescriptor,
    IllegalSeek,
    Invalid,
    NameTooLong,
}

/// No system takes a longer path or command, and `std` would copy it with no way to fail.
const MAX_NAME_LENGTH: usize = 1 << 20;

/// A script's string as a path, command or variable name.
pub(crate) fn os_str(bytes: &[u8]) -> io::Result<&std::ffi::OsStr> {
    if bytes.len() > MAX_NAME_LENGTH {
        return Err(Errno::NameTooLong.into());
    }
    native_str(bytes)
        .filter(|_| !bytes.contains(&0))
        .ok_or_else(|| Errno::Invalid.into())
}

/// The system's own words for an error, like `strerror`.
pub fn error_text(error: &io::Error) -> String {
    let mut text = error.to_string();
    text.truncate(text.rfind(" (os error ").unwrap_or(text.len()));
    text
}

/// The system's shell, set to run `command`.
pub(crate) fn shell(command: &[u8]) -> io::Result<Command> {
    os_str(command).map(shell_command)
}

/// A new, empty file with an unguessable name, which only its owner can open.
pub(crate) fn create_temporary() -> io::Result<(File, PathBuf)> {
    let name = format!(
        "lua_{:016x}",
        RandomState::new().hash_one(std::process::id())
    );
    let path = std::env::temp_dir().join(name);
    let mut options = OpenOptions::new();
    options.read(true).write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    Ok((options.open(&path)?, path))
}
