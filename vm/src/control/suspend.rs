//! Leaving a run loop in the middle of a call, and going on later.
//!
//! A yield that only script frames separate from its resumer switches threads and stays in the
//! loop. One that has native calls in its way leaves their loops one by one:
//! 1. The loop of the innermost call ends with [`Suspend::Yield`].
//! 2. The call's hidden frame becomes `Detached`, and its caller gets a continuation.
//! 3. That caller returns the suspension as its flow, and the yield is tried again.
//!
//! A return to a `Detached` frame runs the continuation.

use crate::error::{Error, Result};
use crate::object::{Callee, FrameKind, Gc, Native, Suspend, Thread, ThreadStatus, Wanted};
use crate::state::{Next, State};

impl State {
    /// Yields the values from `first`, or leaves the innermost native call so that it can.
    pub fn yield_from(&mut self, first: usize) -> Result<Next> {
        self.check_yieldable()?;
        if self.thread.host_calls.get() > 0 {
            return Ok(Next::Suspend(Suspend::Yield {
                first: first as u32,
            }));
        }
        self.hand_back(ThreadStatus::Suspended, first)
    }

    /// Carries on a suspension that the top frame's native has returned.
    #[cold]
    pub fn suspend(&mut self, why: Suspend) -> Result<Next> {
        match why {
            Suspend::Yield { first } => self.yield_from(first as usize),
            Suspend::Pause | Suspend::Wait => Ok(Next::Suspend(why)),
        }
    }

    #[inline(always)]
    pub fn can_wait(&self) -> bool {
        self.runs_task_directly() && !self.thread.stack.frame().kind().is_hidden()
    }

    #[inline(always)]
    pub fn check_can_wait(&self) -> Result<()> {
        if self.can_wait() {
            return Ok(());
        }
        std::hint::cold_path();
        Err(self.library_error(match self.budget.pause {
            Some(_) => b"attempt to wait across a C-call boundary",
            None => b"attempt to wait outside a task (spawn the script, or call it asynchronously)",
        }))
    }

    /// Has the running native wait, unseen by any script, until its task is run again. `then` takes its place.
    #[inline(always)]
    pub fn start_wait(&mut self, then: &'static Native) -> Result<Suspend> {
        self.check_can_wait()?;
        self.thread.stack.frame().set_continuation(then);
        Ok(Suspend::Wait)
    }

    /// Yields before the current instruction, whose hooks have run.
    #[cold]
    pub fn yield_from_hook(&mut self) -> Result<Next> {
        let first = self.cover()?;
        self.yield_from(first)
    }

    pub fn check_yieldable(&self) -> Result<()> {
        let thread = self.thread;
        if thread.is_yieldable() {
            Ok(())
        } else if thread.is_outermost() && !(thread.is_main.get() && thread.resumer.get().is_some())
        {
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
    pub fn continue_detached(&mut self) -> Result<Next> {
        self.pop_detached();
        self.continue_visible(FrameKind::Continuing)
    }

    /// Unwinds to a yieldable call. Closing variables may yield too, so that is left to its caller.
    pub fn leave_yieldable(&mut self, catcher: usize, error: Error) -> Error {
        let thread = self.thread;
        thread.stack.unwind_to(catcher);
        let base = thread.stack.base();
        if !error.is_catchable() || thread.stack.next_to_close(base).is_none() {
            return self.escape(catcher, FrameKind::Host, error);
        }
        self.close_upvalues(base);
        self.keep_closables(base);
        self.end_unwound_crossings();
        error
    }

    /// Goes on after an error has reached the `Detached` frame at `catcher`.
    pub fn fail_detached(&mut self, catcher: usize, error: Error) -> Result<Next> {
        let error = self.leave_yieldable(catcher, error);
        if !self.pop_detached() || !error.is_catchable() {
            return Err(error);
        }
        self.host.foreign.failure = Some(error);
        self.continue_visible(FrameKind::Continuing)
    }

    /// Covers the top frame of a dead thread if it is a script's. Short of memory, that frame goes.
    pub fn cover_dead(&mut self, thread: Gc<Thread>) {
        let stack = &thread.stack;
        if !stack.frame().kind().is_script() {
            return;
        }
        let (end, frames) = (stack.live_end(), stack.frames().len());
        let grow = || stack.resize_frames(self.heap.allocator(), frames + 1);
        if !stack.has_spare_frame() && grow().is_err() {
            stack.pop_frame();
        }
        stack.push_frame(FrameKind::Protected, Callee::None, end, Wanted::NATIVE);
        stack.top.set(end);
    }

    /// Covers the top frame of the running thread, whatever it is.
    pub fn cover(&mut self) -> Result<usize> {
        let end = self.thread.stack.live_end();
        self.thread.stack.top.set(end);
        self.push_hidden(FrameKind::Protected, end).map(|()| end)
    }

    /// How the coroutine that has just been resumed goes on. Its new values start at `first`.
    #[inline(always)]
    pub fn resumption(&mut self, first: usize) -> Result<Next> {
        match self.thread.stack.frame().kind() {
            FrameKind::Bottom => Ok(Next::call(first - 1, Wanted::NATIVE)),
            FrameKind::Native => Ok(Next::returning(first)),
            kind => self.foreign_resumption(kind, first),
        }
    }

    #[cold]
    fn foreign_resumption(&mut self, kind: FrameKind, first: usize) -> Result<Next> {
        let stack = &self.thread.stack;
        if kind.is_hidden() {
            stack.top.set(stack.base());
            stack.pop_frame();
            return self.step();
        }
        stack.frame().extra.set((first - stack.base()) as u32);
        self.continue_visible(kind)
    }
}
