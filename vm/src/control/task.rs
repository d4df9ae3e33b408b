//! Calls that can be paused.
//!
//! Such a call has a thread of its own, with a hidden frame at the bottom like any call from Rust.
//! All else that it needs is on that thread and the coroutines that it resumed, so pausing only
//! leaves the run loop. Those threads stay "normal" meanwhile, so no script can resume or close them.

use crate::error::Result;
use crate::object::{Callee, FrameKind, Gc, Suspend, Thread, ThreadStatus, Wanted, contain};
use crate::state::{Next, Pause, Runner, State};

impl State {
    /// Gives a new thread, which holds a function, the values from `first` as its arguments.
    pub fn prepare_task(&mut self, thread: Gc<Thread>, first: usize) -> Result<()> {
        self.heap.before_change(thread);
        if !self.transfer(first, thread, 1)? {
            return Err(self.runtime_error("too many arguments"));
        }
        if !thread.stack.has_spare_frame() {
            self.allocating(&[], |heap| thread.stack.resize_frames(heap.allocator(), 4))?;
        }
        thread
            .stack
            .push_frame(FrameKind::Traced, Callee::None, 0, Wanted::NATIVE);
        self.touch(thread);
        thread.host_calls.set(1);
        thread.status.set(ThreadStatus::Normal);
        Ok(())
    }

    /// Goes on from `innermost` for about `steps`. Gives the innermost thread that is left, and why
    /// it is suspended, unless it is dead with the results on its stack. The caller has checked the nesting.
    #[inline]
    pub fn run_task(
        &mut self,
        innermost: Gc<Thread>,
        steps: u64,
        runner: Runner,
    ) -> Result<(Gc<Thread>, Option<Suspend>)> {
        let chain = innermost.and_resumers();
        let (nested, root) = chain.enumerate().last().unwrap_or((0, innermost));
        let (host, resume_depth) = (self.thread, self.resume_depth);
        let is_new = root.stack.frame().kind().is_hidden();
        self.heap.before_change(innermost);
        self.switch_into(root);
        self.switch_to(innermost, ThreadStatus::Normal);
        let outer_runner = self.host.waiting.runner.replace(runner);
        self.resume_depth += nested;
        self.host.call_depth += 1;
        let pause = Pause {
            time: self.budget.after(steps),
            host_depth: self.host.call_depth,
        };
        let outer_pause = self.budget.pause.replace(pause);
        self.budget.end_slice();
        zone!("Lua task");
        let outcome = self.as_task_slice(root, |state| {
            let first = match innermost.stack.frame().kind() {
                _ if is_new => Ok(Next::call(0, Wanted::NATIVE)),
                FrameKind::Continuing => state.continue_visible(FrameKind::Continuing),
                _ => Ok(Next::Script),
            };
            state.run(first)
        });
        self.budget.pause = outer_pause;
        self.budget.end_slice();
        self.host.call_depth -= 1;
        let last = self.thread;
        let has_ended = !matches!(outcome, Ok(Some(_)));
        self.switch_to(
            host,
            if has_ended {
                ThreadStatus::Dead
            } else {
                ThreadStatus::Normal
            },
        );
        root.resumer.set(None);
        self.resume_depth = resume_depth;
        if let Some(Runner::Host(waker)) =
            std::mem::replace(&mut self.host.waiting.runner, outer_runner)
        {
            contain(|| drop(waker));
        }
        outcome.map(|stop| (last, stop))
    }

    /// How many steps are left of the running task's slice.
    pub fn steps_until_pause(&self) -> u64 {
        let until = |pause: Pause| pause.time.saturating_sub(self.budget.now());
        self.budget.pause.map_or(u64::MAX, until)
    }

    pub fn task_traceback(&mut self, innermost: Gc<Thread>) -> Vec<u8> {
        let mut text = None;
        for thread in innermost.and_resumers() {
            self.add_frames(&mut text, thread, "resumed by");
        }
        text.unwrap_or_default()
    }
}
