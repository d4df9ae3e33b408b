//! Values as Rust code sees them.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use glam::{Mat3A, Mat4, Quat, Vec2, Vec3A, Vec4};
use perilune_bytecode::number::Number;
use perilune_bytecode::{Float, Int, number};

use super::{Array, Function, Opaque, Ref, Scope, Table, Thread, Transform, Userdata};
use crate::error::{Error, ErrorKind, Result};
use crate::object;
use crate::object::{Gc, Packed, Unpacked};
use crate::state::Owner;

/// An object that a scope of its owner keeps alive for `'s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rooted<'s, T> {
    pub raw: T,
    owner: Owner,
    lifetime: PhantomData<&'s *const ()>,
}

impl<'s, T: Copy> Rooted<'s, T> {
    #[inline(always)]
    pub fn new(raw: T, owner: Owner) -> Rooted<'s, T> {
        Rooted {
            raw,
            owner,
            lifetime: PhantomData,
        }
    }

    /// An object that this one keeps alive for good, whatever scripts and reloads do.
    pub fn sibling<U: Copy>(self, raw: U) -> Rooted<'s, U> {
        Rooted::new(raw, self.owner)
    }

    /// The object, for use with the VM of `cx`.
    #[inline(always)]
    pub fn within(self, cx: &Scope<'_>) -> Result<T> {
        if self.owner == cx.owner() {
            Ok(self.raw)
        } else {
            Err(foreign_value())
        }
    }
}

#[cold]
pub(crate) fn foreign_value() -> Error {
    Error::new(ErrorKind::Runtime, "value belongs to another VM")
}

/// A script value, valid for the scope `'s`. `==` is Lua's `rawequal`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub enum Value<'s> {
    #[default]
    Nil,
    Bool(bool),
    Int(Int),
    Float(Float),
    Str(Str<'s>),
    Table(Table<'s>),
    Function(Function<'s>),
    Thread(Thread<'s>),
    Userdata(Userdata<'s>),
    LightUserdata(usize),
    Opaque(Opaque<'s>),
    Vec2(Vec2),
    Vec3(Vec3A),
    Vec4(Vec4),
    Quat(Transform<'s, Quat>),
    Mat3(Transform<'s, Mat3A>),
    Mat4(Transform<'s, Mat4>),
    Array(Array<'s>),
    Ref(Ref<'s>),
}

impl<'s> Value<'s> {
    /// The caller sees to it that the value is rooted.
    #[inline(always)]
    pub(crate) fn borrowed(value: Packed, owner: Owner) -> Value<'s> {
        match value.unpack() {
            Unpacked::Nil => Value::Nil,
            Unpacked::Bool(value) => Value::Bool(value),
            Unpacked::Int(value) => Value::Int(value),
            Unpacked::Float(value) => Value::Float(value),
            Unpacked::Light(bits) => Value::LightUserdata(bits as usize),
            Unpacked::Str(string) => Value::Str(Str(Rooted::new(string, owner))),
            Unpacked::Table(table) => Value::Table(Table(Rooted::new(table, owner))),
            Unpacked::Userdata(userdata) => Value::Userdata(Userdata(Rooted::new(userdata, owner))),
            Unpacked::Thread(thread) => Value::Thread(Thread(Rooted::new(thread, owner))),
            Unpacked::Function => Value::Function(Function(Rooted::new(value, owner))),
            Unpacked::Opaque => Value::Opaque(Opaque(Rooted::new(value, owner))),
            Unpacked::Ref => Value::Ref(Ref(Rooted::new(value, owner))),
            Unpacked::Vec2(value) => Value::Vec2(value),
            Unpacked::Vec3(value) => Value::Vec3(value),
            Unpacked::Vec4(value) => Value::Vec4(value),
            Unpacked::Quat(value) => Value::Quat(Transform::new(value, owner)),
            Unpacked::Mat3(value) => Value::Mat3(Transform::new(value, owner)),
            Unpacked::Mat4(value) => Value::Mat4(Transform::new(value, owner)),
            Unpacked::Array(array) => Value::Array(Array(Rooted::new(array, owner))),
        }
    }

    /// The packed value, and its owner if it has one.
    #[inline(always)]
    fn parts(self) -> (Packed, Option<Owner>) {
        match self {
            Value::Nil => (Packed::NIL, None),
            Value::Bool(value) => (Packed::bool(value), None),
            Value::Int(value) => (Packed::int(value), None),
            Value::Float(value) => (Packed::float(value), None),
            Value::LightUserdata(bits) => (Packed::light(bits as u64), None),
            Value::Vec2(value) => (Packed::vec2(value), None),
            Value::Vec3(value) => (Packed::vec3(value), None),
            Value::Vec4(value) => (Packed::vec4(value), None),
            Value::Quat(Transform(it, _))
            | Value::Mat3(Transform(it, _))
            | Value::Mat4(Transform(it, _)) => (it.raw.into(), Some(it.owner)),
            Value::Array(Array(it)) => (it.raw.into(), Some(it.owner)),
            Value::Str(Str(it)) => (it.raw.into(), Some(it.owner)),
            Value::Table(Table(it)) => (it.raw.into(), Some(it.owner)),
            Value::Function(Function(it)) | Value::Ref(Ref(it)) | Value::Opaque(Opaque(it)) => {
                (it.raw, Some(it.owner))
            }
            Value::Thread(Thread(it)) => (it.raw.into(), Some(it.owner)),
            Value::Userdata(Userdata(it)) => (it.raw.into(), Some(it.owner)),
        }
    }

    /// The value, for use with the VM of `cx`.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub(crate) fn within(self, cx: &Scope<'_>) -> Result<Packed> {
        match self.parts() {
            (_, Some(owner)) if owner != cx.owner() => Err(foreign_value()),
            (value, _) => Ok(value),
        }
    }

    /// What `type` returns.
    pub fn type_name(self) -> &'static str {
        self.parts().0.type_name()
    }

    /// Whether it is nil.
    #[inline]
    pub fn is_nil(self) -> bool {
        matches!(self, Value::Nil)
    }

    /// Whether it is neither nil nor false.
    #[inline]
    pub fn is_truthy(self) -> bool {
        !matches!(self, Value::Nil | Value::Bool(false))
    }

    /// The number that this is, or that this string spells.
    #[inline]
    pub fn to_number(self) -> Option<Number> {
        match self {
            Value::Int(value) => Some(Number::Int(value)),
            Value::Float(value) => Some(Number::Float(value)),
            Value::Str(text) => number::parse(&text),
            _ => None,
        }
    }

    /// Like [`Value::to_number`], if that is a whole number within range.
    #[inline]
    pub fn to_int(self) -> Option<Int> {
        self.to_number()?.to_int()
    }

    /// Like [`Value::to_number`], as a float.
    #[inline]
    pub fn to_float(self) -> Option<Float> {
        self.to_number().map(Number::to_float)
    }

    /// The address that `%p` prints.
    pub fn address(self) -> Option<usize> {
        self.parts().0.address()
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.parts().0.raw_equal(other.parts().0)
    }
}

macro_rules! values_from {
    ($($type:ident)*) => {$(
        impl<'s> From<$type<'s>> for Value<'s> {
            #[inline(always)]
            fn from(object: $type<'s>) -> Value<'s> {
                Value::$type(object)
            }
        }
    )*};
}

values_from!(Str Table Function Thread Userdata Array);

/// A string: any bytes, not necessarily UTF-8.
#[derive(Clone, Copy, Eq)]
pub struct Str<'s>(pub(crate) Rooted<'s, Gc<object::Str>>);

impl PartialEq for Str<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.raw.has_text_of(other.0.raw)
    }
}

impl<'s> Str<'s> {
    /// The bytes, which last as long as the scope.
    #[inline(always)]
    pub fn as_bytes(self) -> &'s [u8] {
        self.0.raw.bytes()
    }

    /// The text, unless it is not UTF-8.
    pub fn to_str(self) -> Result<&'s str> {
        str::from_utf8(self.as_bytes()).map_err(|_| Error::conversion("string is not valid UTF-8"))
    }
}

impl Deref for Str<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl fmt::Debug for Str<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{}\"", self.escape_ascii())
    }
}

impl<'s> Scope<'s> {
    /// Keeps an object alive for the rest of the scope.
    #[inline(always)]
    pub(crate) fn root_object<T: Copy + Into<Packed>>(&self, object: T) -> Rooted<'s, T> {
        self.state().host.roots.push(object.into());
        Rooted::new(object, self.owner())
    }

    /// Keeps a value alive for the rest of the scope.
    #[inline(always)]
    pub(crate) fn root(&self, value: Packed) -> Value<'s> {
        if value.as_object().is_some() {
            self.state().host.roots.push(value);
        }
        Value::borrowed(value, self.owner())
    }
}
