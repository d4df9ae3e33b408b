//! From script values to Rust values. Tables are read raw, so no script runs meanwhile.

mod contents;

use serde::de::{self, IntoDeserializer, Visitor, value::MapDeserializer};

use self::contents::{Entries, Items, Keys, Variant};
use super::guesses::{Doubt, Guesses};
use super::notes::{self, Note};
use super::{Depth, Failure, Outcome};
use crate::{FromValue, Int, Scope, Table, Value};

#[derive(Clone, Copy)]
pub(super) struct Deserializer<'a, 's> {
    cx: &'a Scope<'s>,
    guesses: &'a Guesses<'s>,
    value: Value<'s>,
    /// The name of the nearest field around the value.
    field: &'s [u8],
    /// Rust wrote this string for a variant that holds nil.
    is_variant: bool,
    depth: Depth,
}

impl<'a, 's> Deserializer<'a, 's> {
    pub fn new(cx: &'a Scope<'s>, guesses: &'a Guesses<'s>, value: Value<'s>) -> Self {
        Deserializer {
            cx,
            guesses,
            value,
            field: b"",
            is_variant: false,
            depth: Depth::default(),
        }
    }

    /// Shared tables can make a small value read as a huge one, so each part costs a step.
    fn inner(&self, key: Value<'s>, value: Value<'s>) -> Outcome<Self> {
        let length = if let Value::Str(text) = value {
            text.len()
        } else {
            0
        };
        self.cx.charge(1 + length / 16)?;
        Ok(Deserializer {
            value,
            field: if let Value::Str(name) = key {
                name.as_bytes()
            } else {
                self.field
            },
            is_variant: false,
            depth: self.depth.in_table()?,
            ..*self
        })
    }

    /// A value in a table, which counts as progress. Nils do not, since a guess may leave them out.
    fn member(&self, key: Value<'s>, value: Value<'s>) -> Outcome<Self> {
        if !value.is_nil() {
            self.guesses.count_value();
        }
        let mut member = self.inner(key, value)?;
        if let (Value::Table(table), Value::Str(_)) = (self.value, value)
            && let Some(variants) = notes::variants_of(self.cx, table)?
        {
            member.is_variant = variants.get(self.cx, key)? == value;
        }
        Ok(member)
    }

    fn unwrapped(mut self) -> Outcome<Self> {
        self.depth = self.depth.in_wrapper()?;
        Ok(self)
    }

    fn is_reversed(&self, doubt: Doubt) -> bool {
        self.guesses
            .is_reversed(doubt, (self.field, self.depth.tables))
    }

    fn mismatch(&self, expected: &str) -> Failure {
        self.cx.conversion_error(expected, self.value).into()
    }

    /// Unlike an argument, a field is not coerced between strings and numbers.
    fn strictly<T: FromValue<'s>>(&self) -> Outcome<T> {
        if T::is_natural(self.value) {
            Ok(T::from_value(self.value, self.cx)?)
        } else {
            Err(self.mismatch(&T::annotation()))
        }
    }

    /// A fraction is rounded to the nearest, as its numeral was. Nothing else may change.
    fn float(&self, round: fn(f64) -> f64, name: &str) -> Outcome<f64> {
        let wide: f64 = match self.value {
            Value::Int(int) => int as f64,
            _ => self.strictly()?,
        };
        let near = round(wide);
        match self.value {
            Value::Int(int) if near as i128 != i128::from(int) => {
                Err(Failure::new(format_args!("{int} has no exact {name}")))
            }
            _ if near.is_finite() != wide.is_finite() || (near == 0.0) != (wide == 0.0) => Err(
                Failure::new(format_args!("{wide:e} is out of range for {name}")),
            ),
            _ => Ok(near),
        }
    }

    fn is_list(&self, table: Table<'s>) -> Outcome<bool> {
        let note = Note::of(self.cx, table)?;
        let Ok(keys) = Keys::of(self.cx, table, false)? else {
            return Ok(false);
        };
        Ok(match note {
            Some(note) => matches!(note, Note::List { .. }),
            None if keys.count == 0 => self.is_reversed(Doubt::Empty),
            None => (keys.count == keys.last) != self.is_reversed(Doubt::Indexed),
        })
    }

    /// A tuple says how many items it has, since any of them may be nil.
    fn sequence<V: Visitor<'s>>(&self, count: Option<usize>, visitor: V) -> Outcome<V::Value> {
        let mut items = Items::new(self, count)?;
        let value = visitor.visit_seq(&mut items)?;
        items.finish().map(|()| value)
    }

    fn leaf<V: Visitor<'s>>(&self, visitor: V) -> Outcome<V::Value> {
        match self.value {
            Value::Nil => visitor.visit_unit(),
            Value::Bool(truth) => visitor.visit_bool(truth),
            Value::Int(_) => visitor.visit_i64(self.strictly()?),
            Value::Float(_) if self.value.to_int().is_some() && self.is_reversed(Doubt::Whole) => {
                visitor.visit_i64(self.strictly()?)
            }
            Value::Float(_) => visitor.visit_f64(self.strictly()?),
            Value::Str(text) => match text.to_str() {
                Ok(name) if self.is_variant || self.is_reversed(Doubt::Variant) => {
                    visitor.visit_map(MapDeserializer::new([(name, ())].into_iter()))
                }
                Ok(text) => visitor.visit_borrowed_str(text),
                Err(_) => visitor.visit_borrowed_bytes(text.as_bytes()),
            },
            // Serde can buffer this and then ignore it, but no field takes it, not even an `Option`.
            _ => visitor.visit_newtype_struct(().into_deserializer()),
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
        deserialize_bool visit_bool;
        deserialize_i8 visit_i8; deserialize_i16 visit_i16; deserialize_i32 visit_i32; deserialize_i64 visit_i64;
        deserialize_u8 visit_u8; deserialize_u16 visit_u16; deserialize_u32 visit_u32; deserialize_u64 visit_u64;
        deserialize_char visit_borrowed_str; deserialize_str visit_borrowed_str; deserialize_string visit_borrowed_str;
        deserialize_bytes visit_borrowed_bytes; deserialize_byte_buf visit_borrowed_bytes;
    }

    fn deserialize_i128<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_i128(self.strictly::<Int>()?.into())
    }

    fn deserialize_u128<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_u128(self.strictly::<u64>()?.into())
    }

    fn deserialize_f32<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_f32(self.float(|wide| f64::from(wide as f32), "f32")? as f32)
    }

    fn deserialize_f64<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_f64(self.float(|wide| wide, "f64")?)
    }

    fn deserialize_unit<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        match self.value {
            Value::Nil => visitor.visit_unit(),
            _ => Err(self.mismatch("nil")),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'s>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Outcome<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_any<V: Visitor<'s>>(mut self, visitor: V) -> Outcome<V::Value> {
        use Value::{Array, Mat3, Mat4, Quat, Vec2, Vec3, Vec4};
        self.depth = self.depth.buffered();
        match self.value {
            Value::Table(table) if !self.is_list(table)? => {
                visitor.visit_map(&mut Entries::new(&self, false)?)
            }
            Value::Table(_)
            | Array(_)
            | Vec2(_)
            | Vec3(_)
            | Vec4(_)
            | Quat(_)
            | Mat3(_)
            | Mat4(_) => self.sequence(None, visitor),
            _ => self.leaf(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        if self.value.is_nil() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self.unwrapped()?)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'s>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Outcome<V::Value> {
        visitor.visit_newtype_struct(self.unwrapped()?)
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
        visitor.visit_map(&mut Entries::new(&self, false)?)
    }

    fn deserialize_struct<V: Visitor<'s>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        visitor.visit_map(&mut Entries::new(&self, true)?)
    }

    fn deserialize_identifier<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        match self.value {
            Value::Str(text) => match text.to_str() {
                Ok(text) => visitor.visit_borrowed_str(text),
                Err(_) => visitor.visit_borrowed_bytes(text.as_bytes()),
            },
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'s>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        visitor.visit_enum(&Variant::new(&self)?)
    }

    fn deserialize_ignored_any<V: Visitor<'s>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_unit()
    }
}
