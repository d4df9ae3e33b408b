//! Calls that foreign code makes, and values that it marks to be closed.
//!
//! A call takes the function below the top `args` values, and leaves `results` values in their
//! place, or all if that is negative.

use super::continuations::{Call, Protection, Rest};
use super::{Client, Continuation, Departure, Detour, ForeignStack, Status, Unrooted};
use crate::control::unhandled;
use crate::dispatch;
use crate::error::Result;
use crate::object::{Exit, FrameKind, Packed, Thread, ThreadStatus};
use crate::state::State;

impl State {
    /// Pushes the frame that catches the errors of a call. Its `extra` leads down to the handler.
    pub(super) fn push_protection(&mut self, func: usize, handler: Option<usize>) -> Result<()> {
        self.push_hidden(FrameKind::Protected, func)?;
        let distance = handler.map_or(0, |handler| func.saturating_sub(handler));
        self.thread.stack.frame().extra.set(distance as u32);
        Ok(())
    }

    /// [`State::run_call`] for the function below the top `args` values. `None` unless `thread` is
    /// running, and that is a script which can go straight to the handlers.
    #[inline(always)]
    fn try_quick_call(
        &mut self,
        thread: &Thread,
        kind: FrameKind,
        args: usize,
    ) -> Option<Result<()>> {
        if thread.status.get() != ThreadStatus::Running
            || thread.hooked.get()
            || (self.host.call_depth > 0 && self.is_nested_deeply())
            || self.host.profiler.is_some()
            || cfg!(feature = "profiling") && self.host.call_depth == 0
            || self.budget.fuel < 0
            || self.debugger_is_called()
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
    fn run_handled_call(&mut self, func: usize, handler: usize) -> Result<()> {
        self.push_protection(func, Some(handler))?;
        let thread = self.thread;
        let outcome = self
            .try_quick_call(&thread, FrameKind::Host, thread.stack.top.get() - func - 1)
            .unwrap_or_else(|| self.run_call(FrameKind::Host, func));
        self.thread.stack.pop_frame();
        outcome.map_err(unhandled)
    }

    /// Pushes the call that closes the innermost value at `from` or above, and gives its index.
    pub(super) fn place_closer(&mut self, from: usize, error: Packed) -> Result<Option<usize>> {
        let top = self.thread.stack.top.get();
        self.take_closable(from)
            .map(|(_, closer, value)| self.place_call(top, closer, &[value, error]))
            .transpose()
    }

    /// Closes the running native's to-be-closed values at `from` and above. They cannot yield.
    fn close_slots(&mut self, from: usize) -> Result<()> {
        while let Some(func) = self.place_closer(from, Packed::NIL)? {
            self.run_call(FrameKind::Host, func)?;
            self.thread.stack.top.set(func);
        }
        Ok(())
    }
}

impl<C: Client> ForeignStack<C> {
    #[inline(always)]
    fn function_below(self, args: i32) -> Result<usize> {
        self.first_of(args.max(0).wrapping_add(1))
    }

    /// The position of the function and the outcome of its call, if that can be made quickly.
    #[inline(always)]
    fn quick_call(self, kind: FrameKind, args: i32) -> Option<(usize, Result<()>)> {
        let args = args as u32 as usize;
        let func = self.top().wrapping_sub(args + 1);
        let outcome = self.vm(
            #[inline(always)]
            |vm| vm.try_quick_call(self.fields(), kind, args),
        );
        Some((func, outcome?))
    }

    #[inline(always)]
    pub(super) fn adjust(self, func: usize, results: i32) -> Result<()> {
        usize::try_from(results).map_or(Ok(()), |count| self.move_top(func + count))
    }

    #[inline(always)]
    fn end_protected_call(self, outcome: Result<()>, func: usize, results: i32) -> Result<Status> {
        match outcome {
            Ok(()) => self.adjust(func, results).map(|()| Status::Ok),
            Err(error) => {
                self.stack().top.set(func);
                Ok(self.report(error))
            }
        }
    }

    /// [`ForeignStack::call`] with no continuation, if the function can go straight to the handlers.
    #[inline(always)]
    pub fn call_directly(self, args: i32, results: i32) -> Option<Result<()>> {
        let (func, outcome) = self.quick_call(FrameKind::Host, args)?;
        Some(outcome.and_then(|()| self.adjust(func, results)))
    }

    /// The same for [`ForeignStack::protected_call`], with no handler.
    #[inline(always)]
    pub fn protected_call_directly(self, args: i32, results: i32) -> Option<Result<Status>> {
        let (func, outcome) = self.quick_call(FrameKind::Protected, args)?;
        Some(self.end_protected_call(outcome, func, results))
    }

    /// The call may yield if there is a continuation.
    #[inline]
    pub fn call(
        self,
        args: i32,
        results: i32,
        then: Option<Continuation>,
    ) -> Result<(), Departure> {
        if then.is_none()
            && let Some(outcome) = self.call_directly(args, results)
        {
            return Ok(outcome?);
        }
        let func = self.function_below(args)?;
        self.call_at(func, results, then.map(Rest::Foreign))
    }

    #[inline]
    pub(super) fn call_at(
        self,
        func: usize,
        results: i32,
        rest: Option<Rest>,
    ) -> Result<(), Departure> {
        if let Some(rest) = rest
            && self.can_continue()
        {
            let call = Call::new(func, results, Protection::None);
            return self.call_with_continuation(call, rest).map(drop);
        }
        self.running(|vm| vm.run_call(FrameKind::Host, func))?;
        Ok(self.adjust(func, results)?)
    }

    /// An error takes the place of the results, once the function at `handler` has seen it. Where the
    /// call could yield, an error goes to the continuation, as in Lua.
    #[inline]
    pub fn protected_call(
        self,
        args: i32,
        results: i32,
        handler: Option<i32>,
        then: Option<Continuation>,
    ) -> Result<Status, Departure> {
        if let (None, None) = (handler, then)
            && let Some(outcome) = self.protected_call_directly(args, results)
        {
            return Ok(outcome?);
        }
        let func = self.function_below(args)?;
        let handler = handler.map(|index| self.position(index));
        if let Some(then) = then
            && self.can_continue()
        {
            let call = Call::new(func, results, Protection::Caught(handler));
            return match self.call_with_continuation(call, Rest::Foreign(then))? {
                Status::Ok => Ok(Status::Ok),
                status => Err(Detour::to_continuation(then, status)),
            };
        }
        let outcome = self.running(|vm| match handler {
            None => vm.run_call(FrameKind::Protected, func),
            Some(handler) => vm.run_handled_call(func, handler),
        });
        Ok(self.end_protected_call(outcome, func, results)?)
    }

    /// Has the value at `index` closed when it leaves the stack.
    pub fn mark_to_close(self, index: i32) -> Result<()> {
        let position = self.position(index);
        if position >= self.top() || self.stack().next_to_close(position).is_some() {
            return Err(self.error("the slot to close is not above all others"));
        }
        self.running(|vm| vm.mark_to_close(position, || b"(C temporary)".to_vec()))
    }

    /// Closes the values from `index` up, and puts nil there.
    pub fn close_value(self, index: i32) -> Result<()> {
        self.close_positions(self.position(index))?;
        self.set(index, Unrooted::NIL);
        Ok(())
    }

    pub(super) fn close_positions(self, from: usize) -> Result<()> {
        if self.stack().next_to_close(from).is_none() {
            return Ok(());
        }
        self.running(|vm| vm.close_slots(from))
    }
}
