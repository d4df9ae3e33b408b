//! The C library of Unix.

use std::ffi::{c_int, c_void};
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::NonNull;

use libc::FILE;
pub use libc::clearerr;
use perilune_stdlib::foreign::Access;
use perilune_vm::Str;

use crate::capi::types::Text;

pub fn c_error(number: c_int) -> io::Error {
    io::Error::from_raw_os_error(number)
}

pub fn last_c_error() -> io::Error {
    io::Error::last_os_error()
}

/// Gives the new position, or a negative number.
///
/// # Safety
/// The file is open.
pub unsafe fn seek(file: *mut FILE, offset: i64, origin: c_int) -> libc::off_t {
    // SAFETY: the caller's promise.
    unsafe {
        match libc::fseeko(file, offset as libc::off_t, origin) {
            0 => libc::ftello(file),
            _ => -1,
        }
    }
}

/// Null if the C library has no memory for it, and then the file is closed.
pub fn open_stream(file: impl Into<OwnedFd>, access: Access, _is_text: bool) -> *mut FILE {
    let descriptor = file.into();
    // SAFETY: the descriptor is open.
    let flags = unsafe { libc::fcntl(descriptor.as_raw_fd(), libc::F_GETFL) };
    let mode = match (access, flags & libc::O_APPEND != 0) {
        (Access::Read, _) => c"r",
        (Access::Write, true) => c"a",
        (Access::Both, true) => c"a+",
        (Access::Write, false) => c"w",
        (Access::Both, false) => c"r+",
    };
    // SAFETY: the descriptor is open, and is given up if the stream takes it.
    let stream = unsafe { libc::fdopen(descriptor.as_raw_fd(), mode.as_ptr()) };
    if !stream.is_null() {
        let _ = descriptor.into_raw_fd();
    }
    stream
}

/// From what `system` gives.
pub fn exit_status(status: c_int) -> ExitStatus {
    ExitStatus::from_raw(status)
}

/// The signal that ended a process, or else its exit code.
pub fn ending(status: ExitStatus) -> (Option<c_int>, c_int) {
    (status.signal(), status.code().unwrap_or(status.into_raw()))
}

/// # Safety
/// The library's code is trusted.
pub unsafe fn open_library(path: Str<'_>, is_global: bool) -> Option<NonNull<c_void>> {
    let scope = match is_global {
        true => libc::RTLD_GLOBAL,
        false => libc::RTLD_LOCAL,
    };
    // SAFETY: strings end in a NUL.
    NonNull::new(unsafe { libc::dlopen(path.as_ptr().cast(), libc::RTLD_NOW | scope) })
}

/// # Safety
/// The library is open.
pub unsafe fn find_symbol(library: NonNull<c_void>, name: Str<'_>) -> *mut c_void {
    // SAFETY: the caller's promise, and strings end in a NUL.
    unsafe { libc::dlsym(library.as_ptr(), name.as_ptr().cast()) }
}

/// # Safety
/// It undoes one opening of the library, on which nothing relies any more.
pub unsafe fn close_library(library: NonNull<c_void>) {
    // SAFETY: the caller's promise.
    unsafe { libc::dlclose(library.as_ptr()) };
}

pub fn last_link_error() -> Vec<u8> {
    // SAFETY: the text is null or a C string, and is copied before the next call of the linker.
    unsafe { Text::new(libc::dlerror()) }.bytes().to_vec()
}
