//! The functions of quaternions, each a call of its namesake in glam unless that has a precondition.

use glam::{Mat3A, Quat, Vec3A, Vec4};
use perilune_vm::geometry::{self, Apply};
use perilune_vm::{Intrinsic, Native};

use super::{function, rotations, shorthands};

shorthands!($ "quat", Quat);

pub(super) static FUNCTIONS: &[Native] = &[
    Intrinsic::QuatIdentity.of(custom!(identity, |,| Quat::IDENTITY)),
    constructor!(from_xyzw(x, y, z, w)),
    constructor!(from_vec4(lanes)),
    Intrinsic::QuatFromAxisAngle.of(custom!(
        from_axis_angle(axis, angle) = geometry::quat_from_axis_angle
    )),
    custom!(from_scaled_axis(axis) = rotations::quat_from_scaled_axis),
    constructor!(from_rotation_x(angle)),
    constructor!(from_rotation_y(angle)),
    constructor!(from_rotation_z(angle)),
    constructor!(from_euler(order, first, second, third)),
    custom!(from_rotation_axes, |x, y, z| rotations::quat_from_mat3(
        Mat3A::from_cols(x, y, z)
    )),
    custom!(from_rotation_arc(from, to) = rotations::shortest_arc),
    custom!(from_rotation_arc_colinear(from, to) = rotations::colinear_arc),
    custom!(from_rotation_arc_2d(from, to) = rotations::flat_arc),
    custom!(from_mat3(matrix) = rotations::quat_from_mat3),
    custom!(from_mat4(matrix) = rotations::quat_from_mat4),
    method!(to_axis_angle()),
    method!(to_scaled_axis()),
    custom!(to_euler(this, order) = rotations::quat_to_euler),
    method!(xyz()),
    method!(conjugate()),
    Intrinsic::QuatInverse.of(custom!(inverse(this) = Quat::conjugate)),
    method!(dot(other)),
    method!(length()),
    method!(length_squared()),
    method!(length_recip()),
    custom!(normalize, |this| normalize(this)),
    method!(is_finite()),
    method!(is_nan()),
    method!(is_normalized()),
    method!(is_near_identity()),
    custom!(angle_between(this, other) = rotations::angle_between),
    custom!(rotate_towards(this, target, angle) = rotations::rotate_towards),
    method!(abs_diff_eq(other, tolerance)),
    custom!(lerp(this, other, fraction) = rotations::lerp),
    Intrinsic::QuatSlerp.of(custom!(
        slerp(this, other, fraction) = geometry::slerp_quats::<false>
    )),
    custom!(slerp_long(this, other, fraction) = geometry::slerp_quats::<true>),
    method!(mul_quat(other)),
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
    let factor = quat.length_recip();
    if factor.is_finite() && factor > 0.0 {
        quat / quat.length()
    } else {
        Quat::from_vec4(Vec4::ZERO)
    }
}
