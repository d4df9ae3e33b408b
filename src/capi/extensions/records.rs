//! Instances of prescribed records, and their fields by slot.

use std::ffi::c_int;

use perilune_vm::foreign::{ForeignSlot, Unrooted};
use perilune_vm::{Result, Value};

use crate::capi::handle::LuaState;
use crate::capi::types::Text;

impl LuaState {
    /// What `access` gives for the value at `index`, if the slot is one of its fields.
    #[inline(always)]
    fn access_slot<T>(
        self,
        index: c_int,
        slot: c_int,
        access: impl FnOnce(Unrooted, ForeignSlot) -> Option<T>,
    ) -> Result<T> {
        let slots = &self.client().extensions.slots;
        let slot = slots.borrow().get(slot as usize).copied();
        let slot = slot.ok_or_else(|| self.error("invalid slot"))?;
        access(self.value(index), slot)
            .ok_or_else(|| self.type_error(index, &self.record_name(slot.record())))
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
    let has_made = |record| lua.is_instance(lua.value(index), record);
    lua.prescribed(record.bytes()).is_some_and(has_made).into()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_findslot(lua: LuaState, record: Text, field: Text) -> c_int {
    lua.attempt(|| {
        let fault = |text: &[u8]| lua.error([b"record '", record.bytes(), b"' ", text].concat());
        let table = lua.prescribed(record.bytes());
        let table = table.ok_or_else(|| fault(b"is not prescribed"))?;
        let slot = lua.find_slot(table, field.bytes());
        let slot = slot.ok_or_else(|| fault(&[b"has no field '", field.bytes(), b"'"].concat()))?;
        let mut slots = lua.client().extensions.slots.borrow_mut();
        let known = slots.iter().position(|&other| other == slot);
        Ok(known.unwrap_or_else(|| {
            slots.push(slot);
            slots.len() - 1
        }) as c_int)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_getslot(lua: LuaState, index: c_int, slot: c_int) -> c_int {
    let get = |object, slot| lua.get_slot(object, slot);
    lua.attempt(|| lua.push_typed(lua.access_slot(index, slot, get)?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_setslot(lua: LuaState, index: c_int, slot: c_int) {
    let set = |object, slot| lua.set_slot(object, slot, lua.value(-1));
    lua.attempt(|| lua.access_slot(index, slot, set)?);
    lua.pop(1);
}
