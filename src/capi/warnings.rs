//! Warnings. C code gives and takes them in pieces, and the VM's own handler takes them whole.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use super::arguments::luaL_checklstring;
use super::handle::LuaState;
use super::types::{Out, Text};

type WarnFunction = extern "C-unwind" fn(*mut c_void, Text, c_int);

#[derive(Default)]
pub struct Warnings {
    function: Cell<Option<(WarnFunction, *mut c_void)>>,
    /// The start of a message for the VM's own handler.
    unfinished: Cell<Option<Vec<u8>>>,
}

/// Gives one of the VM's messages to the C function, whose errors have nowhere to go.
pub fn tell_host(lua: LuaState, pieces: &[&[u8]]) {
    for (number, piece) in (1..).zip(pieces) {
        let Some((function, data)) = lua.client().warnings.function.get() else {
            return;
        };
        let text = [piece, &b"\0"[..]].concat();
        // SAFETY: it ends in a NUL, and outlives the call.
        let text = unsafe { Text::new(text.as_ptr().cast()) };
        let _ = lua.call_back(|| {
            function(data, text, (number < pieces.len()).into());
            0
        });
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_setwarnf(lua: LuaState, function: Option<WarnFunction>, data: *mut c_void) {
    let function = function.map(|function| (function, data));
    lua.client().warnings.function.set(function);
    lua.divert_warnings();
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_warning(lua: LuaState, piece: Text, continues: c_int) {
    let warnings = &lua.client().warnings;
    if let Some((function, data)) = warnings.function.get() {
        return function(data, piece, continues);
    }
    lua.attempt(|| {
        let start = warnings.unfinished.take();
        let is_control = start.is_none() && piece.bytes().starts_with(b"@");
        let mut message = start.unwrap_or_default();
        message.try_reserve(piece.bytes().len())?;
        message.extend(piece.bytes());
        if continues != 0 {
            warnings.unfinished.set(Some(message));
        } else if !is_control || matches!(&*message, b"@on" | b"@off") {
            lua.inspect(|cx| cx.warn(&message));
        }
        Ok(())
    });
}

/// The script's `warn`, which passes on each argument as a piece.
pub extern "C-unwind" fn warn(lua: LuaState) -> c_int {
    let count = lua.height();
    let piece = |argument| luaL_checklstring(lua, argument, Out::NOWHERE);
    (1..=count.max(1)).for_each(|argument| _ = piece(argument));
    for argument in 1..=count {
        lua_warning(lua, piece(argument), (argument < count).into());
    }
    0
}
