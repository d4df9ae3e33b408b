//! Making errors, and telling foreign code of them.

use std::any::Any;

use super::{Client, ForeignStack, Unrooted};
use crate::error::{Error, ErrorKind, Result};
use crate::exec::FrameRef;
use crate::state::State;

/// How a call or a thread has ended. The numbers are Lua's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ok = 0,
    Yield = 1,
    RuntimeError = 2,
    MemoryError = 4,
    HandlerError = 5,
}

impl<C: Client> ForeignStack<C> {
    fn make_error(self, make: impl FnOnce(&mut State) -> Error) -> Error {
        self.running(|vm| Ok(make(vm)))
            .unwrap_or_else(|error| error)
    }

    /// An error with the position of the calling script.
    #[cold]
    pub fn error(self, message: impl AsRef<[u8]>) -> Error {
        self.make_error(|vm| vm.library_error(message.as_ref()))
    }

    /// "bad argument #n to 'name' (reason)".
    #[cold]
    pub fn argument_error(self, argument: i32, reason: &[u8]) -> Error {
        let Some(frame) = FrameRef::at_level(self.thread(), 0) else {
            let start = format!("bad argument #{argument} (");
            return self.error([start.as_bytes(), reason, b")"].concat());
        };
        self.make_error(|vm| vm.arg_error_at(frame, argument as isize, reason))
    }

    /// What messages call the type of a value.
    pub fn type_name(self, value: Unrooted) -> Vec<u8> {
        self.vm(|vm| vm.type_name(value.0))
    }

    /// An error that carries `value`.
    #[cold]
    pub fn throw(self, value: Unrooted) -> Error {
        self.vm(|vm| match value.0 == vm.memory_message.into() {
            true => Error::memory(),
            false => vm.throw(value.0),
        })
    }

    #[cold]
    pub fn panic_error(self, panic: Box<dyn Any + Send>) -> Error {
        self.vm(|vm| vm.panic_error(panic))
    }

    /// Pushes the value of an error. Short of memory, it takes the place of the top value.
    #[cold]
    pub fn push_error(self, error: &Error) {
        let value = Unrooted(self.vm(|vm| vm.caught_value(error)));
        if self.push(value).is_err() {
            self.set(-1, value);
        }
    }

    /// Pushes the value of an error that foreign code has caught, and gives its status.
    #[cold]
    pub fn report(self, error: Error) -> Status {
        self.note_caught(&error);
        self.push_error(&error);
        match error.kind() {
            ErrorKind::Memory => Status::MemoryError,
            ErrorKind::Handler => Status::HandlerError,
            _ => Status::RuntimeError,
        }
    }

    /// Keeps foreign code that catches an error from hiding it, if it is one that scripts cannot
    /// catch. A spent step limit needs no help, since everything fails until it is lifted.
    fn note_caught(self, error: &Error) {
        if !C::note_caught(self, error)
            && error.kind() == ErrorKind::Interrupted
            && self.vm(|vm| vm.works_for_script())
        {
            self.interrupt();
            self.vm(|vm| vm.budget.end_slice());
        }
    }

    /// Drops an error that is no fault of the foreign code that met it, such as a finalizer's.
    #[inline]
    pub fn absorb<T: Default>(self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            self.note_caught(&error);
            T::default()
        })
    }

    /// "file:line: " for a level of the stack; empty if it has none.
    pub fn location(self, level: usize) -> Result<Vec<u8>> {
        self.running(|vm| Ok(vm.location(level)))
    }

    pub fn traceback(self, level: usize) -> Vec<u8> {
        self.vm(|vm| vm.traceback(self.thread(), level))
    }
}
