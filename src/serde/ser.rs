//! From Rust values to script values.

use serde::{Serialize, ser};

use perilune_vm::library::*;

use super::{Failure, deeper};
use crate::glam::{Mat3, Mat4, Quat, Vec2, Vec3, Vec4};
use crate::{IntoValue, Scope, Table, Value};

type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Copy)]
pub(super) struct Serializer<'a, 's> {
    pub cx: &'a Scope<'s>,
    pub depth: usize,
}

/// A table that is being filled.
pub(super) struct Compound<'a, 's> {
    inner: Serializer<'a, 's>,
    table: Table<'s>,
    /// The last key, which for a sequence is its length.
    key: Value<'s>,
    /// The name of a tuple struct, which may be one of glam's.
    name: &'static str,
    variant: Option<&'static str>,
}

impl<'a, 's> Serializer<'a, 's> {
    fn plain(self, value: impl IntoValue<'s>) -> Outcome<Value<'s>> {
        Ok(value.into_value(self.cx)?)
    }

    fn inner(self) -> Outcome<Self> {
        Ok(Serializer {
            depth: deeper(self.depth)?,
            ..self
        })
    }

    fn compound(
        self,
        name: &'static str,
        variant: Option<&'static str>,
    ) -> Outcome<Compound<'a, 's>> {
        Ok(Compound {
            inner: self.inner()?,
            table: self.cx.table()?,
            key: Value::Int(0),
            name,
            variant,
        })
    }
}

impl<'s> Compound<'_, 's> {
    fn value<T: Serialize + ?Sized>(&self, value: &T) -> Outcome<Value<'s>> {
        value
            .serialize(self.inner)
            .map_err(|failure| failure.at(self.key))
    }

    fn entry<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome<()> {
        Ok(self
            .table
            .set(self.inner.cx, self.key, self.value(value)?)?)
    }

    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome<()> {
        self.key = Value::Int(self.key.to_int().unwrap_or(0).wrapping_add(1));
        self.entry(value)
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Outcome<()> {
        self.key = self.inner.plain(name)?;
        Ok(self
            .table
            .set_field(self.inner.cx, name, self.value(value)?)?)
    }

    fn lanes<const COUNT: usize>(&self) -> Option<[f32; COUNT]> {
        let lanes: crate::Result<Vec<f32>> = self.table.sequence_values(self.inner.cx).collect();
        lanes.ok()?.try_into().ok()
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

    fn finish(self) -> Outcome<Value<'s>> {
        let Some(variant) = self.variant else {
            return self.as_glam().unwrap_or(Ok(self.table.into()));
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
        serialize_bool bool; serialize_f32 f32; serialize_f64 f64; serialize_str &str; serialize_bytes &[u8];
        serialize_i8 i8; serialize_i16 i16; serialize_i32 i32; serialize_i64 i64;
        serialize_u8 u8; serialize_u16 u16; serialize_u32 u32; serialize_u64 u64;
    }

    fn serialize_char(self, value: char) -> Outcome<Value<'s>> {
        self.plain(value.to_string())
    }

    fn serialize_none(self) -> Outcome<Value<'s>> {
        Ok(Value::Nil)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome<Value<'s>> {
        value.serialize(self)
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
        value.serialize(self.inner()?)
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
        tagged.finish()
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
    ($($trait:ident $method:ident($($name:ident)?) $add:ident;)*) => {$(
        impl<'s> ser::$trait for Compound<'_, 's> {
            type Ok = Value<'s>;
            type Error = Failure;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Outcome<()> {
                self.$add($($name,)? value)
            }

            fn end(self) -> Outcome<Value<'s>> {
                self.finish()
            }
        }
    )*};
}

compounds! {
    SerializeSeq serialize_element() item;
    SerializeTuple serialize_element() item;
    SerializeTupleStruct serialize_field() item;
    SerializeTupleVariant serialize_field() item;
    SerializeStruct serialize_field(name) field;
    SerializeStructVariant serialize_field(name) field;
}

impl<'s> ser::SerializeMap for Compound<'_, 's> {
    type Ok = Value<'s>;
    type Error = Failure;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Outcome<()> {
        self.key = key.serialize(self.inner)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome<()> {
        self.entry(value)
    }

    fn end(self) -> Outcome<Value<'s>> {
        self.finish()
    }
}
