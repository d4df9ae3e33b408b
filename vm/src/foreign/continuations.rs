//! Yields that cut a foreign function short, and how it goes on afterwards. `control/suspend.rs`
//! tells how they pass.
//!
//! Each step that can yield first says, as a [`Wait`], what is left to do after it. If it does
//! yield, the thread keeps that, and [`continue_function`] takes up the work from there.

use std::collections::BTreeMap;

use super::{Client, ForeignStack, Status};
use crate::control::unhandled;
use crate::error::{Error, Result};
use crate::object::{Flow, FlowKind, FrameKind, Native, NativeFn, Packed, Suspend, Wanted};
use crate::state::{Next, Scope, State};

/// Foreign code that takes over from a function that has been left, and a word for it.
#[derive(Clone, Copy)]
pub struct Continuation {
    pub address: usize,
    pub context: isize,
}

/// Why foreign code is to be left before it has returned.
pub enum Departure {
    Error(Error),
    Detour(Detour),
}

/// A departure after which a continuation takes over.
#[derive(Clone, Copy)]
pub struct Detour(Route);

#[derive(Clone, Copy)]
enum Route {
    Suspend(Suspend),
    Continue(Continuation, Status),
}

impl Detour {
    pub(super) fn suspending(why: Suspend) -> Departure {
        Departure::Detour(Detour(Route::Suspend(why)))
    }

    pub(super) fn to_continuation(then: Continuation, status: Status) -> Departure {
        Departure::Detour(Detour(Route::Continue(then, status)))
    }
}

impl From<Error> for Departure {
    fn from(error: Error) -> Departure {
        Departure::Error(error)
    }
}

/// What becomes of the errors of a call.
#[derive(Clone, Copy)]
pub(super) enum Protection {
    /// The caller passes them on.
    None,
    /// The caller deals with them, after the message handler at this position if there is one.
    Caught(Option<usize>),
}

#[derive(Clone, Copy)]
pub(super) struct Call {
    func: usize,
    results: i32,
    protection: Protection,
}

impl Call {
    pub fn new(func: usize, results: i32, protection: Protection) -> Call {
        Call {
            func,
            results,
            protection,
        }
    }
}

/// The rest of a function.
#[derive(Clone, Copy)]
pub(super) enum Rest {
    /// Returning all but this many values.
    Return(usize),
    Foreign(Continuation),
    /// The continuation of a library function that runs in its frame, with this many arguments.
    Native(NativeFn, usize),
}

/// By the base of their frames. One that an error has left behind is overwritten before it is read.
type Waits = BTreeMap<usize, (Wait, Wanted)>;

#[derive(Clone, Copy)]
struct Wait {
    stage: Stage,
    rest: Rest,
}

#[derive(Clone, Copy)]
enum Stage {
    /// The function has itself yielded.
    Yielded,
    Calling(Call),
    /// The call has failed, and a variable is being closed above the error, which is below `top`.
    Unwinding {
        call: Call,
        status: Status,
        top: usize,
    },
    /// The function has returned the `count` values below `top`, and a slot is being closed.
    Returning {
        count: i32,
        top: usize,
    },
}

impl State {
    /// Calls the value at `func` for the running native, in a thread that can yield. If it does,
    /// the native must return that suspension at once, and `then` runs in its place later.
    /// After an error, the variables that are still to be closed lie below the top.
    fn run_yieldable_call(
        &mut self,
        func: usize,
        protection: Protection,
        then: &'static Native,
    ) -> Result<Option<Suspend>> {
        let thread = self.thread;
        let (stack, yieldable) = (&thread.stack, &thread.foreign.yieldable_calls);
        let (caller, protected_calls) = (stack.frames().len() - 1, thread.protected_calls.get());
        if let Protection::Caught(handler) = protection {
            self.push_protection(func, handler)?;
        }
        let own = stack.frames().len();
        yieldable.update(|calls| calls + 1);
        let outcome = self
            .push_hidden(FrameKind::Yieldable, func)
            .and_then(|()| self.run_nested(|_| Ok(Next::call(func, Wanted::NATIVE))));
        yieldable.update(|calls| calls - 1);
        if let Ok(Some(_)) = outcome {
            stack.frames()[own].set_kind(FrameKind::Detached);
            stack.frames()[caller].set_continuation(then);
            return outcome;
        }
        thread.protected_calls.set(protected_calls);
        stack.unwind_to(caller);
        match protection {
            Protection::None => outcome,
            Protection::Caught(_) => outcome.map_err(unhandled),
        }
    }
}

impl<C: Client> ForeignStack<C> {
    /// Whether the innermost foreign code is a function of this thread's, which may yield.
    pub(super) fn can_continue(self) -> bool {
        self.is_yieldable() && !self.stack().frame().kind().is_hidden() && self.is_current()
    }

    fn with_waits<T>(self, work: impl FnOnce(&mut Waits) -> T) -> T {
        let kept = &self.fields().foreign.waits;
        let found = kept
            .take()
            .and_then(|waits| (waits as Box<dyn std::any::Any>).downcast().ok());
        let mut waits: Box<Waits> = found.unwrap_or_default();
        let result = work(&mut waits);
        kept.set(Some(waits));
        result
    }

    /// The outcome of a call, unless a yield leaves the function.
    fn call_yieldable(
        self,
        func: usize,
        protection: Protection,
        wait: Wait,
    ) -> Result<Result<()>, Departure> {
        let (base, wanted) = (self.stack().base(), self.stack().frame().wanted.get());
        let outcome = self.vm(|vm| {
            vm.run_yieldable_call(
                func,
                protection,
                &const { Native::new("?", continue_function::<C>) },
            )
        });
        let Ok(Some(why)) = outcome else {
            return Ok(outcome.map(drop));
        };
        self.with_waits(|waits| waits.insert(base, (wait, wanted)));
        Err(Detour::suspending(why))
    }

    /// Gives the status of the call, if it ends without a yield.
    #[inline(never)]
    pub(super) fn call_with_continuation(
        self,
        call: Call,
        rest: Rest,
    ) -> Result<Status, Departure> {
        let stage = Stage::Calling(call);
        let outcome = self.call_yieldable(call.func, call.protection, Wait { stage, rest })?;
        self.conclude(call, outcome, rest)
    }

    fn conclude(self, call: Call, outcome: Result<()>, rest: Rest) -> Result<Status, Departure> {
        match (outcome, call.protection) {
            (Ok(()), _) => Ok(self.adjust(call.func, call.results).map(|()| Status::Ok)?),
            (Err(error), Protection::None) => Err(error.into()),
            (Err(error), _) => self.unwind(call, self.report(error), rest),
        }
    }

    /// Closes the variables that a failed call has left, and puts the error on top in its place.
    fn unwind(self, call: Call, mut status: Status, rest: Rest) -> Result<Status, Departure> {
        while let Some(top) = self.vm(|vm| vm.place_closer(call.func, self.last()))? {
            let stage = Stage::Unwinding { call, status, top };
            let outcome = self.call_yieldable(top, call.protection, Wait { stage, rest })?;
            status = self.after_closer(outcome, status, top);
        }
        self.stack().set(call.func, self.last());
        self.stack().top.set(call.func + 1);
        Ok(status)
    }

    /// A closer's error takes the place of the one before.
    fn after_closer(self, outcome: Result<()>, status: Status, top: usize) -> Status {
        match outcome {
            Ok(()) => self.stack().top.set(top),
            Err(error) => return self.report(error),
        }
        status
    }

    /// Closes the slots of a function that has returned `count` values.
    #[cold]
    #[inline(never)]
    fn close_on_return(self, count: i32) -> Result<(), Departure> {
        let base = self.stack().base();
        if !self.can_continue() {
            return Ok(self.close_positions(base)?);
        }
        while let Some(top) = self.vm(|vm| vm.place_closer(base, Packed::NIL))? {
            let (stage, rest) = (Stage::Returning { count, top }, Rest::Return(0));
            self.call_yieldable(top, Protection::None, Wait { stage, rest })??;
            self.stack().top.set(top);
        }
        Ok(())
    }

    /// Yields the top `count` values. This succeeds only in a hook, which yields once it has returned.
    pub fn yield_values(self, count: i32, then: Option<Continuation>) -> Result<(), Departure> {
        if !self.is_current() {
            return Err(Error::runtime("attempt to yield a thread that is not running").into());
        }
        self.vm(|vm| vm.check_yieldable())?;
        let (base, frame) = (self.stack().base(), self.stack().frame());
        if frame.kind().is_hidden() {
            self.fields().foreign.hook_yields.set(true);
            return Ok(());
        }
        let first = self.first_of(count)? as u32;
        let (stage, rest) = (Stage::Yielded, then.map_or(Rest::Return(0), Rest::Foreign));
        // Another `wanted` keeps the handlers' quick way to resume, which knows no continuations,
        // from the frame.
        let wanted = frame.wanted.replace(Wanted::NATIVE);
        self.with_waits(|waits| waits.insert(base, (Wait { stage, rest }, wanted)));
        frame.set_continuation(&const { Native::new("?", continue_function::<C>) });
        Err(Detour::suspending(Suspend::Yield { first }))
    }

    /// Ends the running function, which has returned a count or been left.
    #[inline(always)]
    pub(super) fn finish(self, outcome: Result<i32, Departure>) -> Result<Flow> {
        self.take_back_control();
        let returned = outcome.and_then(|count| {
            let (stack, first) = (self.stack(), self.first_of(count)?);
            if stack.has_closables() {
                self.close_on_return(count)?;
            }
            stack.frame().extra.set((first - stack.base()) as u32);
            Ok(Flow(FlowKind::Return))
        });
        returned.or_else(|departure| self.finish_departed(departure))
    }

    #[inline(never)]
    fn finish_departed(self, mut departure: Departure) -> Result<Flow> {
        loop {
            departure = match departure {
                Departure::Error(error) => return Err(error),
                Departure::Detour(Detour(Route::Suspend(mut why))) => {
                    // Destructors may have popped values on the way here.
                    if let Suspend::Yield { first } = &mut why {
                        *first = (*first).min(self.top() as u32);
                    }
                    return Ok(Flow(FlowKind::Suspend(why)));
                }
                Departure::Detour(Detour(Route::Continue(then, status))) => {
                    match C::go_on(self, then, status) {
                        Ok(count) => return self.finish(Ok(count)),
                        Err(further) => further,
                    }
                }
            };
            self.take_back_control();
        }
    }

    /// Does what was left to do after a yield, and gives the number of results.
    fn take_up(self) -> Result<i32, Departure> {
        let (base, frame) = (self.stack().base(), self.stack().frame());
        let kept = self.with_waits(|waits| waits.remove(&base));
        let (Wait { stage, mut rest }, wanted) =
            kept.ok_or_else(|| Error::runtime("the C function has no continuation"))?;
        frame.wanted.set(wanted);
        let below_resumed = frame.extra.replace(0) as usize;
        let failure = self.vm(|vm| vm.host.foreign.failure.take());
        let outcome = failure.map_or(Ok(()), Err);
        let status = match stage {
            Stage::Yielded => {
                if let Rest::Return(kept) = &mut rest {
                    *kept = below_resumed;
                }
                Status::Yield
            }
            Stage::Calling(call) => match self.conclude(call, outcome, rest)? {
                Status::Ok => Status::Yield,
                failure => failure,
            },
            Stage::Unwinding { call, status, top } => {
                self.unwind(call, self.after_closer(outcome, status, top), rest)?
            }
            Stage::Returning { count, top } => {
                self.stack().top.set(top);
                return Ok(count);
            }
        };
        match rest {
            Rest::Return(kept) => Ok(self.height() - kept as i32),
            Rest::Foreign(then) => C::go_on(self, then, status),
            Rest::Native(then, args) => self.run_in_frame(then, args),
        }
    }
}

fn continue_function<C: Client>(cx: &Scope<'_>) -> Result<Flow> {
    let stack = ForeignStack::<C>::of_scope(cx);
    stack.finish(stack.take_up())
}

impl crate::object::ForeignWaits for Waits {
    fn duplicate(&self) -> Box<dyn crate::object::ForeignWaits> {
        Box::new(self.clone())
    }
}
