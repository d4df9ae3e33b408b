//! From script values to Rust values. Tables are read raw, so no script runs meanwhile.

use serde::de::{self, DeserializeSeed, Visitor, value::SeqDeserializer};

use perilune_vm::library::*;

use super::{Failure, deeper};
use crate::{FromValue, Scope, Table, Value};

type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Copy)]
pub(super) struct Deserializer<'a, 's> {
    pub cx: &'a Scope<'s>,
    pub value: Value<'s>,
    pub depth: usize,
}

impl<'s> Deserializer<'_, 's> {
    /// Shared tables can make a small value read as a huge one, so each part costs a step.
    fn inner(self, value: Value<'s>) -> Outcome<Self> {
        self.cx.charge(
            1 + if let Value::Str(text) = value {
                text.len() / 16
            } else {
                0
            },
        )?;
        Ok(Deserializer {
            value,
            depth: deeper(self.depth)?,
            ..self
        })
    }

    fn mismatch(self, expected: &str) -> Failure {
        self.cx.conversion_error(expected, self.value).into()
    }

    /// Unlike an argument, a field is not coerced between strings and numbers.
    fn strictly<T: FromValue<'s>>(self) -> Outcome<T> {
        if T::is_natural(self.value) {
            Ok(T::from_value(self.value, self.cx)?)
        } else {
            Err(self.mismatch(&T::annotation()))
        }
    }

    /// Whether it has items and no other keys.
    fn is_sequence(self, table: Table<'s>) -> Outcome<bool> {
        let (length, mut key) = (table.raw_len(), Value::Nil);
        while let Some((next, _)) = table.next(self.cx, key)? {
            if !matches!(next, Value::Int(index) if usize::try_from(index).is_ok_and(|index| (1..=length).contains(&index)))
            {
                return Ok(false);
            }
            key = next;
        }
        Ok(length > 0)
    }

    /// A tuple says how many items it has, since any of them may be nil.
    fn sequence<V: Visitor<'s>>(self, count: Option<usize>, visitor: V) -> Outcome<V::Value> {
        let lanes = |lanes: &[f32], visitor: V| {
            de::Deserializer::deserialize_any(SeqDeserializer::new(lanes.iter().copied()), visitor)
        };
        let length = match self.value {
            Value::Table(table) => table.raw_len(),
            Value::Array(array) => array.len(),
            Value::Vec2(vector) => return lanes(&vector.to_array(), visitor),
            Value::Vec3(vector) => return lanes(&vector.to_array(), visitor),
            Value::Vec4(vector) => return lanes(&vector.to_array(), visitor),
            Value::Quat(quat) => return lanes(quat.lanes(), visitor),
            Value::Mat3(matrix) => return lanes(matrix.lanes(), visitor),
            Value::Mat4(matrix) => return lanes(matrix.lanes(), visitor),
            _ => return Err(self.mismatch("table")),
        };
        match count {
            Some(count) if length > count => Err(Failure::new(format_args!(
                "{count} items expected, got {length}"
            ))),
            _ => visitor.visit_seq(Items {
                list: self,
                indices: 0..count.unwrap_or(length),
            }),
        }
    }
}

macro_rules! scalars {
    ($($method:ident $visit:ident;)*) => {$(
        fn $method<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
            visitor.$visit(self.strictly()?)
        }
    )*};
}

impl<'s> de::Deserializer<'s> for Deserializer<'_, 's> {
    type Error = Failure;

    scalars! {
        deserialize_bool visit_bool; deserialize_f32 visit_f32; deserialize_f64 visit_f64;
        deserialize_i8 visit_i8; deserialize_i16 visit_i16; deserialize_i32 visit_i32; deserialize_i64 visit_i64;
        deserialize_u8 visit_u8; deserialize_u16 visit_u16; deserialize_u32 visit_u32; deserialize_u64 visit_u64;
        deserialize_char visit_borrowed_str; deserialize_str visit_borrowed_str; deserialize_string visit_borrowed_str;
        deserialize_bytes visit_borrowed_bytes; deserialize_byte_buf visit_borrowed_bytes;
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'s>> unit unit_struct
    }

    fn deserialize_any<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        match self.value {
            Value::Nil => visitor.visit_unit(),
            Value::Bool(truth) => visitor.visit_bool(truth),
            Value::Int(_) => self.deserialize_i64(visitor),
            Value::Float(_) => self.deserialize_f64(visitor),
            Value::Str(text) => match text.to_str() {
                Ok(text) => visitor.visit_borrowed_str(text),
                Err(_) => visitor.visit_borrowed_bytes(text.as_bytes()),
            },
            Value::Table(table) if !self.is_sequence(table)? => self.deserialize_map(visitor),
            _ => self.sequence(None, visitor),
        }
    }

    fn deserialize_option<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        if self.value.is_nil() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'s>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Outcome<V::Value> {
        visitor.visit_newtype_struct(self.inner(self.value)?)
    }

    fn deserialize_seq<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        self.sequence(None, visitor)
    }

    fn deserialize_tuple<V: Visitor<'s>>(self, count: usize, visitor: V) -> Outcome<V::Value> {
        self.sequence(Some(count), visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'s>>(
        self,
        _: &'static str,
        count: usize,
        visitor: V,
    ) -> Outcome<V::Value> {
        self.sequence(Some(count), visitor)
    }

    fn deserialize_map<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_map(Entries {
            map: self,
            table: self.strictly()?,
            key: Value::Nil,
            value: Value::Nil,
        })
    }

    fn deserialize_struct<V: Visitor<'s>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        self.deserialize_map(visitor)
    }

    /// Only a string names a field. serde would take an integer for a field's position.
    fn deserialize_identifier<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        match self.value {
            Value::Str(_) => self.deserialize_any(visitor),
            other => visitor.visit_str(&format!("[{}]", other.type_name())),
        }
    }

    fn deserialize_enum<V: Visitor<'s>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        let (name, content) = match self.value {
            Value::Str(_) => (self.value, Value::Nil),
            Value::Table(table) => match table.next(self.cx, Value::Nil)? {
                Some((key, content)) if table.next(self.cx, key)?.is_none() => (key, content),
                _ => return Err(Failure::new("table with exactly one key expected")),
            },
            _ => return Err(self.mismatch("string or table")),
        };
        visitor.visit_enum(Variant {
            name,
            content: self.inner(content)?,
        })
    }

    fn deserialize_ignored_any<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_unit()
    }
}

struct Items<'a, 's> {
    list: Deserializer<'a, 's>,
    indices: std::ops::Range<usize>,
}

impl<'s> de::SeqAccess<'s> for Items<'_, 's> {
    type Error = Failure;

    fn next_element_seed<T: DeserializeSeed<'s>>(&mut self, seed: T) -> Outcome<Option<T::Value>> {
        let Some(index) = self.indices.next() else {
            return Ok(None);
        };
        let (cx, key) = (self.list.cx, Value::Int(index as crate::Int + 1));
        let item = match self.list.value {
            Value::Array(array) => array.get(cx, index)?,
            _ => self.list.strictly::<Table>()?.get(cx, key)?,
        };
        seed.deserialize(self.list.inner(item)?)
            .map(Some)
            .map_err(|failure| failure.at(key))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.indices.len())
    }
}

struct Entries<'a, 's> {
    map: Deserializer<'a, 's>,
    table: Table<'s>,
    key: Value<'s>,
    value: Value<'s>,
}

impl<'s> de::MapAccess<'s> for Entries<'_, 's> {
    type Error = Failure;

    fn next_key_seed<T: DeserializeSeed<'s>>(&mut self, seed: T) -> Outcome<Option<T::Value>> {
        let Some(pair) = self.table.next(self.map.cx, self.key)? else {
            return Ok(None);
        };
        (self.key, self.value) = pair;
        seed.deserialize(self.map.inner(self.key)?)
            .map(Some)
            .map_err(|failure| failure.at(self.key))
    }

    fn next_value_seed<T: DeserializeSeed<'s>>(&mut self, seed: T) -> Outcome<T::Value> {
        seed.deserialize(self.map.inner(self.value)?)
            .map_err(|failure| failure.at(self.key))
    }
}

struct Variant<'a, 's> {
    name: Value<'s>,
    content: Deserializer<'a, 's>,
}

impl<'s> de::EnumAccess<'s> for Variant<'_, 's> {
    type Error = Failure;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'s>>(self, seed: T) -> Outcome<(T::Value, Self)> {
        Ok((
            seed.deserialize(Deserializer {
                value: self.name,
                ..self.content
            })?,
            self,
        ))
    }
}

impl<'s> de::VariantAccess<'s> for Variant<'_, 's> {
    type Error = Failure;

    fn unit_variant(self) -> Outcome<()> {
        Ok(())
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
        _: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        de::Deserializer::deserialize_map(self.content, visitor)
            .map_err(|failure| failure.at(self.name))
    }
}
