//! What the C API needs of the VM: its insides, and a place in it for the C API's own state.
//!
//! Whoever uses this module takes on the rooting rule of `object`. "Foreign" code is a native that
//! works on its frame as a stack, and that a yield may cut short.

mod bridge;
mod calls;
mod threads;

pub use self::bridge::*;
pub use self::calls::Protection;
pub use crate::exec::{FrameRef, Origin, Outcome};
pub use crate::heap::{Event, Heap, Layouts, Spelling};
pub use crate::object::{
    After, Callee, ClassId, ForeignThread, FrameKind, Gc, LayoutId, NativeBody, NativeClosure,
    OutOfMemory, Packed, Place, Reallocate, Source, Stack, Str, Suspend, Table, Thread, Userdata,
    Wanted,
};
pub use crate::state::State;
