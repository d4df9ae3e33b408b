//! The run loop while a profile is being recorded. It runs instructions one at a time where the
//! profiler wants to see them, and leaves the rest to the handlers.

use super::{Activation, Next};
use crate::dispatch::{self, Exit, Form, ops};
use crate::error::Result;
use crate::profile::Spent;
use crate::raw::Wanted;
use crate::state::State;

impl State {
    /// Sorting makes millions of these calls, so sampling keeps the short way in.
    #[inline(always)]
    pub(super) fn call_profiled(&mut self, func: usize) -> Result<()> {
        if self.is_counting() {
            return self.run_profiled(Ok(Next::call(func, Wanted::NATIVE)));
        }
        self.time_passes(Spent::TopFrame);
        // A window opens only as a slice ends.
        let next = if !self.enter_directly(func) {
            Ok(Next::call(func, Wanted::NATIVE))
        } else if self.budget.fuel < 0 {
            Ok(Next::Script)
        } else if dispatch::enter(self) == Exit::Done {
            self.time_passes(Spent::Handlers);
            return Ok(());
        } else {
            self.take_exit()
        };
        let outcome = self.run_watched(next);
        self.time_passes(Spent::Handlers);
        outcome
    }

    #[inline(never)]
    pub(super) fn run_profiled(&mut self, next: Result<Next>) -> Result<()> {
        self.as_script_time(|state| state.run_watched(next))
    }

    #[inline(never)]
    fn run_watched(&mut self, mut next: Result<Next>) -> Result<()> {
        loop {
            next = match next {
                Ok(Next::Done) => return Ok(()),
                Ok(Next::Script) if self.can_dispatch() && !self.is_observing() => {
                    match dispatch::enter(self) {
                        Exit::Done => return Ok(()),
                        _ => self.take_exit(),
                    }
                }
                Ok(Next::Script) => self.attend_watched(),
                Ok(transfer) => self.settle(transfer),
                Err(error) => Ok(self.recover(error)?),
            };
        }
    }

    /// Like `attend`, but an instruction runs in its own form unless a hook is watching.
    #[inline(never)]
    fn attend_watched(&mut self) -> Result<Next> {
        if self.start_slice()? {
            return Ok(Next::Done);
        }
        if self.thread.hooked.get() {
            self.instruction_hooks()?;
            let mut next = Ok(Next::Script);
            self.observe(
                Activation::current(self),
                Form::of::<ops::Generic>(),
                |state| {
                    next = state.step();
                    Exit::Leave
                },
            );
            return next;
        }
        loop {
            let frame = Activation::current(self);
            let form = frame.closure.proto.form(frame.pc);
            match self.observe(frame, form, |state| dispatch::run_alone(state, form)) {
                Exit::Continue if self.is_observing() => {}
                Exit::Done => return Ok(Next::Done),
                _ => return self.take_exit(),
            }
        }
    }

    #[inline(never)]
    pub(super) fn step_profiled(&mut self) -> Result<Next> {
        let Activation { closure, pc, .. } = Activation::current(self);
        self.time_passes(Spent::Handlers);
        let next = self.step_unwatched();
        self.time_passes(Spent::Instruction(closure, pc));
        next
    }
}
