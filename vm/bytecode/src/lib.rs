//! Perilune's stored bytecode. Internal: use the `perilune` crate.
#![forbid(unsafe_code)]

mod instr;
mod module;
pub mod number;

pub use instr::*;
pub use module::*;
pub use number::{Float, Int};
