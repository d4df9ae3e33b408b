//! What the C API needs of the VM: its insides, and a place in it for the C API's own state.
//!
//! Whoever uses this module takes on the rooting rule of `raw`. "Foreign" code is a native that
//! works on its frame as a stack, and that a yield may cut short.

use std::any::Any;
use std::cell::Cell;
use std::ptr::NonNull;

pub use crate::api::foreign::*;
pub use crate::exec::{After, FrameRef, Origin, Outcome, Protection};
pub use crate::heap::Heap;
pub use crate::raw::{
    Callee, FrameKind, Gc, NativeBody, NativeClosure, OutOfMemory, Packed, Place, Reallocate,
    Source, Stack, Str, Table, Thread, Userdata, Wanted,
};
pub use crate::state::State;
pub use crate::table::{ClassId, Event, LayoutId, Layouts, Spelling};

use crate::api::{HookMask, Native};
use crate::error::Error;

/// The C API's part of a VM.
#[derive(Default)]
pub struct Foreign {
    /// Strings that foreign code has named lately. They are roots.
    pub names: Vec<Gc<Str>>,
    /// A yield is leaving native calls. Its values start at this index of the running thread.
    pub yielding: Option<usize>,
    /// How many values a coroutine has just left for the foreign code that resumed it.
    pub handed_back: usize,
    /// The error that a continuation is about to be told of.
    pub failure: Option<Error>,
    /// The hook of every thread that has a foreign one.
    pub hook: Option<&'static Native>,
    /// Takes the place of the warning handler.
    pub warn: Option<fn(&mut State, &[u8])>,
    pub context: Option<Box<dyn Any>>,
}

/// The C API's part of a thread. A `lua_State *` points at `state`, just after the host's word.
#[derive(Default)]
#[repr(C)]
pub struct ForeignThread {
    pub extra: Cell<usize>,
    /// Set once foreign code has seen the thread.
    pub state: Cell<Option<NonNull<State>>>,
    /// How its foreign frames go on after a yield.
    pub waits: Cell<Option<Box<dyn Any>>>,
    /// A hook is set by storing these four alone, so a signal handler can do it.
    pub hook: Cell<usize>,
    pub hook_count: Cell<u32>,
    pub hook_events: Cell<u8>,
    pub hook_is_new: Cell<bool>,
    /// Its hook has asked it to yield.
    pub hook_yields: Cell<bool>,
    /// How many of its calls from native code a yield may cut short.
    pub yieldable_calls: Cell<u8>,
}

impl ForeignThread {
    pub const CALL_EVENTS: u8 = 1;
    pub const RETURN_EVENTS: u8 = 2;
    pub const LINE_EVENTS: u8 = 4;
    pub const COUNT_EVENTS: u8 = 8;

    pub(crate) fn hook_mask(&self) -> HookMask {
        let wants = |events| self.hook_events.get() & events != 0;
        HookMask {
            call: wants(Self::CALL_EVENTS),
            ret: wants(Self::RETURN_EVENTS),
            line: wants(Self::LINE_EVENTS),
            count: self.hook_count.get() * u32::from(wants(Self::COUNT_EVENTS)),
        }
    }
}
