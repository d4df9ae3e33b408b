//! Threads as foreign code uses them: it pushes on any thread, calls on any, and resumes them.
//!
//! Foreign code works on the top frame, so that is never a script's in a thread that it may be
//! given. Where it would be, a hidden frame *covers* it.

use super::Next;
use super::foreign_calls::{unhandled, yield_signal};
use crate::api::ThreadStatus;
use crate::error::{Error, Result};
use crate::raw::{Callee, FrameKind, Gc, HookState, Packed, Thread, Wanted};
use crate::state::State;

impl Thread {
    #[inline]
    pub fn is_yieldable(&self) -> bool {
        (!self.is_main.get() || self.resumer.get().is_some())
            && self.host_calls.get() == self.foreign.yieldable_calls.get().into()
    }

    /// A thread with no call under way can be resumed if it holds something to call.
    pub fn refresh_status(&self) {
        let is_idle = self.stack.frames().len() == 1 && !self.failed.get();
        match (self.status.get(), self.stack.top.get()) {
            (ThreadStatus::Dead, 1..) if is_idle => self.status.set(ThreadStatus::Suspended),
            (ThreadStatus::Suspended, 0) if is_idle => self.status.set(ThreadStatus::Dead),
            _ => {}
        }
    }
}

impl State {
    /// A thread with an empty stack. It gets the main thread's extra word, and the running thread's
    /// hook if that is foreign.
    pub fn new_thread(&mut self) -> Result<Gc<Thread>> {
        let thread = self.allocating(&[], |heap| heap.new_thread())?;
        if self.foreign.context.is_some() {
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
        let roots = self.roots.len();
        self.roots.push(outer.into());
        self.switch_to(thread, ThreadStatus::Normal);
        let outcome = work(self);
        self.switch_to(outer, status);
        self.roots.truncate(roots);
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
    fn cover(&mut self) -> Result<usize> {
        let end = self.thread.stack.live_end();
        self.thread.stack.top.set(end);
        self.push_hidden(FrameKind::Protected, end).map(|()| end)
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

    /// Starts a yield before the current instruction, whose hooks have run.
    #[cold]
    pub(super) fn yield_from_hook(&mut self) -> Result<()> {
        self.foreign.yielding = Some(self.cover()?);
        Err(yield_signal())
    }

    /// How the coroutine that has just been resumed goes on. Its new values start at `first`.
    #[inline(always)]
    pub(super) fn resumption(&mut self, first: usize) -> Result<Next> {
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
        outcome.map(|()| self.foreign.handed_back)
    }

    /// Makes the hook that foreign code has set, or its absence, the thread's hook.
    #[cold]
    pub fn adopt_hook(&self, thread: Gc<Thread>) {
        if !thread.foreign.hook_is_new.replace(false) {
            return;
        }
        let native = self.foreign.hook.filter(|_| thread.foreign.hook.get() != 0);
        thread.replace_hook(native.map(|it| (Packed::native(it), thread.foreign.hook_mask())));
    }
}

impl Thread {
    /// This allocates nothing and borrows nothing, so a signal handler may call it.
    pub fn set_foreign_hook(&self, hook: usize, events: u8, count: u32) {
        self.foreign.hook.set(hook);
        self.foreign.hook_events.set(events);
        self.foreign.hook_count.set(count);
        self.foreign.hook_is_new.set(true);
        self.hooked.set(!self.in_hook.get());
    }

    pub(crate) fn replace_hook(&self, hook: Option<(Packed, crate::api::HookMask)>) {
        let old = self.hook.take();
        let (last_pc, transfer) = old.map_or((usize::MAX, (0, 0)), |it| (it.last_pc, it.transfer));
        self.hook.replace(hook.map(|(function, mask)| {
            Box::new(HookState {
                function,
                mask,
                count_left: mask.count,
                last_pc,
                transfer,
            })
        }));
        self.refresh_hooked();
    }
}
