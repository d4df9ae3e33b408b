//! Pushing C's values, and reading values as C's.

use std::ffi::{c_int, c_void};
use std::ptr;

use perilune_bytecode::number::{self, widen_float, widen_int};
use perilune_vm::foreign::{Terminated, Unrooted};
use perilune_vm::{Float, Result};

use super::handle::LuaState;
use super::types::{
    Bytes, LIGHT_USERDATA, NONE, Out, Text, USERDATA, integer, to_number, type_code, type_code_name,
};

impl LuaState {
    #[inline]
    pub fn push_bytes(self, bytes: &[u8]) -> Result<Text> {
        let string = self.new_string(bytes)?;
        self.push_new(string.into()).map(|()| Text::of(string))
    }

    /// The string at an index. A number there becomes one.
    #[inline(always)]
    pub fn coerce_to_string(self, index: c_int) -> Result<Option<Terminated>> {
        match self.value(index).as_terminated() {
            None => self.spell_number(index),
            string => Ok(string),
        }
    }

    #[inline(never)]
    fn spell_number(self, index: c_int) -> Result<Option<Terminated>> {
        let string = self.spell(self.value(index))?;
        if let Some(string) = string {
            self.set(index, string.into());
            self.collect_if_due();
        }
        Ok(string)
    }

    pub fn to_integer(self, index: c_int) -> Option<i64> {
        to_number(self.value(index))?.to_int().map(widen_int)
    }

    pub fn to_float(self, index: c_int) -> Option<f64> {
        Some(widen_float(to_number(self.value(index))?.to_float()))
    }
}

#[inline(always)]
fn answer<T: Default>(number: Option<T>, converted: Out<c_int>) -> T {
    converted.set(number.is_some().into());
    number.unwrap_or_default()
}

/// A string as C takes it, with its length.
#[inline(always)]
pub fn lend_string(string: Option<Terminated>, length: Out<usize>) -> Text {
    length.set(string.map_or(0, |string| string.bytes().len()));
    string.map_or(Text::NULL, Text::of)
}

#[inline(always)]
pub fn light(pointer: *const c_void) -> Unrooted {
    Unrooted::light(pointer.expose_provenance() as u64)
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushnil(lua: LuaState) {
    lua.put(Unrooted::NIL);
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushboolean(lua: LuaState, truth: c_int) {
    lua.put(Unrooted::bool(truth != 0));
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushinteger(lua: LuaState, value: i64) {
    lua.put(integer(value));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_pushnumber(lua: LuaState, value: f64) {
    lua.put(Unrooted::float(value as Float));
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushlightuserdata(lua: LuaState, pointer: *const c_void) {
    lua.put(light(pointer));
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushlstring(lua: LuaState, bytes: Bytes, length: usize) -> Text {
    lua.attempt(|| lua.push_bytes(bytes.get(length)))
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushstring(lua: LuaState, text: Text) -> Text {
    match lua.cached_name(text) {
        Some(string) if lua.try_push_new(string.into()) => Text::of(string),
        _ => push_string_in_full(lua, text),
    }
}

#[inline(never)]
fn push_string_in_full(lua: LuaState, text: Text) -> Text {
    lua.attempt(|| {
        if text.pointer().is_null() {
            return lua.push(Unrooted::NIL).map(|()| Text::NULL);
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
        lua.push(Unrooted::number(value)).map(|()| size)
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
    (value.as_bytes().is_some() || value.as_number().is_some()).into()
}

#[unsafe(no_mangle)]
extern "C" fn lua_isuserdata(lua: LuaState, index: c_int) -> c_int {
    matches!(lua_type(lua, index), LIGHT_USERDATA | USERDATA).into()
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_toboolean(lua: LuaState, index: c_int) -> c_int {
    lua.value(index).is_truthy().into()
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_tointegerx(lua: LuaState, index: c_int, converted: Out<c_int>) -> i64 {
    if let Some(value) = lua.peek(index).and_then(Unrooted::as_int) {
        return answer(Some(widen_int(value)), converted);
    }
    in_full!((lua: LuaState, index: c_int, converted: Out<c_int>) -> i64 {
        answer(lua.to_integer(index), converted)
    })
}

#[unsafe(no_mangle)]
extern "C" fn lua_tonumberx(lua: LuaState, index: c_int, converted: Out<c_int>) -> f64 {
    if let Some(value) = lua.peek(index).and_then(Unrooted::to_float) {
        return answer(Some(widen_float(value)), converted);
    }
    in_full!((lua: LuaState, index: c_int, converted: Out<c_int>) -> f64 {
        answer(lua.to_float(index), converted)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_tolstring(lua: LuaState, index: c_int, length: Out<usize>) -> Text {
    if let Some(string) = lua.peek(index).and_then(Unrooted::as_terminated) {
        return lend_string(Some(string), length);
    }
    in_full!((lua: LuaState, index: c_int, length: Out<usize>) -> Text {
        lend_string(lua.attempt(|| lua.coerce_to_string(index)), length)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_tolstring(lua: LuaState, index: c_int, length: Out<usize>) -> Text {
    let value = lua.value(index);
    let make = || lua.push_made(|cx| Ok(cx.to_str(value.root(cx))?.into()));
    lend_string(
        lua.attempt(|| make().and_then(|_| lua.coerce_to_string(-1))),
        length,
    )
}

#[unsafe(no_mangle)]
extern "C" fn lua_topointer(lua: LuaState, index: c_int) -> *const c_void {
    let value = lua.value(index);
    if let Some(block) = lua.block_of(value) {
        return block.as_ptr().cast();
    }
    let function = value.as_foreign_function().filter(|_| value.arity().0 == 0);
    ptr::with_exposed_provenance(function.or(value.address()).unwrap_or(0))
}
