//! The contents of tables and vectors, as serde's sequences, maps and enums.

use std::ops::Range;

use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};

use super::{Deserializer, Doubt, Failure, Note, Outcome};
use crate::{Float, Int, Scope, Table, Value};

/// A list may have this many holes, and as many again for each 64 items. One far key would otherwise
/// fill the host's memory with `None`.
const FREE_HOLES: usize = 1024;

/// The keys of a table that has only indices.
#[derive(Default)]
pub(super) struct Keys {
    pub count: usize,
    /// The greatest, or the `n` that `table.pack` adds.
    pub last: usize,
}

impl Keys {
    /// Or else the first key that is no index.
    pub fn of<'s>(
        cx: &Scope<'s>,
        table: Table<'s>,
        allows_n: bool,
    ) -> Outcome<Result<Keys, Value<'s>>> {
        let (mut keys, mut key) = (Keys::default(), Value::Nil);
        while let Some((next, value)) = table.next(cx, key)? {
            key = next;
            let index = match (key, value) {
                (Value::Int(index @ 1..), _) => index,
                (Value::Str(name), Value::Int(length @ 0..)) if allows_n && *name == *b"n" => {
                    length
                }
                _ => return Ok(Err(key)),
            };
            keys.count += 1;
            keys.last = keys.last.max(usize::try_from(index).unwrap_or(usize::MAX));
        }
        cx.charge(keys.count / 4)?;
        Ok(Ok(keys))
    }
}

fn list_length<'s>(cx: &Scope<'s>, table: Table<'s>) -> Outcome<usize> {
    let keys =
        Keys::of(cx, table, true)?.map_err(|key| Failure::new("a list has no such key").at(key))?;
    let (known, ends_in_nil) = match Note::of(cx, table)? {
        Some(Note::List {
            length,
            ends_in_nil,
        }) => (length, ends_in_nil),
        _ => (0, false),
    };
    if keys.last > known + FREE_HOLES + keys.count.saturating_mul(FREE_HOLES / 64 + 1) {
        let Keys { count, last } = keys;
        return Err(Failure::new(format_args!(
            "too sparse for a list: it has {count} keys, up to {last}"
        )));
    }
    Ok(keys.last.max(if ends_in_nil { known } else { 0 }))
}

fn with_lanes<R>(value: Value<'_>, read: impl FnOnce(&[f32]) -> R) -> Option<R> {
    Some(match value {
        Value::Vec2(vector) => read(&vector.to_array()),
        Value::Vec3(vector) => read(&vector.to_array()),
        Value::Vec4(vector) => read(&vector.to_array()),
        Value::Quat(quat) => read(quat.lanes()),
        Value::Mat3(matrix) => read(matrix.lanes()),
        Value::Mat4(matrix) => read(matrix.lanes()),
        _ => return None,
    })
}

pub(super) struct Items<'d, 'a, 's> {
    list: &'d Deserializer<'a, 's>,
    indices: Range<usize>,
}

fn miscount(expected: usize, given: usize) -> Failure {
    Failure::new(format_args!("{expected} items expected, got {given}"))
}

impl<'d, 'a, 's> Items<'d, 'a, 's> {
    pub fn new(list: &'d Deserializer<'a, 's>, count: Option<usize>) -> Outcome<Self> {
        let length = match list.value {
            Value::Table(table) => list_length(list.cx, table)?,
            Value::Array(array) => array.len(),
            other => with_lanes(other, <[f32]>::len).ok_or_else(|| list.mismatch("table"))?,
        };
        match count {
            // Only a table can end in nils that do not show.
            Some(count)
                if length > count || length < count && !matches!(list.value, Value::Table(_)) =>
            {
                Err(miscount(count, length))
            }
            _ => Ok(Items {
                list,
                indices: 0..count.unwrap_or(length),
            }),
        }
    }

    pub fn finish(&self) -> Outcome<()> {
        let Range { start, end } = self.indices;
        if start < end {
            Err(miscount(start, end))
        } else {
            Ok(())
        }
    }

    fn item(&self, index: usize) -> Outcome<Deserializer<'a, 's>> {
        let cx = self.list.cx;
        let item = match self.list.value {
            Value::Table(table) => table.get(cx, index + 1)?,
            Value::Array(array) => array.get(cx, index)?,
            other => with_lanes(other, |lanes| Value::Float(Float::from(lanes[index])))
                .unwrap_or_default(),
        };
        self.list.member(Value::Int((index + 1) as Int), item)
    }
}

impl<'s> de::SeqAccess<'s> for Items<'_, '_, 's> {
    type Error = Failure;

    fn next_element_seed<T: DeserializeSeed<'s>>(&mut self, seed: T) -> Outcome<Option<T::Value>> {
        let Some(index) = self.indices.next() else {
            return Ok(None);
        };
        match seed.deserialize(self.item(index)?) {
            Ok(item) => Ok(Some(item)),
            Err(failure) => Err(failure.at(Value::Int((index + 1) as Int))),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.indices.len())
    }
}

/// The pairs of a table, and then the keys that Rust gave it with nil.
pub(super) struct Entries<'d, 'a, 's> {
    map: &'d Deserializer<'a, 's>,
    table: Table<'s>,
    /// The keys that held nil, once the table's own have all been read.
    absent: Option<Table<'s>>,
    is_struct: bool,
    key: Value<'s>,
    value: Value<'s>,
}

impl<'d, 'a, 's> Entries<'d, 'a, 's> {
    pub fn new(map: &'d Deserializer<'a, 's>, is_struct: bool) -> Outcome<Self> {
        Ok(Entries {
            map,
            table: map.strictly()?,
            absent: None,
            is_struct,
            key: Value::Nil,
            value: Value::Nil,
        })
    }

    fn advance(&mut self) -> Outcome<bool> {
        let cx = self.map.cx;
        if self.absent.is_none() {
            if let Some(pair) = self.table.next(cx, self.key)? {
                (self.key, self.value) = pair;
                return Ok(true);
            }
            (self.key, self.value) = (Value::Nil, Value::Nil);
            if let Some(Note::Map { absent }) = Note::of(cx, self.table)? {
                self.absent = absent;
            }
        }
        while let Some(absent) = self.absent
            && let Some((key, _)) = absent.next(cx, self.key)?
        {
            self.key = key;
            if self.table.get(cx, key)?.is_nil()
                && !self.map.inner(key, Value::Nil)?.is_reversed(Doubt::Absent)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn blame(&self, failure: Failure) -> Failure {
        match self.absent {
            Some(_) => failure.at(self.key).doubting(&[Doubt::Absent]),
            None => failure.at(self.key),
        }
    }
}

/// Only a string names a field or a variant. Serde would take an integer for its position.
fn name<'s, T: DeserializeSeed<'s>>(seed: T, name: Deserializer<'_, 's>) -> Outcome<T::Value> {
    match name.value {
        Value::Str(_) => seed.deserialize(name),
        other => seed.deserialize(format!("[{}]", other.type_name()).into_deserializer()),
    }
}

impl<'s> de::MapAccess<'s> for Entries<'_, '_, 's> {
    type Error = Failure;

    fn next_key_seed<T: DeserializeSeed<'s>>(&mut self, seed: T) -> Outcome<Option<T::Value>> {
        if !self.advance()? {
            return Ok(None);
        }
        let mut key = self.map.inner(Value::Nil, self.key)?;
        // Guesses about keys are apart from those about the values beside them.
        key.field = b"<key>";
        let key = if self.is_struct {
            name(seed, key)
        } else {
            seed.deserialize(key)
        };
        key.map(Some).map_err(|failure| self.blame(failure))
    }

    fn next_value_seed<T: DeserializeSeed<'s>>(&mut self, seed: T) -> Outcome<T::Value> {
        seed.deserialize(self.map.member(self.key, self.value)?)
            .map_err(|failure| self.blame(failure))
    }
}

pub(super) struct Variant<'a, 's> {
    name: Value<'s>,
    content: Deserializer<'a, 's>,
}

impl<'a, 's> Variant<'a, 's> {
    pub fn new(whole: &Deserializer<'a, 's>) -> Outcome<Self> {
        let (name, content) = match whole.value {
            Value::Str(_) => (whole.value, Value::Nil),
            Value::Table(table) => match table.next(whole.cx, Value::Nil)? {
                Some((key, content)) if table.next(whole.cx, key)?.is_none() => (key, content),
                _ => return Err(Failure::new("table with exactly one key expected")),
            },
            _ => return Err(whole.mismatch("string or table")),
        };
        let content = whole.member(name, content)?;
        Ok(Variant { name, content })
    }
}

impl<'s> de::EnumAccess<'s> for &Variant<'_, 's> {
    type Error = Failure;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'s>>(self, seed: T) -> Outcome<(T::Value, Self)> {
        let tag = Deserializer {
            value: self.name,
            ..self.content
        };
        Ok((name(seed, tag)?, self))
    }
}

impl<'s> de::VariantAccess<'s> for &Variant<'_, 's> {
    type Error = Failure;

    fn unit_variant(self) -> Outcome<()> {
        match self.content.value {
            Value::Nil | Value::Bool(true) => Ok(()),
            _ => Err(self.content.mismatch("nothing").at(self.name)),
        }
    }

    fn newtype_variant_seed<T: DeserializeSeed<'s>>(self, seed: T) -> Outcome<T::Value> {
        seed.deserialize(self.content)
            .map_err(|failure| failure.at(self.name))
    }

    fn tuple_variant<V: Visitor<'s>>(self, count: usize, visitor: V) -> Outcome<V::Value> {
        self.content
            .sequence(Some(count), visitor)
            .map_err(|failure| failure.at(self.name))
    }

    fn struct_variant<V: Visitor<'s>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        de::Deserializer::deserialize_struct(self.content, "", fields, visitor)
            .map_err(|failure| failure.at(self.name))
    }
}
