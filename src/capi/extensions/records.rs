//! Instances of prescribed records, and their fields by slot.

use std::ffi::c_int;

use perilune_vm::foreign::{Gc, Packed, Spelling, Str, Table};
use perilune_vm::{Result, Value};

use crate::capi::handle::LuaState;
use crate::capi::types::Text;

/// A declared field. A prescribed record never changes or dies, and keeps the name alive.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    record: Gc<Table>,
    index: usize,
    name: Gc<Str>,
}

impl LuaState {
    fn prescribed(self, name: Text) -> Option<Gc<Table>> {
        let state = self.state();
        state
            .heap
            .get_text(state.prescribed, name.bytes())
            .as_table()
    }

    /// The table at `index` and the slot, if that is one of its fields.
    #[inline(always)]
    fn field(self, index: c_int, slot: c_int) -> Result<(Gc<Table>, Slot)> {
        let Some(&slot) = self.context().extensions.slots.get(slot as usize) else {
            return Err(self.error("invalid slot"));
        };
        let (value, heap) = (self.value(index), &self.state().heap);
        match value.as_table() {
            Some(table) if heap.is_instance(value, slot.record) => Ok((table, slot)),
            _ => Err(self.type_error(index, heap.record_name(slot.record))),
        }
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_newinstance(lua: LuaState, record: Text) {
    lua.attempt(|| {
        let name = String::from_utf8_lossy(record.bytes());
        lua.push_made(|cx| cx.record(&name)?.construct(cx, None).map(Value::from))
    });
}

#[unsafe(no_mangle)]
extern "C" fn perilune_isinstance(lua: LuaState, index: c_int, record: Text) -> c_int {
    let is_instance = |record| lua.state().heap.is_instance(lua.value(index), record);
    lua.prescribed(record).is_some_and(is_instance).into()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_findslot(lua: LuaState, record: Text, field: Text) -> c_int {
    lua.attempt(|| {
        let fault = |text: &[u8]| lua.error([b"record '", record.bytes(), b"' ", text].concat());
        let table = lua
            .prescribed(record)
            .ok_or_else(|| fault(b"is not prescribed"))?;
        let fields = lua
            .state()
            .heap
            .declaration(table)
            .map_or(&[][..], |it| &it.fields);
        let mut names = fields.iter().map(|field| field.name).enumerate();
        let Some((index, name)) = names.find(|(_, name)| name.bytes() == field.bytes()) else {
            return Err(fault(&[b"has no field '", field.bytes(), b"'"].concat()));
        };
        let (slot, slots) = (
            Slot {
                record: table,
                index,
                name,
            },
            &mut lua.context().extensions.slots,
        );
        let known = slots.iter().position(|&other| other == slot);
        Ok(known.unwrap_or_else(|| {
            slots.push(slot);
            slots.len() - 1
        }) as c_int)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_getslot(lua: LuaState, index: c_int, slot: c_int) -> c_int {
    lua.attempt(|| {
        let (table, slot) = lua.field(index, slot)?;
        lua.push_typed(
            table
                .slots()
                .get(slot.index)
                .map_or(Packed::NIL, |it| it.get()),
        )
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_setslot(lua: LuaState, index: c_int, slot: c_int) {
    lua.attempt(|| {
        let ((table, slot), value) = (lua.field(index, slot)?, lua.value(-1));
        if !lua.pop_into_slot(table, slot.index) {
            lua.running(|state| state.raw_set(table, slot.name.into(), value, Spelling::Name))?;
            lua.pop(1);
        }
        Ok(())
    });
}
