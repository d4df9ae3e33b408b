//! Conversions between forms of a rotation, made to take axes and quaternions of any length.
//!
//! glam panics on those if the game turns on `glam-assert`. Lanes that are not finite give NaNs.

use glam::{Mat3A, Mat4, Quat, Vec2, Vec3, Vec3A, Vec4, Vec4Swizzles};
use perilune_vm::geometry::{
    Square, arc_cosine, blend_quats, cross, length, mat3_from_quat, quat_dot, quat_from_axis_angle,
    slerp_quats, unit_quat,
};

use super::euler::{self, Order};
use crate::vector::directions::Directions;

/// Rotations closer than this many radians count as one.
const NEGLIGIBLE_ANGLE: f32 = 1e-4;

const NO_ANGLES: (f32, f32, f32) = (f32::NAN, f32::NAN, f32::NAN);

/// The axes at length 1. One that is zero is taken to be at right angles to the others.
fn unit_axes(matrix: Mat3A) -> Option<Mat3A> {
    let axis = |index: usize| {
        let [own, next, last] = [0, 1, 2].map(|offset| matrix.col((index + offset) % 3));
        let across = cross(next, last).direction();
        own.unit_or(across.unwrap_or(Vec3A::AXES[index]))
    };
    Some(Mat3A::from_cols(axis(0)?, axis(1)?, axis(2)?))
}

pub(super) fn quat_from_mat3(matrix: Mat3A) -> Quat {
    unit_axes(matrix).map_or(Quat::NAN, |axes| Quat::from_mat3a(&axes))
}

pub(super) fn quat_from_mat4(matrix: Mat4) -> Quat {
    quat_from_mat3(Mat3A::from_mat4(matrix))
}

pub(super) fn quat_from_scaled_axis(axis: Vec3) -> Quat {
    match axis.length() {
        0.0 => Quat::IDENTITY,
        angle => quat_from_axis_angle(axis / angle, angle),
    }
}

pub(super) fn mat3_from_axis_angle(axis: Vec3, angle: f32) -> Mat3A {
    match axis.unit_or(Vec3::ZERO) {
        Some(Vec3::ZERO) => Mat3A::IDENTITY,
        Some(axis) => mat3_from_quat(quat_from_axis_angle(axis, angle)),
        None => Mat3A::NAN,
    }
}

pub(super) fn quat_to_euler(rotation: Quat, order: Order) -> (f32, f32, f32) {
    unit_quat(rotation).map_or(NO_ANGLES, |rotation| {
        euler::of_mat3(mat3_from_quat(rotation), order)
    })
}

pub(super) fn mat3_to_euler(matrix: Mat3A, order: Order) -> (f32, f32, f32) {
    unit_axes(matrix).map_or(NO_ANGLES, |axes| euler::of_mat3(axes, order))
}

/// The scale, rotation and translation. A mirror image has a negative scale along x.
pub(super) fn decompose(matrix: Mat4) -> (Vec3, Quat, Vec3) {
    let axes = Mat3A::from_mat4(matrix);
    let sign = if axes.volume() < 0.0 { -1.0 } else { 1.0 };
    let scale = Vec3::from_array([0, 1, 2].map(|index| length(axes.col(index))))
        * Vec3::new(sign, 1.0, 1.0);
    let [x, y, z] = [0, 1, 2].map(|index| match scale[index].recip() {
        factor if factor.is_normal() => axes.col(index) * factor,
        _ => axes.col(index) * scale[index].signum(),
    });
    let rotation = quat_from_mat3(Mat3A::from_cols(x, y, z));
    (scale, rotation, matrix.w_axis.xyz())
}

/// There is no turning from or to zero.
fn arc<V: Directions + Default + PartialEq>(from: V, to: V, between: fn(V, V) -> Quat) -> Quat {
    match (from.unit_or(V::default()), to.unit_or(V::default())) {
        (Some(from), Some(to)) if from == V::default() || to == V::default() => Quat::IDENTITY,
        (Some(from), Some(to)) => between(from, to),
        _ => Quat::NAN,
    }
}

fn unit_arc(from: Vec3, to: Vec3) -> Quat {
    const IN_LINE: f32 = 1.0 - 2.0 * f32::EPSILON;
    match from.dot(to) {
        cosine if cosine > IN_LINE => Quat::IDENTITY,
        cosine if cosine < -IN_LINE => {
            quat_from_axis_angle(from.any_orthonormal_vector(), std::f32::consts::PI)
        }
        cosine => {
            let halfway = from.cross(to).extend(1.0 + cosine);
            Quat::from_vec4(halfway / length(halfway))
        }
    }
}

/// What turns nothing has the axis x.
pub(super) fn axis_and_angle(rotation: Quat) -> (Vec3, f32) {
    match length(rotation.xyz()) {
        sine if sine >= 1e-8 => (rotation.xyz() / sine, 2.0 * libm::atan2f(sine, rotation.w)),
        _ => (Vec3::X, 0.0),
    }
}

pub(super) fn scaled_axis(rotation: Quat) -> Vec3 {
    let (axis, angle) = axis_and_angle(rotation);
    axis * angle
}

pub(super) fn shortest_arc(from: Vec3, to: Vec3) -> Quat {
    arc(from, to, unit_arc)
}

pub(super) fn colinear_arc(from: Vec3, to: Vec3) -> Quat {
    arc(from, to, |from, to| {
        unit_arc(from, if from.dot(to) < 0.0 { -to } else { to })
    })
}

pub(super) fn flat_arc(from: Vec2, to: Vec2) -> Quat {
    arc(from, to, Quat::from_rotation_arc_2d)
}

pub(super) fn angle_between(from: Quat, to: Quat) -> f32 {
    let both = unit_quat(from).zip(unit_quat(to));
    both.map_or(f32::NAN, |(from, to)| {
        arc_cosine(quat_dot(from, to).abs()) * 2.0
    })
}

pub(super) fn lerp(from: Quat, to: Quat, fraction: f32) -> Quat {
    let both = unit_quat(from).zip(unit_quat(to));
    both.map_or(Quat::NAN, |(from, to)| {
        blend_quats(from, to * quat_dot(from, to).signum(), fraction)
    })
}

/// A negative limit turns away, at most until the two are half a turn apart.
pub(super) fn rotate_towards(from: Quat, to: Quat, limit: f32) -> Quat {
    let (Some(from), Some(mut goal)) = (unit_quat(from), unit_quat(to)) else {
        return Quat::NAN;
    };
    if limit < 0.0 && angle_between(from, goal) > NEGLIGIBLE_ANGLE {
        let away = Vec4::from(from - goal * quat_dot(from, goal));
        goal = away.direction().map_or(from, Quat::from_vec4);
    }
    match angle_between(from, goal) {
        ..=NEGLIGIBLE_ANGLE => goal,
        apart => slerp_quats::<false>(from, goal, (limit.abs() / apart).clamp(0.0, 1.0)),
    }
}
