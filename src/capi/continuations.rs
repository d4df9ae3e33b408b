//! Yields that cut a C function short, and how it goes on afterwards.
//!
//! Each step that can yield first says, as a [`Wait`], what is left to do after it. If it does
//! yield, the thread keeps that, and [`continue_c_function`] takes up the work from there.

use std::collections::BTreeMap;
use std::ffi::c_int;

use perilune_vm::foreign::{Packed, Protection, Wanted};
use perilune_vm::{Error, Flow, Result, Scope};

use super::errors::Departure;
use super::handle::LuaState;
use super::types::{Continuation, OK, YIELD};

/// By the base of their frames. One that an error has left behind is overwritten before it is read.
type Waits = BTreeMap<usize, (Wait, Wanted)>;

#[derive(Clone, Copy)]
pub struct Call {
    func: usize,
    results: c_int,
    protection: Protection,
}

impl Call {
    pub fn plain(func: usize, results: c_int) -> Call {
        Call {
            func,
            results,
            protection: Protection::None,
        }
    }

    pub fn protected(func: usize, results: c_int, handler: Option<usize>) -> Call {
        Call {
            func,
            results,
            protection: Protection::Caught(handler),
        }
    }
}

#[derive(Clone, Copy)]
struct Wait {
    stage: Stage,
    then: Option<Continuation>,
    context: isize,
}

#[derive(Clone, Copy)]
enum Stage {
    /// The function has itself yielded.
    Yielded,
    Calling(Call),
    /// The call has failed, and a variable is being closed above the error, which is below `top`.
    Unwinding {
        call: Call,
        status: c_int,
        top: usize,
    },
    /// The function has returned the `count` values below `top`, and a slot is being closed.
    Returning {
        count: c_int,
        top: usize,
    },
}

impl LuaState {
    /// Whether the innermost C code is a function of this thread's, which may yield.
    pub fn can_continue(self) -> bool {
        self.is_running()
            && self.thread().is_yieldable()
            && !self.stack().frame().kind().is_hidden()
    }

    fn with_waits<T>(self, work: impl FnOnce(&mut Waits) -> T) -> T {
        let kept = &self.thread().foreign.waits;
        let found = kept.take().and_then(|waits| waits.downcast().ok());
        let mut waits: Box<Waits> = found.unwrap_or_default();
        let result = work(&mut waits);
        kept.set(Some(waits));
        result
    }

    /// The outcome of a call, unless a yield leaves the C function.
    fn call_yieldable(
        self,
        func: usize,
        protection: Protection,
        wait: Wait,
    ) -> Result<Result<()>, Departure> {
        let (base, wanted) = (self.stack().base(), self.stack().frame().wanted.get());
        let outcome = self
            .state()
            .run_yieldable_call(func, protection, continue_c_function);
        let Ok(Some(why)) = outcome else {
            return Ok(outcome.map(drop));
        };
        self.with_waits(|waits| waits.insert(base, (wait, wanted)));
        Err(Departure::Suspend(why))
    }

    /// Gives the status of the call, if it ends without a yield.
    #[inline(never)]
    pub fn call_with_continuation(
        self,
        call: Call,
        then: Option<Continuation>,
        context: isize,
    ) -> Result<c_int, Departure> {
        let wait = Wait {
            stage: Stage::Calling(call),
            then,
            context,
        };
        let outcome = self.call_yieldable(call.func, call.protection, wait)?;
        self.conclude(call, outcome, wait)
    }

    fn conclude(self, call: Call, outcome: Result<()>, wait: Wait) -> Result<c_int, Departure> {
        match (outcome, call.protection) {
            (Ok(()), _) => Ok(self.adjust(call.func, call.results).map(|()| OK)?),
            (Err(error), Protection::None) => Err(error.into()),
            (Err(error), _) => self.unwind(call, self.report(error), wait),
        }
    }

    /// Closes the variables that a failed call has left, and puts the error on top in its place.
    fn unwind(self, call: Call, mut status: c_int, wait: Wait) -> Result<c_int, Departure> {
        while let Some(top) = self.state().place_closer(call.func, self.value(-1))? {
            let stage = Stage::Unwinding { call, status, top };
            let outcome = self.call_yieldable(top, call.protection, Wait { stage, ..wait })?;
            status = self.after_closer(outcome, status, top);
        }
        self.stack().set(call.func, self.value(-1));
        self.stack().top.set(call.func + 1);
        Ok(status)
    }

    /// A closer's error takes the place of the one before.
    fn after_closer(self, outcome: Result<()>, status: c_int, top: usize) -> c_int {
        match outcome {
            Ok(()) => self.stack().top.set(top),
            Err(error) => return self.report(error),
        }
        status
    }

    /// Closes the slots of a C function that has returned `count` values.
    #[cold]
    #[inline(never)]
    pub fn close_on_return(self, count: c_int) -> Result<(), Departure> {
        let base = self.stack().base();
        if !self.can_continue() {
            return Ok(self.close_slots(base)?);
        }
        while let Some(top) = self.state().place_closer(base, Packed::NIL)? {
            let wait = Wait {
                stage: Stage::Returning { count, top },
                then: None,
                context: 0,
            };
            self.call_yieldable(top, Protection::None, wait)??;
            self.stack().top.set(top);
        }
        Ok(())
    }
}

/// This returns only in a hook, which yields once it has returned too.
#[unsafe(no_mangle)]
extern "C-unwind" fn lua_yieldk(
    lua: LuaState,
    results: c_int,
    context: isize,
    then: Option<Continuation>,
) -> c_int {
    lua.attempt_yieldable(|| {
        if !lua.is_running() {
            return Err(Error::runtime("attempt to yield a thread that is not running").into());
        }
        lua.state().check_yieldable()?;
        let (base, frame) = (lua.stack().base(), lua.stack().frame());
        if frame.kind().is_hidden() {
            lua.thread().foreign.hook_yields.set(true);
            return Ok(0);
        }
        let (first, wait) = (
            lua.first_of(results)?,
            Wait {
                stage: Stage::Yielded,
                then,
                context,
            },
        );
        lua.with_waits(|waits| waits.insert(base, (wait, frame.wanted.get())));
        Err(Departure::Suspend(
            lua.state().start_yield(first, continue_c_function),
        ))
    })
}

fn continue_c_function(cx: &Scope<'_>) -> Result<Flow> {
    let lua = LuaState::of(cx);
    lua.finish(take_up(lua))
}

/// Does what was left to do after a yield, and gives the number of results.
fn take_up(lua: LuaState) -> Result<c_int, Departure> {
    let (base, frame) = (lua.stack().base(), lua.stack().frame());
    let kept = lua.with_waits(|waits| waits.remove(&base));
    let (wait, wanted) =
        kept.ok_or_else(|| Error::runtime("the C function has no continuation"))?;
    frame.wanted.set(wanted);
    let resumed_with = lua.top() - base - frame.extra.replace(0) as usize;
    let outcome = lua.state().host.foreign.failure.take().map_or(Ok(()), Err);
    let status = match wait.stage {
        Stage::Yielded => YIELD,
        Stage::Calling(call) => lua.conclude(call, outcome, wait)?.max(YIELD),
        Stage::Unwinding { call, status, top } => {
            lua.unwind(call, lua.after_closer(outcome, status, top), wait)?
        }
        Stage::Returning { count, top } => {
            lua.stack().top.set(top);
            return Ok(count);
        }
    };
    match wait.then {
        Some(then) => lua.guard_any(move || then(lua, status, wait.context)),
        None => Ok(resumed_with as c_int),
    }
}
