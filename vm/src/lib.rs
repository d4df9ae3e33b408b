//! Perilune's virtual machine. Internal: use the `perilune` crate.
//!
//! The modules are layers, listed here from the bottom up, and each imports only from those before
//! it. `spec/architecture.md` tells what each is for, and the few exceptions.
#![deny(unsafe_code)]

/// Opens a zone of the game's profiler until the end of the block, with the feature `profiling`.
macro_rules! zone {
    ($($words:tt)*) => {
        #[cfg(feature = "profiling")]
        profiling::scope!($($words)*);
    };
}

pub mod steps;

pub mod geometry;

mod maths;

mod object;

mod error;

mod heap;

mod collector;

mod state;

mod exec;

mod control;

mod link;

mod dispatch;

#[cfg_attr(not(jit), path = "jit/absent.rs")]
mod jit;

mod debug;

mod reload;

mod profile;

mod image;

mod api;

pub mod library;

pub mod foreign;

pub use api::*;
pub use control::has_native_stack;
pub use error::{Error, ErrorKind, Result};
pub use glam;
pub use image::{Catalog, Difference, Group, Reach, first_difference, seal};
#[doc(hidden)]
pub use maths::Maths;
pub use perilune_bytecode::number::Number;
pub use perilune_bytecode::{BinaryOp, CompareOp, Float, Int, Type, TypeKind, Verified};
pub use profile::recording;
pub use steps::Intrinsic;
