//! The linker: turns a stored function into the private form that one VM runs.
//!
//! Each stored instruction gets one fixed-size [`Code`] at the same position, so no map is needed
//! between the two. All start unspecialised. An instruction that runs twice is given a form for the
//! values that it meets, and one whose guards keep failing is given a form that needs none.

mod code;
mod eager;
mod proto;
mod select;
mod select_calls;
mod select_math;
mod select_operators;
mod select_tables;
mod select_typed;
mod trust;

pub use code::{Code, Operands, REGISTER_BYTES};
pub use proto::Proto;
pub use trust::Trust;
