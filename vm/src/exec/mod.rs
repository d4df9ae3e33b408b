//! The full meaning of each stored instruction, and the wording of its errors.
//!
//! Nothing here calls a script. An instruction says what comes [`Next`](crate::state::Next), and
//! `control` does it.

mod arrays;
mod concat;
mod data;
mod faults;
mod file_locals;
mod imports;
mod loops;
mod names;
mod operators;
mod records;
mod references;
mod step;

pub use arrays::*;
pub use faults::*;
pub use file_locals::*;
pub use loops::*;
pub use names::*;
pub use operators::*;
pub use records::MAX_ANCESTORS;
pub use step::*;
