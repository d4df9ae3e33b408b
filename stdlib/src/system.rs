//! What the libraries need from the operating system beyond `std::fs`.

#[cfg(not(unix))]
mod portable;
#[cfg(unix)]
mod unix;

use std::io;

#[cfg(not(unix))]
pub use self::portable::*;
#[cfg(unix)]
pub use self::unix::*;

/// The errors that a C library would report without asking the system.
#[derive(Clone, Copy)]
pub(crate) enum Errno {
    BadDescriptor,
    IllegalSeek,
    Invalid,
    NameTooLong,
}

/// What opening does to a file. All but the first make one that is missing.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opening {
    Existing,
    Emptied,
    Appending,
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
