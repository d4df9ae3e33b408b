//! Calls from C code.

use std::ffi::c_int;

use perilune_vm::Result;
use perilune_vm::foreign::FrameKind;

use super::continuations::Call;
use super::handle::LuaState;
use super::types::{Continuation, OK};

impl LuaState {
    /// The position of the function that is below the top `arguments` values.
    #[inline(always)]
    pub fn function_below(self, arguments: c_int) -> Result<usize> {
        self.first_of(arguments.max(0).wrapping_add(1))
    }

    /// The position of the function and the outcome of its call, if that can be made quickly.
    #[inline(always)]
    fn try_quick_call(self, kind: FrameKind, arguments: c_int) -> Option<(usize, Result<()>)> {
        let arguments = arguments as u32 as usize;
        let func = self.top().wrapping_sub(arguments + 1);
        Some((
            func,
            self.state()
                .try_quick_call(self.fields(), kind, arguments)?,
        ))
    }

    #[inline(always)]
    fn end_protected_call(self, outcome: Result<()>, func: usize, results: c_int) -> Result<c_int> {
        match outcome {
            Ok(()) => self.adjust(func, results).map(|()| OK),
            Err(error) => {
                self.stack().top.set(func);
                Ok(self.report(error))
            }
        }
    }

    /// Leaves `results` of the values from `func`, or all if that is negative.
    #[inline(always)]
    pub fn adjust(self, func: usize, results: c_int) -> Result<()> {
        usize::try_from(results).map_or(Ok(()), |count| self.set_top(func + count))
    }
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_callk(
    lua: LuaState,
    arguments: c_int,
    results: c_int,
    context: isize,
    then: Option<Continuation>,
) {
    let quickly = || {
        let called = lua.try_quick_call(FrameKind::Host, arguments);
        called
            .map(|(func, outcome)| outcome.and_then(|()| lua.adjust(func, results)))
            .transpose()
    };
    if then.is_none() && lua.attempt(quickly).is_some() {
        return;
    }
    call_in_full(lua, arguments, results, context, then);
}

#[inline(never)]
fn call_in_full(
    lua: LuaState,
    arguments: c_int,
    results: c_int,
    context: isize,
    then: Option<Continuation>,
) {
    lua.attempt_yieldable(|| {
        let func = lua.function_below(arguments)?;
        if then.is_some() && lua.can_continue() {
            return lua
                .call_with_continuation(Call::plain(func, results), then, context)
                .map(drop);
        }
        lua.running(|state| state.run_call(FrameKind::Host, func))?;
        Ok(lua.adjust(func, results)?)
    });
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_pcallk(
    lua: LuaState,
    arguments: c_int,
    results: c_int,
    handler: c_int,
    context: isize,
    then: Option<Continuation>,
) -> c_int {
    let quickly = || {
        let called = lua.try_quick_call(FrameKind::Protected, arguments);
        called
            .map(|(func, outcome)| lua.end_protected_call(outcome, func, results))
            .transpose()
    };
    if then.is_none()
        && handler == 0
        && let Some(status) = lua.attempt(quickly)
    {
        return status;
    }
    protected_call_in_full(lua, arguments, results, handler, context, then)
}

#[inline(never)]
fn protected_call_in_full(
    lua: LuaState,
    arguments: c_int,
    results: c_int,
    handler: c_int,
    context: isize,
    then: Option<Continuation>,
) -> c_int {
    lua.attempt_yieldable(|| {
        let func = lua.function_below(arguments)?;
        let handler = (handler != 0).then(|| lua.position(handler));
        if then.is_some() && lua.can_continue() {
            return lua.call_with_continuation(
                Call::protected(func, results, handler),
                then,
                context,
            );
        }
        let outcome = lua.running(|state| match handler {
            None => state.run_call(FrameKind::Protected, func),
            Some(handler) => state.run_handled_call(func, handler),
        });
        Ok(lua.end_protected_call(outcome, func, results)?)
    })
}
