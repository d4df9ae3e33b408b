//! Tables, globals, metatables and `luaL_ref`.

use std::ffi::{c_int, c_void};

use perilune_vm::foreign::{
    ClassId, Event, Gc, LayoutId, Origin, Packed, Place, Spelling, Str, Table,
};
use perilune_vm::{Error, Result};

use super::calls::lua_callk;
use super::handle::LuaState;
use super::operators::lua_rawlen;
use super::stack::{lua_absindex, lua_pushvalue};
use super::types::{GLOBALS_KEY, NIL, Out, REGISTRY, TABLE, Text, integer, type_code};
use super::values::{light, lua_pushinteger, lua_tointegerx};

/// The key of the first free reference. Each free one holds the next, and the last holds 0.
const FREE_REFERENCES: i64 = 3;
/// A table with more fields is likely a dictionary, whose keys take no slots.
const MOST_HINTED_SLOTS: usize = 64;
const NEAR_ANCESTORS: usize = 4;
const NIL_REFERENCE: c_int = -1;

impl LuaState {
    /// What the registry has for the globals, which a host may replace.
    #[inline(always)]
    pub fn globals(self) -> Packed {
        let state = self.state();
        state.heap.get_int(state.registry, GLOBALS_KEY)
    }

    /// `object[key]`, where `raw` reads that key of a table.
    #[inline(always)]
    fn index(
        self,
        object: Packed,
        key: Packed,
        raw: impl FnOnce(Gc<Table>) -> Packed,
    ) -> Result<Packed> {
        if let Some(table) = object.as_table() {
            let value = raw(table);
            if !value.is_nil() || table.class.get() == ClassId::NONE {
                return Ok(value);
            }
        }
        self.index_in_full(object, key)
    }

    #[inline(never)]
    fn index_in_full(self, object: Packed, key: Packed) -> Result<Packed> {
        self.operate(|state| state.index(object, key, Origin::Unknown))
    }

    /// The value of a slot that the caches know: nil if it is empty, or if the table has no such field.
    #[inline(always)]
    fn cached_field(self, table: Gc<Table>, name: Gc<Str>) -> Option<Packed> {
        let slot = self
            .state()
            .heap
            .layouts
            .cached_slot(table.layout(), name)?;
        match table.slots().get(slot) {
            Some(place) => Some(place.get()),
            None => table.hash().is_none().then_some(Packed::NIL),
        }
    }

    /// Pushes a field and gives its type, if the caches lead to it.
    #[inline(always)]
    fn try_push_field(self, object: Packed, name: Text) -> Option<c_int> {
        let (table, name) = (object.as_table()?, self.short_name(name)?);
        let Some(value) = self.cached_field(table, name) else {
            return Some(self.finish_search(table, name));
        };
        if value.is_nil() && table.class.get() != ClassId::NONE {
            return Some(self.finish_inherited(table, name));
        }
        self.try_push(value).then(|| type_code(value))
    }

    #[inline(never)]
    fn finish_search(self, table: Gc<Table>, name: Gc<Str>) -> c_int {
        self.attempt(|| self.push_searched(table, name))
    }

    #[inline(never)]
    fn finish_inherited(self, table: Gc<Table>, name: Gc<Str>) -> c_int {
        self.attempt(|| self.push_inherited(table, name))
    }

    #[inline(always)]
    fn push_field(self, object: Packed, name: Text) -> Result<c_int> {
        let name = self.name(name)?;
        match object.as_table() {
            Some(table) => self.push_searched(table, name),
            None => self.push_typed(self.index_in_full(object, name.into())?),
        }
    }

    #[inline(always)]
    fn push_searched(self, table: Gc<Table>, name: Gc<Str>) -> Result<c_int> {
        match self.state().heap.get_name(table, name) {
            value if value.is_nil() => self.push_inherited(table, name),
            value => self.push_typed(value),
        }
    }

    /// Pushes a field that the table itself lacks. This follows a few plain tables of `__index`.
    #[inline(always)]
    fn push_inherited(self, table: Gc<Table>, name: Gc<Str>) -> Result<c_int> {
        let (heap, mut holder) = (&self.state().heap, table);
        let event = heap.event_names[Event::Index as usize];
        for _ in 0..NEAR_ANCESTORS {
            let Some(metatable) = heap.indexes.classes.metatable(holder.class.get()) else {
                return self.push_typed(Packed::NIL);
            };
            // A record may inherit its `__index`.
            match heap.get_name(metatable, event).as_table() {
                Some(parent) if heap.declaration(metatable).is_none() => holder = parent,
                _ => break,
            }
            let value = heap.get_name(holder, name);
            if !value.is_nil() {
                return self.push_typed(value);
            }
        }
        self.push_typed(self.index_in_full(table.into(), name.into())?)
    }

    #[inline(always)]
    fn raw_get(self, table: Gc<Table>, key: Packed) -> Packed {
        match key.as_int() {
            Some(key) => self.state().heap.get_int(table, key),
            None => self.state().heap.get(table, key),
        }
    }

    /// Pops a value into `object[key]`.
    #[inline(never)]
    fn pop_into(self, object: Packed, key: Packed, spelling: Spelling) -> Result<()> {
        let value = self.value(-1);
        match object.as_table() {
            Some(table) if table.class.get() == ClassId::NONE => {
                self.running(|state| state.raw_set(table, key, value, spelling))?;
            }
            _ => {
                self.operate(|state| {
                    state.new_index(object, key, value, spelling, Origin::Unknown)
                })?;
            }
        }
        self.pop(1);
        Ok(())
    }

    #[inline(always)]
    fn pop_into_field(self, object: Packed, name: Text) -> Result<()> {
        let name = self.name(name)?;
        if let Some(table) = object.as_table()
            && let Some(slot) = self.state().heap.layouts.slot(table.layout(), name)
            && self.pop_into_slot(table, slot)
        {
            return Ok(());
        }
        self.pop_into(object, name.into(), Spelling::Name)
    }

    /// Pops a value into a slot, if that needs no metamethod and no check.
    #[inline(always)]
    pub fn pop_into_slot(self, table: Gc<Table>, slot: usize) -> bool {
        let value = self.value(-1);
        let fits = |place: &&Place| table.can_replace(place.get(), value);
        let Some(place) = table.slots().get(slot).filter(fits) else {
            return false;
        };
        if table.is_observed() {
            return false;
        }
        self.state().heap.marker.barrier(table, value);
        place.set(value);
        self.pop(1);
        true
    }

    /// Pops a value into a table, with no metamethod.
    #[inline(always)]
    fn pop_raw(self, index: c_int, key: Packed) -> Result<()> {
        let (table, value) = (self.table(index)?, self.value(-1));
        self.state()
            .raw_set(table, key, value, Spelling::Computed)?;
        self.pop(1);
        Ok(())
    }

    #[inline(always)]
    pub fn registered(self, name: Gc<Str>) -> Packed {
        let state = self.state();
        state.heap.get_name(state.registry, name)
    }

    /// Both values are rooted.
    pub fn set_metatable(self, object: Packed, metatable: Packed) -> Result<()> {
        if let Some(table) = object.as_table() {
            self.state().check_writable(table, Packed::NIL)?;
        }
        let class = match metatable.as_table() {
            Some(metatable) => self.allocate(|heap| heap.indexes.classes.define(metatable))?,
            None if metatable.is_nil() => ClassId::NONE,
            None => return Err(Error::runtime("table expected")),
        };
        self.state().set_class(object, class);
        self.recognise_stream(object, metatable)
    }
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_createtable(lua: LuaState, items: c_int, fields: c_int) {
    let (items, slots) = (items.max(0) as usize, fields.max(0) as usize);
    let slots = slots.min(MOST_HINTED_SLOTS);
    lua.attempt(|| {
        let table = lua.allocate(|heap| heap.new_table(LayoutId::EMPTY, slots, items))?;
        lua.push_new(table.into())
    });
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
    let globals = lua
        .state()
        .registry
        .items()
        .get(GLOBALS_KEY as usize - 1)
        .map(Place::get);
    if let Some(code) = globals.and_then(|globals| lua.try_push_field(globals, name)) {
        return code;
    }
    in_full!((lua: LuaState, name: Text) -> c_int {
        lua.attempt(|| lua.push_field(lua.globals(), name))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_gettable(lua: LuaState, index: c_int) -> c_int {
    let (object, key) = (lua.value(index), lua.value(-1));
    lua.attempt(|| {
        let value = lua.index(object, key, |table| lua.raw_get(table, key))?;
        lua.set(-1, value);
        Ok(type_code(value))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_geti(lua: LuaState, index: c_int, key: i64) -> c_int {
    let (object, key) = (lua.value(index), integer(key));
    lua.attempt(|| lua.push_typed(lua.index(object, key, |table| lua.raw_get(table, key))?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawget(lua: LuaState, index: c_int) -> c_int {
    lua.attempt(|| {
        let value = lua.raw_get(lua.table(index)?, lua.value(-1));
        lua.set(-1, value);
        Ok(type_code(value))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawgeti(lua: LuaState, index: c_int, key: i64) -> c_int {
    if let Some(table) = lua.value(index).as_table()
        && let Ok(position) = usize::try_from(key.wrapping_sub(1))
        && let Some(value) = table.items().get(position).map(Place::get)
        && lua.try_push(value)
    {
        return type_code(value);
    }
    in_full!((lua: LuaState, index: c_int, key: i64) -> c_int {
        lua.attempt(|| lua.push_typed(lua.raw_get(lua.table(index)?, integer(key))))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawgetp(lua: LuaState, index: c_int, key: *const c_void) -> c_int {
    lua.attempt(|| lua.push_typed(lua.raw_get(lua.table(index)?, light(key))))
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_setfield(lua: LuaState, index: c_int, name: Text) {
    lua.attempt(|| lua.pop_into_field(lua.value(index), name));
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_setglobal(lua: LuaState, name: Text) {
    lua.attempt(|| lua.pop_into_field(lua.globals(), name));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_settable(lua: LuaState, index: c_int) {
    lua.attempt(|| lua.pop_into(lua.value(index), lua.value(-2), Spelling::Computed));
    lua.pop(1);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_seti(lua: LuaState, index: c_int, key: i64) {
    lua.attempt(|| lua.pop_into(lua.value(index), integer(key), Spelling::Computed));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawset(lua: LuaState, index: c_int) {
    lua.attempt(|| lua.pop_raw(index, lua.value(-2)));
    lua.pop(1);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawseti(lua: LuaState, index: c_int, key: i64) {
    lua.attempt(|| lua.pop_raw(index, integer(key)));
    // `load` and `require` follow a host that replaces the globals.
    if index == REGISTRY
        && let Some(globals) = lua.globals().as_table()
    {
        lua.state().globals = globals;
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_rawsetp(lua: LuaState, index: c_int, key: *const c_void) {
    lua.attempt(|| lua.pop_raw(index, light(key)));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_next(lua: LuaState, index: c_int) -> c_int {
    lua.attempt(|| {
        let (table, heap) = (lua.table(index)?, &lua.state().heap);
        let cursor = heap.cursor_after(table, lua.value(-1));
        let cursor = cursor.ok_or_else(|| Error::runtime("invalid key to 'next'"))?;
        let Some((key, value, _)) = heap.advance(table, cursor) else {
            lua.pop(1);
            return Ok(0);
        };
        lua.set(-1, key);
        lua.push(value).map(|()| 1)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_getmetatable(lua: LuaState, index: c_int) -> c_int {
    lua.attempt(|| match lua.state().metatable(lua.value(index)) {
        Some(metatable) => lua.push(metatable.into()).map(|()| 1),
        None => Ok(0),
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_setmetatable(lua: LuaState, index: c_int) -> c_int {
    lua.attempt(|| lua.set_metatable(lua.value(index), lua.value(-1)));
    lua.pop(1);
    1
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_getmetafield(lua: LuaState, index: c_int, name: Text) -> c_int {
    lua.attempt(|| {
        let name = lua.name(name)?;
        let metatable = lua.state().metatable(lua.value(index));
        match metatable.map(|metatable| lua.state().heap.metafield(metatable, name)) {
            Some(field) if !field.is_nil() => lua.push_typed(field),
            _ => Ok(NIL),
        }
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
