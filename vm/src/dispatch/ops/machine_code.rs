//! The operations that lead to machine code, and away from it.

use super::op;
use crate::dispatch::{Cx, Op, Then};

op! {
    /// Lies over a cell, and notes what its instruction meets.
    Watch(cx, K) {
        cx.save();
        cx.state_mut().watch_instruction();
        cx.uncovered()
    }

    /// Goes on after an exit, which has saved everything. Of its arguments only the VM is right.
    ResumeInterpreting(cx, K) {
        cx.unsaved::<K>(|state| state.resume_interpreting())
    }
}
