//! Keeping the panics of a host's code out of work that cannot be left part way.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs the host's code, and stops any panic. The panic hook has reported that already.
pub fn contain(work: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
        discard_panic(payload);
    }
}

/// Drops a payload, which is the host's code too. One that goes on panicking is leaked.
#[cold]
pub fn discard_panic(mut payload: Box<dyn Any + Send>) {
    for _ in 0..2 {
        match catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            Ok(()) => return,
            Err(further) => payload = further,
        }
    }
    std::mem::forget(payload);
}

/// A value of the host's whose `Drop` cannot unwind into the VM.
pub struct Contained<T>(pub Option<T>);

impl<T> Drop for Contained<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(value) = self.0.take() {
            contain(|| drop(value));
        }
    }
}
