//! Making room on a stack.

use super::handler_failure;
use crate::error::Result;
use crate::object::{Gc, MAX_STACK, Packed, Thread};
use crate::state::State;

/// The further room that a message handler gets after an overflow.
const HANDLER_ROOM: usize = 10_000;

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
    pub fn grow(&mut self, thread: Gc<Thread>, end: usize, operands: &[Packed]) -> Result<()> {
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
    pub fn reserve_frame(&mut self) -> Result<()> {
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
    pub fn place_call(&mut self, func: usize, function: Packed, args: &[Packed]) -> Result<usize> {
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
        has_stack && self.can_nest_freely()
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
    pub fn holding_top<T>(&mut self, work: impl FnOnce(&mut State) -> T) -> T {
        self.thread.stack.top_is_live.set(true);
        let result = work(self);
        self.thread.stack.top_is_live.set(false);
        result
    }
}
