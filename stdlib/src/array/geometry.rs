//! `transform_points` and `transform_vectors`: one transform applied to every element, in place.

use glam::{Mat4, Vec3A, Vec4, Vec4Swizzles};
use perilune_vm::geometry::{Apply, transform3};
use perilune_vm::library::*;
use perilune_vm::{Array, Elements, Result, Scope, TypeKind, Value};

use super::{borrowed, charge, mismatch, plain_kind, unsuitable};
use crate::transform::matrix::transform2;

#[inline(always)]
fn map<V: From<[f32; LANES]> + Into<[f32; LANES]>, const LANES: usize>(
    lanes: &mut [f32],
    change: impl Fn(V) -> V,
) {
    for element in lanes.as_chunks_mut().0 {
        *element = change(V::from(*element)).into();
    }
}

/// Four `vec3` fill three SIMD registers, which hold `xyzx`, `yzxy` and `zxyz`. With the matrix's
/// columns arranged likewise, no lane is wasted and each gets the same operations as in `transform3`.
fn transform_vec3s<const POINTS: bool>(lanes: &mut [f32], matrix: Mat4) {
    let columns = [matrix.x_axis, matrix.y_axis, matrix.z_axis, matrix.w_axis];
    let arranged = [Vec4::xyzx, Vec4::yzxy, Vec4::zxyz].map(|arrange| columns.map(arrange));
    let (groups, rest) = lanes.as_chunks_mut::<12>();
    for group in groups {
        // A register covers parts of two elements, whose like lanes are three apart.
        let results = [
            combine::<POINTS>(arranged[0], &group[0..], Vec4::xxxw),
            combine::<POINTS>(arranged[1], &group[3..], Vec4::xxww),
            combine::<POINTS>(arranged[2], &group[6..], Vec4::xwww),
        ];
        for (to, result) in group.as_chunks_mut().0.iter_mut().zip(results) {
            *to = result.to_array();
        }
    }
    map(rest, |vector| transform3::<POINTS>(matrix, vector));
}

/// One register of results, from the two elements that `pair` starts with.
#[inline(always)]
fn combine<const POINTS: bool>(
    [x, y, z, translation]: [Vec4; 4],
    pair: &[f32],
    spread: impl Fn(Vec4) -> Vec4,
) -> Vec4 {
    let lane = |index: usize| spread(Vec4::from_slice(&pair[index..]));
    let turned = x * lane(0) + y * lane(1) + z * lane(2);
    if POINTS { turned + translation } else { turned }
}

/// Unless `POINTS`, the elements are directions, which a translation leaves alone.
pub(super) fn transform<'s, const POINTS: bool>(
    cx: &Scope<'s>,
    array: Array<'s>,
) -> Result<Array<'s>> {
    let wanted = match plain_kind(array) {
        Some(TypeKind::Vec2) => "mat3",
        Some(TypeKind::Vec3) => "mat4, mat3 or quat",
        Some(TypeKind::Vec4) => "mat4",
        _ => return Err(unsuitable(cx, array, "transform", "vectors")),
    };
    // Each lane takes several products, which some processors are slow at if it is denormal.
    charge(cx, array, array.len().saturating_mul(3))?;
    let Some(Elements::Lanes(mut lanes)) = array.elements() else {
        return Err(borrowed(cx));
    };
    match (array.kind(), cx.arg(2)) {
        (TypeKind::Vec2, Value::Mat3(matrix)) => {
            let matrix = matrix.get();
            map(&mut lanes, |vector| transform2::<POINTS>(matrix, vector));
        }
        (TypeKind::Vec3, Value::Mat4(matrix)) => {
            transform_vec3s::<POINTS>(&mut lanes, matrix.get());
        }
        (TypeKind::Vec3, Value::Mat3(matrix)) => {
            let matrix = matrix.get();
            map(&mut lanes, |vector: Vec3A| matrix.apply(vector));
        }
        (TypeKind::Vec3, Value::Quat(rotation)) => {
            let rotation = rotation.get();
            map(&mut lanes, |vector: Vec3A| rotation.apply(vector));
        }
        (TypeKind::Vec4, Value::Mat4(matrix)) => {
            let matrix = matrix.get();
            map(&mut lanes, |vector: Vec4| matrix.apply(vector));
        }
        _ => return Err(mismatch(cx, 2, wanted.as_bytes())),
    }
    Ok(array)
}
