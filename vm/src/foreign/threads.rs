//! Threads as foreign code uses them: it pushes on any thread, calls on any, and resumes them.
//!
//! Foreign code works on the top frame, so that is never a script's in a thread that it may be
//! given. Where it would be, a hidden frame *covers* it.

use crate::api::ThreadStatus;
use crate::control::unhandled;
use crate::error::{Error, Result};
use crate::object::{FrameKind, Gc, Packed, Suspend, Thread};
use crate::state::State;

impl State {
    /// A thread with an empty stack. It gets the main thread's extra word, and the running thread's
    /// hook if that is foreign.
    pub fn new_thread(&mut self) -> Result<Gc<Thread>> {
        let thread = self.allocating(&[], |heap| heap.new_thread())?;
        if self.host.foreign.context.is_some() {
            let (new, running) = (&thread.foreign, &self.thread.foreign);
            new.extra.set(self.main_thread.foreign.extra.get());
            if running.hook.get() != 0 {
                thread.set_foreign_hook(
                    running.hook.get(),
                    running.hook_events.get(),
                    running.hook_count.get(),
                );
            }
        }
        Ok(thread)
    }

    /// Makes a thread's stack at least `end` long, without raising an overflow.
    pub fn reserve_on(&mut self, thread: Gc<Thread>, end: usize, keep: Packed) -> Result<()> {
        if end <= thread.stack.values().len() {
            return Ok(());
        }
        self.grow(thread, end, &[thread.into(), keep])
    }

    /// The barrier for a thread that is not running, after foreign code has pushed on it.
    #[inline(never)]
    pub fn stir(&mut self, thread: Gc<Thread>) {
        self.touch(thread);
        thread.refresh_status();
    }

    /// Has `work` run with `thread`, which is not running, as the running one. It cannot yield.
    pub fn on_thread<T>(
        &mut self,
        thread: Gc<Thread>,
        work: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let (outer, status) = (self.thread, thread.status.get());
        let roots = self.host.roots.len();
        self.host.roots.push(outer.into());
        self.switch_to(thread, ThreadStatus::Normal);
        let outcome = work(self);
        self.switch_to(outer, status);
        self.host.roots.truncate(roots);
        thread.refresh_status();
        outcome.map_err(unhandled)
    }

    /// Has `work` run while the main thread, which is running no call, counts as a coroutine.
    pub fn beside_main<T>(&mut self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let (main, stand_in) = (self.main_thread, self.new_thread()?);
        self.on_thread(stand_in, |state| {
            main.status.set(if main.failed.get() {
                ThreadStatus::Dead
            } else {
                ThreadStatus::Suspended
            });
            work(state)
        })
    }

    /// Lets `work` use the running thread's stack, whatever that is doing.
    pub fn covered(&mut self, work: impl FnOnce(&mut State)) -> Result<()> {
        let (thread, top) = (self.thread, self.thread.stack.top.get());
        let outcome = self.cover().map(|_| {
            work(self);
            thread.stack.pop_frame();
        });
        thread.stack.top.set(top);
        outcome
    }

    /// Resumes a coroutine with the top `args` values of its own stack. Gives the number of values
    /// that it leaves there when it yields or returns.
    pub fn resume_in_place(&mut self, coroutine: Gc<Thread>, args: usize) -> Result<usize> {
        let first = coroutine.stack.top.get() - args;
        coroutine.refresh_status();
        if !self.can_resume(coroutine) || first == 0 {
            coroutine.stack.top.set(first);
            coroutine.refresh_status();
            return Err(Error::runtime(self.refusal(coroutine)));
        }
        let resumer = self.thread;
        self.push_hidden(FrameKind::Protected, resumer.stack.top.get())?;
        let outcome = self.run_nested(|state| {
            state.switch_into(coroutine);
            state.resumption(first)
        });
        resumer.stack.pop_frame();
        let first = match outcome? {
            Some(Suspend::Yield { first }) => first as usize,
            _ => 0,
        };
        Ok(coroutine.stack.top.get() - first)
    }
}
