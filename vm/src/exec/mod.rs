//! The full meaning of the stored instructions, and of calls, errors and coroutines.
//!
//! Nothing here recurses to call a script. An operation says what comes [`Next`], and the run loop
//! does it. Only a call from Rust starts another run loop, under a depth limit.

mod arrays;
mod budget;
mod call;
mod close;
mod concat;
mod coroutine;
mod faults;
mod foreign_calls;
mod foreign_threads;
mod frames;
mod hooks;
mod inspect;
mod loops;
mod operators;
mod profiled;
mod records;
mod redeclare;
mod references;
mod reload;
mod rust_calls;
mod step;
mod task;
mod unwind;

pub use arrays::element_index;
pub use budget::{Budget, Request, STEP_LENGTH};
pub use call::Control;
pub use concat::NUMBER_BYTES;
pub use coroutine::wrapped_coroutine;
pub use faults::Origin;
pub use foreign_calls::Protection;
pub use frames::MAX_STACK;
pub use inspect::FrameRef;
pub use loops::{next_count, start_cursor};
pub use operators::{Outcome, arithmetic, float_steps, lane_index, named_lanes, order};
pub use reload::Reload;
pub use rust_calls::{After, RustBody, ShortWay, rust_body};
pub use step::Activation;

use crate::dispatch::{self, Exit};
use crate::error::{Error, ErrorKind, Result};
use crate::raw::{Callee, FrameKind, Packed, Place, Wanted};
use crate::state::State;

/// How deep calls from Rust back into scripts may nest. Each takes native stack.
const MAX_HOST_DEPTH: usize = 220;
/// How much deeper a message handler may go, so that it can report that overflow.
const HANDLER_DEPTH: usize = 20;

/// What the running thread does next.
#[derive(Clone, Copy)]
pub enum Next {
    /// Run the top frame's current instruction.
    Script,
    /// Call the value at `func` with the values from there to the top.
    Call { func: u32, wanted: Wanted },
    /// Return the values from `first` to the top, from the top frame.
    Return { first: u32 },
    /// Return to the Rust code that started this run loop.
    Done,
}

impl Next {
    pub fn call(func: usize, wanted: Wanted) -> Next {
        Next::Call {
            func: func as u32,
            wanted,
        }
    }

    pub fn returning(first: usize) -> Next {
        Next::Return {
            first: first as u32,
        }
    }
}

impl State {
    /// Carries out calls and returns until a script or the host is to go on.
    #[inline(always)]
    pub fn settle(&mut self, mut next: Next) -> Result<Next> {
        loop {
            next = match next {
                Next::Call { func, wanted } => self.call(func as usize, wanted)?,
                Next::Return { first } => self.leave(first as usize)?,
                Next::Script | Next::Done => return Ok(next),
            };
        }
    }

    /// Whether the top frame can go on in the handlers, with no need for the run loop.
    #[inline(always)]
    pub fn can_dispatch(&self) -> bool {
        self.budget.fuel >= 0 && !self.thread.hooked.get()
    }

    #[inline(never)]
    fn run(&mut self, mut next: Result<Next>) -> Result<()> {
        loop {
            next = match next {
                Ok(Next::Done) => return Ok(()),
                _ if self.profiler.is_some() => return self.run_profiled(next),
                Ok(Next::Script) if self.can_dispatch() => match dispatch::enter(self) {
                    Exit::Done => return Ok(()),
                    _ => self.take_exit(),
                },
                Ok(Next::Script) => self.attend(),
                Ok(transfer) => self.settle(transfer),
                Err(error) => Ok(self.recover(error)?),
            };
        }
    }

    fn take_exit(&mut self) -> Result<Next> {
        std::mem::replace(&mut self.exit, Ok(Next::Script))
    }

    /// Does what waits for the end of a slice, or runs one instruction under a hook.
    #[cold]
    #[inline(never)]
    fn attend(&mut self) -> Result<Next> {
        if self.start_slice()? {
            return Ok(Next::Done);
        }
        self.instruction_hooks()?;
        self.step()
    }

    /// Starts a slice if the last has ended, and says whether the running task is to pause.
    fn start_slice(&mut self) -> Result<bool> {
        if self.budget.fuel >= 0 {
            return Ok(false);
        }
        self.refuel()?;
        self.run_finalizers()?;
        Ok(self.can_pause())
    }

    /// Calls a function from Rust, above everything that is live, and gives its results to `read`.
    #[inline(always)]
    pub fn call_from_host<R>(
        &mut self,
        kind: FrameKind,
        function: Packed,
        args: &[Packed],
        read: impl FnOnce(&[Place]) -> R,
    ) -> Result<R> {
        let (thread, saved_top) = (self.thread, self.thread.stack.top.get());
        let outcome = self.place_call(thread.stack.live_end(), function, args);
        let outcome = outcome.and_then(|func| self.run_call(kind, func).map(|()| func));
        let result = outcome.map(|func| read(&thread.stack.values()[func..thread.stack.top.get()]));
        thread.stack.top.set(saved_top);
        result
    }

    /// Calls the value at `func` from Rust. The results replace it, up to the top.
    #[inline(never)]
    pub fn run_call(&mut self, kind: FrameKind, func: usize) -> Result<()> {
        if self.host_depth >= MAX_HOST_DEPTH {
            self.check_host_depth()?;
        }
        let thread = self.thread;
        self.reserve_frame()?;
        thread
            .stack
            .push_frame(kind, Callee::None, func, Wanted::NATIVE);
        thread.host_calls.set(thread.host_calls.get() + 1);
        self.host_depth += 1;
        // An error that scripts cannot catch passes their protected calls by.
        let protected_calls = thread.protected_calls.get();
        let outcome = if self.profiler.is_some() {
            self.call_profiled(func)
        } else if !self.enter_directly(func) {
            self.run(Ok(Next::call(func, Wanted::NATIVE)))
        } else if dispatch::enter(self) == Exit::Done {
            Ok(())
        } else {
            let exit = self.take_exit();
            self.run(exit)
        };
        thread.protected_calls.set(protected_calls);
        self.host_depth -= 1;
        if self.budget.pause_is_due {
            self.budget.end_slice();
        }
        thread.host_calls.set(thread.host_calls.get() - 1);
        thread.stack.pop_frame();
        outcome
    }

    #[cold]
    fn check_host_depth(&mut self) -> Result<()> {
        if self.running_handlers == 0 {
            Err(self.depth_error(MAX_HOST_DEPTH, "native calls"))
        } else if self.host_depth >= MAX_HOST_DEPTH + HANDLER_DEPTH {
            Err(handler_failure())
        } else {
            Ok(())
        }
    }
}

fn handler_failure() -> Error {
    Error::new(ErrorKind::Handler, "error in error handling")
}
