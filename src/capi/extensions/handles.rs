//! Opaque handles, whose types C code names as it does those of userdata.

use std::ffi::c_int;

use perilune_vm::Result;
use perilune_vm::foreign::Packed;

use crate::capi::handle::LuaState;
use crate::capi::types::{Out, Text};
use crate::capi::userdata::luaL_newmetatable;

pub struct HandleType {
    name: Box<[u8]>,
    /// The VM's number for it.
    number: u32,
}

impl LuaState {
    /// C code counts the types from 1, so that a variable that it forgot to set is none of them.
    #[inline(always)]
    fn handle_type<'a>(self, code: c_int) -> Option<&'a HandleType> {
        let types = &self.context().extensions.handle_types;
        types.get((code as usize).wrapping_sub(1))
    }

    #[inline(always)]
    fn check_handle_type<'a>(self, code: c_int) -> Result<&'a HandleType> {
        self.handle_type(code)
            .ok_or_else(|| self.error("invalid type of handle"))
    }

    #[inline(always)]
    fn to_handle(self, index: c_int, code: c_int) -> Option<u64> {
        let (bits, number) = self.value(index).as_opaque()?;
        (self.handle_type(code)?.number == number).then_some(bits)
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_newhandletype(lua: LuaState, name: Text) -> c_int {
    luaL_newmetatable(lua, name);
    lua.attempt(|| {
        let types = &lua.context().extensions.handle_types;
        if let Some(position) = types.iter().position(|it| *it.name == *name.bytes()) {
            return Ok(position as c_int + 1);
        }
        let (name, metatable) = (name.bytes().into(), lua.table(-1)?);
        let class = lua.allocate(|heap| heap.indexes.classes.define(metatable))?;
        let number = lua.state().add_handle_type(class);
        let types = &mut lua.context().extensions.handle_types;
        types.push(HandleType { name, number });
        Ok(types.len() as c_int)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushhandle(lua: LuaState, code: c_int, bits: u64) {
    lua.attempt(|| lua.push_plain(Packed::opaque(bits, lua.check_handle_type(code)?.number)));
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
        lua.attempt(|| Err(lua.type_error(argument, &lua.check_handle_type(code)?.name.clone())))
    })
}
