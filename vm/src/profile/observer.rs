//! The profiler as an observer of the run loop. It runs instructions one at a time where it wants
//! to see them, and leaves the rest to the handlers.

use crate::control::{Nobody, Observer};
use crate::dispatch;
use crate::dispatch::ops;
use crate::error::Result;
use crate::exec::Activation;
use crate::object::{Exit, Form, Wanted};
use crate::state::{Next, Spent, State};

struct Profiling;

impl Observer for Profiling {
    #[inline(always)]
    fn applies(state: &State) -> bool {
        state.host.profiler.is_some() && state.host.journal.is_none()
    }

    /// An instruction that is looked at runs in its own form, unless a hook is watching too.
    fn advance(state: &mut State) -> Result<Next> {
        if state.thread.hooked.get() {
            return state.advance_hooked();
        } else if state.is_counting() {
            let exit = state.run_counted();
            return state.next_after(exit);
        } else if !state.is_timing() {
            return Nobody::advance(state);
        }
        loop {
            state.look_for_breakpoint();
            let frame = Activation::current(state);
            let form = frame.closure.proto.form(frame.pc);
            match state.timing_if_due(frame, &mut |state| dispatch::run_alone(state, form)) {
                Exit::Continue if state.is_timing() => {}
                exit => return state.next_after(exit),
            }
        }
    }
}

impl State {
    fn advance_hooked(&mut self) -> Result<Next> {
        if let Some(next) = self.instruction_hooks()? {
            return Ok(next);
        }
        self.look_for_breakpoint();
        let mut next = Ok(Next::Script);
        let step = &mut |state: &mut State| {
            next = state.step();
            Exit::Leave
        };
        match self.is_counting() {
            true => self.count_alone(Form::of::<ops::Generic>(), step),
            false => self.timing_if_due(Activation::current(self), step),
        };
        next
    }

    #[inline(always)]
    pub fn call_profiled(&mut self, func: usize) -> Result<()> {
        if self.host.call_depth == 1 && self.has_timeline() {
            return self.as_host_call(self.thread.stack.get(func), |state| {
                state.call_sampled(func)
            });
        }
        self.call_sampled(func)
    }

    /// Sorting makes millions of these calls, so sampling keeps the short way in.
    #[inline(always)]
    fn call_sampled(&mut self, func: usize) -> Result<()> {
        self.time_passes(Spent::TopFrame);
        if self.heed_debugger() || !self.enter_directly(func) {
            return self.run(Ok(Next::call(func, Wanted::NATIVE))).map(drop);
        } else if self.budget.fuel < 0 {
            // A window opens only as a slice ends.
            return self.run(Ok(Next::Script)).map(drop);
        }
        let exit = match self.is_counting() {
            true => self.as_script_time(State::run_counted),
            false => dispatch::enter(self),
        };
        self.time_passes(Spent::Handlers);
        self.run_after(exit)
    }

    #[inline(never)]
    pub fn run_profiled(&mut self, next: Result<Next>) -> Result<Next> {
        self.as_script_time(|state| state.run_observed::<Profiling>(next))
    }

    #[inline(never)]
    pub fn step_profiled(&mut self) -> Result<Next> {
        let Activation { closure, pc, .. } = Activation::current(self);
        self.time_passes(Spent::Handlers);
        let next = self.step_unwatched();
        self.time_passes(Spent::Instruction(closure, pc));
        next
    }
}
