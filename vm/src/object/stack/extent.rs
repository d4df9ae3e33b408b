//! How much of a stack is live, and giving back the rest.

use std::ops::Range;

use perilune_bytecode::{Count, Instr};

use super::Stack;
use crate::object::{Allocator, Callee, Frame, Packed};

/// The most values on one thread's stack. Every call takes at least one.
pub const MAX_STACK: usize = 1_200_000;

/// Smaller stacks are not worth shrinking.
const MIN_TRIMMED: usize = 256;

fn consumes_open_run(instr: Instr) -> bool {
    matches!(
        instr,
        Instr::Call {
            args: Count::Open,
            ..
        } | Instr::TailCall {
            args: Count::Open,
            ..
        } | Instr::Return {
            count: Count::Open,
            ..
        } | Instr::InitList {
            count: Count::Open,
            ..
        }
    )
}

impl Stack {
    /// One past the last value that the thread still needs.
    #[inline]
    pub fn live_end(&self) -> usize {
        match self.frame().position() {
            Some((closure, pc)) if !self.top_is_live.get() => {
                let function = closure.proto.function();
                if consumes_open_run(function.code[pc]) {
                    self.top.get()
                } else {
                    self.base() + usize::from(function.live[pc])
                }
            }
            _ => self.top.get(),
        }
    }

    /// Where a frame's function was, and its results go.
    #[inline(always)]
    pub fn start_of(&self, frame: &Frame) -> usize {
        match frame.kind() {
            kind if kind.is_script() => self.base_of(frame) - 1 - frame.extra.get() as usize,
            kind => self.base_of(frame) - usize::from(!kind.is_hidden()),
        }
    }

    /// Where the extra arguments of a frame are.
    #[inline(always)]
    pub fn varargs(&self, frame: &Frame) -> Range<usize> {
        let Callee::Script(closure) = frame.callee() else {
            return 0..0;
        };
        let count =
            (frame.extra.get() as usize).saturating_sub(usize::from(closure.proto.params) + 1);
        let end = self.base_of(frame) - 1;
        end - count..end
    }

    /// Clears what calls have left below their bases: parameters that have moved above the extra
    /// arguments, and with `is_exact` anything else in the place of a function.
    pub fn clear_leftovers(&self, is_exact: bool) {
        let may_have_some = |it: &&Frame| (is_exact || it.extra.get() > 0) && it.kind().is_script();
        for frame in self.frames().iter().filter(may_have_some) {
            let (callee, start) = (frame.callee().value(), self.start_of(frame));
            (start..self.varargs(frame).start).for_each(|index| self.set(index, Packed::NIL));
            self.set(start, callee);
            self.set(self.base_of(frame) - 1, callee);
        }
    }

    pub fn trim_after_overflow(&self, allocator: &Allocator) {
        if self.values().len() > MAX_STACK {
            self.shrink(allocator, true);
        }
    }

    /// Gives back what deep recursion left behind. A handler may be about to use the room past the limit.
    pub fn trim(&self, allocator: &Allocator) {
        self.shrink(allocator, false);
    }

    fn shrink(&self, allocator: &Allocator, has_recovered: bool) {
        let capacity = self.values().len();
        if capacity < MIN_TRIMMED {
            return;
        }
        let needed = self.required_capacity().max(self.live_end());
        // Failing to shrink loses nothing.
        if needed < capacity / 4 || (has_recovered && needed <= MAX_STACK) {
            self.resize_values(allocator, (needed * 2).min(MAX_STACK).max(needed))
                .ok();
        }
        if self.frames().len() < self.frame_capacity() / 4 {
            self.resize_frames(allocator, self.frames().len() * 2).ok();
        }
    }
}
