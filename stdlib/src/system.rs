//! What the libraries need from the operating system beyond `std`. Each system has one module for
//! files, and one for commands and time.

#[cfg(not(any(unix, windows, target_os = "wasi")))]
mod bare_files;
#[cfg(not(any(unix, windows)))]
mod bare_process;
#[cfg(any(unix, target_os = "wasi"))]
mod posix_files;
#[cfg(unix)]
mod unix_process;
#[cfg(windows)]
mod windows_files;
#[cfg(windows)]
mod windows_process;

use std::io;

#[cfg(not(any(unix, windows, target_os = "wasi")))]
pub use self::bare_files::*;
#[cfg(not(any(unix, windows)))]
pub use self::bare_process::*;
#[cfg(any(unix, target_os = "wasi"))]
pub use self::posix_files::*;
#[cfg(unix)]
pub use self::unix_process::*;
#[cfg(windows)]
pub use self::{windows_files::*, windows_process::*};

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

/// C's words for an error, as from `strerror`.
pub fn error_text(error: &io::Error) -> String {
    #[cfg(windows)]
    if let Some(text) = c_error_text(error) {
        return text;
    }
    system_text(error)
}

/// The system's own words, which only on Windows are not C's.
pub fn system_text(error: &io::Error) -> String {
    let mut text = error.to_string();
    text.truncate(text.rfind(" (os error ").unwrap_or(text.len()));
    text
}
