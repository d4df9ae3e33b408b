//! `transform_points` and `transform_vectors`: one transform applied to every element, in place.

use glam::{Vec2, Vec3, Vec3A, Vec4};
use perilune_vm::{Array, Elements, Result, Scope, TypeKind, Value};

use super::{borrowed, charge, mismatch, plain_kind, unsuitable};

#[inline(always)]
fn map<V: From<[f32; LANES]> + Into<[f32; LANES]>, const LANES: usize>(
    lanes: &mut [f32],
    change: impl Fn(V) -> V,
) {
    for element in lanes.as_chunks_mut().0 {
        *element = change(V::from(*element)).into();
    }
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
    charge(cx, array, array.len())?;
    let Some(Elements::Lanes(mut lanes)) = array.elements() else {
        return Err(borrowed(cx));
    };
    match (array.kind(), cx.arg(2)) {
        (TypeKind::Vec2, Value::Mat3(matrix)) => {
            let matrix = matrix.get();
            map(&mut lanes, |vector: Vec2| {
                if POINTS {
                    matrix.transform_point2(vector)
                } else {
                    matrix.transform_vector2(vector)
                }
            });
        }
        (TypeKind::Vec3, Value::Mat4(matrix)) => {
            let matrix = matrix.get();
            map(&mut lanes, |vector: Vec3| {
                if POINTS {
                    matrix.transform_point3(vector)
                } else {
                    matrix.transform_vector3(vector)
                }
            });
        }
        (TypeKind::Vec3, Value::Mat3(matrix)) => {
            let matrix = matrix.get();
            map(&mut lanes, |vector: Vec3A| matrix * vector);
        }
        (TypeKind::Vec3, Value::Quat(rotation)) => {
            let rotation = rotation.get();
            map(&mut lanes, |vector: Vec3A| rotation * vector);
        }
        (TypeKind::Vec4, Value::Mat4(matrix)) => {
            let matrix = matrix.get();
            map(&mut lanes, |vector: Vec4| matrix * vector);
        }
        _ => return Err(mismatch(cx, 2, wanted.as_bytes())),
    }
    Ok(array)
}
