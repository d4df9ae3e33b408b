//! Tables, globals, metatables and `luaL_ref`.

use std::ffi::{c_int, c_void};

use perilune_vm::foreign::{Terminated, Unrooted};
use perilune_vm::{Error, Result};

use super::calls::lua_callk;
use super::handle::LuaState;
use super::operators::lua_rawlen;
use super::stack::{lua_absindex, lua_pushvalue};
use super::types::{GLOBALS_KEY, NIL, Out, TABLE, Text, integer, type_code};
use super::values::{light, lua_pushinteger, lua_tointegerx};

/// The key of the first free reference. Each free one holds the next, and the last holds 0.
const FREE_REFERENCES: i64 = 3;
const NIL_REFERENCE: c_int = -1;

impl LuaState {
    /// Pushes a field and gives its type, if the cache has the name.
    #[inline(always)]
    fn try_push_field(self, object: Unrooted, name: Text) -> Option<c_int> {
        let name = self.short_name(name)?;
        match self.try_field(object, name) {
            Some(value) => self.try_push(value).then(|| type_code(value)),
            None => Some(self.search_field(object, name)),
        }
    }

    #[inline(never)]
    fn search_field(self, object: Unrooted, name: Terminated) -> c_int {
        self.attempt(|| self.push_typed(self.field(object, name)?))
    }

    #[inline(always)]
    fn push_field(self, object: Unrooted, name: Text) -> Result<c_int> {
        self.push_typed(self.field(object, self.name(name)?)?)
    }

    /// Pops a value into a field, as a whole API function.
    #[inline(always)]
    fn pop_into_field(self, object: Unrooted, name: Text) {
        let lua = self;
        let Some(name) = self.short_name(name) else {
            return in_full!((lua: LuaState, object: Unrooted, name: Text) {
                lua.pop_into(1, |value| lua.store_field(object, lua.name(name)?, value))
            });
        };
        if self.try_store_field(object, name, self.value(-1)) {
            return self.pop(1);
        }
        in_full!((lua: LuaState, object: Unrooted, name: Terminated) {
            lua.pop_into(1, |value| lua.store_field(object, name, value))
        });
    }

    /// Replaces the top value, and gives the type of the new one.
    #[inline(always)]
    fn replace_top(self, value: Unrooted) -> c_int {
        self.set(-1, value);
        type_code(value)
    }

    /// Has `store` take the top value, and then pops `count`.
    #[inline(always)]
    fn pop_into(self, count: usize, store: impl FnOnce(Unrooted) -> Result<()>) {
        self.attempt(|| store(self.value(-1)));
        self.pop(count);
    }

    /// Both values are rooted.
    #[inline(always)]
    pub fn give_metatable(self, object: Unrooted, metatable: Unrooted) -> Result<()> {
        self.set_metatable(object, metatable)?;
        self.recognise_stream(object, metatable)
    }
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_createtable(lua: LuaState, items: c_int, fields: c_int) {
    let (items, fields) = (items.max(0) as usize, fields.max(0) as usize);
    lua.attempt(|| lua.push_new(lua.new_table(items, fields)?));
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_getfield(lua: LuaState, index: c_int, name: Text) -> c_int {
    if let Some(code) = lua
        .peek(index)
        .and_then(|object| lua.try_push_field(object, name))
    {
        return code;
    }
    in_full!((lua: LuaState, index: c_int, name: Text) -> c_int {
        lua.attempt(|| lua.push_field(lua.value(index), name))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_getglobal(lua: LuaState, name: Text) -> c_int {
    let globals = lua.registry().try_item(GLOBALS_KEY.into());
    if let Some(code) = globals.and_then(|globals| lua.try_push_field(globals, name)) {
        return code;
    }
    in_full!((lua: LuaState, name: Text) -> c_int {
        lua.attempt(|| lua.push_field(lua.globals(), name))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_gettable(lua: LuaState, index: c_int) -> c_int {
    lua.attempt(|| Ok(lua.replace_top(lua.index(lua.value(index), lua.value(-1))?)))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_geti(lua: LuaState, index: c_int, key: i64) -> c_int {
    lua.attempt(|| lua.push_typed(lua.index(lua.value(index), integer(key))?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawget(lua: LuaState, index: c_int) -> c_int {
    lua.attempt(|| Ok(lua.replace_top(lua.raw_get(lua.value(index), lua.value(-1))?)))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawgeti(lua: LuaState, index: c_int, key: i64) -> c_int {
    if let Some(value) = lua.value(index).try_item(key)
        && lua.try_push(value)
    {
        return type_code(value);
    }
    in_full!((lua: LuaState, index: c_int, key: i64) -> c_int {
        lua.attempt(|| lua.push_typed(lua.raw_get(lua.value(index), integer(key))?))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawgetp(lua: LuaState, index: c_int, key: *const c_void) -> c_int {
    lua.attempt(|| lua.push_typed(lua.raw_get(lua.value(index), light(key))?))
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_setfield(lua: LuaState, index: c_int, name: Text) {
    lua.pop_into_field(lua.value(index), name);
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_setglobal(lua: LuaState, name: Text) {
    lua.pop_into_field(lua.globals(), name);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_settable(lua: LuaState, index: c_int) {
    lua.pop_into(2, |value| lua.store(lua.value(index), lua.value(-2), value));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_seti(lua: LuaState, index: c_int, key: i64) {
    lua.pop_into(1, |value| lua.store(lua.value(index), integer(key), value));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawset(lua: LuaState, index: c_int) {
    lua.pop_into(2, |value| {
        lua.raw_set(lua.value(index), lua.value(-2), value)
    });
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawseti(lua: LuaState, index: c_int, key: i64) {
    lua.pop_into(1, |value| {
        lua.raw_set(lua.value(index), integer(key), value)
    });
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawsetp(lua: LuaState, index: c_int, key: *const c_void) {
    lua.pop_into(1, |value| lua.raw_set(lua.value(index), light(key), value));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_next(lua: LuaState, index: c_int) -> c_int {
    let table = lua.value(index);
    let Some(entry) = lua.try_next(table, lua.value(-1)) else {
        return in_full!((lua: LuaState, table: Unrooted) -> c_int {
            let fault = if table.is_table() { "invalid key to 'next'" } else { "table expected" };
            lua.attempt(|| Err(Error::runtime(fault)))
        });
    };
    let Some((key, value)) = entry else {
        lua.pop(1);
        return 0;
    };
    if lua.try_push(value) {
        lua.set(-2, key);
        return 1;
    }
    in_full!((lua: LuaState, key: Unrooted, value: Unrooted) -> c_int {
        lua.attempt(|| {
            lua.set(-1, key);
            lua.push(value).map(|()| 1)
        })
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_getmetatable(lua: LuaState, index: c_int) -> c_int {
    lua.attempt(|| match lua.metatable(lua.value(index)) {
        Some(metatable) => lua.push(metatable).map(|()| 1),
        None => Ok(0),
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_setmetatable(lua: LuaState, index: c_int) -> c_int {
    lua.pop_into(1, |metatable| {
        lua.give_metatable(lua.value(index), metatable)
    });
    1
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_getmetafield(lua: LuaState, index: c_int, name: Text) -> c_int {
    lua.attempt(|| match lua.metafield(lua.value(index), lua.name(name)?) {
        field if field.is_nil() => Ok(NIL),
        field => lua.push_typed(field),
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_callmeta(lua: LuaState, index: c_int, name: Text) -> c_int {
    let index = lua_absindex(lua, index);
    if luaL_getmetafield(lua, index, name) == NIL {
        return 0;
    }
    lua_pushvalue(lua, index);
    lua_callk(lua, 1, 1, 0, None);
    1
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn luaL_getsubtable(lua: LuaState, index: c_int, name: Text) -> c_int {
    let index = lua_absindex(lua, index);
    if lua_getfield(lua, index, name) == TABLE {
        return 1;
    }
    lua.pop(1);
    lua_createtable(lua, 0, 0);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, index, name);
    0
}

/// The integer that a table has at a key, or 0.
fn link_at(lua: LuaState, table: c_int, key: i64) -> i64 {
    lua_rawgeti(lua, table, key);
    let link = lua_tointegerx(lua, -1, Out::NOWHERE);
    lua.pop(1);
    link
}

fn set_link(lua: LuaState, table: c_int, key: i64, link: i64) {
    lua_pushinteger(lua, link);
    lua_rawseti(lua, table, key);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_ref(lua: LuaState, table: c_int) -> c_int {
    if lua.value(-1).is_nil() {
        lua.pop(1);
        return NIL_REFERENCE;
    }
    let table = lua_absindex(lua, table);
    let free = link_at(lua, table, FREE_REFERENCES);
    let next_free = if free == 0 {
        0
    } else {
        link_at(lua, table, free)
    };
    set_link(lua, table, FREE_REFERENCES, next_free);
    let reference = if free == 0 {
        lua_rawlen(lua, table) as i64 + 1
    } else {
        free
    };
    lua_rawseti(lua, table, reference);
    reference as c_int
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_unref(lua: LuaState, table: c_int, reference: c_int) {
    if reference >= 0 {
        let table = lua_absindex(lua, table);
        set_link(
            lua,
            table,
            reference.into(),
            link_at(lua, table, FREE_REFERENCES),
        );
        set_link(lua, table, FREE_REFERENCES, reference.into());
    }
}
