//! Opaque handles, whose types C code names as it does those of userdata.

use std::ffi::c_int;

use perilune_vm::Result;
use perilune_vm::foreign::Unrooted;

use crate::capi::handle::LuaState;
use crate::capi::types::{Out, Text};
use crate::capi::userdata::luaL_newmetatable;

#[derive(Clone)]
pub struct HandleType {
    name: Box<[u8]>,
    /// The VM's number for it.
    number: u32,
}

impl LuaState {
    /// C code counts the types from 1, so that a variable that it forgot to set is none of them.
    #[inline(always)]
    fn read_handle_type<T>(self, code: c_int, read: impl FnOnce(&HandleType) -> T) -> Option<T> {
        let types = self.client().extensions.handle_types.borrow();
        types.get((code as usize).wrapping_sub(1)).map(read)
    }

    #[inline(always)]
    fn check_handle_type<T>(self, code: c_int, read: impl FnOnce(&HandleType) -> T) -> Result<T> {
        self.read_handle_type(code, read)
            .ok_or_else(|| self.error("invalid type of handle"))
    }

    #[inline(always)]
    fn to_handle(self, index: c_int, code: c_int) -> Option<u64> {
        let (bits, number) = self.value(index).as_opaque()?;
        (self.read_handle_type(code, |it| it.number)? == number).then_some(bits)
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_newhandletype(lua: LuaState, name: Text) -> c_int {
    luaL_newmetatable(lua, name);
    lua.attempt(|| {
        let types = &lua.client().extensions.handle_types;
        let name: Box<[u8]> = name.bytes().into();
        if let Some(position) = types.borrow().iter().position(|it| it.name == name) {
            return Ok(position as c_int + 1);
        }
        let number = lua.add_handle_type(lua.value(-1))?;
        types.borrow_mut().push(HandleType { name, number });
        Ok(types.borrow().len() as c_int)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushhandle(lua: LuaState, code: c_int, bits: u64) {
    let number = lua.attempt(|| lua.check_handle_type(code, |it| it.number));
    lua.put(Unrooted::opaque(bits, number));
}

#[unsafe(no_mangle)]
extern "C" fn perilune_tohandle(lua: LuaState, index: c_int, code: c_int, out: Out<u64>) -> c_int {
    lua.to_handle(index, code)
        .map(|bits| out.set(bits))
        .is_some()
        .into()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_checkhandle(lua: LuaState, argument: c_int, code: c_int) -> u64 {
    lua.to_handle(argument, code).unwrap_or_else(|| {
        lua.attempt(|| {
            let name = lua.check_handle_type(code, |it| it.name.clone())?;
            Err(lua.type_error(argument, &name))
        })
    })
}
