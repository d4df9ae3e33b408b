//! The stack: its size, and moving values about.

use std::ffi::c_int;

use super::handle::LuaState;
use super::types::{MAX_STACK, REGISTRY, Text};

#[unsafe(no_mangle)]
pub extern "C" fn lua_absindex(lua: LuaState, index: c_int) -> c_int {
    if index > 0 || index <= REGISTRY {
        index
    } else {
        lua.height() + index + 1
    }
}

#[unsafe(no_mangle)]
extern "C" fn lua_gettop(lua: LuaState) -> c_int {
    lua.height()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_settop(lua: LuaState, index: c_int) {
    if !lua.try_set_top(index) {
        in_full!((lua: LuaState, index: c_int) { lua.attempt(|| lua.set_top(index)) });
    }
}

#[unsafe(no_mangle)]
extern "C" fn lua_checkstack(lua: LuaState, count: c_int) -> c_int {
    lua.paying(|| lua.reserve(count.max(0) as usize, MAX_STACK).is_ok())
        .into()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_checkstack(lua: LuaState, count: c_int, reason: Text) {
    lua.attempt(|| match reason {
        _ if lua_checkstack(lua, count) != 0 => Ok(()),
        _ if let Some(reason) = reason.get() => {
            Err(lua.error([b"stack overflow (", reason, b")"].concat()))
        }
        _ => Err(lua.error("stack overflow")),
    });
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushvalue(lua: LuaState, index: c_int) {
    if !lua.peek(index).is_some_and(|value| lua.try_push(value)) {
        in_full!((lua: LuaState, index: c_int) { lua.attempt(|| lua.push(lua.value(index))) });
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_copy(lua: LuaState, from: c_int, to: c_int) {
    lua.set(to, lua.value(from));
}

#[unsafe(no_mangle)]
extern "C" fn lua_rotate(lua: LuaState, index: c_int, distance: c_int) {
    lua.rotate(index, distance);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_xmove(from: LuaState, to: LuaState, count: c_int) {
    from.attempt(|| from.move_to(to.0, count));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_toclose(lua: LuaState, index: c_int) {
    lua.attempt(|| lua.mark_to_close(index));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_closeslot(lua: LuaState, index: c_int) {
    lua.attempt(|| lua.close_value(index));
}
