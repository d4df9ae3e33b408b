//! Pushing C's values, and reading values as C's.

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use perilune_bytecode::number::{self, widen_float, widen_int};
use perilune_vm::foreign::{self, Gc, Packed, Place, Str};
use perilune_vm::{Float, Result};

use super::handle::LuaState;
use super::types::{Bytes, NONE, Out, Text, integer, to_number, type_code, type_code_name};

impl LuaState {
    #[inline]
    pub fn push_bytes(self, bytes: &[u8]) -> Result<Text> {
        let string = self.string(bytes)?;
        self.push_new(string.into()).map(|()| Text::of(string))
    }

    /// The string at an index. A number there becomes one.
    #[inline(always)]
    pub fn coerce_to_string(self, index: c_int) -> Result<Option<Gc<Str>>> {
        match self.value(index).as_str() {
            None => self.spell_number(index),
            string => Ok(string),
        }
    }

    #[inline(never)]
    fn spell_number(self, index: c_int) -> Result<Option<Gc<Str>>> {
        let place = Place::new(self.value(index));
        let string = self.allocate(|heap| heap.join(slice::from_ref(&place)))?;
        if let Some(string) = string {
            self.set(index, string.into());
            self.collect_if_due();
        }
        Ok(string)
    }

    #[inline(always)]
    pub fn to_integer(self, index: c_int) -> Option<i64> {
        #[inline(never)]
        fn convert(value: Packed) -> Option<i64> {
            to_number(value)?.to_int().map(widen_int)
        }
        let value = self.value(index);
        value.as_int().map(widen_int).or_else(|| convert(value))
    }

    #[inline(always)]
    pub fn to_float(self, index: c_int) -> Option<f64> {
        #[inline(never)]
        fn convert(value: Packed) -> Option<f64> {
            Some(widen_float(to_number(value)?.to_float()))
        }
        let value = self.value(index);
        value.to_float().map(widen_float).or_else(|| convert(value))
    }
}

/// A string as C takes it, with its length.
#[inline(always)]
pub fn lend_string(string: Option<Gc<Str>>, length: Out<usize>) -> Text {
    length.set(string.map_or(0, |string| string.bytes().len()));
    string.map_or(Text::NULL, Text::of)
}

#[inline(always)]
pub fn light(pointer: *const c_void) -> Packed {
    Packed::light(pointer.expose_provenance() as u64)
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushnil(lua: LuaState) {
    lua.attempt(|| lua.push_plain(Packed::NIL));
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushboolean(lua: LuaState, truth: c_int) {
    lua.attempt(|| lua.push_plain(Packed::bool(truth != 0)));
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushinteger(lua: LuaState, value: i64) {
    lua.attempt(|| lua.push_plain(integer(value)));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_pushnumber(lua: LuaState, value: f64) {
    lua.attempt(|| lua.push_plain(Packed::float(value as Float)));
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushlightuserdata(lua: LuaState, pointer: *const c_void) {
    lua.attempt(|| lua.push_plain(light(pointer)));
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushlstring(lua: LuaState, bytes: Bytes, length: usize) -> Text {
    lua.attempt(|| lua.push_bytes(bytes.get(length)))
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushstring(lua: LuaState, text: Text) -> Text {
    lua.attempt(|| {
        if text.pointer().is_null() {
            return lua.push_plain(Packed::NIL).map(|()| Text::NULL);
        }
        let string = lua.name(text)?;
        lua.push_new(string.into()).map(|()| Text::of(string))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_stringtonumber(lua: LuaState, numeral: Text) -> usize {
    lua.attempt(|| {
        let Some(value) = number::parse(numeral.bytes()) else {
            return Ok(0);
        };
        let size = numeral.bytes().len() + 1;
        lua.push_plain(Packed::number(value)).map(|()| size)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_type(lua: LuaState, index: c_int) -> c_int {
    lua.get(index).map_or(NONE, type_code)
}

#[unsafe(no_mangle)]
extern "C" fn lua_typename(_: Option<LuaState>, code: c_int) -> Text {
    Text::constant(type_code_name(code))
}

#[unsafe(no_mangle)]
extern "C" fn lua_isinteger(lua: LuaState, index: c_int) -> c_int {
    lua.value(index).as_int().is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn lua_isnumber(lua: LuaState, index: c_int) -> c_int {
    lua.to_float(index).is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn lua_isstring(lua: LuaState, index: c_int) -> c_int {
    let value = lua.value(index);
    (value.as_str().is_some() || value.as_number().is_some()).into()
}

#[unsafe(no_mangle)]
extern "C" fn lua_isuserdata(lua: LuaState, index: c_int) -> c_int {
    (type_code_name(lua_type(lua, index)) == c"userdata").into()
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_toboolean(lua: LuaState, index: c_int) -> c_int {
    lua.value(index).is_truthy().into()
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_tointegerx(lua: LuaState, index: c_int, converted: Out<c_int>) -> i64 {
    let value = lua.to_integer(index);
    converted.set(value.is_some().into());
    value.unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn lua_tonumberx(lua: LuaState, index: c_int, converted: Out<c_int>) -> f64 {
    let value = lua.to_float(index);
    converted.set(value.is_some().into());
    value.unwrap_or(0.0)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_tolstring(lua: LuaState, index: c_int, length: Out<usize>) -> Text {
    lend_string(lua.attempt(|| lua.coerce_to_string(index)), length)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_tolstring(lua: LuaState, index: c_int, length: Out<usize>) -> Text {
    let value = lua.value(index);
    let make = || lua.push_made(|cx| Ok(cx.to_str(foreign::to_value(cx, value))?.into()));
    lend_string(lua.attempt(make).as_str(), length)
}

#[unsafe(no_mangle)]
extern "C" fn lua_topointer(lua: LuaState, index: c_int) -> *const c_void {
    ptr::with_exposed_provenance(lua.value(index).address().unwrap_or(0))
}
