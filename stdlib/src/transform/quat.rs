//! The functions of quaternions, each a call of its namesake in glam if that works lane by lane.

use glam::{Mat3A, Quat, Vec3A, Vec4};
use perilune_vm::geometry::{self, Apply};
use perilune_vm::{Intrinsic, Native};

use super::{euler, function, rotations, shorthands};

shorthands!($ "quat", Quat);

pub(crate) static FUNCTIONS: &[Native] = &[
    Intrinsic::QuatIdentity.of(custom!(identity, |,| Quat::IDENTITY)),
    constructor!(from_xyzw(x, y, z, w)),
    constructor!(from_vec4(lanes)),
    Intrinsic::QuatFromAxisAngle.of(custom!(
        from_axis_angle(axis, angle) = geometry::quat_from_axis_angle
    )),
    custom!(from_scaled_axis(axis) = rotations::quat_from_scaled_axis),
    custom!(from_rotation_x, |angle| euler::quat_about(0, angle)),
    custom!(from_rotation_y, |angle| euler::quat_about(1, angle)),
    custom!(from_rotation_z, |angle| euler::quat_about(2, angle)),
    custom!(from_euler(order, first, second, third) = euler::to_quat),
    custom!(from_rotation_axes, |x, y, z| rotations::quat_from_mat3(
        Mat3A::from_cols(x, y, z)
    )),
    custom!(from_rotation_arc(from, to) = rotations::shortest_arc),
    custom!(from_rotation_arc_colinear(from, to) = rotations::colinear_arc),
    custom!(from_rotation_arc_2d(from, to) = rotations::flat_arc),
    custom!(from_mat3(matrix) = rotations::quat_from_mat3),
    custom!(from_mat4(matrix) = rotations::quat_from_mat4),
    custom!(to_axis_angle(this) = rotations::axis_and_angle),
    custom!(to_scaled_axis(this) = rotations::scaled_axis),
    custom!(to_euler(this, order) = rotations::quat_to_euler),
    method!(xyz()),
    method!(conjugate()),
    Intrinsic::QuatInverse.of(custom!(inverse(this) = Quat::conjugate)),
    custom!(dot(this, other) = geometry::quat_dot),
    custom!(length, |this: Quat| geometry::length(Vec4::from(this))),
    custom!(length_squared, |this: Quat| geometry::length_squared(
        Vec4::from(this)
    )),
    custom!(length_recip, |this: Quat| geometry::length_recip(
        Vec4::from(this)
    )),
    custom!(normalize, |this| normalize(this)),
    method!(is_finite()),
    method!(is_nan()),
    custom!(is_normalized, |this: Quat| geometry::is_normalized(
        Vec4::from(this)
    )),
    method!(is_near_identity()),
    custom!(angle_between(this, other) = rotations::angle_between),
    custom!(rotate_towards(this, target, angle) = rotations::rotate_towards),
    method!(abs_diff_eq(other, tolerance)),
    custom!(lerp(this, other, fraction) = rotations::lerp),
    Intrinsic::QuatSlerp.of(custom!(
        slerp(this, other, fraction) = geometry::slerp_quats::<false>
    )),
    custom!(slerp_long(this, other, fraction) = geometry::slerp_quats::<true>),
    custom!(mul_quat, |this: Quat, other: Quat| this.apply(other)),
    custom!(mul_vec3, |this: Quat, vector: Vec3A| this.apply(vector)),
    custom!(with_x, |this: Quat, x| Quat::from_vec4(
        Vec4::from(this).with_x(x)
    )),
    custom!(with_y, |this: Quat, y| Quat::from_vec4(
        Vec4::from(this).with_y(y)
    )),
    custom!(with_z, |this: Quat, z| Quat::from_vec4(
        Vec4::from(this).with_z(z)
    )),
    custom!(with_w, |this: Quat, w| Quat::from_vec4(
        Vec4::from(this).with_w(w)
    )),
    custom!(unpack, |this: Quat| this.to_array()),
];

/// As for vectors, zero where the length is zero or not finite.
fn normalize(quat: Quat) -> Quat {
    let length = geometry::length(Vec4::from(quat));
    let factor = 1.0 / length;
    if factor.is_finite() && factor > 0.0 {
        quat / length
    } else {
        Quat::from_vec4(Vec4::ZERO)
    }
}
