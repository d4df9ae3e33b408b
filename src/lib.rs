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
    Array, Callback, Dispatch, Either, Elements, Error, ErrorKind, Float, FromValue, FromValues,
    Function, Handle, Inline, Int, Interrupter, IntoValue, IntoValues, Number, Opaque, Record, Ref,
    Result, Scope, Str, Table, Thread, ThreadStatus, Transform, Type, TypeKind, UserData,
    UserDataRef, UserDataRefMut, UserDataRegistry, Userdata, Value, Variadic, glam,
};
// The low-level way to write a function, which the libraries use.
#[doc(hidden)]
pub use perilune_vm::{Buffer, Flow, Native, NativeFn, native};
