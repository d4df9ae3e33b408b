//! Debug hooks. A hooked thread runs one stored instruction at a time and never enters the
//! handlers, so those hold no test for hooks.
//!
//! A hook that only wants a large count, as a watchdog does, is *paced* instead: its thread runs in
//! the handlers, and a slice of fuel ends when the hook is due.

use perilune_bytecode::Int;

use crate::error::Result;
use crate::exec::Activation;
use crate::object::{FrameKind, Gc, HookMask, HookState, Packed, Thread};
use crate::state::{Next, State};
use crate::steps::INSTRUCTIONS_PER_STEP;

/// A smaller count is exact.
const MIN_PACED_COUNT: u32 = 100;

impl State {
    /// Updates the running thread's hook, if it is to be called at all.
    fn with_hook<T: Default>(&self, update: impl FnOnce(&mut HookState) -> T) -> T {
        if self.thread.foreign.hook_is_new.get() {
            self.adopt_hook(self.thread);
        }
        let mut hook = self.thread.hook.borrow_mut();
        hook.as_deref_mut()
            .filter(|_| self.thread.hooked.get())
            .map(update)
            .unwrap_or_default()
    }

    fn run_hook(&mut self, event: &str, line: Option<u32>) -> Result<()> {
        let thread = self.thread;
        let event = self.intern(event.as_bytes())?;
        let Some(function) = self.with_hook(|hook| Some(hook.function)) else {
            return Ok(());
        };
        thread.in_hook.set(true);
        thread.hooked.set(false);
        let args = [
            event.into(),
            line.map_or(Packed::NIL, |line| Packed::int(line as Int)),
        ];
        let saved_top = thread.stack.top.get();
        let placed = self.place_call(thread.stack.live_end(), function, &args);
        // The hook's own frames say for themselves what is live.
        thread.stack.top_is_live.set(false);
        let outcome = placed.and_then(|func| self.run_call(FrameKind::Hook, func));
        thread.stack.top.set(saved_top);
        thread.in_hook.set(false);
        thread.refresh_hooked();
        outcome
    }

    /// Makes the hook that foreign code has set, or its absence, the thread's hook.
    #[cold]
    pub fn adopt_hook(&self, thread: Gc<Thread>) {
        if !thread.foreign.hook_is_new.replace(false) {
            return;
        }
        let native = self
            .host
            .foreign
            .hook
            .filter(|_| thread.foreign.hook.get() != 0);
        thread.replace_hook(native.map(|it| (Packed::native(it), thread.foreign.hook_mask())));
    }

    /// For the frame that has just been entered with `args` arguments.
    #[cold]
    pub fn call_hook(&mut self, args: usize) -> Result<()> {
        let wanted = self.with_hook(|hook| {
            hook.transfer = (1, args);
            self.thread.last_pc.set(u32::MAX);
            hook.mask.call
        });
        let is_tail = self.thread.stack.frame().kind() == FrameKind::TailScript;
        if wanted {
            self.run_hook(if is_tail { "tail call" } else { "call" }, None)
        } else {
            Ok(())
        }
    }

    /// For the frame that is about to return the values from `first`.
    #[cold]
    pub fn return_hook(&mut self, first: usize) -> Result<()> {
        let thread = self.thread;
        let (stack, top) = (&thread.stack, thread.stack.top.get());
        let wanted = self.with_hook(|hook| {
            hook.transfer = ((first + 1).saturating_sub(stack.base()), top - first);
            hook.mask.ret
        });
        if wanted {
            // Both the frame's locals and its results must survive the hook.
            stack.top.set(top.max(stack.live_end()));
            self.holding_top(|state| state.run_hook("return", None))?;
            stack.top.set(top);
        }
        let caller = stack
            .frames()
            .iter()
            .nth_back(1)
            .and_then(|frame| frame.position());
        if let Some((_, pc)) = caller.filter(|_| thread.hooked.get()) {
            thread.last_pc.set(pc as u32);
        }
        Ok(())
    }

    /// The count and line events, before the current instruction. Gives what comes in its place, if a hook has yielded.
    pub fn instruction_hooks(&mut self) -> Result<Option<Next>> {
        let count_is_due = self.with_hook(|hook| {
            let is_due = hook.count_left == 1;
            hook.count_left = if is_due {
                hook.mask.count
            } else {
                hook.count_left.saturating_sub(1)
            };
            is_due
        });
        if count_is_due {
            self.run_hook("count", None)?;
        }
        let Activation { closure, pc, .. } = Activation::current(self);
        let function = closure.proto.function();
        let line_is_new = self.with_hook(|hook| {
            let last = self.thread.last_pc.replace(pc as u32) as usize;
            hook.mask.line && (pc <= last || function.line_at(pc) != function.line_at(last))
        });
        if line_is_new {
            self.run_hook("line", function.line_at(pc))?;
        }
        if self.thread.foreign.hook_yields.take() {
            return self.yield_from_hook().map(Some);
        }
        self.start_pacing();
        Ok(None)
    }

    fn start_pacing(&mut self) {
        let steps = self.with_hook(|hook| {
            let HookMask {
                call,
                ret,
                line,
                count,
            } = hook.mask;
            let is_paced = !call && !ret && !line && count >= MIN_PACED_COUNT;
            if is_paced {
                hook.count_left / INSTRUCTIONS_PER_STEP
            } else {
                0
            }
        });
        if steps > 0 {
            self.thread.is_paced.set(true);
            self.thread
                .hooked
                .set(self.thread.foreign.hook_is_new.get());
            self.budget.hook_time = self.budget.after(steps.into());
            self.budget.end_slice();
        }
    }

    /// Has the running thread's hook see its next instruction, if it has been paced.
    #[cold]
    pub fn stop_pacing(&mut self) {
        let due = std::mem::replace(&mut self.budget.hook_time, u64::MAX);
        if self.thread.is_paced.get() {
            let left = due.saturating_sub(self.budget.now()) as u32;
            self.thread.refresh_hooked();
            if let Some(hook) = &mut *self.thread.hook.borrow_mut() {
                hook.count_left = left.saturating_mul(INSTRUCTIONS_PER_STEP).max(1);
            }
        }
    }
}
