//! The handlers that run linked code, and the two ways of getting from one to the next.
//!
//! An [`Op`] is the fast path of one instruction, written once. What follows it is a type, [`Then`]:
//! a jump to the next handler, a return to the portable loop, or another operation fused with it.
//! An operation that cannot finish leaves everything as it was and hands over to `State::step`.

mod breakpoint;
mod context;
mod encode;
mod form;
mod fuse;
mod gather;
pub mod ops;

pub use breakpoint::breakpoint;
pub use context::{A, B, C, Cx, enter, enter_new, run_alone, run_in_a_row};

pub use encode::{install, lay_over, note_first_run};
pub use fuse::MAX_FUSED;
#[cfg(jit)]
pub use {context::apply_inlined, encode::ForInlined, encode::with_inlined};

use context::Then;
use gather::gather;

use crate::object::{Access, Exit, Gather};

pub trait Op: 'static {
    /// How a named field is found if this operation finishes the access, for the profiler.
    const ACCESS: Access = Access::Lookup;
    /// For a call that can read its arguments from where they would be copied.
    const GATHER: Option<Gather> = None;

    fn run<K: Then>(cx: &mut Cx) -> Exit;
}
