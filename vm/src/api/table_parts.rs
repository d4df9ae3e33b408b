//! The parts of a table, for code that reflects on one or rebuilds it in the same order.
//!
//! A traversal visits the items, then the slots, then the entries of the hash part.

use super::{Scope, Str, Table, Value};
use crate::error::Result;
use crate::heap::{Cursor, Spelling};

/// How large each part of a table is. Slots count also while they are nil, and so do items before
/// the last that is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableSizes {
    /// The values at the keys from 1 on.
    pub items: usize,
    /// The fields with fixed names.
    pub slots: usize,
    /// All other keys.
    pub entries: usize,
}

/// A place among the entries of a hash part. The default is before the first.
#[derive(Clone, Copy)]
pub struct EntryCursor(pub(crate) Cursor);

impl Default for EntryCursor {
    fn default() -> EntryCursor {
        EntryCursor(Cursor::FIRST_ENTRY)
    }
}

impl<'s> Table<'s> {
    /// How large its parts are.
    pub fn sizes(self, cx: &Scope<'s>) -> Result<TableSizes> {
        let table = self.0.within(cx)?;
        Ok(TableSizes {
            items: table.used_items(),
            slots: cx.state().heap.layouts.names(table.layout()).len(),
            entries: table.hash().map_or(0, |hash| hash.borrow().live_count()),
        })
    }

    /// The name and value in a slot, counting from 0.
    pub fn slot_at(self, cx: &Scope<'s>, slot: usize) -> Result<Option<(Str<'s>, Value<'s>)>> {
        let table = self.0.within(cx)?;
        let name = cx
            .state()
            .heap
            .layouts
            .names(table.layout())
            .get(slot)
            .copied();
        Ok(name.map(|name| {
            (
                Str(cx.root_object(name)),
                cx.root(table.slots()[slot].get()),
            )
        }))
    }

    /// The slot that a name has, counting from 0.
    pub fn slot_of(self, cx: &Scope<'s>, name: Str<'s>) -> Result<Option<usize>> {
        let (table, name) = (self.0.within(cx)?, name.0.within(cx)?);
        let heap = &cx.state().heap;
        Ok(heap
            .find_name(name)
            .and_then(|name| heap.layouts.slot(table.layout(), name)))
    }

    /// Like [`Table::set_field`], but a new name takes a slot even if its value is nil.
    pub fn set_slot(self, cx: &Scope<'s>, name: Str<'s>, value: Value<'s>) -> Result<()> {
        if value.is_nil() && self.slot_of(cx, name)?.is_none() {
            self.store(cx, name.into(), Value::Bool(false), Spelling::Name)?;
        }
        self.store(cx, name.into(), value, Spelling::Name)
    }

    /// Makes room in the hash part, for `count` new keys.
    pub fn reserve_entries(self, cx: &Scope<'s>, count: usize) -> Result<()> {
        let table = self.0.within(cx)?;
        cx.state()
            .allocating(&[], |heap| heap.reserve_entries(table, count))
    }
}
