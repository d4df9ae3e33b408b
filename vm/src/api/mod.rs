//! The safe interface, on which the libraries and hosts are written.
//!
//! Values are borrowed from a [`Scope`], which keeps them alive until it ends. Each also records its
//! VM, so that giving it to another is an error. A [`Handle`] keeps a value beyond any scope.

mod array;
mod buffer;
pub mod builtins;
mod calls;
mod convert;
mod create;
mod function;
mod handle;
mod native;
mod operations;
mod record;
mod scope;
mod table;
mod table_parts;
mod thread;
mod transform;
mod userdata;
mod value;
mod vm;

pub use array::{Array, Elements};
pub use buffer::Buffer;
pub use convert::{FromArg, FromArgs, IntoFlow, IntoValue, IntoValues};
pub use function::Function;
pub use handle::Handle;
pub(crate) use handle::Handles;
pub(crate) use native::{Body, FlowKind};
pub use native::{Flow, Intrinsic, Native, NativeFn};
pub use record::{Field, Record, Ref};
pub use scope::Scope;
pub use table::Table;
pub use table_parts::{EntryCursor, TableSizes};
pub use thread::{FrameInfo, HookMask, Thread, ThreadStatus};
pub use transform::Transform;
pub use userdata::Userdata;
pub use value::{Str, Value};
pub use vm::{Compiler, Dispatch, GcSettings, Interrupter, Vm};
