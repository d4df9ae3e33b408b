//! Perilune runs Lua 5.4 inside a Rust program.
//!
//! A [`Lua`] is one virtual machine. Its values are reached through a [`Scope`], which keeps them
//! alive; a [`Handle`] keeps one from scope to scope.
//!
//! | Feature (both are on by default) | Adds |
//! | --- | --- |
//! | `compiler` | Loading source text. Without it only bytecode loads. |
//! | `cli` | The `perilune` command. |
//!
#![cfg_attr(feature = "compiler", doc = include_str!("../spec/embedding.md"))]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod builder;
#[cfg(feature = "compiler")]
mod compiler;
mod lua;

pub use builder::Builder;
pub use lua::{Lua, load};
#[cfg(feature = "compiler")]
pub use perilune_compiler::{OptLevel, SyntaxError};
pub use perilune_stdlib::Libraries;
pub use perilune_vm::{
    Array, Buffer, Dispatch, Elements, EntryCursor, Error, ErrorKind, Float, Flow, FromArg,
    FromArgs, Function, Handle, Int, Interrupter, IntoFlow, IntoValue, IntoValues, Native,
    NativeFn, Number, Result, Scope, Str, Table, TableSizes, Thread, ThreadStatus, Transform, Type,
    TypeKind, Userdata, Value, glam, native,
};
