//! The stack interface: all that the C API may use of the VM, beside the safe interface of hosts.
//!
//! *Foreign* code is a function in another language that works on its frame as a stack. It holds a
//! [`ForeignStack`], and the VM reaches it through a [`Client`]. Indices count up from 1 at the
//! bottom of the frame, and down from -1 at the top.
//!
//! A client keeps three rules, which it takes on when it makes its first stack:
//! - **Rooting.** An [`Unrooted`] value is used only while a stack or a table holds it, or until the
//!   next method that can fail.
//! - **One at a time.** No two system threads are inside the interface of one VM at once.
//! - **Departing.** Foreign code that gets a [`Departure`] does no more, and its client returns that.
//!
//! A method whose name starts with `try_` is a quick path. It neither fails nor allocates, and has
//! changed nothing if it declines.
#![allow(unsafe_code)]

mod calls;
mod continuations;
mod debug;
mod errors;
mod functions;
mod hooks;
mod operators;
mod records;
mod rollback;
mod source;
mod stack;
mod strands;
mod tables;
mod threads;
mod userdata;
mod values;
mod vm;

pub use self::continuations::{Continuation, Departure, Detour};
pub use self::debug::ForeignFrame;
pub use self::errors::Status;
pub use self::hooks::{HookEvent, HookSetting};
pub use self::records::ForeignSlot;
pub use self::stack::ForeignStack;
pub use self::values::{Terminated, Unrooted};
pub use crate::object::{Reallocate, Source};

use crate::error::{Error, Result};
use crate::object::Native;

/// How the VM runs foreign code, which it knows by address. Each VM owns one value of this type.
///
/// For as long as the code runs, the client keeps an address within its own frame in
/// [`ForeignStack::landing`].
pub trait Client: Sized + 'static {
    /// Runs a function, and gives the number of its results.
    fn call(stack: ForeignStack<Self>, function: usize) -> Result<i32, Departure>;

    /// Like [`Client::call`], in place of a function that has been left.
    fn go_on(stack: ForeignStack<Self>, then: Continuation, why: Status) -> Result<i32, Departure>;

    /// Runs a hook about the frame with this number.
    fn hook(
        stack: ForeignStack<Self>,
        hook: usize,
        event: HookEvent,
        frame: usize,
    ) -> Result<(), Error>;

    /// Takes a warning in pieces, after [`ForeignStack::divert_warnings`].
    fn warn(stack: ForeignStack<Self>, pieces: &[&[u8]]);

    /// Sees each error that foreign code is about to be told of, or that is dropped for it. Says
    /// whether it is one of the client's own, which that passes on by itself.
    fn note_caught(stack: ForeignStack<Self>, error: &Error) -> bool;

    /// The library function that this address stands for, if any.
    fn library_function(address: usize) -> Option<&'static Native>;
}
