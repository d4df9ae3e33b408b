//! References, as `&place` makes them.

use std::ffi::c_int;

use crate::capi::handle::LuaState;

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_newref(lua: LuaState, index: c_int) {
    let (object, key) = (lua.value(index), lua.value(-1));
    lua.set(-1, lua.attempt(|| lua.refer(object, key)));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_getref(lua: LuaState, index: c_int) -> c_int {
    let reference = lua.value(index);
    lua.attempt(|| lua.push_typed(lua.read_through(reference)?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_setref(lua: LuaState, index: c_int) {
    let (reference, value) = (lua.value(index), lua.value(-1));
    lua.attempt(|| lua.write_through(reference, value));
    lua.pop(1);
}
