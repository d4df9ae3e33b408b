//! `serial.decode`. The bytes are untrusted.
//!
//! Every count is checked against the bytes that are left, and every store goes through the checks
//! that a script's would. Only tables and arrays that this call made are ever written to.

mod contents;
mod late;

use perilune_bytecode::number::{NUMBER_BITS, narrow_float, narrow_int, unzigzag};
use perilune_vm::glam::{Mat3A, Mat4, Quat};
use perilune_vm::library::*;
use perilune_vm::{Error, IntoValue, Record, Result, Scope, Str, Table, TypeKind, Value};

use self::late::{Late, Role};
use super::format::{Reader, tag};
use super::migrations::{Migrations, as_record, qualified};
use super::namesakes::Origin;
use super::queue::{Queue, Route, shown};
use crate::support::charge_bytes;

struct Decoder<'s> {
    input: Reader<'s>,
    queue: Queue<'s>,
    /// The strings and objects so far, by number.
    numbered: Table<'s>,
    /// By number, the position in the queue, if it has one.
    positions: Vec<Option<u32>>,
    named: Option<Table<'s>>,
    migrations: Migrations<'s>,
    /// Those of the records that are still to come.
    origins: std::vec::IntoIter<Origin>,
    /// By number, a table of the fields below for each value that the save names.
    saved_names: Table<'s>,
    /// The caller's tables that the save has named, as a set. No other may be a metatable.
    provided: Table<'s>,
    /// The metatable, or false, that a table is to get. One with a finalizer is set last, so that
    /// no finalizer sees a table of a save that failed to load.
    metatables: Table<'s>,
    late: Late<'s>,
}

const NAME: &str = "name";
const MOD: &str = "mod";
const RULES: &str = "rules";

/// A value, and its position if it is in the queue.
#[derive(Clone, Copy, Default)]
struct Read<'s> {
    value: Value<'s>,
    position: Option<usize>,
}

impl<'s> From<Value<'s>> for Read<'s> {
    fn from(value: Value<'s>) -> Self {
        Read {
            value,
            position: None,
        }
    }
}

type Arguments<'s> = (
    Str<'s>,
    Option<Table<'s>>,
    Option<Table<'s>>,
    Option<Table<'s>>,
);

pub(super) fn decode<'s>(
    cx: &Scope<'s>,
    (save, records, named, options): Arguments<'s>,
) -> Result<Value<'s>> {
    let migrations = Migrations::new(cx, records, options)?;
    let mut input = Reader::open(cx, save.as_bytes())?;
    let mut decoder = Decoder {
        origins: input.preface(cx)?.origins.into_iter(),
        input,
        queue: Queue::new(cx, "load")?,
        numbered: cx.table()?,
        positions: Vec::new(),
        named,
        migrations,
        saved_names: cx.table()?,
        provided: cx.table()?,
        metatables: cx.table()?,
        late: Late::new(cx)?,
    };
    let root = decoder.value(cx, Route::Root)?;
    let mut position = 0;
    while position < decoder.queue.len() {
        decoder.late.start_contents(position);
        cx.nested(|cx| match decoder.queue.get(cx, position)? {
            Value::Array(array) => decoder.elements(cx, array, position),
            Value::Table(table) => decoder.contents(cx, table, position),
            _ => unreachable!("only tables and arrays are queued"),
        })?;
        position += 1;
    }
    decoder.input.finish()?;
    decoder.set_metatables(cx, false)?;
    let root = decoder.finish_late(cx, root)?;
    decoder.set_metatables(cx, true).map(|()| root)
}

/// Reading single values. None of these calls itself, whatever the input.
impl<'s: 'n, 'n> Decoder<'s> {
    fn value(&mut self, cx: &Scope<'n>, place: Route<'n>) -> Result<Read<'n>> {
        cx.charge(1)?;
        let input = &mut self.input;
        let value = match input.byte()? {
            tag::NIL => Value::Nil,
            tag::FALSE => Value::Bool(false),
            tag::TRUE => Value::Bool(true),
            tag::INT => {
                let wide = unzigzag(input.varint()?);
                let int = narrow_int(wide).map(Value::Int);
                int.ok_or_else(|| self.out_of_range(cx, place, &wide.to_string(), "integers"))?
            }
            tag::FLOAT => {
                let wide = input.float()?;
                let float = narrow_float(wide).map(Value::Float);
                float.ok_or_else(|| self.out_of_range(cx, place, &format!("{wide:e}"), "floats"))?
            }
            tag::VEC2 => Value::Vec2(input.lanes()?.into()),
            tag::VEC3 => Value::Vec3(input.lanes()?.into()),
            tag::VEC4 => Value::Vec4(input.lanes()?.into()),
            tag::QUAT => Quat::from_array(input.lanes()?).into_value(cx)?,
            tag::MAT3 => Mat3A::from_cols_array(&input.lanes()?).into_value(cx)?,
            tag::MAT4 => Mat4::from_cols_array(&input.lanes()?).into_value(cx)?,
            tag::STRING => self.new_string(cx)?,
            tag => {
                let number = self.object(cx, tag, place)?;
                let position = self.positions[number].map(|position| position as usize);
                position.map_or(Ok(()), |position| self.late.note_use(position))?;
                return Ok(Read {
                    value: self.numbered.get(cx, number + 1)?,
                    position,
                });
            }
        };
        Ok(value.into())
    }

    /// Gives the number of a value that has one.
    fn object(&mut self, cx: &Scope<'n>, tag: u8, place: Route<'n>) -> Result<usize> {
        cx.charge(4)?;
        let (container, role, kind) = match tag {
            tag::TABLE => (cx.table()?.into(), Role::Itself, None),
            tag::INSTANCE => match self.record(cx, place)? {
                (kind, Some(record)) => {
                    let instance = record.blank(cx)?;
                    cx.charge(instance.sizes(cx)?.slots)?;
                    (instance.into(), Role::Itself, Some(kind))
                }
                (kind, None) if self.migrations.is_raw => {
                    (cx.table()?.into(), Role::Itself, Some(kind))
                }
                (kind, None) => (cx.table()?.into(), Role::Unknown, Some(kind)),
            },
            tag::ARRAY => {
                let (mut element, mut record) = (self.input.element_type()?, None);
                if element.kind == TypeKind::Record {
                    record = self.record(cx, place)?.1.map(Record::table);
                    if record.is_none() {
                        element.kind = if self.migrations.is_raw {
                            TypeKind::Table
                        } else {
                            TypeKind::Any
                        };
                    }
                }
                (cx.array_of(element, record, 0)?.into(), Role::Itself, None)
            }
            tag::REFERENCE => (cx.table()?.into(), Role::Reference, None),
            tag::USERDATA => (cx.table()?.into(), Role::Userdata, Some(self.name(cx)?.0)),
            _ => return self.existing(cx, tag, place, false),
        };
        let position = u32::try_from(self.queue.len()).map_err(|_| Error::memory())?;
        self.queue.push(cx, container, place)?;
        self.late.add(role, kind)?;
        self.number(cx, container, Some(position))
    }

    fn number(&mut self, cx: &Scope<'n>, value: Value<'n>, position: Option<u32>) -> Result<usize> {
        self.positions.try_reserve(1)?;
        self.positions.push(position);
        self.numbered.set(cx, self.positions.len(), value)?;
        Ok(self.positions.len() - 1)
    }

    fn repeated(&mut self) -> Result<usize> {
        let number = usize::try_from(self.input.varint()?).ok();
        number
            .filter(|&number| number < self.positions.len())
            .ok_or_else(|| self.input.damaged())
    }

    fn new_string(&mut self, cx: &Scope<'n>) -> Result<Value<'n>> {
        let length = self.input.count(1)?;
        charge_bytes(cx, length)?;
        let text = cx.str(self.input.bytes(length)?)?.into();
        self.number(cx, text, None).map(|_| text)
    }

    /// A string, and its number.
    fn name(&mut self, cx: &Scope<'n>) -> Result<(usize, Str<'n>)> {
        let number = match self.input.byte()? {
            tag::STRING => self.new_string(cx).map(|_| self.positions.len() - 1)?,
            tag::REPEAT => self.repeated()?,
            _ => return Err(self.input.damaged()),
        };
        match self.numbered.get(cx, number + 1)? {
            Value::Str(name) => Ok((number, name)),
            _ => Err(self.input.damaged()),
        }
    }

    /// The number of a value that the save does not make here: an earlier one, or one of the
    /// caller's. The name of a record that is gone stands for it.
    fn existing(
        &mut self,
        cx: &Scope<'n>,
        tag: u8,
        place: Route<'n>,
        is_record: bool,
    ) -> Result<usize> {
        let origin = match tag {
            tag::REPEAT => return self.repeated(),
            tag::NAMED => Origin::default(),
            tag::RECORD => self.origins.next().unwrap_or_default(),
            _ => return Err(self.input.damaged()),
        };
        let (_, name) = self.name(cx)?;
        let found = match self
            .named
            .map_or(Ok(Value::Nil), |named| named.get(cx, name))?
        {
            _ if tag == tag::RECORD => self.migrations.record(cx, name, &origin)?,
            Value::Nil if is_record && self.migrations.allows_missing() => Ok(name.into()),
            Value::Nil => Err(format!("'{}' is not in 'named'", shown(&name))),
            value => Ok(value),
        };
        let value = found.map_err(|problem| self.queue.error(cx, place, &problem))?;
        if let Value::Table(table) = value {
            self.provided.set(cx, table, true)?;
        }
        let (number, record) = (self.number(cx, value, None)?, as_record(cx, value));
        if tag == tag::RECORD || is_record || record.is_some() {
            let saved = cx.table()?;
            let names = match record.filter(|_| tag == tag::NAMED) {
                Some(record) => [record.name(cx), name],
                None => [name, qualified(cx, &origin.mod_name, name)?],
            };
            saved.set_field(cx, NAME, name)?;
            saved.set_field(
                cx,
                MOD,
                Some(&origin.mod_name[..]).filter(|name| !name.is_empty()),
            )?;
            saved.set_field(
                cx,
                RULES,
                self.migrations
                    .rules(cx, names, record)?
                    .map(|rules| rules.0),
            )?;
            self.saved_names.set(cx, number, saved)?;
        }
        Ok(number)
    }

    /// Whether the value with this number was a record, and now is not to be used as one.
    fn is_gone(&self, cx: &Scope<'n>, number: usize, value: Value<'n>) -> Result<bool> {
        let is_left_out = match value {
            Value::Str(_) => self.migrations.allows_missing(),
            _ => self.migrations.is_raw && as_record(cx, value).is_some(),
        };
        Ok(is_left_out && !self.saved_names.get(cx, number)?.is_nil())
    }

    /// The number of a record, and the record unless it is gone.
    fn record(&mut self, cx: &Scope<'n>, place: Route<'n>) -> Result<(usize, Option<Record<'n>>)> {
        let tag = self.input.byte()?;
        let number = self.existing(cx, tag, place, true)?;
        let value = self.numbered.get(cx, number + 1)?;
        match as_record(cx, value) {
            _ if self.is_gone(cx, number, value)? => Ok((number, None)),
            None => Err(self.mismatch(cx, place, "record", value)),
            record => Ok((number, record)),
        }
    }

    fn metatable(&mut self, cx: &Scope<'n>, place: Route<'n>) -> Result<Option<Table<'n>>> {
        let tag = self.input.byte()?;
        if tag == tag::NIL {
            return Ok(None);
        }
        let number = self.existing(cx, tag, place, false)?;
        match self.numbered.get(cx, number + 1)? {
            value if self.is_gone(cx, number, value)? => Ok(None),
            Value::Table(table) if self.provided.get(cx, table)?.is_truthy() => Ok(Some(table)),
            other => Err(self.mismatch(cx, place, "named table", other)),
        }
    }

    /// What the save says of the record of the container at a position.
    fn saved_record(&self, cx: &Scope<'n>, position: usize) -> Result<Option<Table<'n>>> {
        let saved = self
            .late
            .kind(position)
            .map(|kind| self.saved_names.get(cx, kind))
            .transpose()?;
        Ok(match saved {
            Some(Value::Table(saved)) => Some(saved),
            _ => None,
        })
    }
}

impl Decoder<'_> {
    fn set_metatables(&self, cx: &Scope, with_finalizers: bool) -> Result<()> {
        if self.metatables.next(cx, Value::Nil)?.is_none() {
            return Ok(());
        }
        (0..self.queue.len()).try_for_each(|position| {
            cx.nested(|cx| {
                let container = self.queue.get(cx, position)?;
                let metatable = match self.metatables.get(cx, container)? {
                    Value::Table(it) if with_finalizers || it.get(cx, "__gc")?.is_nil() => Some(it),
                    Value::Bool(_) => None,
                    _ => return Ok(()),
                };
                self.metatables.set(cx, container, Value::Nil)?;
                cx.set_metatable(container, metatable)
                    .map_err(|error| self.queue.blame(cx, Route::Metatable(position), error))
            })
        })
    }

    #[cold]
    fn mismatch(&self, cx: &Scope, place: Route, wanted: &str, given: Value) -> Error {
        let problem = format!("{wanted} expected, got {}", given.type_name());
        self.queue.error(cx, place, &problem)
    }

    #[cold]
    fn out_of_range(&self, cx: &Scope, place: Route, number: &str, kind: &str) -> Error {
        let problem = format!("{number} does not fit this build's {NUMBER_BITS}-bit {kind}");
        self.queue.error(cx, place, &problem)
    }
}
