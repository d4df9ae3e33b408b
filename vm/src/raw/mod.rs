//! The memory representation of values and objects, behind interfaces that need no `unsafe`.
//!
//! One rule is left to the rest of the crate, the **rooting rule**: a [`Packed`] or [`Gc`] is used
//! only while its object is alive. Objects die only in a collection, and a collection starts only in
//! `State::allocating` and `State::collect*`, so code that holds a value across one of those (or
//! across a call into script code) keeps it in a live register or among the state's roots.
#![allow(unsafe_code)]

mod array;
mod frame;
mod function;
mod memory;
mod object;
mod pages;
mod release;
mod stack;
mod string;
mod supply;
mod table;
mod thread;
mod transform;
mod userdata;
mod value;

pub use array::{Array, lanes_as_vec2, lanes_as_vec3};
pub use frame::{Callee, Frame, FrameKind, Wanted};
pub use function::{Closure, HostFunction, NativeBody, NativeClosure, Upvalue};
pub use memory::{Allocator, Amount, Charge, HeapVec, Loan, OutOfMemory, try_push};
pub use object::{Gc, Header, Kind, Object, View};
pub use pages::{MAX_CELL, Pages};
pub use release::Remains;
pub use stack::{NewFrame, Stack};
pub use string::{Interner, Str};
pub use supply::{Reallocate, Source};
pub use table::{Table, TableSize};
pub use thread::{HookState, Thread};
pub use transform::{Transform, TransformKeys, TransformType};
pub use userdata::{Lent, Userdata};
pub use value::{MaybePacked, Packed, Place, PlaceAddress, TYPE_COUNT, Unpacked};
