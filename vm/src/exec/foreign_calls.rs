//! Calls that foreign code makes, and yields that cut it short.
//!
//! A yieldable call is a call from native code like any other, until something in it yields. Then:
//! 1. The yield notes where its values are in `Foreign::yielding`, and ends the call's run loop.
//! 2. The call's hidden frame becomes `Detached`, and its caller gets a continuation.
//! 3. The foreign code is left as if by an error, and `recover` tries the yield again.
//!
//! Once no native call is left the yield is an ordinary one, and so is the return to a `Detached`
//! frame, which runs the continuation.

use super::{MAX_HOST_DEPTH, Next, Origin, Outcome};
use crate::api::{NativeFn, ThreadStatus};
use crate::dispatch::{self, Exit};
use crate::error::{Error, Result};
use crate::raw::{Callee, FrameKind, Packed, Thread, Wanted};
use crate::state::State;
use crate::table::Event;

/// What becomes of the errors of a call.
#[derive(Clone, Copy)]
pub enum Protection {
    /// The caller passes them on.
    None,
    /// The caller deals with them, after the message handler at this index if there is one.
    Caught(Option<usize>),
}

impl State {
    /// Pushes a hidden frame at `base`.
    pub(super) fn push_hidden(&mut self, kind: FrameKind, base: usize) -> Result<()> {
        self.reserve_frame()?;
        let stack = &self.thread.stack;
        stack.push_frame(kind, Callee::None, base, Wanted::NATIVE);
        Ok(())
    }

    /// Pushes the frame that catches the errors of a call. Its `extra` leads down to the handler.
    fn push_protection(&mut self, func: usize, handler: Option<usize>) -> Result<()> {
        self.push_hidden(FrameKind::Protected, func)?;
        let distance = handler.map_or(0, |handler| func.saturating_sub(handler));
        self.thread.stack.frame().extra.set(distance as u32);
        Ok(())
    }

    /// [`State::run_call`] for the function below the top `args` values. `None` unless `thread` is
    /// running, and that is a script which can go straight to the handlers.
    #[inline(always)]
    pub fn try_quick_call(
        &mut self,
        thread: &Thread,
        kind: FrameKind,
        args: usize,
    ) -> Option<Result<()>> {
        if thread.status.get() != ThreadStatus::Running
            || thread.hooked.get()
            || self.host_depth >= MAX_HOST_DEPTH
            || self.profiler.is_some()
            || self.budget.fuel < 0
        {
            std::hint::cold_path();
            return None;
        }
        let protected_calls = thread.protected_calls.get();
        let new = thread.stack.push_hidden_call(kind, args)?;
        thread.host_calls.update(|calls| calls + 1);
        self.host_depth += 1;
        let outcome = if dispatch::enter_new(self, new) == Exit::Done {
            Ok(())
        } else {
            self.run_after_exit(protected_calls)
        };
        self.end_nested_run(thread);
        thread.stack.pop_frame();
        Some(outcome)
    }

    #[inline(never)]
    fn run_after_exit(&mut self, protected_calls: u16) -> Result<()> {
        let exit = self.take_exit();
        let outcome = self.run(exit);
        // An error that scripts cannot catch passes their protected calls by.
        self.thread.protected_calls.set(protected_calls);
        outcome
    }

    #[inline(always)]
    fn end_nested_run(&mut self, thread: &Thread) {
        self.host_depth -= 1;
        thread.host_calls.update(|calls| calls - 1);
        if self.budget.pause_is_due {
            std::hint::cold_path();
            self.budget.end_slice();
        }
    }

    /// Like [`State::run_call`] for a caller that deals with errors, with a message handler.
    pub fn run_handled_call(&mut self, func: usize, handler: usize) -> Result<()> {
        self.push_protection(func, Some(handler))?;
        let thread = self.thread;
        let outcome = self
            .try_quick_call(&thread, FrameKind::Host, thread.stack.top.get() - func - 1)
            .unwrap_or_else(|| self.run_call(FrameKind::Host, func));
        self.thread.stack.pop_frame();
        outcome.map_err(unhandled)
    }

    /// Runs a loop of its own for the top frame, which is hidden.
    pub(super) fn run_nested(
        &mut self,
        start: impl FnOnce(&mut State) -> Result<Next>,
    ) -> Result<()> {
        if self.host_depth >= MAX_HOST_DEPTH {
            self.check_host_depth()?;
        }
        let thread = self.thread;
        thread.host_calls.update(|calls| calls + 1);
        self.host_depth += 1;
        let first = start(self);
        let outcome = self.run(first);
        self.end_nested_run(&thread);
        outcome
    }

    /// Calls the value at `func` for the running native, in a thread that can yield. If it does,
    /// the native must fail at once with the error that this gives, and `then` runs in its place later.
    /// After any other error, the variables that are still to be closed lie below the top.
    pub fn run_yieldable_call(
        &mut self,
        func: usize,
        protection: Protection,
        then: NativeFn,
    ) -> Result<()> {
        let thread = self.thread;
        let (stack, yieldable) = (&thread.stack, &thread.foreign.yieldable_calls);
        let (caller, protected_calls) = (stack.frames().len() - 1, thread.protected_calls.get());
        if let Protection::Caught(handler) = protection {
            self.push_protection(func, handler)?;
        }
        let own = stack.frames().len();
        yieldable.update(|calls| calls + 1);
        let outcome = self
            .push_hidden(FrameKind::Yieldable, func)
            .and_then(|()| self.run_nested(|_| Ok(Next::call(func, Wanted::NATIVE))));
        yieldable.update(|calls| calls - 1);
        if self.foreign.yielding.is_some() {
            stack.frames()[own].set_kind(FrameKind::Detached);
            stack.frames()[caller].set_continuation(then);
            return Err(yield_signal());
        }
        thread.protected_calls.set(protected_calls);
        stack.unwind_to(caller);
        match protection {
            Protection::None => outcome,
            Protection::Caught(_) => outcome.map_err(unhandled),
        }
    }

    /// Has the running native yield the values from `first`. It must fail at once with this error.
    /// `then` runs when the thread is resumed, with the new values above the frame's arguments.
    pub fn start_yield(&mut self, first: usize, then: NativeFn) -> Error {
        let frame = self.thread.stack.frame();
        frame.set_continuation(then);
        // This keeps the handlers' quick way to resume, which knows no continuations, from the frame.
        frame.wanted.set(Wanted::NATIVE);
        self.foreign.yielding = Some(first);
        yield_signal()
    }

    /// Yields the values from `first`, or leaves the innermost native call so that it can.
    pub(super) fn yield_from(&mut self, first: usize) -> Result<Next> {
        self.check_yieldable()?;
        if self.thread.host_calls.get() > 0 {
            self.foreign.yielding = Some(first);
            return Ok(Next::Done);
        }
        self.hand_back(ThreadStatus::Suspended, first)
    }

    pub fn check_yieldable(&self) -> Result<()> {
        let thread = self.thread;
        if thread.is_yieldable() {
            Ok(())
        } else if thread.is_main.get() && thread.resumer.get().is_none() {
            Err(self.runtime_error("attempt to yield from outside a coroutine"))
        } else {
            Err(self.runtime_error("attempt to yield across a C-call boundary"))
        }
    }

    /// Pops a `Detached` frame and what protects it, and says whether anything did.
    fn pop_detached(&mut self) -> bool {
        let stack = &self.thread.stack;
        stack.pop_frame();
        let is_protected = stack.frame().kind().is_hidden();
        if is_protected {
            stack.pop_frame();
        }
        is_protected
    }

    /// Goes on after the callee of a `Detached` frame has returned.
    #[cold]
    pub(super) fn continue_detached(&mut self) -> Result<Next> {
        self.pop_detached();
        self.continue_visible(FrameKind::Continuing)
    }

    /// Unwinds to a yieldable call. Closing variables may yield too, so that is left to its caller.
    pub(super) fn leave_yieldable(&mut self, catcher: usize, error: Error) -> Error {
        let thread = self.thread;
        thread.stack.unwind_to(catcher);
        let base = thread.stack.base();
        if !error.is_catchable() || thread.stack.next_to_close(base).is_none() {
            return self.escape(catcher, FrameKind::Host, error);
        }
        self.close_upvalues(base);
        self.keep_closables(base);
        error
    }

    /// Goes on after an error has reached the `Detached` frame at `catcher`.
    pub(super) fn fail_detached(&mut self, catcher: usize, error: Error) -> Result<Next> {
        let error = self.leave_yieldable(catcher, error);
        if !self.pop_detached() || !error.is_catchable() {
            return Err(error);
        }
        self.foreign.failure = Some(error);
        self.continue_visible(FrameKind::Continuing)
    }

    /// Lists a value of the running native as to-be-closed.
    pub fn mark_slot_to_close(&mut self, index: usize) -> Result<()> {
        self.mark_to_close(index, || b"(C temporary)".to_vec())
    }

    /// Pushes the call that closes the innermost value at `from` or above, and gives its index.
    pub fn place_closer(&mut self, from: usize, error: Packed) -> Result<Option<usize>> {
        let top = self.thread.stack.top.get();
        self.take_closable(from)
            .map(|(_, closer, value)| self.place_call(top, closer, &[value, error]))
            .transpose()
    }

    /// Closes the running native's to-be-closed values at `from` and above. They cannot yield.
    pub fn close_slots(&mut self, from: usize) -> Result<()> {
        while let Some(func) = self.place_closer(from, Packed::NIL)? {
            self.run_call(FrameKind::Host, func)?;
            self.thread.stack.top.set(func);
        }
        Ok(())
    }

    /// Replaces the values from `first` to the top, of which there is one at least, by their concatenation.
    pub fn concat_slots(&mut self, first: usize) -> Result<()> {
        let thread = self.thread;
        let stack = &thread.stack;
        while let end = stack.top.get()
            && end - first > 1
        {
            let is_text = |&index: &usize| super::concat::is_text(stack.get(index));
            let run = (first..end).rev().take_while(is_text).count();
            let (lhs, rhs) = (stack.get(end - 2), stack.get(end - 1));
            let joined = if run >= 2 {
                let text = self.allocating(&[], |heap| heap.join(&stack.values()[end - run..end]));
                text?.map_or(Packed::NIL, Packed::from)
            } else {
                let culprit = if is_text(&(end - 2)) { rhs } else { lhs };
                self.operate(|state| -> Result<Outcome> {
                    let call = state.binary_metamethod(Event::Concat, lhs, rhs);
                    call.ok_or_else(|| state.type_error("concatenate", culprit, Origin::Unknown))
                })?
            };
            let place = end - run.max(2);
            stack.set(place, joined);
            stack.top.set(place + 1);
        }
        Ok(())
    }
}

pub(super) fn yield_signal() -> Error {
    Error::runtime(Vec::new())
}

/// No outer handler has seen an error that a protected call kept from it.
pub(super) fn unhandled(mut error: Error) -> Error {
    error.0.is_handled = false;
    error
}
