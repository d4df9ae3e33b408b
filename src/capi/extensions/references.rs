//! References, as `&place` makes them.

use std::ffi::c_int;

use perilune_vm::foreign::Origin;

use crate::capi::handle::LuaState;

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_newref(lua: LuaState, index: c_int) {
    let (object, key) = (lua.value(index), lua.value(-1));
    let refer = || lua.running(|state| state.refer_to_element(object, key, Origin::Unknown));
    lua.set(-1, lua.attempt(refer));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_getref(lua: LuaState, index: c_int) -> c_int {
    let reference = lua.value(index);
    lua.attempt(|| {
        lua.push_typed(lua.operate(|state| state.read_through(reference, Origin::Unknown))?)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_setref(lua: LuaState, index: c_int) {
    let (reference, value) = (lua.value(index), lua.value(-1));
    lua.attempt(|| lua.operate(|state| state.write_through(reference, value, Origin::Unknown)));
    lua.pop(1);
}
