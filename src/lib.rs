//! Perilune runs Lua 5.4 inside a Rust program.
//!
//! A [`Lua`] is one virtual machine. Its values are reached through a [`Scope`], which keeps them
//! alive; a [`Handle`] keeps one from scope to scope.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `compiler` (default) | Loading source text. Without it only bytecode loads. |
//! | `manifest` (default) | Reading the `mod.toml` of [mods]. |
//! | `watch` (default) | `mods::Watcher`, which reloads mods when their files are saved. |
//! | `cli` (default) | The `perilune` command. |
//! | `derive` (default) | The derive macros, and the attribute `methods`. |
//! | `debugger` | `Lua::listen_for_debugger`, which lets an editor attach to the running game. |
//! | `profiling` | Zones for calls, tasks, the collector and the compiler, through the crate `profiling`. |
//! | `glam029` to `glam033`, `mint` | Conversions for the vectors, quaternions and matrices of those crates. |
//! | `serde` (default) | The module `serde`, which converts tables to and from Rust structs. |
//! | `capi` | Lua's C API, for C and C++ hosts and binary modules. It needs a C compiler. |
//! | `cxx` | The same, with errors that are C++ exceptions. It needs a C++ compiler. |
//!
#![cfg_attr(feature = "compiler", doc = include_str!("../spec/embedding.md"))]
#![cfg_attr(all(feature = "compiler", feature = "derive"), doc = include_str!("../spec/bindings.md"))]
#![cfg_attr(feature = "compiler", doc = include_str!("../spec/waiting.md"))]
#![cfg_attr(all(doctest, feature = "compiler"), doc = include_str!("../spec/rollback.md"))]
#![cfg_attr(all(doctest, feature = "compiler"), doc = include_str!("../spec/mlua.md"))]
#![cfg_attr(not(feature = "capi"), forbid(unsafe_code))]
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod builder;
#[cfg(feature = "capi")]
mod capi;
mod catalog;
#[cfg(feature = "compiler")]
mod compiler;
#[cfg(any(feature = "cli", feature = "debugger"))]
mod debugger;
mod definitions;
pub mod derive;
mod layout;
mod lua;
pub mod mods;
mod module;
#[cfg(feature = "compiler")]
mod precompile;
mod profile;
#[cfg(feature = "serde")]
pub mod serde;

#[cfg(all(doctest, feature = "compiler", feature = "manifest", feature = "watch"))]
#[doc = include_str!("../spec/tutorial.md")]
struct Tutorial;

pub use builder::Builder;
#[cfg(feature = "capi")]
pub use capi::enable_binary_modules;
#[cfg(feature = "debugger")]
pub use debugger::DebugServer;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use debugger::adapter as debug_adapter;
pub use layout::{FieldDefault, RecordLayout, RecordType};
pub use lua::{Lua, load, set_clock};
pub use module::{DebugFile, Module};
#[cfg(feature = "compiler")]
pub use perilune_compiler::{OptLevel, SyntaxError};
#[cfg(feature = "derive")]
pub use perilune_derive::{FromValue, IntoValue, Record, UserData, methods};
pub use perilune_stdlib::Libraries;
pub use perilune_vm::{
    Array, AsyncScope, Buffer, Callback, CompiledFunction, Difference, Dispatch, Either, Element,
    Elements, Error, ErrorKind, Field, Float, FromItem, FromValue, FromValues, Function,
    FunctionInfo, Handle, HandleVisitor, HoldsHandles, HookEvent, HookMask, Inline, Int,
    Interrupter, IntoItem, IntoValue, IntoValues, NativeCode, NativeExit, Number, Opaque, Progress,
    Promise, Record, RecordField, Ref, Result, Rollback, Scheduler, Scope, ScriptError, Slot,
    Snapshot, StackFrame, Str, Table, TableSizes, Task, Thread, ThreadStatus, Transform, Tuple,
    Type, TypeKind, UserData, UserDataRef, UserDataRefMut, UserDataRegistry, Userdata, Value,
    Variadic, Wait, first_difference, glam,
};
#[cfg(feature = "compiler")]
pub use precompile::{CompileError, Compiler};
pub use profile::{HeapGroup, HeapSnapshot, Profile, ProfileMode};
