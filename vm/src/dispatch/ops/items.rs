//! Indexing by a computed key. The table is `R[b]`; the key is `R[c]`, or with `KEY` the integer `x`.

use perilune_bytecode::Int;

use super::metamethods::call_index;
use super::stores::store_slowly;
use super::{Generic, GetAnyElement, SetAnyElement, op};
use crate::dispatch::{A, B, C, Cx, Op, Then};
use crate::heap::{Event, Spelling, item_index};
use crate::object::{Gc, Packed, Place, Table};
use crate::steps;

#[inline(always)]
pub(super) fn key<const KEY: bool>(cx: &Cx) -> Packed {
    if KEY {
        Packed::int(cx.op().x as Int)
    } else {
        cx.get(C)
    }
}

#[inline(always)]
pub(super) fn lacks(cx: &Cx, table: Gc<Table>, event: Event) -> bool {
    cx.heap().indexes.classes.lacks(table.class.get(), event)
}

/// The value of the string key `R[c]`, if the table has it where the key's hint says.
#[inline(always)]
fn hinted_entry<'t>(cx: &Cx, table: &'t Table) -> Option<&'t Place> {
    let name = cx.get(C).as_str()?;
    table
        .entry_at(name.hint(), name)
        .filter(|entry| !entry.get().is_nil())
}

op! {
    /// `R[a]` = an item.
    GetItem[KEY](cx, K) {
        if let (Some(table), Some(key)) = (cx.get(B).as_table(), key::<KEY>(cx).as_int())
            && let Some(item) = table.items().get(item_index(key))
            && !item.get().is_nil()
        {
            return cx.produce_from::<K>(item.get(), item);
        }
        std::hint::cold_path();
        cx.divert::<GetByKey<KEY>, K>()
    }

    /// `R[a]` = the value of a string key.
    GetByString(cx, K) {
        let (Some(table), Some(name)) = (cx.get(B).as_table(), cx.get(C).as_str()) else {
            return cx.divert::<GetByKey<false>, K>();
        };
        if let Some(slot) = cx.heap().layouts.cached_slot(table.layout(), name).and_then(|slot| table.slots().get(slot))
            && !slot.get().is_nil()
        {
            return cx.produce::<K>(slot.get());
        }
        match cx.heap_mut().lookup(table, name).get() {
            Some(value) => cx.produce_owing::<K>(value),
            None => cx.divert::<GetByKey<false>, K>(),
        }
    }

    /// `R[a]` = the value of a string key that is likely to be in the hash part, where its hint says.
    GetHinted(cx, K) {
        if let Some(table) = cx.get(B).as_table()
            && let Some(entry) = hinted_entry(cx, &table)
        {
            return cx.produce::<K>(entry.get());
        }
        cx.divert::<GetHashed, K>()
    }

    /// `R[a]` = the value of a string key, in a table that has no slot for it.
    GetHashed(cx, K) {
        if let Some(table) = cx.get(B).as_table()
            && let Some(name) = cx.get(C).as_str()
            && cx.heap().layouts.is_known_absent(table.layout(), name)
            && let value = cx.heap().get_hashed_name(table, name)
            && (!value.is_nil() || table.class.get().is_none())
        {
            return cx.produce::<K>(value);
        }
        cx.divert::<GetByString, K>()
    }

    /// `R[a]` = the value of any key.
    GetByKey[KEY](cx, K) {
        let Some(table) = cx.get(B).as_table() else { return cx.divert::<GetAnyElement<KEY>, K>() };
        let value = match key::<KEY>(cx).as_int() {
            Some(key) if table.hash().is_none() => table.items().get(item_index(key)).map_or(Packed::NIL, Place::get),
            Some(key) if let Some(entry) = table.guessed_entry(key) => entry.get(),
            _ => cx.heap().get(table, key::<KEY>(cx)),
        };
        if value.is_nil() && !lacks(cx, table, Event::Index) {
            std::hint::cold_path();
            return cx.divert::<GetInherited<KEY>, K>();
        }
        cx.produce::<K>(value)
    }

    /// `R[a]` = what a table inherits for a key that it lacks.
    GetInherited[KEY](cx, K) {
        let Some(table) = cx.get(B).as_table() else { return cx.step::<K>() };
        call_index::<K, false>(cx, table.into(), key::<KEY>(cx))
    }

    /// Stores an item.
    SetItem[KEY, CONSTANT](cx, K) {
        let value = cx.source::<CONSTANT>();
        if let (Some(table), Some(index)) = (cx.get(B).as_table(), key::<KEY>(cx).as_int().map(item_index)) {
            if cx.is_careful && index == table.items().len() && !value.is_nil() && lacks(cx, table, Event::NewIndex) {
                table.try_extend();
            }
            let place = match table.items().get(index) {
                None if cx.is_careful && !value.is_nil() => table.guessed_entry(key::<KEY>(cx).assume_int()),
                item => item,
            };
            if let Some(item) = place
                && (table.class.get().is_none() || !item.get().is_nil() && !table.is_read_only() || cx.is_careful && lacks(cx, table, Event::NewIndex))
                && cx.may_store(table, item, value)
            {
                cx.store(item, value);
                return cx.next::<K>();
            }
        }
        cx.take_care::<Self, SetByKey<KEY, CONSTANT>, K>()
    }

    /// Replaces the value of a string key, where its hint says.
    SetHinted[CONSTANT](cx, K) {
        let value = cx.source::<CONSTANT>();
        if let Some(table) = cx.get(B).as_table()
            && let Some(entry) = hinted_entry(cx, &table)
            && !value.is_nil()
            && table.can_replace(entry.get(), value)
            && !table.is_observed()
            && cx.may_store(table, entry, value)
        {
            cx.store(entry, value);
            return cx.next::<K>();
        }
        cx.divert::<SetByKey<false, CONSTANT>, K>()
    }

    /// Stores under any key.
    SetByKey[KEY, CONSTANT](cx, K) {
        let Some(table) = cx.get(B).as_table() else { return cx.divert::<SetAnyElement<KEY, CONSTANT>, K>() };
        let (key, value) = (key::<KEY>(cx), cx.source::<CONSTANT>());
        let is_entry = match key.as_int() {
            Some(key) => item_index(key) > table.span(),
            None if let Some(name) = key.as_str() => cx.heap().layouts.is_known_absent(table.layout(), name),
            None => key.as_container().is_some(),
        };
        if is_entry && table.is_unguarded() && lacks(cx, table, Event::NewIndex) && cx.heap_mut().try_set_entry(table, key, value) {
            return cx.next_owing::<K>();
        }
        store_slowly::<K>(cx, table, key, value, Spelling::Computed)
    }

    /// Stores the run at `R[a]` in `R[c]`, a table under construction, after `x` items.
    InitList[OPEN](cx, K) {
        let Some(table) = cx.get(C).as_table().filter(|table| !table.is_read_only()) else { return cx.step::<K>() };
        let (values, offset) = (cx.places(A, cx.count::<OPEN>(0)), cx.op().x as usize);
        match table.items().get(offset..).and_then(|rest| rest.get(..values.len())) {
            Some(items) if !cx.heap().marker.is_guarding(table) => Place::set_each(items, |index| values[index].get()),
            _ if cx.is_careful && cx.state_mut().try_init_items(table, offset, values) => {}
            _ => return cx.take_care::<Self, Generic, K>(),
        }
        cx.next_paying::<K>(steps::values(values.len()))
    }
}
