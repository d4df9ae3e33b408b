//! From Rust values to script values.

use std::cell::Cell;
use std::fmt::Display;

use serde::{Serialize, ser};

use super::notes::{self, Note};
use super::{Depth, Failure, Outcome};
use crate::glam::{Mat3, Mat4, Quat, Vec2, Vec3, Vec4};
use crate::{Float, Int, IntoValue, Scope, Table, Value};

#[derive(Clone, Copy)]
pub(super) struct Serializer<'a, 's> {
    pub cx: &'a Scope<'s>,
    pub written: &'a Written,
    pub depth: Depth,
}

/// Counts that tell a table more about its values than the values do.
#[derive(Default)]
pub(super) struct Written {
    /// Of `f32`, which tell glam's types from others with their names.
    lanes: Cell<usize>,
    /// Of variants that hold nil. Each is its name, since a table could not keep the key.
    bare_variants: Cell<usize>,
}

/// A table that is being filled.
pub(super) struct Compound<'a, 's> {
    inner: Serializer<'a, 's>,
    table: Table<'s>,
    /// The key of the value that comes next, in a map.
    key: Value<'s>,
    /// How many items it has, in a list.
    length: usize,
    has_holes: bool,
    /// As a set, the keys of a map whose values were nil.
    absent: Option<Table<'s>>,
    /// The name of a tuple struct, which may be one of glam's.
    name: &'static str,
    lanes_before: usize,
    variant: Option<&'static str>,
}

impl<'a, 's> Serializer<'a, 's> {
    fn plain(self, value: impl IntoValue<'s>) -> Outcome<Value<'s>> {
        Ok(value.into_value(self.cx)?)
    }

    fn wide_integer(value: impl TryInto<Int> + Display + Copy) -> Outcome<Value<'s>> {
        value.try_into().map(Value::Int).map_err(|_| {
            let bits = Int::BITS;
            Failure::new(format_args!(
                "{value} does not fit a {bits}-bit signed integer"
            ))
        })
    }

    fn wrapped<T: Serialize + ?Sized>(mut self, value: &T) -> Outcome<Value<'s>> {
        self.depth = self.depth.in_wrapper()?;
        value.serialize(self)
    }

    fn compound(
        mut self,
        name: &'static str,
        variant: Option<&'static str>,
    ) -> Outcome<Compound<'a, 's>> {
        if variant.is_some() {
            self.depth = self.depth.in_table()?;
        }
        self.depth = self.depth.in_table()?;
        Ok(Compound {
            inner: self,
            table: self.cx.table()?,
            key: Value::Nil,
            length: 0,
            has_holes: false,
            absent: None,
            name,
            lanes_before: self.written.lanes.get(),
            variant,
        })
    }
}

impl<'s> Compound<'_, 's> {
    fn blame(&self, failure: Failure) -> Failure {
        let failure = failure.at(self.key);
        match self.variant {
            Some(variant) => failure.in_field(variant.as_bytes()),
            None => failure,
        }
    }

    fn value<T: Serialize + ?Sized>(&self, value: &T) -> Outcome<Value<'s>> {
        let before = self.inner.written.bare_variants.get();
        let value = value
            .serialize(self.inner)
            .map_err(|failure| self.blame(failure))?;
        if matches!(value, Value::Str(_)) && self.inner.written.bare_variants.get() > before {
            notes::mark_variant(self.inner.cx, self.table, self.key, value)?;
        }
        Ok(value)
    }

    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome<()> {
        self.length += 1;
        self.key = self.inner.plain(self.length)?;
        let value = self.value(value)?;
        self.has_holes |= value.is_nil();
        Ok(self.table.set(self.inner.cx, self.key, value)?)
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Outcome<()> {
        self.key = self.inner.plain(name)?;
        let value = self.value(value)?;
        self.claim_key(value)?;
        Ok(self.table.set_field(self.inner.cx, name, value)?)
    }

    /// Checks that the key is new, and remembers it if the table is not going to.
    fn claim_key(&mut self, value: Value<'s>) -> Outcome<()> {
        let cx = self.inner.cx;
        for table in [self.table].into_iter().chain(self.absent) {
            if !table.get(cx, self.key)?.is_nil() {
                return Err(self.blame(Failure::new("two entries have this key")));
            }
        }
        if value.is_nil() {
            let absent = self.absent.map_or_else(|| cx.table(), Ok)?;
            self.absent.insert(absent).set(cx, self.key, true)?;
        }
        Ok(())
    }

    fn lanes<const COUNT: usize>(&self) -> Option<[f32; COUNT]> {
        let written = self.inner.written.lanes.get() - self.lanes_before;
        if (self.length, written) != (COUNT, COUNT) {
            return None;
        }
        let mut lanes = [0.0; COUNT];
        for (lane, index) in lanes.iter_mut().zip(1_usize..) {
            let Ok(Value::Float(float)) = self.table.get(self.inner.cx, index) else {
                return None;
            };
            *lane = perilune_bytecode::number::float_to_lane(float);
        }
        Some(lanes)
    }

    /// glam writes its types as tuple structs of their lanes.
    fn as_glam(&self) -> Option<Outcome<Value<'s>>> {
        let out = self.inner;
        Some(match self.name {
            "Vec2" => out.plain(Vec2::from_array(self.lanes()?)),
            "Vec3" | "Vec3A" => out.plain(Vec3::from_array(self.lanes()?)),
            "Vec4" => out.plain(Vec4::from_array(self.lanes()?)),
            "Quat" => out.plain(Quat::from_array(self.lanes()?)),
            "Mat3" | "Mat3A" => out.plain(Mat3::from_cols_array(&self.lanes()?)),
            "Mat4" => out.plain(Mat4::from_cols_array(&self.lanes()?)),
            _ => return None,
        })
    }

    fn finish_list(self) -> Outcome<Value<'s>> {
        if let Some(value) = self.as_glam() {
            return value;
        }
        let (cx, length) = (self.inner.cx, self.length);
        if self.has_holes || length == 0 {
            let ends_in_nil = self.table.get(cx, length)?.is_nil();
            Note::List {
                length,
                ends_in_nil,
            }
            .attach(cx, self.table)?;
        }
        self.finish()
    }

    fn finish_map(self) -> Outcome<Value<'s>> {
        let (cx, absent) = (self.inner.cx, self.absent);
        if absent.is_some() || !self.table.get(cx, 1)?.is_nil() {
            Note::Map { absent }.attach(cx, self.table)?;
        }
        self.finish()
    }

    fn finish(self) -> Outcome<Value<'s>> {
        let Some(variant) = self.variant else {
            return Ok(self.table.into());
        };
        let tagged = self.inner.cx.table()?;
        tagged.set_field(self.inner.cx, variant, self.table)?;
        Ok(tagged.into())
    }
}

macro_rules! plain {
    ($($method:ident $type:ty;)*) => {$(
        fn $method(self, value: $type) -> Outcome<Value<'s>> {
            self.plain(value)
        }
    )*};
}

impl<'a, 's> ser::Serializer for Serializer<'a, 's> {
    type Ok = Value<'s>;
    type Error = Failure;
    type SerializeSeq = Compound<'a, 's>;
    type SerializeTuple = Compound<'a, 's>;
    type SerializeTupleStruct = Compound<'a, 's>;
    type SerializeTupleVariant = Compound<'a, 's>;
    type SerializeMap = Compound<'a, 's>;
    type SerializeStruct = Compound<'a, 's>;
    type SerializeStructVariant = Compound<'a, 's>;

    plain! {
        serialize_bool bool; serialize_str &str; serialize_bytes &[u8];
        serialize_i8 i8; serialize_i16 i16; serialize_i32 i32; serialize_i64 i64;
        serialize_u8 u8; serialize_u16 u16; serialize_u32 u32; serialize_u64 u64;
    }

    fn serialize_i128(self, value: i128) -> Outcome<Value<'s>> {
        Self::wide_integer(value)
    }

    fn serialize_u128(self, value: u128) -> Outcome<Value<'s>> {
        Self::wide_integer(value)
    }

    fn serialize_f32(self, value: f32) -> Outcome<Value<'s>> {
        self.written.lanes.update(|count| count + 1);
        self.plain(value)
    }

    fn serialize_f64(self, value: f64) -> Outcome<Value<'s>> {
        if size_of::<Float>() < size_of::<f64>()
            && f64::from(value as f32) != value
            && !value.is_nan()
        {
            return Err(Failure::new(format_args!(
                "{value:?} has no exact 32-bit float; use f32"
            )));
        }
        self.plain(value)
    }

    fn serialize_char(self, value: char) -> Outcome<Value<'s>> {
        self.plain(value.to_string())
    }

    fn serialize_none(self) -> Outcome<Value<'s>> {
        Ok(Value::Nil)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome<Value<'s>> {
        match self.wrapped(value)? {
            Value::Nil => Err(Failure::new(
                "`Some` of a value that is nil would become `None`",
            )),
            value => Ok(value),
        }
    }

    fn serialize_unit(self) -> Outcome<Value<'s>> {
        Ok(Value::Nil)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Outcome<Value<'s>> {
        Ok(Value::Nil)
    }

    fn serialize_unit_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
    ) -> Outcome<Value<'s>> {
        self.plain(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Outcome<Value<'s>> {
        self.wrapped(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Outcome<Value<'s>> {
        let mut tagged = self.compound("", None)?;
        tagged.field(variant, value)?;
        if tagged.absent.is_none() {
            return tagged.finish();
        }
        self.written.bare_variants.update(|count| count + 1);
        Ok(tagged.key)
    }

    fn serialize_seq(self, _: Option<usize>) -> Outcome<Compound<'a, 's>> {
        self.compound("", None)
    }

    fn serialize_tuple(self, _: usize) -> Outcome<Compound<'a, 's>> {
        self.compound("", None)
    }

    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> Outcome<Compound<'a, 's>> {
        self.compound(name, None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Outcome<Compound<'a, 's>> {
        self.compound("", Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Outcome<Compound<'a, 's>> {
        self.compound("", None)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Outcome<Compound<'a, 's>> {
        self.compound("", None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Outcome<Compound<'a, 's>> {
        self.compound("", Some(variant))
    }
}

macro_rules! compounds {
    ($($trait:ident $method:ident($($name:ident)?) $add:ident $finish:ident;)*) => {$(
        impl<'s> ser::$trait for Compound<'_, 's> {
            type Ok = Value<'s>;
            type Error = Failure;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Outcome<()> {
                self.$add($($name,)? value)
            }

            fn end(self) -> Outcome<Value<'s>> {
                self.$finish()
            }
        }
    )*};
}

compounds! {
    SerializeSeq serialize_element() item finish_list;
    SerializeTuple serialize_element() item finish_list;
    SerializeTupleStruct serialize_field() item finish_list;
    SerializeTupleVariant serialize_field() item finish_list;
    SerializeStruct serialize_field(name) field finish_map;
    SerializeStructVariant serialize_field(name) field finish_map;
}

impl<'s> ser::SerializeMap for Compound<'_, 's> {
    type Ok = Value<'s>;
    type Error = Failure;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Outcome<()> {
        self.key = key.serialize(self.inner).map_err(Failure::in_key)?;
        let problem = match self.key {
            Value::Nil => "a key cannot be nil",
            key if !key.eq(&self.key) => "a key cannot be NaN",
            Value::Float(zero @ 0.0) if zero.is_sign_negative() => "as a key, -0.0 would become 0",
            _ => return Ok(()),
        };
        Err(Failure::new(problem).in_key())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome<()> {
        let value = self.value(value)?;
        self.claim_key(value)?;
        Ok(self.table.set(self.inner.cx, self.key, value)?)
    }

    fn end(self) -> Outcome<Value<'s>> {
        self.finish_map()
    }
}
