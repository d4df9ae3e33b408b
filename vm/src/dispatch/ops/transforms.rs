//! The products of quaternions and matrices, and their library functions that run without a frame.
//!
//! Whatever makes a transform runs in a function of its own, which gives back only a pointer. A
//! matrix on a handler's stack could keep the handler from ending in a jump.

use std::marker::PhantomData;

use glam::{Mat4, Quat, Vec3, Vec3A};

use super::elements::try_store;
use super::{Argument, Inlined, Returned, op};
use crate::dispatch::{A, B, C, Cx, Op, Then};
use crate::geometry::{self, Apply};
use crate::object::{Exit, Gc, Packed, Transform, TransformType};
use crate::state::State;
use crate::steps::{self, Intrinsic};

/// `None` if it takes a collection.
#[inline(always)]
fn allocate(state: &mut State, value: impl TransformType) -> Option<Gc<Transform>> {
    if state.collection_is_due() {
        return None;
    }
    state.heap.new_transform(value).ok()?.as_transform()
}

#[inline(never)]
fn multiply<T: TransformType + Apply<T>>(
    state: &mut State,
    lhs: Gc<Transform>,
    rhs: Gc<Transform>,
) -> Option<Gc<Transform>> {
    allocate(state, lhs.get::<T>()?.apply(rhs.get::<T>()?))
}

#[cfg(jit)]
impl State {
    /// A product whose first factor is a transform, unless that takes an error or a collection. It owes steps.
    #[inline(always)]
    pub fn try_product(&mut self, lhs: Packed, rhs: Packed) -> Option<Packed> {
        use crate::object::Unpacked::{Mat3, Mat4 as Matrix, Quat as Rotation, Vec3, Vec4};
        let product = match (lhs.unpack(), rhs.unpack()) {
            (Rotation(a), Rotation(b)) => multiply::<Quat>(self, a, b)?.into(),
            (Mat3(a), Mat3(b)) => multiply::<glam::Mat3A>(self, a, b)?.into(),
            (Matrix(a), Matrix(b)) => multiply::<Mat4>(self, a, b)?.into(),
            (Rotation(a), Vec3(b)) => Packed::vec3(a.get::<Quat>()?.apply(b)),
            (Mat3(a), Vec3(b)) => Packed::vec3(a.get::<glam::Mat3A>()?.apply(b)),
            (Matrix(a), Vec4(b)) => Packed::vec4(a.get::<Mat4>()?.apply(b)),
            _ => return None,
        };
        self.heap
            .owe(steps::transform(lhs.as_transform()?.lanes().len()));
        Some(product)
    }
}

#[inline(always)]
fn transform_at<T: TransformType>(cx: &Cx, field: u8) -> Option<Gc<Transform>> {
    let transform = cx.get(field).as_transform()?;
    (transform.lanes().len() == T::LANES).then_some(transform)
}

#[inline(always)]
fn produce_paying<T: TransformType, K: Then>(cx: &mut Cx, product: Packed) -> Exit {
    cx.place(A).set(product);
    cx.next_paying::<K>(steps::transform(T::LANES))
}

/// `R[a] = R[b] * R[c]`, for two transforms of one type.
pub struct Compose<T>(PhantomData<T>);

impl<T: TransformType + Apply<T>> Op for Compose<T> {
    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        let (Some(lhs), Some(rhs)) = (transform_at::<T>(cx, B), transform_at::<T>(cx, C)) else {
            return cx.miss::<K>();
        };
        match multiply::<T>(cx.state_mut(), lhs, rhs) {
            Some(product) => produce_paying::<T, K>(cx, product.into()),
            None => cx.step::<K>(),
        }
    }
}

/// `R[a] = R[b] * R[c]`, for a `quat` or `mat3` and a `vec3`.
pub struct ApplyToVec3<T>(PhantomData<T>);

impl<T: TransformType + Apply<Vec3A>> Op for ApplyToVec3<T> {
    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        match (cx.get(B).as_transform_of::<T>(), cx.get_vec3(C)) {
            (Some(transform), Some(vector)) => {
                cx.place(A).set_vec3(transform.apply(vector));
                cx.next_paying::<K>(steps::transform(T::LANES))
            }
            _ => cx.miss::<K>(),
        }
    }
}

op! {
    /// `R[a] = R[b] * R[c]`, for a `mat4` and a `vec4`.
    ApplyToVec4(cx, K) {
        match (cx.get(B).as_transform_of::<Mat4>(), cx.get(C).as_vec4()) {
            (Some(matrix), Some(vector)) => produce_paying::<Mat4, K>(cx, Packed::vec4(matrix.apply(vector))),
            _ => cx.miss::<K>(),
        }
    }
}

/// `mat4.transform_point3`, or unless `POINT` `mat4.transform_vector3`.
pub struct Transform3<const POINT: bool>;

impl<const POINT: bool> Inlined for Transform3<POINT> {
    const ARITY: usize = 2;
    const STEPS: usize = if POINT {
        Intrinsic::TransformPoint3
    } else {
        Intrinsic::TransformVector3
    }
    .steps() as usize;

    #[inline(always)]
    fn apply(_: &mut Cx, args: &[impl Argument], _: bool) -> Option<Returned> {
        let [matrix, vector] = args else { return None };
        let (matrix, vector) = (mat4(matrix)?, vector.get_vec3()?);
        Some(Returned::Vec3(geometry::transform3::<POINT>(
            matrix, vector,
        )))
    }
}

/// `array.push` of one value.
pub struct Push;

impl Inlined for Push {
    #[inline(always)]
    fn apply(cx: &mut Cx, args: &[impl Argument], _: bool) -> Option<Returned> {
        let [array, value] = args else { return None };
        let array = array.get().as_array()?;
        try_store(cx.state_mut(), array, array.len(), value.get()).then_some(Returned::Nothing)
    }
}

#[inline(always)]
fn number(place: &impl Argument) -> Option<f32> {
    place.get().to_lane()
}

#[inline(always)]
fn vec3(place: &impl Argument) -> Option<Vec3> {
    place.get_vec3().map(Vec3::from)
}

#[inline(always)]
fn quat(place: &impl Argument) -> Option<Quat> {
    place.get().as_transform_of()
}

#[inline(always)]
fn mat4(place: &impl Argument) -> Option<Mat4> {
    place.get().as_transform_of()
}

/// Functions that give a transform. Each argument is named with the function that reads it.
macro_rules! makers {
    ($($name:ident($($arg:ident: $read:ident),*) $result:expr;)*) => {$(
        pub struct $name;

        impl Inlined for $name {
            const STEPS: usize = Intrinsic::$name.steps() as usize;

            #[inline(always)]
            fn apply(cx: &mut Cx, args: &[impl Argument], _: bool) -> Option<Returned> {
                #[inline(never)]
                fn make(state: &mut State, args: &[impl Argument]) -> Option<Gc<Transform>> {
                    let [$($arg),*] = args else { return None };
                    $(let $arg = $read($arg)?;)*
                    allocate(state, $result)
                }
                make(cx.state_mut(), args).map(|made| Returned::Value(made.into()))
            }
        }
    )*};
}

makers! {
    QuatIdentity() Quat::IDENTITY;
    QuatFromAxisAngle(axis: vec3, angle: number) geometry::quat_from_axis_angle(axis, angle);
    QuatInverse(rotation: quat) rotation.conjugate();
    QuatSlerp(from: quat, to: quat, fraction: number) geometry::slerp_quats::<false>(from, to, fraction);
    Mat4Identity() Mat4::IDENTITY;
    Mat4FromTranslation(translation: vec3) Mat4::from_translation(translation);
    Mat4FromRotationTranslation(rotation: quat, translation: vec3) geometry::pose(Vec3::ONE, rotation, translation);
    Mat4FromScaleRotationTranslation(scale: vec3, rotation: quat, translation: vec3) geometry::pose(scale, rotation, translation);
    Mat4Inverse(matrix: mat4) geometry::mat4_inverse(matrix);
}
