//! `serial.decode`. The bytes are untrusted.
//!
//! Every count is checked against the bytes that are left, and every store goes through the checks
//! that a script's would. Only tables and arrays that this call made are ever written to.

use perilune_bytecode::number::{NUMBER_BITS, narrow_float, narrow_int, unzigzag};
use perilune_vm::glam::{Mat3A, Mat4, Quat};
use perilune_vm::library::*;
use perilune_vm::{
    Array, Elements, Error, ErrorKind, Field, IntoValue, Record, Result, Scope, Str, Table,
    TypeKind, Value,
};

use super::format::{Reader, bare_size, fill_words, tag};
use super::queue::{Place, Queue, shown};
use crate::support::charge_bytes;

struct Decoder<'s> {
    input: Reader<'s>,
    queue: Queue<'s>,
    /// The strings and objects so far, by number.
    numbered: Table<'s>,
    named: Option<Table<'s>>,
    /// The caller's records, by name.
    records: Table<'s>,
    /// The caller's tables that the save has named, as a set. No other may be a metatable.
    provided: Table<'s>,
    /// The metatable, or false, that a table is to get. They are set last, so that no finalizer
    /// sees a table of a save that failed to load.
    metatables: Table<'s>,
}

/// The declared fields of the table that is being filled, and which of them the save has given.
struct Declared<'s> {
    fields: Vec<Field<'s>>,
    is_given: Vec<bool>,
}

pub(super) fn decode<'s>(
    cx: &Scope<'s>,
    (save, records, named): (Str<'s>, Option<Table<'s>>, Option<Table<'s>>),
) -> Result<Value<'s>> {
    let mut decoder = Decoder {
        records: records_by_name(cx, records)?,
        input: Reader::open(cx, save.as_bytes())?,
        queue: Queue::new(cx, "load")?,
        numbered: cx.table()?,
        named,
        provided: cx.table()?,
        metatables: cx.table()?,
    };
    let root = decoder.value(cx, Place::Root)?;
    let mut position = 0;
    while position < decoder.queue.len() {
        cx.nested(|cx| match decoder.queue.get(cx, position)? {
            Value::Array(array) => decoder.elements(cx, array, position),
            Value::Table(table) => decoder.contents(cx, table, position),
            _ => unreachable!("only tables and arrays are queued"),
        })?;
        position += 1;
    }
    decoder.input.finish()?;
    (0..position).try_for_each(|position| cx.nested(|cx| decoder.set_metatable(cx, position)))?;
    Ok(root)
}

fn as_record<'s>(cx: &Scope<'s>, value: Value<'s>) -> Option<Record<'s>> {
    match value {
        Value::Table(table) => table.as_record(cx),
        _ => None,
    }
}

fn records_by_name<'s>(cx: &Scope<'s>, list: Option<Table<'s>>) -> Result<Table<'s>> {
    let records = cx.table()?;
    let Some(list) = list else { return Ok(records) };
    if list.as_record(cx).is_some() {
        return Err(cx.arg_error(2, "list of records expected, got a record"));
    }
    let mut key = Value::Nil;
    while let Some((next, value)) = list.next(cx, key)? {
        cx.charge(1)?;
        let Some(record) = as_record(cx, value) else {
            let problem = format!(
                "list of records expected, but it holds a {}",
                value.type_name()
            );
            return Err(cx.arg_error(2, problem));
        };
        let name = record.name(cx);
        if ![Value::Nil, value].contains(&records.get(cx, name)?) {
            return Err(cx.arg_error(2, format!("two records are called '{}'", shown(&name))));
        }
        records.set(cx, name, value)?;
        key = next;
    }
    Ok(records)
}

/// Reading single values. None of these calls itself, whatever the input.
impl<'s: 'n, 'n> Decoder<'s> {
    fn value(&mut self, cx: &Scope<'n>, place: Place<'n>) -> Result<Value<'n>> {
        cx.charge(1)?;
        let input = &mut self.input;
        match input.byte()? {
            tag::NIL => Ok(Value::Nil),
            tag::FALSE => Ok(Value::Bool(false)),
            tag::TRUE => Ok(Value::Bool(true)),
            tag::INT => {
                let wide = unzigzag(input.varint()?);
                let int = narrow_int(wide).map(Value::Int);
                int.ok_or_else(|| self.out_of_range(cx, place, &wide.to_string(), "integers"))
            }
            tag::FLOAT => {
                let wide = input.float()?;
                let float = narrow_float(wide).map(Value::Float);
                float.ok_or_else(|| self.out_of_range(cx, place, &format!("{wide:e}"), "floats"))
            }
            tag::VEC2 => Ok(Value::Vec2(input.lanes()?.into())),
            tag::VEC3 => Ok(Value::Vec3(input.lanes()?.into())),
            tag::VEC4 => Ok(Value::Vec4(input.lanes()?.into())),
            tag::QUAT => Quat::from_array(input.lanes()?).into_value(cx),
            tag::MAT3 => Mat3A::from_cols_array(&input.lanes()?).into_value(cx),
            tag::MAT4 => Mat4::from_cols_array(&input.lanes()?).into_value(cx),
            tag::STRING => self.new_string(cx),
            tag::TABLE => self.announce(cx, cx.table()?.into(), place),
            tag::INSTANCE => {
                let instance = self.record(cx, place)?.blank(cx)?;
                cx.charge(instance.sizes(cx)?.slots)?;
                self.announce(cx, instance.into(), place)
            }
            tag::ARRAY => {
                let element = input.element_type()?;
                let record = (element.kind == TypeKind::Record).then(|| self.record(cx, place));
                let record = record.transpose()?.map(Record::table);
                self.announce(cx, cx.array_of(element, record, 0)?.into(), place)
            }
            tag => self.existing(cx, tag, place),
        }
    }

    fn number(&mut self, cx: &Scope<'n>, value: Value<'n>) -> Result<Value<'n>> {
        self.numbered.set(cx, self.numbered.raw_len() + 1, value)?;
        Ok(value)
    }

    fn announce(
        &mut self,
        cx: &Scope<'n>,
        container: Value<'n>,
        place: Place<'n>,
    ) -> Result<Value<'n>> {
        self.queue.push(cx, container, place)?;
        self.number(cx, container)
    }

    fn repeated(&mut self, cx: &Scope<'n>) -> Result<Value<'n>> {
        match usize::try_from(self.input.varint()?) {
            Ok(number) if number < self.numbered.raw_len() => self.numbered.get(cx, number + 1),
            _ => Err(self.input.damaged()),
        }
    }

    fn new_string(&mut self, cx: &Scope<'n>) -> Result<Value<'n>> {
        let length = self.input.count(1)?;
        charge_bytes(cx, length)?;
        let text = cx.str(self.input.bytes(length)?)?;
        self.number(cx, text.into())
    }

    fn name(&mut self, cx: &Scope<'n>) -> Result<Str<'n>> {
        let value = match self.input.byte()? {
            tag::STRING => self.new_string(cx)?,
            tag::REPEAT => self.repeated(cx)?,
            _ => Value::Nil,
        };
        match value {
            Value::Str(name) => Ok(name),
            _ => Err(self.input.damaged()),
        }
    }

    /// A value that the save does not make here: an earlier one, or one of the caller's.
    fn existing(&mut self, cx: &Scope<'n>, tag: u8, place: Place<'n>) -> Result<Value<'n>> {
        let (source, argument) = match tag {
            tag::REPEAT => return self.repeated(cx),
            tag::NAMED => (self.named, "named"),
            tag::RECORD => (Some(self.records), "records"),
            _ => return Err(self.input.damaged()),
        };
        let name = self.name(cx)?;
        let value = source.map_or(Ok(Value::Nil), |source| source.get(cx, name))?;
        match value {
            Value::Nil => {
                let problem = format!("'{}' is not in '{argument}'", shown(&name));
                return Err(self.queue.error(cx, place, &problem));
            }
            Value::Table(table) => self.provided.set(cx, table, true)?,
            _ => {}
        }
        self.number(cx, value)
    }

    fn record(&mut self, cx: &Scope<'n>, place: Place<'n>) -> Result<Record<'n>> {
        let tag = self.input.byte()?;
        let value = self.existing(cx, tag, place)?;
        as_record(cx, value).ok_or_else(|| self.mismatch(cx, place, "record", value))
    }

    fn metatable(&mut self, cx: &Scope<'n>, place: Place<'n>) -> Result<Option<Table<'n>>> {
        let tag = self.input.byte()?;
        if tag == tag::NIL {
            return Ok(None);
        }
        match self.existing(cx, tag, place)? {
            Value::Table(table) if self.provided.get(cx, table)?.is_truthy() => Ok(Some(table)),
            other => Err(self.mismatch(cx, place, "named table", other)),
        }
    }
}

/// Filling tables and arrays.
impl Decoder<'_> {
    fn contents(&mut self, cx: &Scope, table: Table, position: usize) -> Result<()> {
        let record = table.record(cx);
        let metatable = self.metatable(cx, Place::Metatable(position))?;
        if metatable != record.map(Record::table) {
            let metatable = metatable.map_or(Value::Bool(false), Value::Table);
            self.metatables.set(cx, table, metatable)?;
        }
        self.items(cx, table, position)?;

        let fields = record.map_or(Vec::new(), |record| record.fields(cx));
        let mut declared = Declared {
            is_given: vec![false; fields.len()],
            fields,
        };
        for _ in 0..self.input.count(2)? {
            cx.nested(|cx| self.slot(cx, table, &mut declared, position))?;
        }
        let entries = self.input.count(2)?;
        table.reserve_entries(cx, entries)?;
        for _ in 0..entries {
            cx.nested(|cx| self.entry(cx, table, &mut declared, position))?;
        }
        record.map_or(Ok(()), |record| {
            record.fill_defaults(cx, table, |slot| declared.is_given[slot])
        })
    }

    /// Holes are filled at first and cleared afterwards, so that what follows one is an item too.
    fn items(&mut self, cx: &Scope, table: Table, position: usize) -> Result<()> {
        let mut holes = Vec::new();
        for key in 1..=self.input.count(1)? {
            cx.nested(|cx| {
                let mut value = self.value(cx, Place::item(position, key))?;
                if value.is_nil() {
                    holes.try_reserve(1)?;
                    holes.push(key);
                    value = Value::Bool(false);
                }
                table.set(cx, key, value)
            })?;
        }
        holes
            .into_iter()
            .try_for_each(|key| table.set(cx, key, Value::Nil))
    }

    fn slot(
        &mut self,
        cx: &Scope,
        table: Table,
        declared: &mut Declared,
        position: usize,
    ) -> Result<()> {
        let name = self.name(cx)?;
        let place = Place::Field(position, name.into());
        let value = self.value(cx, place)?;
        if !declared.accepts(table.slot_of(cx, name)?) {
            return Ok(());
        }
        table
            .set_slot(cx, name, value)
            .map_err(|error| self.refused(cx, place, error))
    }

    fn entry(
        &mut self,
        cx: &Scope,
        table: Table,
        declared: &mut Declared,
        position: usize,
    ) -> Result<()> {
        let key = self.value(cx, Place::Key(position))?;
        let place = Place::Field(position, key);
        let value = self.value(cx, place)?;
        // What was an extra field when it was saved may be a declared one now.
        let slot = match key {
            Value::Str(name) => table.slot_of(cx, name)?,
            _ => None,
        };
        if value.is_nil() || !declared.accepts(slot) {
            return Ok(());
        }
        // Floats that are rounded to 32 bits can become one key, and so can named values.
        if slot.is_none() && !table.get(cx, key)?.is_nil() {
            return Err(self.queue.error(cx, place, "two keys have become the same"));
        }
        table
            .set(cx, key, value)
            .map_err(|error| self.refused(cx, place, error))
    }

    fn elements(&mut self, cx: &Scope, array: Array, position: usize) -> Result<()> {
        let size = bare_size(array.element_type());
        let count = self.input.count(size.unwrap_or(1))?;
        let Some(size) = size else {
            return (1..=count).try_for_each(|key| {
                cx.nested(|cx| {
                    let place = Place::item(position, key);
                    let value = self.value(cx, place)?;
                    array
                        .push(cx, value)
                        .map_err(|error| self.refused(cx, place, error))
                })
            });
        };
        let bytes = self.input.bytes(count * size)?;
        charge_bytes(cx, bytes.len())?;
        array.resize(cx, count)?;
        match array.elements() {
            Some(Elements::U8(mut elements)) => elements.copy_from_slice(bytes),
            Some(Elements::I32(mut ints)) => fill_words(&mut ints, bytes, i32::from_le_bytes),
            Some(Elements::Lanes(mut lanes)) => fill_words(&mut lanes, bytes, f32::from_le_bytes),
            _ => unreachable!("elements that are stored bare are packed, and the array is new"),
        }
        Ok(())
    }

    fn set_metatable(&self, cx: &Scope, position: usize) -> Result<()> {
        let container = self.queue.get(cx, position)?;
        let metatable = match self.metatables.get(cx, container)? {
            Value::Nil => return Ok(()),
            Value::Table(metatable) => Some(metatable),
            _ => None,
        };
        cx.set_metatable(container, metatable)
            .map_err(|error| self.refused(cx, Place::Metatable(position), error))
    }

    /// Adds the path to the error of a store.
    #[cold]
    fn refused(&self, cx: &Scope, place: Place, error: Error) -> Error {
        if error.kind() != ErrorKind::Runtime {
            return error;
        }
        let message = error.message();
        let problem = message.strip_prefix(&cx.location(1)[..]).unwrap_or(message);
        self.queue
            .error(cx, place, &String::from_utf8_lossy(problem))
    }

    #[cold]
    fn mismatch(&self, cx: &Scope, place: Place, wanted: &str, given: Value) -> Error {
        let problem = format!("{wanted} expected, got {}", given.type_name());
        self.queue.error(cx, place, &problem)
    }

    #[cold]
    fn out_of_range(&self, cx: &Scope, place: Place, number: &str, kind: &str) -> Error {
        let problem = format!("{number} does not fit this build's {NUMBER_BITS}-bit {kind}");
        self.queue.error(cx, place, &problem)
    }
}

impl Declared<'_> {
    /// Whether a saved value belongs in the field with this slot, which then counts as given.
    fn accepts(&mut self, slot: Option<usize>) -> bool {
        let Some(slot) = slot.filter(|&slot| slot < self.fields.len()) else {
            return true;
        };
        self.is_given[slot] = !self.fields[slot].is_transient;
        self.is_given[slot]
    }
}
