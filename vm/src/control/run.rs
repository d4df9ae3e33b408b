//! The run loop. It is written once, generic over who is looking on.

use crate::dispatch;
use crate::error::Result;
use crate::object::{Exit, Suspend};
use crate::state::{Next, State};

/// A way of running scripts that lets someone look on.
pub trait Observer {
    /// Whether it is the one for the running thread.
    fn applies(state: &State) -> bool;

    /// Runs at least the top frame's current instruction.
    fn advance(state: &mut State) -> Result<Next>;
}

/// Leaves everything to the handlers, which hold no test for any observer.
pub struct Nobody;

impl Observer for Nobody {
    #[inline(always)]
    fn applies(state: &State) -> bool {
        state.host.profiler.is_none() && !state.thread.hooked.get() && state.host.journal.is_none()
    }

    #[inline(always)]
    fn advance(state: &mut State) -> Result<Next> {
        let exit = dispatch::enter(state);
        state.next_after(exit)
    }
}

/// Runs one stored instruction at a time, each after the thread's hook has had its turn. A reload
/// runs this way too, since only `exec` keeps its journal.
struct Hooks;

impl Observer for Hooks {
    fn applies(state: &State) -> bool {
        state.host.journal.is_some() || state.host.profiler.is_none() && state.thread.hooked.get()
    }

    fn advance(state: &mut State) -> Result<Next> {
        let next = if state.thread.hooked.get() {
            state.instruction_hooks()?
        } else {
            None
        };
        if let Some(next) = next {
            return Ok(next);
        }
        state.look_for_breakpoint();
        state.step()
    }
}

impl State {
    /// Carries out calls and returns until a script or the host is to go on.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn settle(&mut self, mut next: Next) -> Result<Next> {
        loop {
            next = match next {
                Next::Call { func, wanted } => self.call(func as usize, wanted)?,
                Next::Return { first } => self.leave(first as usize)?,
                Next::Script | Next::Done | Next::Suspend(_) => return Ok(next),
            };
        }
    }

    /// Whether the top frame can go on in the handlers, with no need for the run loop.
    #[inline(always)]
    pub fn can_dispatch(&self) -> bool {
        self.budget.fuel >= 0 && !self.thread.hooked.get()
    }

    /// Runs until the call from Rust has returned, or says why it has been suspended.
    #[inline(never)]
    pub fn run(&mut self, mut next: Result<Next>) -> Result<Option<Suspend>> {
        loop {
            let left = if Nobody::applies(self) {
                self.run_observed::<Nobody>(next)
            } else if Hooks::applies(self) {
                self.run_observed::<Hooks>(next)
            } else {
                self.run_profiled(next)
            };
            match left? {
                Next::Done => return Ok(None),
                Next::Suspend(why) => return Ok(Some(why)),
                other => next = Ok(other),
            }
        }
    }

    /// Runs until the loop is to be left, or another observer's turn has come.
    #[inline(always)]
    pub fn run_observed<O: Observer>(&mut self, mut next: Result<Next>) -> Result<Next> {
        loop {
            next = match next {
                Ok(Next::Done | Next::Suspend(_)) => return next,
                Ok(Next::Script) if !O::applies(self) => return next,
                Ok(Next::Script) => match self.start_slice() {
                    Ok(Next::Script) if O::applies(self) => O::advance(self),
                    other => other,
                },
                Ok(transfer) => self.settle_out_of_line(transfer),
                Err(error) => Ok(self.recover(error)?),
            };
        }
    }

    #[inline(never)]
    fn settle_out_of_line(&mut self, next: Next) -> Result<Next> {
        self.settle(next)
    }

    /// What comes after the handlers have returned.
    #[inline(always)]
    pub fn next_after(&mut self, exit: Exit) -> Result<Next> {
        match exit {
            Exit::Done => Ok(Next::Done),
            _ => std::mem::replace(&mut self.host.exit, Ok(Next::Script)),
        }
    }

    /// Starts a slice if the last has ended, unless the running task is to pause.
    #[inline(always)]
    fn start_slice(&mut self) -> Result<Next> {
        if self.budget.fuel >= 0 {
            return Ok(Next::Script);
        }
        self.poll_debugger();
        self.note_heat();
        self.end_idle_young_cycle();
        self.refuel()?;
        if self.budget.now() > self.budget.census_time {
            self.attend_to_census();
            self.run_turn_of_finalizers()?;
            self.refuel()?;
        } else if !self.heap.is_deterministic() {
            self.run_turn_of_finalizers()?;
        }
        Ok(if self.can_pause() {
            Next::Suspend(Suspend::Pause)
        } else {
            Next::Script
        })
    }
}
