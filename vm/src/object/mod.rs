//! The memory representation of values and objects, behind interfaces that need no `unsafe`.
//!
//! One rule is left to the rest of the crate, the **rooting rule**: a [`Packed`] or [`Gc`] is used
//! only while its object is alive. Objects die only in a collection, and a collection starts only in
//! `State::allocating` and `State::collect*`, so code that holds a value across one of those (or
//! across a call into script code) keeps it in a live register or among the state's roots.
#![allow(unsafe_code)]

mod arena;
mod array;
mod belongings;
mod charge;
mod code;
mod footprint;
mod frame;
mod function;
mod handle;
mod hash_part;
mod header;
mod ids;
mod interner;
mod marks;
mod memory;
mod name_filter;
mod native;
#[cfg(jit)]
pub mod offsets;
mod pages;
mod panics;
mod payer;
mod plan;
mod prefetch;
mod proto;
mod release;
mod sizes;
mod stack;
mod stash;
mod storage;
mod string;
mod supply;
mod table;
mod tenant;
mod thread;
mod transform;
mod userdata;
mod value;
mod value_type;
mod words;

pub use array::*;
pub use belongings::*;
pub use charge::*;
pub use code::*;
pub use frame::*;
pub use function::*;
pub use handle::*;
pub use hash_part::*;
pub use header::*;
pub use ids::*;
pub use interner::*;
pub use marks::*;
pub use memory::*;
pub use native::*;
pub use pages::*;
pub use panics::*;
pub use payer::*;
pub use plan::*;
pub use prefetch::prefetch;
pub use proto::*;
pub use release::*;
pub use stack::*;
pub use storage::*;
pub use string::*;
pub use supply::*;
pub use table::*;
pub use tenant::*;
pub use thread::*;
pub use transform::*;
pub use userdata::*;
pub use value::*;
pub use value_type::*;
use words::adjacent_words;
