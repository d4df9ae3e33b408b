//! Calls that foreign code makes. `control/suspend.rs` tells how a yield cuts one short.

use super::{Origin, Outcome};
use crate::api::{NativeFn, ThreadStatus};
use crate::control::{MAX_HOST_DEPTH, unhandled};
use crate::dispatch;
use crate::error::Result;
use crate::heap::Event;
use crate::object::{Exit, FrameKind, Packed, Suspend, Thread, Wanted};
use crate::state::{Next, State};

/// What becomes of the errors of a call.
#[derive(Clone, Copy)]
pub enum Protection {
    /// The caller passes them on.
    None,
    /// The caller deals with them, after the message handler at this index if there is one.
    Caught(Option<usize>),
}

impl State {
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
            || self.host.call_depth >= MAX_HOST_DEPTH
            || self.host.profiler.is_some()
            || self.budget.fuel < 0
        {
            std::hint::cold_path();
            return None;
        }
        let protected_calls = thread.protected_calls.get();
        let new = thread.stack.push_hidden_call(kind, args)?;
        thread.host_calls.update(|calls| calls + 1);
        self.host.call_depth += 1;
        let outcome = match dispatch::enter_new(self, new) {
            Exit::Done => Ok(()),
            exit => self.run_after_exit(exit, protected_calls),
        };
        self.end_nested_run(thread);
        thread.stack.pop_frame();
        Some(outcome)
    }

    #[inline(never)]
    fn run_after_exit(&mut self, exit: Exit, protected_calls: u16) -> Result<()> {
        let outcome = self.run_after(exit);
        // An error that scripts cannot catch passes their protected calls by.
        self.thread.protected_calls.set(protected_calls);
        outcome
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

    /// Calls the value at `func` for the running native, in a thread that can yield. If it does,
    /// the native must return that suspension at once, and `then` runs in its place later.
    /// After an error, the variables that are still to be closed lie below the top.
    pub fn run_yieldable_call(
        &mut self,
        func: usize,
        protection: Protection,
        then: NativeFn,
    ) -> Result<Option<Suspend>> {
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
        if let Ok(Some(_)) = outcome {
            stack.frames()[own].set_kind(FrameKind::Detached);
            stack.frames()[caller].set_continuation(then);
            return outcome;
        }
        thread.protected_calls.set(protected_calls);
        stack.unwind_to(caller);
        match protection {
            Protection::None => outcome,
            Protection::Caught(_) => outcome.map_err(unhandled),
        }
    }

    /// Has the running native yield the values from `first`. It must return this suspension at once.
    /// `then` runs when the thread is resumed, with the new values above the frame's arguments.
    pub fn start_yield(&mut self, first: usize, then: NativeFn) -> Suspend {
        let frame = self.thread.stack.frame();
        frame.set_continuation(then);
        // This keeps the handlers' quick way to resume, which knows no continuations, from the frame.
        frame.wanted.set(Wanted::NATIVE);
        Suspend::Yield {
            first: first as u32,
        }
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
            let is_text = |&index: &usize| crate::heap::is_text(stack.get(index));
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
