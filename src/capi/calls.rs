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
    lua.attempt(|| {
        let func = lua.function_below(arguments)?;
        if then.is_some() && lua.can_continue() {
            return lua
                .call_with_continuation(Call::plain(func, results), then, context)
                .map(drop);
        }
        lua.running(|state| state.run_call(FrameKind::Host, func))?;
        lua.adjust(func, results)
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
    lua.attempt(|| {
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
        match outcome {
            Ok(()) => lua.adjust(func, results).map(|()| OK),
            Err(error) => {
                lua.stack().top.set(func);
                Ok(lua.report(error))
            }
        }
    })
}
