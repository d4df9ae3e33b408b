//! Conversions from script values to Rust types.

use glam::{Vec2, Vec3, Vec3A, Vec4};
use perilune_bytecode::number::Number;

use super::value::Rooted;
use super::{Array, Function, Handle, IntoValue, Ref, Scope, Str, Table, Thread, Userdata, Value};
use crate::error::{Error, ErrorKind, Result};

/// A Rust type that one script value converts to.
pub trait FromValue<'s>: Sized {
    /// Converts. [`Scope::conversion_error`] makes the usual error.
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self>;

    /// The type as the Lua language server spells it.
    fn annotation() -> String {
        "any".into()
    }

    /// False if the value would convert only by coercion, or not at all. [`Either`] prefers a
    /// type for which it is true.
    fn is_natural(_: Value<'s>) -> bool {
        true
    }

    /// A quicker way for a numeric type, which gives what `from_value` would, or `None`.
    #[inline(always)]
    fn from_number(_: Number) -> Option<Self> {
        None
    }

    /// Converts an argument of the running host function, counting from 1. The default suits any type.
    #[inline(always)]
    fn from_position(cx: &Scope<'s>, position: usize) -> Result<Self> {
        convert_argument(cx, position)
    }
}

#[inline(always)]
fn convert_argument<'s, T: FromValue<'s>>(cx: &Scope<'s>, position: usize) -> Result<T> {
    T::from_value(cx.arg(position), cx).map_err(|error| cx.blame_argument(position, error))
}

/// What is left when the quick case of a conversion has failed.
#[cold]
#[inline(never)]
pub(crate) fn coerce_argument<'s, T: FromValue<'s>>(cx: &Scope<'s>, position: usize) -> Result<T> {
    convert_argument(cx, position)
}

impl<'s> Scope<'s> {
    /// "T expected, got U", of the kind [`ErrorKind::Conversion`].
    #[cold]
    pub fn conversion_error(&self, expected: &str, value: Value<'s>) -> Error {
        let given = match value.within(self) {
            Ok(value) if value.as_light().is_some() => b"light userdata".to_vec(),
            Ok(value) => self.state().type_name(value),
            Err(foreign) => return foreign,
        };
        Error::conversion([expected.as_bytes(), b" expected, got ", &given].concat())
    }

    /// Turns a conversion error into Lua's "bad argument".
    #[cold]
    pub(crate) fn blame_argument(&self, position: usize, error: Error) -> Error {
        if error.kind() != ErrorKind::Conversion {
            return error;
        }
        let blamed = match error.message().strip_suffix(b"got nil") {
            Some(start) if position > self.arg_count() => {
                self.arg_error(position, [start, b"got no value"].concat())
            }
            _ => self.arg_error(position, error.message()),
        };
        blamed.in_place_of(error)
    }
}

/// Any value. As an argument, it must be there.
impl<'s> FromValue<'s> for Value<'s> {
    #[inline]
    fn from_value(value: Value<'s>, _: &Scope<'s>) -> Result<Self> {
        Ok(value)
    }

    #[inline]
    fn from_position(cx: &Scope<'s>, position: usize) -> Result<Self> {
        let value = cx.state().arg(position);
        value
            .map(|value| cx.root(value))
            .ok_or_else(|| cx.arg_error(position, "value expected"))
    }
}

/// Any value, kept.
impl<'s> FromValue<'s> for Handle {
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
        value.within(cx).map(|_| cx.keep(value))
    }
}

/// The truth of any value.
impl<'s> FromValue<'s> for bool {
    #[inline]
    fn from_value(value: Value<'s>, _: &Scope<'s>) -> Result<Self> {
        Ok(value.is_truthy())
    }

    fn annotation() -> String {
        "boolean".into()
    }

    fn is_natural(value: Value<'s>) -> bool {
        matches!(value, Value::Bool(_))
    }

    #[inline]
    fn from_position(cx: &Scope<'s>, position: usize) -> Result<Self> {
        Ok(cx.packed_arg(position).is_truthy())
    }
}

/// `None` for nil or no value.
impl<'s, T: FromValue<'s>> FromValue<'s> for Option<T> {
    #[inline]
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
        (!value.is_nil())
            .then(|| T::from_value(value, cx))
            .transpose()
    }

    fn annotation() -> String {
        T::annotation() + "?"
    }

    fn is_natural(value: Value<'s>) -> bool {
        value.is_nil() || T::is_natural(value)
    }

    #[inline(always)]
    fn from_position(cx: &Scope<'s>, position: usize) -> Result<Self> {
        if cx.packed_arg(position).is_nil() {
            Ok(None)
        } else {
            T::from_position(cx, position).map(Some)
        }
    }
}

/// Each takes a number, or a string that spells one.
macro_rules! numbers {
    ($($($type:ty),*: $name:literal, $quick:expr, $convert:expr;)*) => {$($(
        impl<'s> FromValue<'s> for $type {
            #[inline(always)]
            fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
                match cx.charged(value)?.to_number() {
                    Some(number) => $convert(number),
                    None => Err(cx.conversion_error("number", value)),
                }
            }

            fn annotation() -> String {
                $name.into()
            }

            fn is_natural(value: Value<'s>) -> bool {
                matches!(value, Value::Int(_) | Value::Float(_))
            }

            #[inline(always)]
            fn from_position(cx: &Scope<'s>, position: usize) -> Result<Self> {
                match cx.packed_arg(position).as_number().and_then(Self::from_number) {
                    Some(number) => Ok(number),
                    None => coerce_argument(cx, position),
                }
            }

            #[inline(always)]
            fn from_number(number: Number) -> Option<Self> {
                $quick(number)
            }
        }
    )*)*};
}

numbers! {
    Number: "number", Some, Ok;
    f32, f64: "number", |number: Number| Some(number.to_float() as Self), |number: Number| Ok(number.to_float() as Self);
    i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, i128, u128: "integer", |number| if let Number::Int(_) = number { whole(number).ok() } else { None }, |number| whole(number).map_err(Error::conversion);
}

#[inline(always)]
fn whole<T: TryFrom<perilune_bytecode::Int>>(number: Number) -> Result<T, &'static str> {
    let whole = number
        .to_int()
        .ok_or("number has no integer representation")?;
    T::try_from(whole).map_err(|_| "value out of range")
}

/// A string, or a number as text.
impl<'s> FromValue<'s> for Str<'s> {
    #[inline]
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
        match (value, value.within(cx)?.as_number()) {
            (Value::Str(text), _) => Ok(text),
            (_, Some(number)) => cx.number_to_str(number),
            _ => Err(cx.conversion_error("string", value)),
        }
    }

    fn annotation() -> String {
        "string".into()
    }

    fn is_natural(value: Value<'s>) -> bool {
        matches!(value, Value::Str(_))
    }

    #[inline(always)]
    fn from_position(cx: &Scope<'s>, position: usize) -> Result<Self> {
        match cx.packed_arg(position).as_str() {
            Some(string) => Ok(Str(Rooted::new(cx.rooted(|_| Ok(string))?, cx.owner()))),
            None => coerce_argument(cx, position),
        }
    }
}

/// The types that convert by way of another.
macro_rules! by_way_of {
    ($($type:ty: $via:ty => |$it:ident| $convert:expr;)*) => {$(
        impl<'s> FromValue<'s> for $type {
            #[inline]
            fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
                let $it = <$via>::from_value(value, cx)?;
                $convert
            }

            fn annotation() -> String {
                <$via as FromValue>::annotation()
            }

            fn is_natural(value: Value<'s>) -> bool {
                <$via>::is_natural(value)
            }
        }
    )*};
}

pub(super) use by_way_of;

by_way_of! {
    &'s [u8]: Str<'s> => |it| Ok(it.as_bytes());
    &'s str: Str<'s> => |it| it.to_str();
    String: &'s str => |it| Ok(it.into());
    Vec3: Vec3A => |it| Ok(it.into());
    glam::Mat3: glam::Mat3A => |it| Ok(it.into());
}

macro_rules! variants {
    ($($type:ty: $variant:ident $name:literal $(.$get:ident)?;)*) => {$(
        impl<'s> FromValue<'s> for $type {
            #[inline(always)]
            fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
                match value {
                    Value::$variant(value) => Ok(value$(.$get())?),
                    _ => Err(cx.conversion_error($name, value)),
                }
            }

            fn annotation() -> String {
                $name.into()
            }

            fn is_natural(value: Value<'s>) -> bool {
                matches!(value, Value::$variant(_))
            }
        }
    )*};
}

variants! {
    Table<'s>: Table "table";
    Function<'s>: Function "function";
    Thread<'s>: Thread "thread";
    Userdata<'s>: Userdata "userdata";
    Array<'s>: Array "array";
    Ref<'s>: Ref "ref";
    Vec2: Vec2 "vec2";
    Vec3A: Vec3 "vec3";
    Vec4: Vec4 "vec4";
    glam::Quat: Quat "quat" .get;
    glam::Mat3A: Mat3 "mat3" .get;
    glam::Mat4: Mat4 "mat4" .get;
}

/// A value of one of two types. One that needs no coercion is preferred, and then the left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Either<L, R> {
    /// The first type.
    Left(L),
    /// The second type.
    Right(R),
}

impl<'s, L: FromValue<'s>, R: FromValue<'s>> FromValue<'s> for Either<L, R> {
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
        let (left, right) = (L::is_natural(value), R::is_natural(value));
        let mut natural_failure = None;
        for is_left in if right && !left {
            [false, true]
        } else {
            [true, false]
        } {
            let (attempt, is_natural) = if is_left {
                (L::from_value(value, cx).map(Either::Left), left)
            } else {
                (R::from_value(value, cx).map(Either::Right), right)
            };
            match attempt {
                Err(error) if error.kind() == ErrorKind::Conversion => {
                    natural_failure = natural_failure.or(is_natural.then_some(error));
                }
                outcome => return outcome,
            }
        }
        let expected = || Self::annotation().replace('|', " or ");
        Err(natural_failure.unwrap_or_else(|| cx.conversion_error(&expected(), value)))
    }

    fn annotation() -> String {
        format!("{}|{}", L::annotation(), R::annotation())
    }

    fn is_natural(value: Value<'s>) -> bool {
        L::is_natural(value) || R::is_natural(value)
    }
}

impl<'s, L: IntoValue<'s>, R: IntoValue<'s>> IntoValue<'s> for Either<L, R> {
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        match self {
            Either::Left(value) => value.into_value(cx),
            Either::Right(value) => value.into_value(cx),
        }
    }

    fn annotation() -> String {
        format!("{}|{}", L::annotation(), R::annotation())
    }
}
