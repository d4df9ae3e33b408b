//! The functions of quaternions, each a call of its namesake in glam.

use glam::{Mat3A, Mat4, Quat, Vec3A, Vec4};
use perilune_vm::{Intrinsic, Native, geometry};

use super::{function, shorthands};

shorthands!($ "quat", Quat);

pub(super) static FUNCTIONS: &[Native] = &[
    custom!(identity, |,| Quat::IDENTITY).intrinsic(Intrinsic::QuatIdentity),
    constructor!(from_xyzw(x, y, z, w)),
    constructor!(from_vec4(lanes)),
    custom!(from_axis_angle(axis, angle) = geometry::quat_from_axis_angle)
        .intrinsic(Intrinsic::QuatFromAxisAngle),
    constructor!(from_scaled_axis(axis)),
    constructor!(from_rotation_x(angle)),
    constructor!(from_rotation_y(angle)),
    constructor!(from_rotation_z(angle)),
    constructor!(from_euler(order, first, second, third)),
    constructor!(from_rotation_axes(x, y, z)),
    constructor!(from_rotation_arc(from, to)),
    constructor!(from_rotation_arc_colinear(from, to)),
    constructor!(from_rotation_arc_2d(from, to)),
    custom!(from_mat3, |matrix: Mat3A| Quat::from_mat3a(&matrix)),
    custom!(from_mat4, |matrix: Mat4| Quat::from_mat4(&matrix)),
    method!(to_axis_angle()),
    method!(to_scaled_axis()),
    method!(to_euler(order)),
    method!(xyz()),
    method!(conjugate()),
    custom!(inverse(this) = Quat::conjugate).intrinsic(Intrinsic::QuatInverse),
    method!(dot(other)),
    method!(length()),
    method!(length_squared()),
    method!(length_recip()),
    custom!(normalize, |this| normalize(this)),
    method!(is_finite()),
    method!(is_nan()),
    method!(is_normalized()),
    method!(is_near_identity()),
    method!(angle_between(other)),
    method!(rotate_towards(target, angle)),
    method!(abs_diff_eq(other, tolerance)),
    method!(lerp(other, fraction)),
    custom!(slerp(this, other, fraction) = geometry::slerp_quats::<false>)
        .intrinsic(Intrinsic::QuatSlerp),
    method!(slerp_long(other, fraction)),
    method!(mul_quat(other)),
    custom!(mul_vec3, |this: Quat, vector: Vec3A| this * vector),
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
        quat.normalize()
    } else {
        Quat::from_vec4(Vec4::ZERO)
    }
}
