//! Stores in named fields, and constructors.

use super::fields::{name_of_slot, usual_slot};
use super::metamethods::call_new_index;
use super::{Generic, Holder, op};
use crate::dispatch::{B, Cx, Op, Then};
use crate::heap::{Event, Spelling};
use crate::object::{Exit, Gc, LayoutId, Packed, Table, TableSize};
use crate::steps;

/// Whether a key can be added without calling `__newindex` or telling a cache.
#[inline(always)]
fn gains_keys_freely(cx: &Cx, table: Gc<Table>) -> bool {
    !table.is_observed()
        && cx
            .heap()
            .indexes
            .classes
            .lacks(table.class.get(), Event::NewIndex)
}

/// The store that is left when the quick cases have failed.
#[inline(always)]
pub(super) fn store_slowly<K: Then>(
    cx: &mut Cx,
    table: Gc<Table>,
    key: Packed,
    value: Packed,
    spelling: Spelling,
) -> Exit {
    if let Some(key) = key.to_key()
        && cx.state_mut().try_set(table, key, value, spelling)
    {
        return cx.next_owing::<K>();
    }
    std::hint::cold_path();
    if !cx.heap().get(table, key).is_nil() {
        return cx.step::<K>();
    }
    call_new_index::<K>(cx, table.into(), key, value)
}

op! {
    /// Stores in slot `c` of the layout `x`.
    SetSlot<H: Holder>[CONSTANT](cx, K) finds Slot {
        let Some(table) = H::get(cx).as_table() else { return cx.miss::<K>() };
        let Some(slot) = cx.guarded_slot(&table) else { return cx.miss::<K>() };
        let value = cx.source::<CONSTANT>();
        if slot.get().is_nil() && !(cx.is_careful && gains_keys_freely(cx, table)) || !cx.may_store(table, slot, value) {
            return cx.take_care::<Self, SetChecked<H, CONSTANT>, K>();
        }
        cx.store(slot, value);
        cx.next::<K>()
    }

    /// Stores in slot `c` of the layout `x`, which is a declared field. A value that is like the
    /// old one has its type.
    SetTyped<H: Holder>[CONSTANT](cx, K) finds Slot {
        let Some(table) = H::get(cx).as_table() else { return cx.miss::<K>() };
        let Some(slot) = cx.guarded_slot(&table) else { return cx.miss::<K>() };
        let value = cx.source::<CONSTANT>();
        if slot.get().has_type_of(value) && !value.is_nil() && value.as_container().is_none() && cx.may_store(table, slot, value) {
            cx.store(slot, value);
            return cx.next::<K>();
        }
        std::hint::cold_path();
        cx.divert::<SetChecked<H, CONSTANT>, K>()
    }

    /// Stores in slot `c`, whose layout has been confirmed, with every check.
    SetChecked<H: Holder>[CONSTANT](cx, K) finds Slot {
        let Some(table) = H::get(cx).as_table() else { return cx.step::<K>() };
        let (slot, value) = (cx.op().c as usize, cx.source::<CONSTANT>());
        if cx.heap_mut().store_in_slot(table, slot, value) {
            return cx.next::<K>();
        }
        let Some(name) = name_of_slot(cx, table.layout()) else { return cx.step::<K>() };
        store_slowly::<K>(cx, table, name.into(), value, Spelling::Name)
    }

    /// Stores in the field `x`, which many layouts have in slot `c`.
    SetUsual<H: Holder>[CONSTANT](cx, K) finds Slot {
        let value = cx.source::<CONSTANT>();
        if let Some(table) = H::get(cx).as_table()
            && let Some(slot) = usual_slot(cx, &table)
            && table.can_replace(slot.get(), value)
            && cx.may_store(table, slot, value)
        {
            slot.set(value);
            return cx.next::<K>();
        }
        cx.divert::<SetAny<H, CONSTANT>, K>()
    }

    /// Stores in entry `c` of the hash part, whose key is the name `x`.
    SetEntry<H: Holder>[CONSTANT](cx, K) finds Cached {
        let Some(table) = H::get(cx).as_table() else { return cx.miss::<K>() };
        let Some(entry) = cx.guarded_entry(&table) else { return cx.miss::<K>() };
        let value = cx.source::<CONSTANT>();
        if value.is_nil() || !table.can_replace(entry.get(), value) || !cx.may_store(table, entry, value) {
            return cx.take_care::<Self, SetByName<H, CONSTANT>, K>();
        }
        cx.store(entry, value);
        cx.next::<K>()
    }

    /// Adds slot `c`, going from the layout in the low half of `x` to the one in the high half.
    AddSlot<H: Holder>[CONSTANT](cx, K) finds Cached {
        let Some(table) = H::get(cx).as_table().filter(|table| table.layout().0 == cx.op().x as u32 && table.hash().is_none()) else {
            return cx.miss::<K>();
        };
        let (value, index, layout) = (cx.source::<CONSTANT>(), cx.op().c as usize, LayoutId((cx.op().x >> 32) as u32));
        if let Some(slot) = table.slots().get(index)
            && !value.is_nil()
            && gains_keys_freely(cx, table)
            && (cx.is_careful || !cx.heap().marker.is_guarding(table))
        {
            if cx.is_careful && cx.heap().marker.is_guarding(table) {
                cx.heap_mut().before_new_slot(table, layout, value);
            }
            table.set_layout(layout, index + 1);
            slot.set(value);
            return cx.next_paying::<K>(steps::new_slot(index));
        } else if cx.is_careful && let Some(name) = name_of_slot(cx, layout) {
            return store_slowly::<K>(cx, table, name.into(), value, Spelling::Name);
        }
        cx.take_care::<Self, Generic, K>()
    }

    /// Stores in the field `x` through the shared cache.
    SetAny<H: Holder>[CONSTANT](cx, K) finds Cached {
        let Some(table) = H::get(cx).as_table() else { return cx.divert::<SetByName<H, CONSTANT>, K>() };
        let value = cx.source::<CONSTANT>();
        match cx.heap().layouts.cached_slot(table.layout(), cx.name()).and_then(|slot| table.slots().get(slot)) {
            Some(slot) if table.can_replace(slot.get(), value) => {
                if !cx.may_store(table, slot, value) {
                    return cx.take_care::<Self, Generic, K>();
                }
                slot.set(value);
                cx.next::<K>()
            }
            _ => cx.divert::<SetRecalled<H, CONSTANT>, K>(),
        }
    }

    /// The rarer cases of [`SetAny`] that the shared caches can answer, such as adding the field.
    SetRecalled<H: Holder>[CONSTANT](cx, K) finds Cached {
        let (name, value, may_allocate) = (cx.name(), cx.source::<CONSTANT>(), !cx.state().collection_is_due());
        match H::get(cx).as_table() {
            Some(table) if cx.heap_mut().store_recalled(table, name, value, may_allocate) => cx.next_owing::<K>(),
            _ => cx.divert::<SetByName<H, CONSTANT>, K>(),
        }
    }

    /// Stores in the field `x`, whose name may be a metamethod's. It often has that value already.
    SetEvent<H: Holder>[CONSTANT](cx, K) finds Cached {
        if let Some(table) = H::get(cx).as_table()
            && let Some(slot) = cx.heap().layouts.cached_slot(table.layout(), cx.name()).and_then(|slot| table.slots().get(slot))
            && slot.get() == cx.source::<CONSTANT>()
            && !slot.get().is_nil()
            && !table.is_read_only()
        {
            return cx.next::<K>();
        }
        cx.divert::<SetByName<H, CONSTANT>, K>()
    }

    /// Stores in the field `x` of anything.
    SetByName<H: Holder>[CONSTANT](cx, K) {
        let (object, name, value) = (H::get(cx), cx.name().into(), cx.source::<CONSTANT>());
        match object.as_table() {
            Some(table) => store_slowly::<K>(cx, table, name, value, Spelling::Name),
            None if object.as_array().is_some() => cx.step::<K>(),
            None => call_new_index::<K>(cx, object, name, value),
        }
    }

    /// `R[a]` = a table of the layout `x` with room for `b` slots, and if `LIST` for `c` items, of
    /// which it has `y`.
    NewTable[LIST](cx, K) {
        let (layout, items) = (LayoutId(cx.op().x as u32), cx.op().y as u8);
        let size = TableSize { slots: cx.op().b as u8, items: if LIST { cx.op().c as u8 } else { 0 } };
        let Some(table) = cx.heap_mut().pages.new_table(layout, size, items) else { return cx.step::<K>() };
        cx.produce::<K>(table.into())
    }

    /// Stores in slot `c` of `R[b]`, a table under construction.
    InitSlot[CONSTANT](cx, K) {
        let Some(table) = cx.get(B).as_table() else { return cx.step::<K>() };
        let value = cx.source::<CONSTANT>();
        match table.slots().get(cx.op().c as usize) {
            Some(slot) if table.is_unguarded() && cx.may_store(table, slot, value) => cx.store(slot, value),
            _ => return cx.take_care::<Self, Generic, K>(),
        }
        cx.next::<K>()
    }
}
