//! Perilune's virtual machine. Internal: use the `perilune` crate.
//!
//! From the bottom up: `raw` represents values and objects; `heap`, `table` and `collector` manage
//! them; `exec` gives every stored instruction its full meaning; `link` and `dispatch` run the common
//! cases faster; and `api` is the safe interface. `spec/architecture.md` tells the whole story.
#![deny(unsafe_code)]

mod api;
mod array;
mod collector;
mod dispatch;
mod error;
mod exec;
#[doc(hidden)]
pub mod foreign;
#[doc(hidden)]
pub mod geometry;
mod heap;
mod link;
mod profile;
mod raw;
mod record;
mod reference;
mod state;
mod table;
mod transform;
mod types;

pub use api::*;
pub use error::{Error, ErrorKind, Result};
pub use exec::float_steps;
pub use glam;
pub use perilune_bytecode::number::Number;
pub use perilune_bytecode::{BinaryOp, CompareOp, Float, Int, Type, TypeKind, Verified};
pub use profile::recording;
