//! Closing upvalues and to-be-closed variables.

use crate::error::{Error, Result};
use crate::heap::Event;
use crate::object::{FrameKind, Packed, Wanted, try_push};
use crate::state::{Next, State};

impl State {
    #[inline(always)]
    pub fn close_upvalues(&mut self, from: usize) {
        let (stack, marker) = (&self.machine.thread.stack, &mut self.machine.heap.marker);
        stack.close_upvalues(stack.address_of(from), |upvalue| {
            marker.barrier(upvalue, upvalue.place().get())
        });
    }

    /// Lists the variable at `index` as to-be-closed. `name` is for the error.
    pub fn mark_to_close(&mut self, index: usize, name: impl FnOnce() -> Vec<u8>) -> Result<()> {
        let (thread, value) = (self.thread, self.thread.stack.get(index));
        if !value.is_truthy() {
            return Ok(());
        }
        if self.metamethod(value, Event::Close).is_none() {
            return Err(self.runtime_error(
                [b"variable '", &name()[..], b"' got a non-closable value"].concat(),
            ));
        }
        // Closing stops at the first variable that is too low, so only edited code is refused here.
        if thread.stack.next_to_close(index).is_some() {
            return Err(self.runtime_error("variables to be closed are out of order"));
        }
        self.allocating(&[], |_| {
            try_push(&mut thread.stack.closing.borrow_mut(), index as u32)
        })
    }

    /// Takes the innermost to-be-closed variable at `from` or above: its index, closer and value.
    pub fn take_closable(&mut self, from: usize) -> Option<(usize, Packed, Packed)> {
        let stack = &self.thread.stack;
        let index = stack.next_to_close(from)?;
        stack.closing.borrow_mut().pop();
        let value = stack.get(index);
        Some((
            index,
            self.metamethod(value, Event::Close).unwrap_or(Packed::NIL),
            value,
        ))
    }

    /// Closes what is at `from` and above. If that needs a call, the instruction runs again after it.
    pub fn close_block(&mut self, from: usize) -> Result<Option<Next>> {
        self.close_upvalues(from);
        let Some((_, closer, value)) = self.take_closable(from) else {
            return Ok(None);
        };
        let func = self.place_call(self.thread.stack.live_end(), closer, &[value, Packed::NIL])?;
        Ok(Some(Next::call(func, Wanted::FINISH)))
    }

    /// Closes the next variable that an error left above `pcall`, or returns the error.
    /// The error is kept just below the frame's base.
    pub fn continue_closing(&mut self) -> Result<Next> {
        let thread = self.thread;
        let (stack, base) = (&thread.stack, thread.stack.base());
        let error = stack.get(base - 1);
        if let Some((index, closer, value)) = self.take_closable(base) {
            let func = self.place_call(index + 1, closer, &[value, error])?;
            return Ok(Next::call(func, Wanted::NATIVE));
        }
        self.end_protection();
        self.end_unwound_crossings();
        stack.set(base - 1, Packed::bool(false));
        stack.set(base, error);
        stack.top.set(base + 1);
        stack.trim_after_overflow(self.heap.allocator());
        Ok(Next::returning(base - 1))
    }

    /// Sets the top so that only the variables still to be closed are live above the top frame.
    pub fn keep_closables(&mut self, at_least: usize) {
        let stack = &self.thread.stack;
        stack.top.set(
            stack
                .next_to_close(at_least)
                .map_or(at_least, |index| index + 1),
        );
    }

    /// Closes everything above the top frame, which is hidden, with calls of the given kind.
    /// Returns the error that remains.
    pub fn close_from_host(&mut self, kind: FrameKind, mut error: Option<Error>) -> Option<Error> {
        let base = self.thread.stack.base();
        self.close_upvalues(base);
        loop {
            self.keep_closables(base);
            if self.thread.stack.next_to_close(base).is_none() {
                return error;
            }
            let reason = error
                .as_ref()
                .map_or(Packed::NIL, |error| self.caught_value(error));
            let Some((_, closer, value)) = self.take_closable(base) else {
                return error;
            };
            if error.as_ref().is_none_or(Error::is_catchable) {
                error = self
                    .call_from_host(kind, closer, &[value, reason], |_| ())
                    .err()
                    .or(error);
            }
        }
    }
}
