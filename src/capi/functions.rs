//! C functions as values.

use std::ffi::c_int;
use std::mem::transmute;

use perilune_vm::Error;
use perilune_vm::foreign::Unrooted;

use super::handle::LuaState;
use super::stand_ins::stand_in_for;
use super::types::CFunction;

const MAX_UPVALUES: c_int = 255;

impl LuaState {
    #[inline]
    pub fn function_value(self, function: CFunction) -> Unrooted {
        self.function(function as usize)
    }
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushcclosure(lua: LuaState, function: CFunction, upvalues: c_int) {
    lua.attempt(|| match upvalues {
        0 => lua.push(lua.function_value(function)),
        1..=MAX_UPVALUES => lua.push_closure(function as usize, upvalues),
        _ => Err(Error::runtime("too many upvalues")),
    });
}

#[unsafe(no_mangle)]
extern "C" fn lua_iscfunction(lua: LuaState, index: c_int) -> c_int {
    let value = lua.value(index);
    (value.is_function() && !value.is_script()).into()
}

#[unsafe(no_mangle)]
extern "C" fn lua_tocfunction(lua: LuaState, index: c_int) -> Option<CFunction> {
    let value = lua.value(index);
    match value.as_foreign_function() {
        // SAFETY: the VM gives back only the addresses that it got as functions.
        Some(address) => Some(unsafe { transmute::<usize, CFunction>(address) }),
        None if lua_iscfunction(lua, index) != 0 => Some(stand_in_for(value.as_library_function())),
        None => None,
    }
}
