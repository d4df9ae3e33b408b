//! What a table that was made from Rust cannot say for itself: its nils, whether it is a list, and
//! which of its strings stand for variants that hold nil.
//!
//! The notes are in tables with weak keys, so scripts see plain tables that save and clone as usual.

use crate::{Result, Scope, Table, Value};

/// The registry's names for the notes by table, and for the bare variants by table and key.
const NOTES: &str = "_SERDE_NOTES";
const VARIANTS: &str = "_SERDE_VARIANTS";

#[derive(Clone, Copy)]
pub(super) enum Note<'s> {
    List {
        length: usize,
        /// Otherwise its last item tells its length, also after a script has changed that.
        ends_in_nil: bool,
    },
    Map {
        /// As a set, the keys whose values were nil.
        absent: Option<Table<'s>>,
    },
}

impl<'s> Note<'s> {
    pub fn attach(self, cx: &Scope<'s>, table: Table<'s>) -> Result<()> {
        let notes = weak_table(cx, NOTES)?;
        match self {
            Note::List {
                length,
                ends_in_nil,
            } => notes.set(cx, table, length << 1 | usize::from(ends_in_nil)),
            Note::Map { absent } => {
                notes.set(cx, table, absent.map_or(Value::Bool(true), Value::Table))
            }
        }
    }

    pub fn of(cx: &Scope<'s>, table: Table<'s>) -> Result<Option<Note<'s>>> {
        let Value::Table(notes) = cx.registry().get(cx, NOTES)? else {
            return Ok(None);
        };
        Ok(match notes.get(cx, table)? {
            Value::Int(bits) => usize::try_from(bits).ok().map(|bits| Note::List {
                length: bits >> 1,
                ends_in_nil: bits & 1 == 1,
            }),
            Value::Table(absent) => Some(Note::Map {
                absent: Some(absent),
            }),
            Value::Bool(_) => Some(Note::Map { absent: None }),
            _ => None,
        })
    }
}

/// Notes that the string `name` under `key` is a variant that holds nil.
pub(super) fn mark_variant<'s>(
    cx: &Scope<'s>,
    table: Table<'s>,
    key: Value<'s>,
    name: Value<'s>,
) -> Result<()> {
    let marks = variants_of(cx, table)?.map_or_else(|| cx.table(), Ok)?;
    marks.set(cx, key, name)?;
    weak_table(cx, VARIANTS)?.set(cx, table, marks)
}

/// The names that [`mark_variant`] has noted, by key.
pub(super) fn variants_of<'s>(cx: &Scope<'s>, table: Table<'s>) -> Result<Option<Table<'s>>> {
    if let Value::Table(variants) = cx.registry().get(cx, VARIANTS)?
        && let Value::Table(marks) = variants.get(cx, table)?
    {
        return Ok(Some(marks));
    }
    Ok(None)
}

fn weak_table<'s>(cx: &Scope<'s>, name: &str) -> Result<Table<'s>> {
    if let Value::Table(table) = cx.registry().get(cx, name)? {
        return Ok(table);
    }
    let (table, weak) = (cx.table()?, cx.table()?);
    weak.set_field(cx, "__mode", "k")?;
    cx.set_metatable(table.into(), Some(weak))?;
    cx.registry().set_field(cx, name, table)?;
    Ok(table)
}
