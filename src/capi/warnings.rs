//! Warnings. C code gives and takes them in pieces, and the VM's own handler takes them whole.

use std::ffi::{c_int, c_void};

use perilune_vm::foreign::State;

use super::arguments::luaL_checklstring;
use super::handle::LuaState;
use super::stack::lua_gettop;
use super::types::{Out, Text};

type WarnFunction = extern "C-unwind" fn(*mut c_void, Text, c_int);

#[derive(Default)]
pub struct Warnings {
    function: Option<(WarnFunction, *mut c_void)>,
    /// The start of a message for the VM's own handler.
    unfinished: Option<Vec<u8>>,
}

/// Gives one of the VM's messages to the C function, whose errors have nowhere to go.
fn warn_host(state: &mut State, message: &[u8]) {
    let text = [message, b"\0"].concat();
    // SAFETY: it ends in a NUL, and outlives the call.
    let text = unsafe { Text::new(text.as_ptr().cast()) };
    let _ = state.covered(|state| {
        let thread = state.thread;
        let lua = LuaState::new(state.into(), thread);
        if let Some((function, data)) = lua.context().warnings.function {
            let _ = lua.call_back(|| {
                function(data, text, 0);
                0
            });
        }
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_setwarnf(lua: LuaState, function: Option<WarnFunction>, data: *mut c_void) {
    lua.context().warnings.function = function.map(|function| (function, data));
    lua.state().host.foreign.warn = Some(warn_host);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_warning(lua: LuaState, piece: Text, continues: c_int) {
    if let Some((function, data)) = lua.context().warnings.function {
        return function(data, piece, continues);
    }
    lua.attempt(|| {
        let unfinished = &mut lua.context().warnings.unfinished;
        let is_control = unfinished.is_none() && piece.bytes().starts_with(b"@");
        let mut message = unfinished.take().unwrap_or_default();
        message.try_reserve(piece.bytes().len())?;
        message.extend(piece.bytes());
        if continues != 0 {
            *unfinished = Some(message);
        } else if !is_control || matches!(&*message, b"@on" | b"@off") {
            lua.state().warn(&message);
        }
        Ok(())
    });
}

/// The script's `warn`, which passes on each argument as a piece.
pub extern "C-unwind" fn warn(lua: LuaState) -> c_int {
    let count = lua_gettop(lua);
    let piece = |argument| luaL_checklstring(lua, argument, Out::NOWHERE);
    (1..=count.max(1)).for_each(|argument| _ = piece(argument));
    for argument in 1..=count {
        lua_warning(lua, piece(argument), (argument < count).into());
    }
    0
}
