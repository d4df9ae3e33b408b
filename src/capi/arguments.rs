//! The checks of a C function's arguments.

use std::ffi::c_int;

use perilune_bytecode::number::{widen_float, widen_int};
use perilune_vm::foreign::{Terminated, Unrooted};
use perilune_vm::{Error, Result};

use super::handle::LuaState;
use super::types::{Out, Text, type_code_name};
use super::values::{lend_string, lua_type};

impl LuaState {
    #[inline(always)]
    fn is_omitted(self, argument: c_int) -> bool {
        self.value(argument).is_nil()
    }

    #[inline(always)]
    fn check_string(self, argument: c_int) -> Result<Terminated> {
        self.coerce_to_string(argument)?
            .ok_or_else(|| self.type_error(argument, b"string"))
    }

    #[cold]
    #[inline(never)]
    fn integer_error(self, argument: c_int) -> Error {
        match self.to_float(argument) {
            Some(_) => self.argument_error(argument, b"number has no integer representation"),
            None => self.type_error(argument, b"number"),
        }
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_checkany(lua: LuaState, argument: c_int) {
    if lua.get(argument).is_none() {
        lua.attempt(|| Err(lua.argument_error(argument, b"value expected")))
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_checktype(lua: LuaState, argument: c_int, code: c_int) {
    if lua_type(lua, argument) != code {
        lua.attempt(|| Err(lua.type_error(argument, type_code_name(code).to_bytes())))
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_checkinteger(lua: LuaState, argument: c_int) -> i64 {
    if let Some(value) = lua.peek(argument).and_then(Unrooted::as_int) {
        return widen_int(value);
    }
    in_full!((lua: LuaState, argument: c_int) -> i64 {
        lua.attempt(|| lua.to_integer(argument).ok_or_else(|| lua.integer_error(argument)))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_optinteger(lua: LuaState, argument: c_int, fallback: i64) -> i64 {
    if lua.is_omitted(argument) {
        return fallback;
    }
    luaL_checkinteger(lua, argument)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_checknumber(lua: LuaState, argument: c_int) -> f64 {
    if let Some(value) = lua.peek(argument).and_then(Unrooted::to_float) {
        return widen_float(value);
    }
    in_full!((lua: LuaState, argument: c_int) -> f64 {
        lua.attempt(|| lua.to_float(argument).ok_or_else(|| lua.type_error(argument, b"number")))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_optnumber(lua: LuaState, argument: c_int, fallback: f64) -> f64 {
    if lua.is_omitted(argument) {
        return fallback;
    }
    luaL_checknumber(lua, argument)
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn luaL_checklstring(
    lua: LuaState,
    argument: c_int,
    length: Out<usize>,
) -> Text {
    if let Some(string) = lua.peek(argument).and_then(Unrooted::as_terminated) {
        return lend_string(Some(string), length);
    }
    in_full!((lua: LuaState, argument: c_int, length: Out<usize>) -> Text {
        lend_string(Some(lua.attempt(|| lua.check_string(argument))), length)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_optlstring(
    lua: LuaState,
    argument: c_int,
    fallback: Text,
    length: Out<usize>,
) -> Text {
    if lua.is_omitted(argument) {
        length.set(fallback.bytes().len());
        return fallback;
    }
    luaL_checklstring(lua, argument, length)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_checkoption(
    lua: LuaState,
    argument: c_int,
    fallback: Text,
    options: *const Text,
) -> c_int {
    lua.attempt(|| {
        let given = match fallback.get() {
            Some(fallback) if lua.is_omitted(argument) => fallback,
            _ => Text::of(lua.check_string(argument)?).bytes(),
        };
        // SAFETY: the C contract ends the list with a null, and nothing after that is read.
        let mut listed = (0..).map_while(|index| unsafe { options.add(index).read() }.get());
        let found = listed.position(|option| option == given);
        let reason = || [b"invalid option '", given, b"'"].concat();
        Ok(found.ok_or_else(|| lua.argument_error(argument, &reason()))? as c_int)
    })
}
