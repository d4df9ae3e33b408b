//! `serial.encode`.

use std::collections::HashSet;

use perilune_vm::library::*;
use perilune_vm::{Array, EntryCursor, Int, Record, Result, Scope, Str, Table, TableSizes, Value};

use super::format::{Preface, Writer, bare_size, tag};
use super::queue::{Queue, Route, has_identity, shown};
use super::{check_options, namesakes};
use crate::support::charge_bytes;

struct Encoder<'s> {
    out: Writer<'s>,
    maths: perilune_vm::Maths,
    queue: Queue<'s>,
    /// The number of each string and object that has been written.
    numbers: Table<'s>,
    next_number: usize,
    /// The name of each value of `named`.
    names: Table<'s>,
    /// The names and sources of the records that have been written, in order and as a set.
    records: Vec<(Vec<u8>, RecordSource)>,
    known_records: HashSet<(Vec<u8>, RecordSource)>,
}

pub(super) fn encode<'s>(
    cx: &Scope<'s>,
    (value, named, options): (Value<'s>, Option<Table<'s>>, Option<Table<'s>>),
) -> Result<Str<'s>> {
    let version = options.map_or(Ok(Value::Nil), |options| {
        check_options(cx, 3, options, &["version"])?;
        options.get(cx, "version")
    })?;
    if !matches!(version, Value::Nil | Value::Int(_) | Value::Float(_)) {
        return Err(cx.arg_error(
            3,
            format!("'version' must be a number, got {}", version.type_name()),
        ));
    }
    let mut encoder = Encoder {
        maths: cx.maths(),
        out: Writer::start(cx)?,
        queue: Queue::new(cx, "save")?,
        numbers: cx.table()?,
        next_number: 0,
        names: names_by_value(cx, named)?,
        records: Vec::new(),
        known_records: HashSet::new(),
    };
    encoder.value(cx, value, Route::Root)?;
    let mut position = 0;
    while position < encoder.queue.len() {
        cx.nested(|cx| match encoder.queue.get(cx, position)? {
            Value::Array(array) => encoder.elements(cx, array, position),
            Value::Table(table) => encoder.contents(cx, table, position),
            _ => unreachable!("only tables and arrays are queued"),
        })?;
        position += 1;
    }
    let origins = namesakes::origins(&encoder.records);
    encoder.out.finish(cx, &Preface { version, origins })
}

/// Inverts `named`. Of several names for one value the least wins, whatever their order.
fn names_by_value<'s>(cx: &Scope<'s>, named: Option<Table<'s>>) -> Result<Table<'s>> {
    let names = cx.table()?;
    let Some(named) = named else { return Ok(names) };
    let mut key = Value::Nil;
    while let Some((next, value)) = named.next(cx, key)? {
        let Value::Str(name) = next else {
            let problem = format!("names must be strings, got {}", next.type_name());
            return Err(cx.arg_error(2, problem));
        };
        cx.charge(1)?;
        charge_bytes(cx, name.len())?;
        if has_identity(value)
            && !matches!(names.get(cx, value)?, Value::Str(rival) if *rival < *name)
        {
            names.set(cx, value, name)?;
        }
        key = next;
    }
    Ok(names)
}

impl Encoder<'_> {
    fn value(&mut self, cx: &Scope, value: Value, place: Route) -> Result<()> {
        cx.charge(1)?;
        match value {
            Value::Nil | Value::Int(_) => self.out.number_or_nil(value),
            Value::Float(float) => self
                .out
                .number_or_nil(Value::Float(self.maths.settle(float))),
            Value::Bool(false) => self.out.byte(tag::FALSE),
            Value::Bool(true) => self.out.byte(tag::TRUE),
            Value::Vec2(vector) => self.lanes(tag::VEC2, &vector.to_array()),
            Value::Vec3(vector) => self.lanes(tag::VEC3, &vector.to_array()),
            Value::Vec4(vector) => self.lanes(tag::VEC4, &vector.to_array()),
            Value::Quat(rotation) => self.lanes(tag::QUAT, rotation.lanes()),
            Value::Mat3(matrix) => self.lanes(tag::MAT3, matrix.lanes()),
            Value::Mat4(matrix) => self.lanes(tag::MAT4, matrix.lanes()),
            _ => self.numbered(cx, value, place),
        }
    }

    fn lanes(&mut self, tag: u8, lanes: &[f32]) -> Result<()> {
        self.out.byte(tag)?;
        self.out.lanes(lanes, self.maths)
    }

    /// A string or an object, which is written once and then repeated by its number.
    fn numbered(&mut self, cx: &Scope, value: Value, place: Route) -> Result<()> {
        if let Value::Int(number) = self.numbers.get(cx, value)? {
            self.out.byte(tag::REPEAT)?;
            return self.out.count(number as usize);
        }
        self.introduce(cx, value, place)?;
        self.numbers.set(cx, value, self.next_number)?;
        self.next_number += 1;
        Ok(())
    }

    /// This nests at most three deep: an instance, its record, and the record's name.
    fn introduce(&mut self, cx: &Scope, value: Value, place: Route) -> Result<()> {
        if let name @ Value::Str(_) = self.names.get(cx, value)? {
            self.out.byte(tag::NAMED)?;
            return self.numbered(cx, name, place);
        }
        let record = match value {
            Value::Str(text) => {
                self.out.byte(tag::STRING)?;
                self.out.count(text.len())?;
                self.out.prepare(cx, text.len())?;
                return self.out.bytes(&text);
            }
            Value::Table(table) => {
                if let Some(record) = table.as_record(cx) {
                    return self.record(cx, record, place);
                }
                let record = table.record(cx).map(|record| record.table());
                self.out
                    .byte(record.map_or(tag::TABLE, |_| tag::INSTANCE))?;
                record
            }
            Value::Array(array) => {
                self.out.byte(tag::ARRAY)?;
                self.out.element_type(array.element_type())?;
                array.record()
            }
            Value::Ref(reference) if let Some((object, key)) = reference.parts(cx) => {
                self.out.byte(tag::REFERENCE)?;
                let parts = cx.table()?;
                parts.set(cx, 1, object)?;
                parts.set(cx, 2, key)?;
                return self.queue.push(cx, parts.into(), place);
            }
            Value::Userdata(_) | Value::Opaque(_)
                if let save @ Value::Function(_) = cx.metafield(value, "__save")
                    && let name @ Value::Str(_) = cx.metafield(value, "__name") =>
            {
                self.out.byte(tag::USERDATA)?;
                self.numbered(cx, name, place)?;
                let saved = cx
                    .call_one(save, value)
                    .map_err(|error| self.queue.blame(cx, place, error))?;
                let parts = cx.table()?;
                parts.set(cx, 1, saved)?;
                return self.queue.push(cx, parts.into(), place);
            }
            _ => {
                let problem = format!("a {} must be in 'named'", value.type_name());
                return Err(self.queue.error(cx, place, &problem));
            }
        };
        if let Some(record) = record {
            self.numbered(cx, record.into(), place)?;
        }
        self.queue.push(cx, value, place)
    }

    fn record(&mut self, cx: &Scope, record: Record, place: Route) -> Result<()> {
        let name = record.name(cx);
        cx.charge(32 + name.len() / 4)?;
        let described = (name.to_vec(), record.source(cx));
        if !self.known_records.insert(described.clone()) {
            let name = shown(&name);
            let problem = format!(
                "one declaration made two records called '{name}', so one must be in 'named'"
            );
            return Err(self.queue.error(cx, place, &problem));
        }
        self.records.push(described);
        self.out.byte(tag::RECORD)?;
        self.numbered(cx, name.into(), place)
    }

    fn contents(&mut self, cx: &Scope, table: Table, position: usize) -> Result<()> {
        self.metatable(cx, table, Route::Metatable(position))?;
        let sizes = table.sizes(cx)?;
        self.out.count(sizes.items)?;
        for key in 1..=sizes.items {
            cx.nested(|cx| self.value(cx, table.get(cx, key)?, Route::item(position, key)))?;
        }
        self.slots(cx, table, sizes.slots, position)?;
        self.entries(cx, table, sizes, position)
    }

    /// A metatable is behaviour, which a save may name but never define.
    fn metatable(&mut self, cx: &Scope, table: Table, place: Route) -> Result<()> {
        let Some(metatable) = cx.metatable(table.into()) else {
            return self.out.byte(tag::NIL);
        };
        if metatable.as_record(cx).is_none() && self.names.get(cx, metatable)?.is_nil() {
            return Err(self
                .queue
                .error(cx, place, "a metatable must be in 'named'"));
        }
        self.numbered(cx, metatable.into(), place)
    }

    fn slots(&mut self, cx: &Scope, table: Table, count: usize, position: usize) -> Result<()> {
        let declared = table
            .record(cx)
            .map_or(Vec::new(), |record| record.fields(cx));
        cx.charge(declared.len())?;
        let is_saved = |slot: &usize| declared.get(*slot).is_none_or(|field| !field.is_transient);
        self.out.count((0..count).filter(is_saved).count())?;
        (0..count).filter(is_saved).try_for_each(|slot| {
            cx.nested(|cx| {
                let (name, value) = table.slot_at(cx, slot)?.expect("slots are never removed");
                self.pair(cx, name.into(), value, position)
            })
        })
    }

    fn entries(
        &mut self,
        cx: &Scope,
        table: Table,
        sizes: TableSizes,
        position: usize,
    ) -> Result<()> {
        let length = Some(table.raw_len()).filter(|&length| length < sizes.items);
        self.out
            .count(sizes.entries + usize::from(length.is_some()))?;
        if let Some(length) = length {
            self.pair(cx, Value::Int(length as Int), Value::Nil, position)?;
        }
        let mut cursor = EntryCursor::default();
        (0..sizes.entries).try_for_each(|_| {
            cx.nested(|cx| {
                // A weak table can lose entries meanwhile. Pairs of nils make up the count.
                let (key, value) = table.next_entry(cx, &mut cursor)?.unwrap_or_default();
                self.pair(cx, key, value, position)
            })
        })
    }

    fn pair(&mut self, cx: &Scope, key: Value, value: Value, position: usize) -> Result<()> {
        self.value(cx, key, Route::Key(position))?;
        self.value(cx, value, Route::Field(position, key))
    }

    fn elements(&mut self, cx: &Scope, array: Array, position: usize) -> Result<()> {
        self.out.count(array.len())?;
        if bare_size(array.element_type()).is_some() {
            let blame = |error| match self.queue.place_of(cx, position) {
                Ok(place) => self.queue.blame(cx, place, error),
                Err(error) => error,
            };
            return self.out.packed_elements(cx, array).map_err(blame);
        }
        (0..array.len()).try_for_each(|index| {
            cx.nested(|cx| self.value(cx, array.get(cx, index)?, Route::item(position, index + 1)))
        })
    }
}
