//! Threads, and resuming them.

use std::ffi::c_int;

use super::handle::LuaState;
use super::types::Out;

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_newthread(lua: LuaState) -> LuaState {
    LuaState(lua.attempt(|| lua.push_thread()))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_pushthread(lua: LuaState) -> c_int {
    lua.attempt(|| lua.push(lua.to_value()));
    (lua.to_value() == lua.main_stack().to_value()).into()
}

#[unsafe(no_mangle)]
extern "C" fn lua_tothread(lua: LuaState, index: c_int) -> Option<LuaState> {
    lua.stack_of(lua.value(index)).map(LuaState)
}

#[unsafe(no_mangle)]
extern "C" fn lua_status(lua: LuaState) -> c_int {
    lua.status() as c_int
}

#[unsafe(no_mangle)]
extern "C" fn lua_isyieldable(lua: LuaState) -> c_int {
    lua.is_yieldable().into()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_resume(
    lua: LuaState,
    from: Option<LuaState>,
    arguments: c_int,
    results: Out<c_int>,
) -> c_int {
    let status = lua.attempt(|| {
        let (status, count) = lua.resume(from.map(|from| from.0), arguments);
        results.set(count);
        Ok(status as c_int)
    });
    lua.after_catching(status)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_closethread(lua: LuaState, from: Option<LuaState>) -> c_int {
    lua.attempt(|| lua.reset(from.map(|from| from.0))) as c_int
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_resetthread(lua: LuaState) -> c_int {
    lua_closethread(lua, None)
}
