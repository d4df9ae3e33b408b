//! The low-level methods that only our libraries and tools use, as extension traits.
//!
//! The crate `perilune` does not export these, so hosts see none of them. Import all with
//! `use perilune_vm::library::*`. A method that `api` needs too is written there, and only passed on here.

mod arrays;
mod bindings;
mod debugging;
mod determinism;
mod functions;
mod lease;
mod machine_code;
mod making;
mod natives;
mod profile;
mod records;
mod reload;
mod sandbox;
mod saving;
mod tables;
mod threads;
mod userdata;

pub use arrays::*;
pub use bindings::*;
pub use debugging::*;
pub use determinism::*;
pub use functions::*;
pub use lease::*;
pub use machine_code::*;
pub use making::*;
pub use natives::*;
pub use profile::*;
pub use records::*;
pub use reload::*;
pub use sandbox::*;
pub use saving::*;
pub use tables::*;
pub use threads::*;
pub use userdata::*;

pub use crate::object::costing;
