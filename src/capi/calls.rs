//! Calls and yields from C code.

use std::ffi::c_int;

use super::context::continuation;
use super::handle::LuaState;
use super::types::CContinuation;

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_callk(
    lua: LuaState,
    arguments: c_int,
    results: c_int,
    context: isize,
    then: Option<CContinuation>,
) {
    let directly = || lua.call_directly(arguments, results).transpose();
    if then.is_some() || lua.payer().is_some() || lua.attempt_unpaid(directly).is_none() {
        call_in_full(lua, arguments, results, context, then);
    }
}

#[inline(never)]
fn call_in_full(
    lua: LuaState,
    arguments: c_int,
    results: c_int,
    context: isize,
    then: Option<CContinuation>,
) {
    lua.attempt_yieldable(|| lua.call(arguments, results, continuation(then, context)));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_pcallk(
    lua: LuaState,
    arguments: c_int,
    results: c_int,
    handler: c_int,
    context: isize,
    then: Option<CContinuation>,
) -> c_int {
    let directly = || lua.protected_call_directly(arguments, results).transpose();
    if then.is_none()
        && handler == 0
        && lua.payer().is_none()
        && let Some(status) = lua.attempt_unpaid(directly)
    {
        return lua.after_catching(status as c_int);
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
    then: Option<CContinuation>,
) -> c_int {
    let (handler, then) = (
        (handler != 0).then_some(handler),
        continuation(then, context),
    );
    let status = lua.attempt_yieldable(|| lua.protected_call(arguments, results, handler, then));
    lua.after_catching(status as c_int)
}

/// This returns only in a hook, which yields once it has returned too.
#[unsafe(no_mangle)]
extern "C-unwind" fn lua_yieldk(
    lua: LuaState,
    results: c_int,
    context: isize,
    then: Option<CContinuation>,
) -> c_int {
    lua.attempt_yieldable(|| lua.yield_values(results, continuation(then, context)));
    0
}
