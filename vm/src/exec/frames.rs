//! How much of a stack is live, and how it grows and shrinks.

use std::ops::Range;

use perilune_bytecode::{Count, Instr};

use super::handler_failure;
use crate::error::Result;
use crate::raw::{Allocator, Callee, Frame, Gc, Packed, Stack, Thread};
use crate::state::State;

/// The most values on one thread's stack. Every call takes at least one.
pub const MAX_STACK: usize = 1_200_000;
/// The further room that a message handler gets after an overflow.
const HANDLER_ROOM: usize = 10_000;
/// Smaller stacks are not worth shrinking.
const MIN_TRIMMED: usize = 256;

pub(super) fn consumes_open_run(instr: Instr) -> bool {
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

    pub(super) fn trim_after_overflow(&self, allocator: &Allocator) {
        if self.values().len() > MAX_STACK {
            self.trim(allocator);
        }
    }

    /// Gives back what deep recursion left behind, and the room that a handler was lent.
    pub fn trim(&self, allocator: &Allocator) {
        let capacity = self.values().len();
        if capacity < MIN_TRIMMED {
            return;
        }
        let needed = self.required_capacity().max(self.live_end());
        // Failing to shrink loses nothing.
        if needed < capacity / 4 || (capacity > MAX_STACK && needed <= MAX_STACK) {
            self.resize_values(allocator, (needed * 2).min(MAX_STACK).max(needed))
                .ok();
        }
        if self.frames().len() < self.frame_capacity() / 4 {
            self.resize_frames(allocator, self.frames().len() * 2).ok();
        }
    }
}

impl State {
    /// Makes the running thread's stack at least `end` long. `operands` stay alive meanwhile.
    #[inline(always)]
    pub fn reserve(&mut self, end: usize, operands: &[Packed]) -> Result<()> {
        if end <= self.thread.stack.values().len() {
            Ok(())
        } else {
            self.grow(self.thread, end, operands)
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn grow(
        &mut self,
        thread: Gc<Thread>,
        end: usize,
        operands: &[Packed],
    ) -> Result<()> {
        let old = thread.stack.values().len();
        if old > MAX_STACK {
            return Err(handler_failure());
        }
        let capacity = if end > MAX_STACK {
            MAX_STACK + HANDLER_ROOM
        } else {
            (old + old / 2).clamp(end, MAX_STACK)
        };
        self.allocating(operands, |heap| {
            thread.stack.resize_values(heap.allocator(), capacity)
        })?;
        if end > MAX_STACK {
            return Err(self.runtime_error(format!("stack overflow (limit is {MAX_STACK} values)")));
        }
        Ok(())
    }

    /// Makes room for the frame of the call that lies below the top, collecting if memory is short.
    #[inline(always)]
    pub(super) fn reserve_frame(&mut self) -> Result<()> {
        if self.thread.stack.has_spare_frame() {
            Ok(())
        } else {
            self.grow_frames()
        }
    }

    #[cold]
    #[inline(never)]
    fn grow_frames(&mut self) -> Result<()> {
        let thread = self.thread;
        let capacity = thread.stack.frames().len() * 2;
        self.holding_top(|state| {
            state.allocating(&[], |heap| {
                thread.stack.resize_frames(heap.allocator(), capacity)
            })
        })
    }

    /// Puts a function and its arguments at `func`, with the top after them.
    #[inline(always)]
    pub(super) fn place_call(
        &mut self,
        func: usize,
        function: Packed,
        args: &[Packed],
    ) -> Result<usize> {
        let (thread, end) = (self.thread, func + 1 + args.len());
        if end > thread.stack.values().len() {
            self.grow_for_call(end, function, args)?;
        }
        let places = &thread.stack.values()[func..end];
        places[0].set(function);
        for (index, &arg) in args.iter().enumerate() {
            places[index + 1].set(arg);
        }
        thread.stack.top.set(end);
        Ok(func)
    }

    #[cold]
    fn grow_for_call(&mut self, end: usize, function: Packed, args: &[Packed]) -> Result<()> {
        self.grow(self.thread, end, &[&[function], args].concat())
    }

    /// Whether a finalizer can run without failing for want of stack.
    pub fn has_room_for_finalizer(&self) -> bool {
        let has_stack = self.thread.stack.live_end() + HANDLER_ROOM < MAX_STACK;
        has_stack && self.host_depth + super::HANDLER_DEPTH < super::MAX_HOST_DEPTH
    }

    /// Appends a value to the running native's frame.
    #[inline(always)]
    pub fn push(&mut self, value: Packed) -> Result<()> {
        if self.thread.stack.try_push(value) {
            Ok(())
        } else {
            self.grow_and_push(value)
        }
    }

    #[cold]
    #[inline(never)]
    fn grow_and_push(&mut self, value: Packed) -> Result<()> {
        let top = self.thread.stack.top.get();
        self.reserve(top + 1, &[value])?;
        self.thread.stack.set(top, value);
        self.thread.stack.top.set(top + 1);
        Ok(())
    }

    /// Runs `work`, which may collect, while the values up to the top are a call being set up.
    pub(super) fn holding_top<T>(&mut self, work: impl FnOnce(&mut State) -> T) -> T {
        self.thread.stack.top_is_live.set(true);
        let result = work(self);
        self.thread.stack.top_is_live.set(false);
        result
    }
}
