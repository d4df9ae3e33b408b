//! The way back into a VM for a future that the VM is polling.
#![allow(unsafe_code)]

use std::fmt;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use super::{Scope, State, lock};
use crate::error::{Error, Result};

/// Lets the future of a host function use the VM between its `await`s.
#[derive(Clone)]
pub struct AsyncScope(Arc<Mutex<Option<Opening>>>);

/// An exclusive borrow of a VM, which whoever takes it from the mutex has.
struct Opening {
    state: NonNull<State>,
    thread: ThreadId,
}

// SAFETY: only the thread that made an opening uses its pointer.
unsafe impl Send for Opening {}

/// Puts an opening in the mutex as it is dropped, and aborts unless that was as full as expected.
struct Restore<'a> {
    to: &'a AsyncScope,
    opening: Option<Opening>,
    is_expected_full: bool,
}

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        let found = std::mem::replace(&mut *lock(&self.to.0), self.opening.take());
        // Only switching native stacks can end a poll while `with` is still under way.
        if found.is_some() != self.is_expected_full {
            std::process::abort();
        }
    }
}

impl AsyncScope {
    pub(crate) fn new() -> AsyncScope {
        AsyncScope(Arc::default())
    }

    /// Gives `body` a scope. This fails unless the VM is polling the future that calls it: not in
    /// another executor's task or on another thread, and not within itself.
    pub fn with<R>(&self, body: impl for<'n> FnOnce(&Scope<'n>) -> Result<R>) -> Result<R> {
        let here = thread::current().id();
        let opening = lock(&self.0).take_if(|opening| opening.thread == here);
        let Some(mut pointer) = opening.as_ref().map(|opening| opening.state) else {
            return Err(Error::runtime("the VM is not polling this future"));
        };
        let _restore = Restore {
            to: self,
            opening,
            is_expected_full: false,
        };
        // SAFETY: `open` has given up its borrow until the opening is back, and this call has taken that.
        let state = unsafe { pointer.as_mut() };
        let roots = state.host.roots.len();
        let result = Scope::enter(state, body);
        state.host.roots.truncate(roots);
        result
    }

    /// Lets [`AsyncScope::with`] use `state` while `poll` runs.
    pub(crate) fn open<R>(&self, state: &mut State, poll: impl FnOnce() -> R) -> R {
        let opening = Opening {
            state: NonNull::from(state),
            thread: thread::current().id(),
        };
        let _restore = Restore {
            opening: lock(&self.0).replace(opening),
            to: self,
            is_expected_full: true,
        };
        poll()
    }
}

impl fmt::Debug for AsyncScope {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("AsyncScope").finish_non_exhaustive()
    }
}
