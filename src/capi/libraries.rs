//! Opening the standard libraries, and C code's own.

use std::ffi::c_int;

use perilune_stdlib::{Libraries, Options};
use perilune_vm::Result;

use super::calls::lua_callk;
use super::functions::lua_pushcclosure;
use super::handle::LuaState;
use super::stack::{lua_copy, lua_pushvalue};
use super::tables::{lua_getfield, lua_setfield, lua_setglobal, luaL_getsubtable};
use super::types::{CFunction, REGISTRY, Text};
use super::values::{lua_pushboolean, lua_pushstring, lua_toboolean};
use super::{linker, streams, warnings};

/// `luaL_Reg`.
#[repr(C)]
struct Entry {
    name: Text,
    function: Option<CFunction>,
}

impl LuaState {
    fn push_library(self, library: Libraries) -> Result<()> {
        let open = || {
            self.push_made(|cx| {
                let options = Options {
                    ignore_environment: cx.registry().get(cx, "LUA_NOENV")?.is_truthy(),
                    ..Options::default()
                };
                if library == Libraries::PACKAGE {
                    linker::install(cx)?;
                }
                let open = || perilune_stdlib::open_unnamed(cx, library, &options);
                if library == Libraries::IO && self.client().is_owner {
                    return streams::open_io(cx, open);
                }
                open()
            })
        };
        // The base library would reset it.
        self.keeping_warning_handler(open).map(drop)
    }
}

macro_rules! openers {
    ($($opener:ident $name:literal $library:ident,)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C-unwind" fn $opener(lua: LuaState) -> c_int {
                lua.attempt(|| lua.push_library(Libraries::$library));
                1
            }
        )*

        const OPENERS: &[(&std::ffi::CStr, CFunction)] = &[(c"_G", luaopen_base), $(($name, $opener)),*];
    };
}

openers! {
    luaopen_package c"package" PACKAGE,
    luaopen_coroutine c"coroutine" COROUTINE,
    luaopen_table c"table" TABLE,
    luaopen_io c"io" IO,
    luaopen_os c"os" OS,
    luaopen_string c"string" STRING,
    luaopen_math c"math" MATH,
    luaopen_utf8 c"utf8" UTF8,
    luaopen_debug c"debug" DEBUG,
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaopen_base(lua: LuaState) -> c_int {
    lua.attempt(|| lua.push_library(Libraries::BASE));
    lua_pushcclosure(lua, warnings::warn, 0);
    lua_setfield(lua, -2, Text::constant(c"warn"));
    lua_pushvalue(lua, -1);
    lua_setfield(lua, -2, Text::constant(c"_G"));
    1
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_openlibs(lua: LuaState) {
    let own = Libraries::VECTOR | Libraries::OBJECTS;
    lua.attempt(|| lua.scope(|cx| perilune_stdlib::open(cx, own, &Options::default())));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_openlibs(lua: LuaState) {
    for &(name, opener) in OPENERS {
        luaL_requiref(lua, Text::constant(name), opener, 1);
        lua.pop(1);
    }
    perilune_openlibs(lua);
    lua.exempt_standard_files();
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_requiref(lua: LuaState, name: Text, opener: CFunction, is_global: c_int) {
    luaL_getsubtable(lua, REGISTRY, Text::constant(c"_LOADED"));
    lua_getfield(lua, -1, name);
    if lua_toboolean(lua, -1) == 0 {
        lua.pop(1);
        lua_pushcclosure(lua, opener, 0);
        lua_pushstring(lua, name);
        lua_callk(lua, 1, 1, 0, None);
        lua_pushvalue(lua, -1);
        lua_setfield(lua, -3, name);
    }
    lua_copy(lua, -1, -2);
    if is_global == 0 {
        lua.pop(1);
    } else {
        lua_setglobal(lua, name);
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_setfuncs(lua: LuaState, mut entries: *const Entry, upvalues: c_int) {
    // SAFETY: the C contract ends the list with a null name, and nothing after that is read.
    while let Entry { name, function } = unsafe { entries.read() }
        && !name.pointer().is_null()
    {
        if let Some(function) = function {
            (0..upvalues).for_each(|_| lua_pushvalue(lua, -upvalues));
            lua_pushcclosure(lua, function, upvalues);
        } else {
            lua_pushboolean(lua, 0);
        }
        lua_setfield(lua, -upvalues - 2, name);
        entries = entries.wrapping_add(1);
    }
    lua.pop(upvalues.max(0) as usize);
}
