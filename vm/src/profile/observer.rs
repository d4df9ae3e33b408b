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
                exit if exit.continues() && state.is_timing() => {}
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

    /// Sorting makes millions of these calls, so between ticks sampling keeps the short way in.
    #[inline(always)]
    pub fn call_profiled(&mut self, func: usize) -> Result<()> {
        let is_quiet = |state: &State| {
            state
                .host
                .profiler
                .as_ref()
                .is_some_and(|it| it.clock.is_quiet())
        };
        if !is_quiet(self) || self.host.call_depth == 1 {
            return self.call_watched(func);
        }
        self.call_entering(
            func,
            #[inline(always)]
            |state| {
                let exit = dispatch::enter(state);
                if !is_quiet(state) {
                    state.time_passes(Spent::Handlers);
                }
                exit
            },
        )
    }

    #[inline(never)]
    fn call_watched(&mut self, func: usize) -> Result<()> {
        let call = |state: &mut State| {
            state.time_passes(Spent::TopFrame);
            state.call_entering(func, |state| {
                let exit = match state.is_counting() {
                    true => state.as_script_time(State::run_counted),
                    false => dispatch::enter(state),
                };
                state.time_passes(Spent::Handlers);
                exit
            })
        };
        match self.host.call_depth == 1 && self.has_timeline() {
            true => self.as_host_call(self.thread.stack.get(func), call),
            false => call(self),
        }
    }

    /// Has `enter` run a script function, unless the run loop has anything to do first.
    #[inline(always)]
    fn call_entering(&mut self, func: usize, enter: impl FnOnce(&mut State) -> Exit) -> Result<()> {
        if self.heed_debugger() || !self.enter_directly(func) {
            return self.run(Ok(Next::call(func, Wanted::NATIVE))).map(drop);
        } else if self.budget.fuel < 0 {
            // A window opens only as a slice ends.
            return self.run(Ok(Next::Script)).map(drop);
        }
        let exit = enter(self);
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
