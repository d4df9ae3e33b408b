//! Calling the debugger, so that scripts cannot tell that it has been there.

use std::mem::replace;
use std::sync::atomic::Ordering;

use super::{Event, Orders};
use crate::error::Error;
use crate::object::{FrameKind, contain};
use crate::state::{Scope, State};

/// How far the debugger may take the heap past its limit.
const MEMORY_ALLOWANCE: usize = 64 << 20;

/// The last error that was raised. The natives below it may each raise it again.
#[derive(Default)]
pub struct Failure {
    message: Vec<u8>,
    /// The thread, position and function of each of those.
    natives: Vec<[usize; 3]>,
}

impl State {
    /// Runs `work` at no mod's expense, and with room in a full heap.
    pub(super) fn beyond_limits<R>(&mut self, work: impl FnOnce(&mut State) -> R) -> R {
        let allocator = self.heap.allocator();
        let (limit, payer) = (allocator.own_limit(), allocator.bills().set_payer(None));
        allocator.set_limit(limit.saturating_add(MEMORY_ALLOWANCE));
        let result = work(self);
        self.heap.allocator().set_limit(limit);
        self.heap.allocator().bills().set_payer(payer);
        result
    }

    /// Runs `work` unseen by hooks, and takes back the steps and the time that it took.
    fn aside<R>(&mut self, work: impl FnOnce(&mut State) -> R) -> R {
        self.pay_heap();
        self.charge_tenant();
        let (thread, tenant) = (self.thread, self.tenants.running.clone());
        let usage = tenant.as_ref().map(|it| (it.steps.get(), it.time.get()));
        let budget = self.budget.set_aside();
        let hooks = (thread.in_hook.replace(true), thread.hooked.replace(false));
        let is_paced = thread.is_paced.replace(false);
        let result = self.beyond_limits(work);
        thread.in_hook.set(hooks.0);
        thread.hooked.set(hooks.1);
        thread.is_paced.set(is_paced);
        self.pay_heap();
        self.budget = budget;
        if self.collector.queued() > 0 {
            self.budget.end_slice();
        }
        self.charge_tenant();
        if let Some((tenant, (steps, time))) = tenant.zip(usage) {
            tenant.steps.set(steps);
            tenant.time.set(time);
        }
        result
    }

    pub(super) fn consult(&mut self, event: Event<'_>) {
        let debugging = self.host.debugging.as_mut();
        let Some(mut debugger) = debugging.and_then(|it| it.debugger.take()) else {
            return;
        };
        let mut orders = Orders::default();
        self.aside(|state| {
            let (thread, roots) = (state.thread, state.host.roots.len());
            let top = thread.stack.top.get();
            if state.cover().is_ok() {
                contain(|| orders = Scope::enter(state, |cx| debugger.handle(cx, event)));
                thread.stack.pop_frame();
            }
            thread.stack.top.set(top);
            state.host.roots.truncate(roots);
        });
        let stepping = orders.step.map(|step| self.plan_step(step));
        // What it has evaluated may have put another debugger in its place.
        let debugging = self.host.debugging.as_mut();
        let Some(debugging) = debugging.filter(|it| it.debugger.is_none()) else {
            return;
        };
        debugging.debugger = Some(debugger);
        let has_new_step = stepping.is_some_and(|new| {
            replace(&mut debugging.stepping, new).is_some() || debugging.stepping.is_some()
        });
        if has_new_step || orders.has_new_breakpoints || debugging.is_behind {
            self.lay_breakpoints();
        }
    }

    #[cold]
    pub(super) fn answer_bell(&mut self) {
        if let Some(debugging) = &self.host.debugging {
            debugging.bell.swap(false, Ordering::Acquire);
        }
        self.consult(Event::Called);
    }

    /// Whether `pcall`, `xpcall` or `coroutine.resume` will get the error before the host does.
    fn will_be_caught(&self, error: &Error) -> bool {
        let threads = self.thread.and_resumers();
        let mut verdicts = threads.map(|thread| {
            let mut frames = thread.stack.frames().iter().rev();
            frames.find_map(|frame| match frame.kind() {
                FrameKind::Pcall
                | FrameKind::Xpcall
                | FrameKind::PcallClosing
                | FrameKind::XpcallClosing
                | FrameKind::Resume => Some(true),
                FrameKind::Protected | FrameKind::Traced | FrameKind::Finalizer => Some(false),
                _ => None,
            })
        });
        error.is_catchable() && verdicts.find_map(|verdict| verdict) == Some(true)
    }

    /// Tells the debugger of an error that has just been raised, unless it is one being passed on.
    #[cold]
    pub fn report_error(&mut self, error: &Error) {
        let debugging = self.host.debugging.as_ref();
        let Some(debugger) = debugging.and_then(|it| it.debugger.as_ref()) else {
            return;
        };
        let is_caught = self.will_be_caught(error);
        if !debugger.wants_error(error, is_caught) {
            return;
        }
        let mut natives = Vec::new();
        for thread in self.thread.and_resumers() {
            let frames = thread.stack.frames().iter().enumerate().rev();
            let frames = frames.filter(|(_, frame)| !frame.kind().is_script());
            natives.extend(frames.map(|(at, frame)| [thread.address(), at, frame.callee.get()]));
        }
        let is_in_native = !self.thread.stack.frame().kind().is_script();
        let raiser = is_in_native.then(|| natives.remove(0));
        let Some(debugging) = &mut self.host.debugging else {
            return;
        };
        let message = error.message().to_vec();
        let last = replace(&mut debugging.last_failure, Failure { message, natives });
        let is_passed_on = raiser.is_some_and(|it| last.natives.contains(&it))
            && error.message().ends_with(&last.message);
        if !is_passed_on {
            self.consult(Event::Failed { error, is_caught });
        }
    }
}
