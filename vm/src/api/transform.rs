//! Quaternions and matrices.

use std::fmt;
use std::marker::PhantomData;

use glam::{Mat3A, Mat4, Quat};

use super::value::Rooted;
use super::{Scope, Value};
use crate::error::Result;
use crate::object;
use crate::object::{Gc, TransformType};
use crate::state::Owner;

/// A quaternion or matrix in a VM. glam's own types convert to values and from arguments.
#[derive(Clone, Copy)]
pub struct Transform<'s, T>(
    pub(crate) Rooted<'s, Gc<object::Transform>>,
    pub(crate) PhantomData<T>,
);

impl<'s, T> Transform<'s, T> {
    #[inline(always)]
    pub(crate) fn new(raw: Gc<object::Transform>, owner: Owner) -> Transform<'s, T> {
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
    ($($type:ident)*) => {$(
        impl Transform<'_, $type> {
            /// The value as glam's type.
            #[inline]
            pub fn get(self) -> $type {
                $type::from_lanes(self.lanes())
            }
        }
    )*};
}

transforms!(Quat Mat3A Mat4);

impl<'s> Scope<'s> {
    #[inline]
    pub(crate) fn transform(&self, lanes: impl TransformType) -> Result<Value<'s>> {
        let value = self.rooted(|state| state.allocating(&[], |heap| heap.new_transform(lanes)))?;
        Ok(Value::borrowed(value, self.owner()))
    }
}
