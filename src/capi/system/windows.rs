//! The C library of Windows.

use std::ffi::{c_char, c_int, c_void};
use std::io;
use std::os::windows::io::{AsRawHandle, IntoRawHandle, OwnedHandle};
use std::os::windows::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::{self, NonNull};

use libc::FILE;
use perilune_stdlib::foreign::{Access, system_text};
pub use perilune_stdlib::foreign::{c_error, last_c_error};
use perilune_vm::Str;

unsafe extern "C" {
    pub fn clearerr(file: *mut FILE);
    fn _fseeki64(file: *mut FILE, offset: i64, origin: c_int) -> c_int;
    fn _ftelli64(file: *mut FILE) -> i64;
}

#[link(name = "kernel32")]
unsafe extern "system" {
    fn LoadLibraryW(path: *const u16) -> *mut c_void;
    fn GetProcAddress(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn FreeLibrary(library: *mut c_void) -> c_int;
}

/// Gives the new position, or a negative number.
///
/// # Safety
/// The file is open.
pub unsafe fn seek(file: *mut FILE, offset: i64, origin: c_int) -> i64 {
    // SAFETY: the caller's promise.
    unsafe {
        match _fseeki64(file, offset, origin) {
            0 => _ftelli64(file),
            _ => -1,
        }
    }
}

/// Null if the C library has no room for it, and then the file is closed. A handle that was opened
/// to append does so by itself.
pub fn open_stream(file: impl Into<OwnedHandle>, access: Access, is_text: bool) -> *mut FILE {
    let handle = file.into();
    let form = if is_text {
        libc::O_TEXT
    } else {
        libc::O_BINARY
    };
    let mode = match access {
        Access::Read => c"r",
        Access::Write => c"w",
        Access::Both => c"r+",
    };
    // SAFETY: the handle is open. It is given up to the descriptor, and that to the stream.
    unsafe {
        let descriptor = libc::open_osfhandle(handle.as_raw_handle() as isize, form);
        if descriptor == -1 {
            return ptr::null_mut();
        }
        let _ = handle.into_raw_handle();
        let stream = libc::fdopen(descriptor, mode.as_ptr());
        if stream.is_null() {
            libc::close(descriptor);
        }
        stream
    }
}

/// From what `system` gives.
pub fn exit_status(status: c_int) -> ExitStatus {
    ExitStatus::from_raw(status.cast_unsigned())
}

/// No signal, and the exit code.
pub fn ending(status: ExitStatus) -> (Option<c_int>, c_int) {
    (None, status.code().unwrap_or(-1))
}

/// Each library names those that it imports from, so none is global.
///
/// # Safety
/// The library's code is trusted.
pub unsafe fn open_library(path: Str<'_>, _is_global: bool) -> Option<NonNull<c_void>> {
    let path: Vec<_> = String::from_utf8_lossy(&path)
        .encode_utf16()
        .chain([0])
        .collect();
    // SAFETY: the string ends in a NUL.
    NonNull::new(unsafe { LoadLibraryW(path.as_ptr()) })
}

/// # Safety
/// The library is open.
pub unsafe fn find_symbol(library: NonNull<c_void>, name: Str<'_>) -> *mut c_void {
    // SAFETY: the caller's promise, and strings end in a NUL.
    unsafe { GetProcAddress(library.as_ptr(), name.as_ptr().cast()) }
}

/// # Safety
/// It undoes one opening of the library, on which nothing relies any more.
pub unsafe fn close_library(library: NonNull<c_void>) {
    // SAFETY: the caller's promise.
    unsafe { FreeLibrary(library.as_ptr()) };
}

pub fn last_link_error() -> Vec<u8> {
    system_text(&io::Error::last_os_error()).into()
}
