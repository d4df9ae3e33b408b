//! The safe interface, on which the libraries and hosts are written.
//!
//! Values are borrowed from a [`Scope`], which keeps them alive until it ends. Each also records its
//! VM, so that giving it to another is an error. A [`Handle`] keeps a value beyond any scope.

mod app_data;
mod array;
mod buffer;
pub mod builtins;
pub(crate) mod calls;
mod collections;
mod convert;
mod create;
mod from_value;
mod function;
mod futures;
mod handle;
mod host_type;
mod inspect;
mod lent_function;
mod limits;
pub(crate) mod mods;
mod operations;
#[cfg(feature = "other-math")]
mod other_math;
pub(crate) mod record;
mod record_field;
mod registry;
mod rollback;
mod scheduler;
mod shortcuts;
mod slice;
mod slot;
pub mod spelling;
mod std_types;
mod table;
mod table_parts;
mod task;
mod thread;
mod transform;
mod typed_access;
mod typed_calls;
mod userdata;
pub(crate) mod value;
mod vm;
mod wait;

pub use array::{Array, Elements};
pub use buffer::Buffer;
pub use collections::{FromItem, IntoItem, Tuple};
pub use convert::{FromArg, FromValues, IntoFlow, IntoValue, IntoValues, ReadValues, Variadic};
pub use from_value::{Either, FromValue};
pub use function::Function;
pub use futures::Promise;
pub use handle::HoldsHandles;
pub use host_type::{Inline, Opaque, UserData, UserDataRef, UserDataRefMut};
pub use inspect::{FunctionInfo, HookEvent, StackFrame};
pub use limits::Reservation;
pub use record::{Field, Record, Ref};
pub use record_field::RecordField;
pub use registry::UserDataRegistry;
pub use rollback::Rollback;
pub use scheduler::Scheduler;
pub use slice::Element;
pub use slot::{DeclaredField, Slot};
pub use table::Table;
pub use table_parts::{EntryCursor, TableSizes};
pub use task::{Progress, Task};
pub use thread::{FrameInfo, Thread};
pub use transform::Transform;
pub use typed_calls::Callback;
pub use userdata::Userdata;
pub use value::{Str, Value};
pub use vm::{Interrupter, Vm};
pub use wait::Wait;

pub use crate::collector::GcSettings;
pub use crate::object::ModLoad;
pub use crate::object::{
    Doc, Flow, Handle, HandleVisitor, HookMask, Native, NativeFn, Signature, ThreadStatus,
};
pub use crate::state::{
    AsyncScope, CompiledFunction, Compiler, Dispatch, NativeCode, NativeExit, Scope, ScriptError,
    Snapshot,
};
