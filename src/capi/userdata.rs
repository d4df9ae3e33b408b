//! Full userdata, their user values, and the types that the registry names.

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

use perilune_vm::foreign::{Terminated, Unrooted};
use perilune_vm::{Error, Result};

use super::handle::LuaState;
use super::stack::lua_pushvalue;
use super::tables::{lua_createtable, lua_getfield, lua_setfield};
use super::types::{NIL, NONE, REGISTRY, Text};
use super::values::lua_pushstring;

impl LuaState {
    /// The bytes of a full userdata. Of those that Rust made, only files have any.
    #[inline(always)]
    pub fn block_of(self, value: Unrooted) -> Option<NonNull<[u8]>> {
        if !value.is_full_userdata() {
            return None;
        }
        value.block().or_else(|| self.stream_of(value))
    }

    /// An object that is still to be rooted, and its bytes.
    #[inline]
    pub fn new_block(self, user_values: usize, size: usize) -> Result<(Unrooted, *mut u8)> {
        let userdata = self.new_userdata(user_values, size)?;
        Ok((userdata, start_of(userdata.block()).cast()))
    }

    /// The bytes of the userdata at `index`, if its metatable is the one registered as `name`.
    #[inline(always)]
    fn typed_block(self, index: c_int, name: Terminated) -> Option<NonNull<[u8]>> {
        let (wanted, value) = (self.registered(name), self.value(index));
        let metatable = self.metatable(value).filter(|&it| it == wanted);
        metatable.and_then(|_| self.block_of(value))
    }
}

/// Counting from 0.
fn user_value_number(number: c_int) -> usize {
    (number as usize).wrapping_sub(1)
}

#[inline(always)]
fn start_of(block: Option<NonNull<[u8]>>) -> *mut c_void {
    block.map_or(ptr::null_mut(), |block| block.as_ptr().cast())
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_newuserdatauv(lua: LuaState, size: usize, values: c_int) -> *mut u8 {
    lua.attempt(|| {
        let values =
            u16::try_from(values).map_err(|_| Error::runtime("invalid number of user values"))?;
        let (userdata, block) = lua.new_block(values.into(), size)?;
        lua.push_new(userdata).map(|()| block)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_touserdata(lua: LuaState, index: c_int) -> *mut c_void {
    if let Some(block) = lua.peek(index).and_then(Unrooted::block) {
        return block.as_ptr().cast();
    }
    in_full!((lua: LuaState, index: c_int) -> *mut c_void {
        let value = lua.value(index);
        match value.as_light() {
            Some(address) => ptr::with_exposed_provenance_mut(address as usize),
            None => start_of(lua.block_of(value)),
        }
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_getiuservalue(lua: LuaState, index: c_int, number: c_int) -> c_int {
    let found = lua.value(index).user_value(user_value_number(number));
    lua.attempt(|| match found {
        Some(value) => lua.push_typed(value),
        None => lua.push(Unrooted::NIL).map(|()| NONE),
    })
}

#[unsafe(no_mangle)]
extern "C" fn lua_setiuservalue(lua: LuaState, index: c_int, number: c_int) -> c_int {
    let is_set = lua.set_user_value(lua.value(index), user_value_number(number), lua.value(-1));
    lua.pop(1);
    is_set.into()
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn luaL_newmetatable(lua: LuaState, name: Text) -> c_int {
    if lua_getfield(lua, REGISTRY, name) != NIL {
        return 0;
    }
    lua.pop(1);
    lua_createtable(lua, 0, 2);
    lua_pushstring(lua, name);
    lua_setfield(lua, -2, Text::constant(c"__name"));
    lua_pushvalue(lua, -1);
    lua_setfield(lua, REGISTRY, name);
    1
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_setmetatable(lua: LuaState, name: Text) {
    lua.attempt(|| lua.give_metatable(lua.value(-1), lua.registered(lua.name(name)?)));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_testudata(lua: LuaState, index: c_int, name: Text) -> *mut c_void {
    let name = lua.cached_name(name).unwrap_or_else(
        || in_full!((lua: LuaState, name: Text) -> Terminated { lua.attempt(|| lua.name(name)) }),
    );
    start_of(lua.typed_block(index, name))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_checkudata(lua: LuaState, argument: c_int, name: Text) -> *mut c_void {
    let block = luaL_testudata(lua, argument, name);
    if !block.is_null() {
        return block;
    }
    in_full!((lua: LuaState, argument: c_int, name: Text) -> *mut c_void {
        lua.attempt(|| Err(lua.type_error(argument, name.bytes())))
    })
}
