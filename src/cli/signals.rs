//! Ctrl-C. While a script runs, the first interrupts it. Any other ends the process.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};

use perilune::Interrupter;

use super::failure::Outcome;

static INTERRUPTER: OnceLock<Interrupter> = OnceLock::new();
static ENDS_PROCESS: AtomicBool = AtomicBool::new(true);

/// `is_catchable` says whether `pcall` stops the error that Ctrl-C causes.
#[cfg(any(unix, windows))]
pub fn install(interrupter: Interrupter, is_catchable: bool) -> Outcome {
    use signal_hook::{consts::SIGINT, flag};

    let (request, value) = interrupter.as_flag(is_catchable);
    INTERRUPTER.get_or_init(|| interrupter);
    // The actions run in this order.
    flag::register_conditional_default(SIGINT, &ENDS_PROCESS)
        .and_then(|_| flag::register(SIGINT, &ENDS_PROCESS))
        .and_then(|_| flag::register_usize(SIGINT, request, value))
        .and_then(|_| perilune_stdlib::process::let_ctrl_c_end_waits())
        .map_err(|error| super::Failure::io("handle", b"Ctrl-C", &error))
}

/// The platform has no signals.
#[cfg(not(any(unix, windows)))]
pub fn install(_: Interrupter, _: bool) -> Outcome {
    Ok(())
}

pub fn interruptible<R>(body: impl FnOnce() -> R) -> R {
    ENDS_PROCESS.store(false, Ordering::SeqCst);
    let result = body();
    ENDS_PROCESS.store(true, Ordering::SeqCst);
    // One that came too late must not hit the next chunk or a finalizer.
    if let Some(interrupter) = INTERRUPTER.get() {
        interrupter.clear();
    }
    result
}
