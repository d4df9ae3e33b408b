//! Tables, without metamethods.

use super::value::Rooted;
use super::{IntoValue, Scope, Value};
use crate::error::{Error, ErrorKind, Result};
use crate::heap::Spelling;
use crate::object::{self, Gc};

/// A table. Its methods are raw; [`Scope::get`] and [`Scope::set`] respect metamethods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table<'s>(pub(crate) Rooted<'s, Gc<object::Table>>);

impl<'s> Table<'s> {
    /// Like `rawget`.
    #[inline]
    pub fn get(self, cx: &Scope<'s>, key: impl IntoValue<'s>) -> Result<Value<'s>> {
        let (table, key) = (self.0.within(cx)?, key.into_value(cx)?.within(cx)?);
        let value = cx.state().heap.get(table, key);
        Ok(cx.root(value))
    }

    #[inline]
    pub(crate) fn store(
        self,
        cx: &Scope<'s>,
        key: Value<'s>,
        value: Value<'s>,
        spelling: Spelling,
    ) -> Result<()> {
        let (table, key, value) = (self.0.within(cx)?, key.within(cx)?, value.within(cx)?);
        cx.state().raw_set(table, key, value, spelling)
    }

    /// Like `rawset`.
    pub fn set(
        self,
        cx: &Scope<'s>,
        key: impl IntoValue<'s>,
        value: impl IntoValue<'s>,
    ) -> Result<()> {
        self.store(
            cx,
            key.into_value(cx)?,
            value.into_value(cx)?,
            Spelling::Computed,
        )
    }

    /// Like `table.name = value`: a new field takes a slot. Use it for names that are fixed.
    pub fn set_field(
        self,
        cx: &Scope<'s>,
        name: impl AsRef<[u8]>,
        value: impl IntoValue<'s>,
    ) -> Result<()> {
        self.store(
            cx,
            cx.str(name)?.into(),
            value.into_value(cx)?,
            Spelling::Name,
        )
    }

    /// Like `rawlen`.
    #[inline]
    pub fn raw_len(self) -> usize {
        self.0.raw.length()
    }

    /// Whether it has a metatable.
    #[inline]
    pub fn has_metatable(self) -> bool {
        self.0.raw.has_metatable()
    }

    /// Whether every change to it is an error.
    pub fn is_read_only(self) -> bool {
        self.0.raw.is_read_only()
    }

    /// Makes every change to its keys, values and metatable an error, for Rust code too, or allows
    /// changes again. The tables that it holds are not affected.
    pub fn set_read_only(self, cx: &Scope<'s>, on: bool) -> Result<()> {
        let table = self.0.within(cx)?;
        cx.state()
            .allocating(&[], |heap| heap.set_read_only(table, on))
    }

    /// The key and value after `key`, or the first if `key` is nil.
    pub fn next(self, cx: &Scope<'s>, key: Value<'s>) -> Result<Option<(Value<'s>, Value<'s>)>> {
        let (table, key) = (self.0.within(cx)?, key.within(cx)?);
        let cursor = cx.state().heap.cursor_after(table, key);
        let cursor =
            cursor.ok_or_else(|| Error::new(ErrorKind::Runtime, "invalid key to 'next'"))?;
        let pair = cx.state().heap.advance(table, cursor);
        cx.state().pay_heap();
        Ok(pair.map(|(key, value, _)| (cx.root(key), cx.root(value))))
    }
}
