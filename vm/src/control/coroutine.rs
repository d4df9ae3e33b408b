//! Coroutines. Resuming one switches the running thread and stays in the same run loop.

use crate::error::{Error, Result};
use crate::object::{Callee, FrameKind, Gc, MAX_STACK, Packed, Suspend, Thread, ThreadStatus};
use crate::state::{Next, State};
use crate::steps;

/// How many coroutines may be waiting for one that they resumed.
const MAX_RESUME_DEPTH: usize = 1000;

impl State {
    #[inline(always)]
    pub fn switch_to(&mut self, thread: Gc<Thread>, leaving_status: ThreadStatus) {
        if self.heap.marker.guarded != 0 {
            self.touch_for_switch(thread);
        }
        if self.thread.is_paced.get() {
            self.stop_pacing();
        }
        self.thread.status.set(leaving_status);
        thread.status.set(ThreadStatus::Running);
        self.thread = thread;
        if thread.tenant_key.get() != self.tenants.key {
            self.follow_tenant();
        }
    }

    /// Out of line, since a handler that lends out a local cannot end in a jump.
    #[inline(never)]
    fn touch_for_switch(&mut self, next: Gc<Thread>) {
        let leaving = self.thread;
        self.touch(leaving);
        self.touch(next);
    }

    /// The caller has told any census that the coroutine changes.
    #[inline(always)]
    pub fn switch_into(&mut self, coroutine: Gc<Thread>) {
        coroutine.resumer.set(Some(self.thread));
        self.resume_depth += 1;
        self.switch_to(coroutine, ThreadStatus::Normal);
    }

    #[inline(always)]
    pub fn switch_back(&mut self, status: ThreadStatus) {
        let resumer = self.thread.resumer.take().unwrap_or(self.main_thread);
        self.resume_depth -= 1;
        self.switch_to(resumer, status);
    }

    #[inline(always)]
    pub fn can_resume(&self, coroutine: Gc<Thread>) -> bool {
        coroutine.status.get() == ThreadStatus::Suspended
            && self.resume_depth < MAX_RESUME_DEPTH
            && !self.must_end(coroutine)
    }

    pub fn start_resume(&mut self) -> Result<Next> {
        match self.arg(1).and_then(Packed::as_thread) {
            Some(coroutine) => self.resume(coroutine, FrameKind::Resume),
            None => Err(self.arg_type_error(1, "thread")),
        }
    }

    pub fn start_wrapped(&mut self, callee: Callee) -> Result<Next> {
        match wrapped_coroutine(callee) {
            Some(coroutine) => self.resume(coroutine, FrameKind::Wrap),
            None => Err(self.library_error(b"cannot resume dead coroutine")),
        }
    }

    /// Copies the running thread's values from `first` to another's stack at `to`, if they fit.
    #[inline(always)]
    pub fn transfer(&mut self, first: usize, target: Gc<Thread>, to: usize) -> Result<bool> {
        let source = self.thread;
        let end = to + source.stack.top.get() - first;
        if end > target.stack.values().len() {
            if end > MAX_STACK {
                return Ok(false);
            }
            self.grow(target, end, &[target.into()])?;
        }
        let values = &source.stack.values()[first..];
        target.stack.values()[to..end]
            .iter()
            .zip(values)
            .for_each(|(to, from)| to.set(from.get()));
        target.stack.top.set(end);
        self.budget.spend(steps::values(end - to));
        Ok(true)
    }

    fn resume(&mut self, coroutine: Gc<Thread>, kind: FrameKind) -> Result<Next> {
        self.before_thread_change(coroutine);
        if self.must_end(coroutine) {
            self.retire_thread(coroutine);
        }
        let first = self.thread.stack.base() + usize::from(kind == FrameKind::Resume);
        let to = coroutine.stack.top.get();
        if to == 0 {
            // Foreign code has taken its function away.
            coroutine.refresh_status();
        }
        if !self.can_resume(coroutine) || !self.transfer(first, coroutine, to)? {
            return self.refuse_resume(coroutine, kind);
        }
        self.thread.stack.frame().set_kind(kind);
        self.switch_into(coroutine);
        self.resumption(to)
    }

    #[cold]
    fn refuse_resume(&mut self, coroutine: Gc<Thread>, kind: FrameKind) -> Result<Next> {
        self.report_failure(kind, &self.refusal(coroutine))
    }

    /// Why a coroutine could not be resumed.
    pub fn refusal(&self, coroutine: Gc<Thread>) -> String {
        match coroutine.status.get() {
            ThreadStatus::Dead => "cannot resume dead coroutine".into(),
            ThreadStatus::Suspended if self.can_resume(coroutine) => {
                "too many arguments to resume".into()
            }
            ThreadStatus::Suspended => {
                format!("C stack overflow (limit is {MAX_RESUME_DEPTH} nested coroutines)")
            }
            _ => "cannot resume non-suspended coroutine".into(),
        }
    }

    /// Makes the running `resume` return false and a message, or the wrapped function raise it.
    fn report_failure(&mut self, kind: FrameKind, reason: &str) -> Result<Next> {
        if kind == FrameKind::Wrap {
            return Err(self.library_error(reason.as_bytes()));
        }
        let reason = self.intern(reason.as_bytes())?;
        Ok(self.return_failure(reason.into()))
    }

    /// `resume` has an argument, so its two results fit.
    fn return_failure(&mut self, error: Packed) -> Next {
        let (stack, base) = (&self.thread.stack, self.thread.stack.base());
        stack.set(base - 1, Packed::bool(false));
        stack.set(base, error);
        stack.top.set(base + 1);
        Next::returning(base - 1)
    }

    pub fn yield_values(&mut self) -> Result<Next> {
        self.yield_from(self.thread.stack.base())
    }

    /// Yields for the handlers, which then leave, since the resumer is no script.
    #[inline(never)]
    pub fn leave_yielding(&mut self) {
        self.host.exit = self.yield_values();
    }

    pub fn finish_coroutine(&mut self) -> Result<Next> {
        self.hand_back(ThreadStatus::Dead, 0)
    }

    /// Gives the values from `first` to the resumer, as the results of its call. Foreign code takes
    /// them from where they are.
    #[inline(never)]
    pub fn hand_back(&mut self, status: ThreadStatus, first: usize) -> Result<Next> {
        let coroutine = self.thread;
        let resumer = coroutine.resumer.get().unwrap_or(self.main_thread);
        if resumer.stack.frame().kind().is_hidden() {
            coroutine.stack.frame().extra.set(0);
            self.switch_back(status);
            return Ok(match status {
                ThreadStatus::Dead => Next::Done,
                _ => Next::Suspend(Suspend::Yield {
                    first: first as u32,
                }),
            });
        }
        let to = resumer.stack.base();
        let fits = self.transfer(first, resumer, to)?;
        coroutine.stack.top.set(first);
        coroutine.stack.frame().extra.set(0);
        self.switch_back(status);
        let kind = resumer.stack.frame().kind();
        resumer.stack.frame().set_kind(FrameKind::Native);
        if !fits {
            return self.report_failure(kind, "too many results to resume");
        } else if kind == FrameKind::Wrap {
            return Ok(Next::returning(to));
        }
        resumer.stack.set(to - 1, Packed::bool(true));
        Ok(Next::returning(to - 1))
    }

    /// Ends the running coroutine with an error. Its stack stays, for the debug library.
    pub fn fail_coroutine(&mut self, mut error: Error) -> Result<Next> {
        let coroutine = self.thread;
        let value = self.caught_value(&error);
        coroutine.error.set(value);
        coroutine.failed.set(true);
        self.restore_failed_frames(&mut error);
        self.extend_traceback(&mut error);
        if coroutine.foreign.state.get().is_some() {
            self.cover_dead(coroutine);
        }
        self.switch_back(ThreadStatus::Dead);
        let kind = self.thread.stack.frame().kind();
        if kind.is_hidden() {
            return Err(error);
        }
        self.thread.stack.frame().set_kind(FrameKind::Native);
        if !error.is_catchable() {
            error.0.is_handled = false;
            return Err(error);
        }
        self.remember_error(error);
        if kind == FrameKind::Resume {
            return Ok(self.return_failure(value));
        }
        let value = self.close_thread(coroutine)?.unwrap_or(value);
        Err(match value.as_str() {
            Some(text) if text == self.memory_message => Error::memory(),
            Some(text) => self.library_error(text.bytes()),
            None => self.throw(value),
        })
    }

    /// Closes a suspended or dead coroutine, and gives the error that it is left with.
    pub fn close_thread(&mut self, coroutine: Gc<Thread>) -> Result<Option<Packed>> {
        self.before_thread_change(coroutine);
        let error = coroutine
            .failed
            .replace(false)
            .then(|| self.throw(coroutine.error.get()));
        coroutine.error.set(Packed::NIL);
        coroutine.stack.unwind_to(0);
        coroutine.protected_calls.set(0);
        self.switch_into(coroutine);
        let error = self.close_from_host(FrameKind::Protected, error);
        self.switch_back(ThreadStatus::Dead);
        if coroutine.tenant_key.get() != 0 {
            coroutine.change_tenancy(|tenancy| tenancy.crossings.clear());
        }
        match error {
            Some(error) if !error.is_catchable() => Err(error),
            error => Ok(error.map(|error| self.caught_value(&error))),
        }
    }
}

#[inline(always)]
pub fn wrapped_coroutine(callee: Callee) -> Option<Gc<Thread>> {
    let Callee::NativeClosure(closure) = callee else {
        return None;
    };
    closure.upvalues().first()?.get().as_thread()
}
