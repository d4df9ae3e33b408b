//! The parts of a table, for code that reflects on one or rebuilds it in the same order.
//!
//! A traversal visits the items, then the slots, then the entries of the hash part.

use std::ops::Range;

use perilune_bytecode::number;

use super::{Buffer, Scope, Str, Table, Value};
use crate::error::Result;
use crate::heap::{Cursor, NUMBER_BYTES, Spelling};

/// How large each part of a table is. Items and slots count also while they are nil.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableSizes {
    pub items: usize,
    pub slots: usize,
    pub entries: usize,
}

/// A place among the entries of a hash part. The default is before the first.
#[derive(Clone, Copy)]
pub struct EntryCursor(Cursor);

impl Default for EntryCursor {
    fn default() -> EntryCursor {
        EntryCursor(Cursor::FIRST_ENTRY)
    }
}

impl<'s> Table<'s> {
    pub fn sizes(self, cx: &Scope<'s>) -> Result<TableSizes> {
        let table = self.0.within(cx)?;
        Ok(TableSizes {
            items: table.items().len(),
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
        Ok(cx.state().heap.layouts.slot(table.layout(), name))
    }

    /// Like [`Table::set_field`], but a new name takes a slot even if its value is nil.
    pub fn set_slot(self, cx: &Scope<'s>, name: Str<'s>, value: Value<'s>) -> Result<()> {
        if value.is_nil() && self.slot_of(cx, name)?.is_none() {
            self.store(cx, name.into(), Value::Bool(false), Spelling::Name)?;
        }
        self.store(cx, name.into(), value, Spelling::Name)
    }

    /// The next key and value of the hash part.
    pub fn next_entry(
        self,
        cx: &Scope<'s>,
        cursor: &mut EntryCursor,
    ) -> Result<Option<(Value<'s>, Value<'s>)>> {
        let table = self.0.within(cx)?;
        let found = cx.state().heap.advance(table, cursor.0);
        Ok(found.map(|(key, value, next)| {
            cursor.0 = next;
            (cx.root(key), cx.root(value))
        }))
    }

    /// Writes the items at `indices`, counting from 0, each with `separator` after it, for as long as
    /// they are strings or numbers. Returns how many that was.
    pub fn write_items(
        self,
        cx: &Scope<'s>,
        indices: Range<usize>,
        separator: &[u8],
        out: &mut Buffer,
    ) -> Result<usize> {
        let table = self.0.within(cx)?;
        let items = table.items().get(indices).unwrap_or_default();
        for (count, item) in items.iter().enumerate() {
            let before = out.len();
            if let Some(text) = item.get().as_str() {
                out.extend(text.bytes())?;
            } else if let Some(value) = item.get().as_number() {
                number::write(value, out.reserve(NUMBER_BYTES)?);
            } else {
                return Ok(count);
            }
            match separator {
                [] => {}
                &[byte] => out.push(byte)?,
                _ => out.extend(separator)?,
            }
            cx.charge(1 + (out.len() - before) / 16)?;
        }
        Ok(items.len())
    }

    /// Makes room in the hash part, so that `count` new keys stay in the order in which they come.
    /// A hash part that has to grow may turn integer keys into items instead.
    pub fn reserve_entries(self, cx: &Scope<'s>, count: usize) -> Result<()> {
        let table = self.0.within(cx)?;
        if count <= table.hash().map_or(0, |hash| hash.borrow().room()) {
            return Ok(());
        }
        // No hash part is this large, and sizing one must not overflow.
        let count = u32::try_from(count).ok().filter(|&count| count < 1 << 30);
        let count = count.ok_or_else(crate::Error::memory)? as usize;
        cx.state()
            .allocating(&[], |heap| heap.rebuild_hash(table, count))
    }
}
