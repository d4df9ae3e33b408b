//! Quaternions and matrices.

use std::fmt;
use std::marker::PhantomData;

use glam::{Mat3, Mat3A, Mat4, Quat};

use super::value::{Owner, Rooted};
use super::{FromArg, IntoValue, Scope, Value};
use crate::error::Result;
use crate::raw::{self, Gc, TransformType};

/// A quaternion or matrix in a VM. glam's own types convert to values and from arguments.
#[derive(Clone, Copy)]
pub struct Transform<'s, T>(
    pub(super) Rooted<'s, Gc<raw::Transform>>,
    pub(super) PhantomData<T>,
);

impl<'s, T> Transform<'s, T> {
    #[inline(always)]
    pub(super) fn new(raw: Gc<raw::Transform>, owner: Owner) -> Transform<'s, T> {
        Transform(Rooted::new(raw, owner), PhantomData)
    }

    /// The lanes: `x`, `y`, `z` and `w`, or a matrix's column by column.
    #[inline]
    pub fn lanes(self) -> &'s [f32] {
        self.0.raw.lanes()
    }
}

impl<T: Copy> fmt::Debug for Transform<'_, T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lanes().fmt(out)
    }
}

macro_rules! transforms {
    ($($type:ident $name:literal;)*) => {$(
        impl Transform<'_, $type> {
            #[inline]
            pub fn get(self) -> $type {
                $type::from_lanes(self.lanes())
            }
        }

        impl<'s> IntoValue<'s> for $type {
            #[inline]
            fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
                let value = cx.rooted(|state| state.allocating(&[], |heap| heap.new_transform(self)))?;
                Ok(Value::borrowed(value, cx.owner()))
            }
        }

        impl<'s> FromArg<'s> for $type {
            #[inline]
            fn from_arg(cx: &Scope<'s>, position: usize) -> Result<$type> {
                let value = cx.packed_arg(position).as_transform_of();
                value.ok_or_else(|| cx.type_error(position, $name))
            }
        }
    )*};
}

transforms! {
    Quat "quat";
    Mat3A "mat3";
    Mat4 "mat4";
}

impl<'s> IntoValue<'s> for Mat3 {
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        Mat3A::from(self).into_value(cx)
    }
}

impl<'s> FromArg<'s> for Mat3 {
    fn from_arg(cx: &Scope<'s>, position: usize) -> Result<Mat3> {
        Mat3A::from_arg(cx, position).map(Mat3::from)
    }
}
