//! Conversions through serde.
//!
#![cfg_attr(feature = "compiler", doc = include_str!("../spec/serde.md"))]

mod de;
mod depth;
mod failure;
mod guesses;
mod notes;
mod ser;

use ::serde::{Deserialize, Serialize};

use self::depth::Depth;
use self::failure::Failure;
use crate::{Result, Scope, Value};

type Outcome<T> = Result<T, Failure>;

/// Turns a Rust value into script values.
pub fn to_value<'s, T: Serialize + ?Sized>(cx: &Scope<'s>, value: &T) -> Result<Value<'s>> {
    let serializer = ser::Serializer {
        cx,
        written: &ser::Written::default(),
        depth: Depth::default(),
    };
    value.serialize(serializer).map_err(Failure::into_error)
}

/// Reads a Rust value from script values. It may borrow strings for as long as the scope lasts.
pub fn from_value<'s, T: Deserialize<'s>>(cx: &Scope<'s>, value: Value<'s>) -> Result<T> {
    guesses::search(|guesses| T::deserialize(de::Deserializer::new(cx, guesses, value)))
        .map_err(Failure::into_error)
}

/// Makes a type that serde knows an argument, result or field of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Serde<T>(pub T);

impl<'s, T: Deserialize<'s>> crate::FromValue<'s> for Serde<T> {
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
        from_value(cx, value).map(Serde)
    }
}

impl<'s, T: Serialize> crate::IntoValue<'s> for Serde<T> {
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        to_value(cx, &self.0)
    }
}
