//! Arguments and results in the forms that glam takes and gives them.

use glam::{Mat3, Mat3A, Mat4, Quat, Vec2, Vec3, Vec3A, Vec4};
use perilune_bytecode::number::float_to_lane;
use perilune_vm::library::*;
use perilune_vm::{Float, Result, Scope, Value};

pub(crate) trait Argument: Sized {
    fn read(cx: &Scope, position: usize) -> Result<Self>;
}

pub(crate) trait Output {
    fn push(self, cx: &Scope) -> Result<()>;
}

impl Argument for f32 {
    #[inline]
    fn read(cx: &Scope, position: usize) -> Result<Self> {
        cx.check(position).map(float_to_lane)
    }
}

impl Output for f32 {
    #[inline]
    fn push(self, cx: &Scope) -> Result<()> {
        cx.push(Float::from(self))
    }
}

impl Argument for Vec3 {
    #[inline]
    fn read(cx: &Scope, position: usize) -> Result<Self> {
        Vec3A::read(cx, position).map(Vec3::from)
    }
}

impl Output for Vec3 {
    #[inline]
    fn push(self, cx: &Scope) -> Result<()> {
        cx.push(Vec3A::from(self))
    }
}

impl<const LANES: usize> Output for [f32; LANES] {
    fn push(self, cx: &Scope) -> Result<()> {
        self.into_iter().try_for_each(|lane| lane.push(cx))
    }
}

impl<A: Output, B: Output> Output for (A, B) {
    fn push(self, cx: &Scope) -> Result<()> {
        self.0.push(cx)?;
        self.1.push(cx)
    }
}

impl<A: Output, B: Output, C: Output> Output for (A, B, C) {
    fn push(self, cx: &Scope) -> Result<()> {
        ((self.0, self.1), self.2).push(cx)
    }
}

/// The types that the VM converts as they are.
macro_rules! as_they_are {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            #[inline]
            fn read(cx: &Scope, position: usize) -> Result<Self> {
                cx.check(position)
            }
        }

        impl Output for $type {
            #[inline]
            fn push(self, cx: &Scope) -> Result<()> {
                cx.push(self)
            }
        }
    )*};
}

as_they_are!(
    bool,
    Vec2,
    Vec3A,
    Vec4,
    Quat,
    Mat3,
    Mat3A,
    Mat4,
    Option<Mat3A>,
    Option<Mat4>
);

/// A vector, or a number that stands for one with that in every lane.
pub(crate) struct Bound<V>(pub V);

macro_rules! bounds {
    ($($vector:ident)*) => {$(
        impl Argument for Bound<$vector> {
            #[inline]
            fn read(cx: &Scope, position: usize) -> Result<Self> {
                match cx.arg(position) {
                    Value::Int(_) | Value::Float(_) => f32::read(cx, position).map($vector::splat),
                    _ => cx.check(position),
                }
                .map(Bound)
            }
        }
    )*};
}

bounds!(Vec2 Vec3A Vec4);
