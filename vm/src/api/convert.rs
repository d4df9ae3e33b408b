//! Conversions between Rust types and arguments or results.

use glam::{Vec2, Vec3A, Vec4};
use perilune_bytecode::number::Number;
use perilune_bytecode::{Float, Int};

use super::value::Rooted;
use super::{Array, Flow, Function, Native, Scope, Str, Table, Thread, Userdata, Value};
use crate::error::Result;
use crate::raw::Packed;

/// A Rust value that can become one script value.
pub trait IntoValue<'s> {
    /// Converts, which may allocate.
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>>;
}

/// Any number of script values: `()`, one [`IntoValue`], a tuple of them, or a slice of values.
pub trait IntoValues<'s> {
    /// Pushes each with [`Scope::push`].
    fn push_all(self, cx: &Scope<'s>) -> Result<()>;
}

/// What a native returns: results, which follow any that it has pushed, or a [`Flow`].
pub trait IntoFlow<'s> {
    /// Pushes the results, if these are any.
    fn into_flow(self, cx: &Scope<'s>) -> Result<Flow>;
}

/// A type that one argument converts to, or else gives Lua's "bad argument" error.
pub trait FromArg<'s>: Sized {
    /// `position` counts from 1.
    fn from_arg(cx: &Scope<'s>, position: usize) -> Result<Self>;
}

/// The leading arguments: `()`, one [`FromArg`], or a tuple of them.
pub trait FromArgs<'s>: Sized {
    /// Checks and converts the running native's arguments.
    fn from_args(cx: &Scope<'s>) -> Result<Self>;
}

macro_rules! into_value {
    ($($($type:ty),* => |$it:ident, $cx:pat_param| $value:expr;)*) => {$($(
        impl<'s> IntoValue<'s> for $type {
            #[inline(always)]
            fn into_value(self, $cx: &Scope<'s>) -> Result<Value<'s>> {
                let $it = self;
                Ok($value)
            }
        }
    )*)*};
}

into_value! {
    Value<'s> => |it, _| it;
    Str<'s>, Table<'s>, Function<'s>, Thread<'s>, Userdata<'s>, Array<'s> => |it, _| it.into();
    bool => |it, _| Value::Bool(it);
    Int => |it, _| Value::Int(it);
    usize => |it, _| Int::try_from(it).map_or(Value::Float(it as Float), Value::Int);
    Float => |it, _| Value::Float(it);
    Number => |it, cx| Value::borrowed(Packed::number(it), cx.owner());
    &str, &[u8], String, Vec<u8> => |it, cx| cx.str(it)?.into();
    Vec2 => |it, _| Value::Vec2(it);
    Vec3A => |it, _| Value::Vec3(it);
    Vec4 => |it, _| Value::Vec4(it);
    &'static Native => |it, cx| Value::borrowed(Packed::native(it), cx.owner());
}

/// `None` is nil.
impl<'s, T: IntoValue<'s>> IntoValue<'s> for Option<T> {
    #[inline(always)]
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        self.map_or(Ok(Value::Nil), |value| value.into_value(cx))
    }
}

impl<'s, T: IntoValue<'s>> IntoValues<'s> for T {
    #[inline(always)]
    fn push_all(self, cx: &Scope<'s>) -> Result<()> {
        cx.push(self)
    }
}

impl<'s> IntoValues<'s> for &[Value<'s>] {
    fn push_all(self, cx: &Scope<'s>) -> Result<()> {
        self.iter().try_for_each(|&value| cx.push(value))
    }
}

impl<'s, T: IntoValues<'s>> IntoFlow<'s> for T {
    #[inline(always)]
    fn into_flow(self, cx: &Scope<'s>) -> Result<Flow> {
        cx.finish(self)
    }
}

impl<'s> IntoFlow<'s> for Flow {
    #[inline(always)]
    fn into_flow(self, _: &Scope<'s>) -> Result<Flow> {
        Ok(self)
    }
}

/// Any value, but it must be there.
impl<'s> FromArg<'s> for Value<'s> {
    #[inline]
    fn from_arg(cx: &Scope<'s>, position: usize) -> Result<Value<'s>> {
        let value = cx.state().arg(position);
        value
            .map(|value| cx.root(value))
            .ok_or_else(|| cx.arg_error(position, "value expected"))
    }
}

/// The truth of any value, or false if there is none.
impl<'s> FromArg<'s> for bool {
    #[inline]
    fn from_arg(cx: &Scope<'s>, position: usize) -> Result<bool> {
        Ok(cx.packed_arg(position).is_truthy())
    }
}

/// `None` for nil or no value.
impl<'s, T: FromArg<'s>> FromArg<'s> for Option<T> {
    #[inline(always)]
    fn from_arg(cx: &Scope<'s>, position: usize) -> Result<Option<T>> {
        if cx.packed_arg(position).is_nil() {
            Ok(None)
        } else {
            T::from_arg(cx, position).map(Some)
        }
    }
}

/// A number, or a string that spells one.
impl<'s> FromArg<'s> for Number {
    #[inline(always)]
    fn from_arg(cx: &Scope<'s>, position: usize) -> Result<Number> {
        cx.packed_arg(position)
            .as_number()
            .map_or_else(|| spelt_number(cx, position), Ok)
    }
}

#[cold]
fn spelt_number(cx: &Scope<'_>, position: usize) -> Result<Number> {
    cx.arg(position)
        .to_number()
        .ok_or_else(|| cx.type_error(position, "number"))
}

impl<'s> FromArg<'s> for Int {
    #[inline(always)]
    fn from_arg(cx: &Scope<'s>, position: usize) -> Result<Int> {
        let whole = Number::from_arg(cx, position)?.to_int();
        whole.ok_or_else(|| cx.arg_error(position, "number has no integer representation"))
    }
}

impl<'s> FromArg<'s> for Float {
    #[inline(always)]
    fn from_arg(cx: &Scope<'s>, position: usize) -> Result<Float> {
        Number::from_arg(cx, position).map(Number::to_float)
    }
}

/// A string, or a number as text.
impl<'s> FromArg<'s> for Str<'s> {
    #[inline(always)]
    fn from_arg(cx: &Scope<'s>, position: usize) -> Result<Str<'s>> {
        match cx.packed_arg(position).as_str() {
            Some(string) => Ok(Str(Rooted::new(cx.rooted(|_| Ok(string))?, cx.owner()))),
            None => number_as_text(cx, position),
        }
    }
}

#[cold]
fn number_as_text<'s>(cx: &Scope<'s>, position: usize) -> Result<Str<'s>> {
    let number = cx
        .packed_arg(position)
        .as_number()
        .ok_or_else(|| cx.type_error(position, "string"))?;
    cx.number_to_str(number)
}

macro_rules! from_variant {
    ($($type:ty: $variant:ident $name:literal;)*) => {$(
        impl<'s> FromArg<'s> for $type {
            #[inline(always)]
            fn from_arg(cx: &Scope<'s>, position: usize) -> Result<$type> {
                match cx.arg(position) {
                    Value::$variant(value) => Ok(value),
                    _ => Err(cx.type_error(position, $name)),
                }
            }
        }
    )*};
}

from_variant! {
    Table<'s>: Table "table";
    Function<'s>: Function "function";
    Thread<'s>: Thread "thread";
    Userdata<'s>: Userdata "userdata";
    Array<'s>: Array "array";
    Vec2: Vec2 "vec2";
    Vec3A: Vec3 "vec3";
    Vec4: Vec4 "vec4";
}

impl<'s, T: FromArg<'s>> FromArgs<'s> for T {
    #[inline(always)]
    fn from_args(cx: &Scope<'s>) -> Result<T> {
        T::from_arg(cx, 1)
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt)*))*) => {$(
        impl<'s, $($type: IntoValue<'s>),*> IntoValues<'s> for ($($type,)*) {
            #[inline(always)]
            fn push_all(self, _cx: &Scope<'s>) -> Result<()> {
                $(_cx.push(self.$index)?;)*
                Ok(())
            }
        }

        impl<'s, $($type: FromArg<'s>),*> FromArgs<'s> for ($($type,)*) {
            #[inline(always)]
            fn from_args(_cx: &Scope<'s>) -> Result<Self> {
                Ok(($($type::from_arg(_cx, $index + 1)?,)*))
            }
        }
    )*};
}

tuples!(() (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5));
