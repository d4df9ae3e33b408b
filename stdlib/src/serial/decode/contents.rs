//! Filling tables and arrays from the save.

use perilune_vm::library::*;
use perilune_vm::{Array, Field, Record, Result, Scope, Table, Value};

use super::late::{Store, Stored};
use super::{Decoder, RULES, Read};
use crate::serial::format::bare_size;
use crate::serial::migrations::Rules;
use crate::serial::queue::Route;

/// The table that is being filled.
struct Filling<'s> {
    table: Table<'s>,
    position: usize,
    record: Option<Record<'s>>,
    fields: Vec<Field<'s>>,
    /// Which of those the save has given.
    is_given: Vec<bool>,
    rules: Option<Rules<'s>>,
    /// With rules, the keys that have had a value, as a set.
    taken: Option<Table<'s>>,
    /// An entry waits, so those after it must too, to keep their order.
    has_late_entry: bool,
}

impl Decoder<'_> {
    pub(super) fn contents(&mut self, cx: &Scope, table: Table, position: usize) -> Result<()> {
        let record = table.record(cx);
        let metatable = self.metatable(cx, Route::Metatable(position))?;
        if metatable != record.map(Record::table) {
            let metatable = metatable.map_or(Value::Bool(false), Value::Table);
            self.metatables.set(cx, table, metatable)?;
        }
        self.items(cx, table, position)?;

        let fields = record.map_or(Vec::new(), |record| record.fields(cx));
        let rules = self.rules(cx, position)?;
        let mut filling = Filling {
            table,
            position,
            record,
            is_given: vec![false; fields.len()],
            fields,
            rules,
            taken: rules.map(|_| cx.table()).transpose()?,
            has_late_entry: false,
        };
        for _ in 0..self.input.count(2)? {
            cx.nested(|cx| {
                let name = Value::from(self.name(cx)?.1);
                self.field(cx, &mut filling, name.into(), Stored::Slot)
            })?;
        }
        let entries = self.input.count(2)?;
        table.reserve_entries(cx, entries)?;
        for _ in 0..entries {
            cx.nested(|cx| {
                let key = self.value(cx, Route::Key(position))?;
                self.field(cx, &mut filling, key, Stored::Entry)
            })?;
        }
        record.map_or(Ok(()), |record| {
            record.fill_defaults(cx, table, |slot| filling.is_given[slot])
        })
    }

    fn items(&mut self, cx: &Scope, table: Table, position: usize) -> Result<()> {
        let count = self.input.count(1)?;
        table.reserve_items(cx, count)?;
        (1..=count).try_for_each(|key| {
            cx.nested(|cx| {
                let read = self.value(cx, Route::item(position, key))?;
                if self.late.is_made_late(read) {
                    self.late.put_off(cx, position, Store::element(key, read))?;
                }
                table.set(cx, key, read.value)
            })
        })
    }

    /// Reads the value of a slot or an entry. What was one may be the other now.
    fn field(
        &mut self,
        cx: &Scope,
        filling: &mut Filling,
        key: Read,
        stored: Stored,
    ) -> Result<()> {
        let (table, position, mut key) = (filling.table, filling.position, key);
        let place = Route::Field(position, key.value);
        let value = self.value(cx, place)?;
        if value.value.is_nil() && stored == Stored::Entry {
            return match key.value {
                Value::Int(length @ 0..) => table.prefer_length(cx, length as usize),
                _ => Ok(()),
            };
        }
        let mut converter = Value::Nil;
        if let (Some(rules), Some(taken), Value::Str(_)) = (filling.rules, filling.taken, key.value)
        {
            (key.value, converter) = rules.of(cx, key.value)?;
            match (taken.get(cx, key.value)?.is_truthy(), value.value.is_nil()) {
                (true, true) => return Ok(()),
                (true, false) => {
                    return Err(self.queue.error(cx, place, "two keys have become the same"));
                }
                (false, is_nil) => taken.set(cx, key.value, !is_nil)?,
            }
        }
        let slot = match key.value {
            Value::Str(name) => table
                .slot_of(cx, name)?
                .filter(|&slot| slot < filling.fields.len()),
            _ => None,
        };
        if let Some(slot) = slot {
            if filling.fields[slot].is_transient {
                return Ok(());
            }
            filling.is_given[slot] = true;
        }
        let stored = if slot.is_some() { Stored::Slot } else { stored };
        let store = Store {
            key,
            value,
            converter,
            stored,
        };
        let waits =
            !converter.is_nil() || self.late.is_made_late(key) || self.late.is_made_late(value);
        if stored == Stored::Entry && (waits || filling.has_late_entry) {
            filling.has_late_entry = true;
            return self.late.put_off(cx, position, store);
        }
        let element = slot.and_then(|slot| filling.record?.element_type(cx, slot));
        if let (Value::Array(array), Some(element), false) = (value.value, element, waits) {
            if (array.element_type(), array.record()) != element {
                return self.late.put_off(
                    cx,
                    position,
                    Store {
                        stored: Stored::Widened,
                        ..store
                    },
                );
            }
            self.late.note_typed(value);
        }
        match key.value {
            Value::Str(name) if waits && slot.is_none() => table.set_slot(cx, name, Value::Nil)?,
            _ if waits => {}
            _ => return self.store(cx, table, position, key.value, value.value, stored),
        }
        self.late.put_off(cx, position, store)
    }

    pub(super) fn store(
        &self,
        cx: &Scope,
        table: Table,
        position: usize,
        key: Value,
        value: Value,
        stored: Stored,
    ) -> Result<()> {
        let place = Route::Field(position, key);
        let outcome = match (key, stored) {
            (Value::Str(name), Stored::Slot | Stored::Widened) => table.set_slot(cx, name, value),
            // Floats that are rounded to 32 bits can become one key, and so can named values.
            (_, Stored::Entry) if !table.get(cx, key)?.is_nil() => {
                return Err(self.queue.error(cx, place, "two keys have become the same"));
            }
            _ => table.set_entry(cx, key, value),
        };
        outcome.map_err(|error| self.queue.blame(cx, place, error))
    }

    pub(super) fn elements(&mut self, cx: &Scope, array: Array, position: usize) -> Result<()> {
        let size = bare_size(array.element_type());
        let count = self.input.count(size.unwrap_or(1))?;
        if let Some(size) = size {
            if array.read_bytes(cx, self.input.bytes(count * size)?)? {
                return Ok(());
            }
            return Err(self.out_of_range(
                cx,
                self.queue.place_of(cx, position)?,
                "an element",
                "integers",
            ));
        }
        (1..=count).try_for_each(|key| {
            cx.nested(|cx| {
                let place = Route::item(position, key);
                let mut read = self.value(cx, place)?;
                if self.late.is_made_late(read) {
                    self.late.put_off(cx, position, Store::element(key, read))?;
                    read = Read::default();
                } else if array.element_type().is_array() {
                    self.late.note_typed(read);
                }
                array
                    .push(cx, read.value)
                    .map_err(|error| self.queue.blame(cx, place, error))
            })
        })
    }
}

impl<'s: 'n, 'n> Decoder<'s> {
    pub(super) fn rules(&self, cx: &Scope<'n>, position: usize) -> Result<Option<Rules<'n>>> {
        let saved = self.saved_record(cx, position)?;
        let rules = saved
            .map(|saved| saved.field::<Option<Table>>(cx, RULES))
            .transpose()?;
        Ok(rules.flatten().map(Rules))
    }
}
