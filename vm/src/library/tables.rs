//! Quick ways into tables.

use std::ops::Range;

use easy_ext::ext;
use perilune_bytecode::Int;

use crate::api::{Buffer, EntryCursor, Scope, Table, Value};
use crate::error::Result;
use crate::heap::{NUMBER_BYTES, Spelling};
use crate::object::Packed;

#[ext(QuickAccess)]
pub impl<'s> Scope<'s> {
    /// [`Scope::get`], quick for the items of a plain table.
    #[inline(always)]
    fn get_int(&self, object: Value<'s>, key: Int) -> Result<Value<'s>> {
        self.get_int(object, key)
    }

    /// [`Scope::set`], quick for the items of a plain table.
    #[inline]
    fn set_int(&self, object: Value<'s>, key: Int, value: Value<'s>) -> Result<()> {
        let Some(table) = self.plain_table(object) else {
            return self.set(object, key, value);
        };
        let value = value.within(self)?;
        self.state()
            .raw_set(table, Packed::int(key), value, Spelling::Computed)
    }

    /// A raw field of the value's metatable, or nil.
    fn metafield(&self, value: Value<'s>, name: &str) -> Value<'s> {
        let field = value.within(self).ok().and_then(|value| {
            let state = self.state();
            Some(state.heap.metafield(
                state.metatable(value)?,
                state.heap.find_string(name.as_bytes())?,
            ))
        });
        self.root(field.unwrap_or(Packed::NIL))
    }
}

#[ext(TableParts)]
pub impl<'s> Table<'s> {
    /// Copies `count` items from key `from` to key `to`, if both ranges lie within the list and
    /// no metamethod can have a say. Otherwise changes nothing and returns false.
    #[inline]
    fn move_items(self, cx: &Scope<'s>, from: usize, to: usize, count: usize) -> bool {
        let is_watched = cx.state().host.journal.is_some();
        !is_watched
            && self.0.within(cx).is_ok_and(|table| {
                cx.state()
                    .heap
                    .move_items(table, from.wrapping_sub(1), to.wrapping_sub(1), count)
            })
    }

    /// Makes the keys from 1 to `count` items, whether they get a value or not.
    fn reserve_items(self, cx: &Scope<'s>, count: usize) -> Result<()> {
        let table = self.0.within(cx)?;
        cx.state()
            .allocating(&[], |heap| heap.widen_list(table, count, count))
    }

    /// Makes `length` the length of a list that has items beyond it, if it is a border.
    fn prefer_length(self, cx: &Scope<'s>, length: usize) -> Result<()> {
        let table = self.0.within(cx)?;
        // A list whose last key has a value is as long as that.
        if table.length() == table.span() {
            cx.state()
                .allocating(&[], |heap| heap.widen_list(table, table.span() + 1, 0))?;
        }
        table.expect_length(length);
        Ok(())
    }

    /// Like [`Table::set`], but new integer keys stay in the order in which they come, unless the
    /// list has a place for them.
    fn set_entry(self, cx: &Scope<'s>, key: Value<'s>, value: Value<'s>) -> Result<()> {
        self.store(cx, key, value, Spelling::Restored)
    }

    /// The next key and value of the hash part.
    fn next_entry(
        self,
        cx: &Scope<'s>,
        cursor: &mut EntryCursor,
    ) -> Result<Option<(Value<'s>, Value<'s>)>> {
        let table = self.0.within(cx)?;
        let found = cx.state().heap.advance(table, cursor.0);
        cx.state().pay_heap();
        Ok(found.map(|(key, value, next)| {
            cursor.0 = next;
            (cx.root(key), cx.root(value))
        }))
    }

    /// Writes the items at `indices`, counting from 0, each with `separator` after it, for as long as
    /// they are strings or numbers. Returns how many that was.
    fn write_items(
        self,
        cx: &Scope<'s>,
        indices: Range<usize>,
        separator: &[u8],
        out: &mut Buffer,
    ) -> Result<usize> {
        let table = self.0.within(cx)?;
        let maths = cx.state().heap.maths;
        let items = table.items().get(indices).unwrap_or_default();
        for (count, item) in items.iter().enumerate() {
            let before = out.len();
            if let Some(text) = item.get().as_str() {
                out.extend(text.bytes())?;
            } else if let Some(value) = item.get().as_number() {
                maths.write(value, out.reserve(NUMBER_BYTES)?);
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
}
