//! Ctrl-C and closed pipes.
//!
//! The handler is installed directly, since a thread that waited for signals would slow start-up.

use std::{
    ffi::c_int,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use perilune::Interrupter;

static INTERRUPTER: OnceLock<Interrupter> = OnceLock::new();
static IS_FINAL: AtomicBool = AtomicBool::new(false);

pub fn set_interrupter(interrupter: Interrupter) {
    INTERRUPTER.get_or_init(|| interrupter);
}

/// From now on, scripts cannot catch the error that Ctrl-C causes.
pub fn make_interrupts_final() {
    IS_FINAL.store(true, Ordering::Relaxed);
}

/// Rust ignores SIGPIPE. With the default back, `perilune script.lua | head` ends quietly.
pub fn end_on_closed_pipe() {
    #[cfg(unix)]
    set_handler(libc::SIGPIPE, None);
}

/// While `body` runs, Ctrl-C interrupts the script, and a second one ends the process.
pub fn interruptible<R>(body: impl FnOnce() -> R) -> R {
    set_handler(libc::SIGINT, Some(on_interrupt));
    let result = body();
    set_handler(libc::SIGINT, None);
    // One that came too late must not hit the next chunk or a finalizer.
    if let Some(interrupter) = INTERRUPTER.get() {
        interrupter.clear();
    }
    result
}

extern "C" fn on_interrupt(signal: c_int) {
    set_handler(signal, None);
    match INTERRUPTER.get() {
        Some(interrupter) if IS_FINAL.load(Ordering::Relaxed) => interrupter.interrupt(),
        Some(interrupter) => interrupter.raise_error(),
        None => {}
    }
}

/// `None` restores the default action.
fn set_handler(signal: c_int, handler: Option<extern "C" fn(c_int)>) {
    let handler = handler.map_or(libc::SIG_DFL, |handler| handler as libc::sighandler_t);
    // SAFETY: all zeros is a valid `sigaction`, and the only handler, `on_interrupt`, makes just
    // this call and atomic accesses, which are safe in a signal handler.
    #[cfg(unix)]
    unsafe {
        // Unlike `signal`, this does not restart system calls, so a blocked read wakes up.
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler;
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
    // SAFETY: as above.
    #[cfg(not(unix))]
    unsafe {
        libc::signal(signal, handler);
    }
}
