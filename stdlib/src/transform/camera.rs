//! View and projection matrices, equal to those of glam's `camera` module.
//!
//! A name ends in its handedness. Depth runs from 0 to 1, or from -1 to 1 with `_gl`. glam's own
//! projections panic on planes that it thinks odd, if the game turns on `glam-assert`.

use glam::camera::rh::view::look_to_mat4;
use glam::{Mat4, Quat, Vec2, Vec3, Vec4};
use perilune_vm::Native;

use super::function;
use super::rotations::quat_from_mat4;
use crate::vector::directions::{Directions, any_orthonormal};

/// The squared sine below which `up` says nothing about which way is up.
const PARALLEL: f32 = 1e-12;

const RIGHT: bool = true;
const LEFT: bool = false;
const GL: bool = true;
const FROM_ZERO: bool = false;

/// With no direction the camera looks along its own axis, and with no usable `up` it picks one.
fn look_to<const HAND: bool>(eye: Vec3, direction: Vec3, up: Vec3) -> Mat4 {
    let direction = if HAND == RIGHT { direction } else { -direction };
    let (Some(forward), Some(mut up)) = (direction.unit_or(Vec3::NEG_Z), up.unit_or(Vec3::Y))
    else {
        return Mat4::NAN;
    };
    if forward.cross(up).length_squared() < PARALLEL {
        up = any_orthonormal(forward.into()).into();
    }
    look_to_mat4(eye, forward, up)
}

fn look_at<const HAND: bool>(eye: Vec3, target: Vec3, up: Vec3) -> Mat4 {
    let offset = target - eye;
    look_to::<HAND>(eye, offset.try_normalize().unwrap_or(offset), up)
}

fn turn_to<const HAND: bool>(direction: Vec3, up: Vec3) -> Quat {
    quat_from_mat4(look_to::<HAND>(Vec3::ZERO, direction, up))
}

fn turn_at<const HAND: bool>(eye: Vec3, target: Vec3, up: Vec3) -> Quat {
    quat_from_mat4(look_at::<HAND>(eye, target, up))
}

/// A projection from its scale along x and y, and its right-handed last two columns.
fn projection<const HAND: bool>(scale: Vec2, z_axis: Vec4, w_axis: Vec4) -> Mat4 {
    let z_axis = if HAND == RIGHT {
        z_axis
    } else {
        Vec4::ZERO - z_axis
    };
    let (x_axis, y_axis) = (Vec4::ZERO.with_x(scale.x), Vec4::ZERO.with_y(scale.y));
    Mat4::from_cols(x_axis, y_axis, z_axis, w_axis)
}

/// A projection that divides by the distance. `depth` has the factor and the offset of its third row.
fn converging<const HAND: bool>(scale: Vec2, centre: Vec2, depth: Vec2) -> Mat4 {
    let z_axis = centre.extend(depth.x).extend(-1.0);
    projection::<HAND>(scale, z_axis, Vec4::ZERO.with_z(depth.y))
}

fn lens(fov_y: f32, aspect: f32) -> Vec2 {
    let edge = perilune_vm::geometry::from_angle(fov_y * 0.5);
    Vec2::splat(edge.x / edge.y) / Vec2::new(aspect, 1.0)
}

fn depth_between<const RANGE: bool>(near: f32, far: f32) -> Vec2 {
    let terms = if RANGE == GL {
        Vec2::new(far + near, 2.0 * far * near)
    } else {
        Vec2::new(far, far * near)
    };
    -terms * (far - near).recip()
}

fn perspective<const HAND: bool, const RANGE: bool>(
    fov_y: f32,
    aspect: f32,
    near: f32,
    far: f32,
) -> Mat4 {
    converging::<HAND>(
        lens(fov_y, aspect),
        Vec2::ZERO,
        depth_between::<RANGE>(near, far),
    )
}

fn infinite<const HAND: bool>(fov_y: f32, aspect: f32, near: f32) -> Mat4 {
    converging::<HAND>(lens(fov_y, aspect), Vec2::ZERO, Vec2::new(-1.0, -near))
}

fn infinite_reverse<const HAND: bool>(fov_y: f32, aspect: f32, near: f32) -> Mat4 {
    converging::<HAND>(lens(fov_y, aspect), Vec2::ZERO, Vec2::new(0.0, near))
}

fn frustum<const HAND: bool, const RANGE: bool>(
    left: f32,
    right: f32,
    bottom: f32,
    top: f32,
    near: f32,
    far: f32,
) -> Mat4 {
    let (low, high) = (Vec2::new(left, bottom), Vec2::new(right, top));
    let per_size = (high - low).recip();
    let depth = depth_between::<RANGE>(near, far);
    converging::<HAND>(2.0 * near * per_size, (high + low) * per_size, depth)
}

fn orthographic<const HAND: bool, const RANGE: bool>(
    left: f32,
    right: f32,
    bottom: f32,
    top: f32,
    near: f32,
    far: f32,
) -> Mat4 {
    let (low, high) = (Vec3::new(left, bottom, near), Vec3::new(right, top, far));
    let per_size = (high - low).recip();
    let (mut scale, mut offset) = (2.0 * per_size, -(high + low) * per_size);
    if RANGE == FROM_ZERO {
        (scale.z, offset.z) = (per_size.z, -near * per_size.z);
    }
    projection::<HAND>(
        scale.truncate(),
        Vec4::ZERO.with_z(-scale.z),
        offset.extend(1.0),
    )
}

/// Each row gives a function's right-handed name and its left-handed one.
macro_rules! both_hands {
    ($library:literal: $($right:ident $left:ident $parameters:tt = $callee:ident $($range:ident)?;)*) => {
        &[
            $(function!($library, $right $parameters = $callee::<RIGHT $(, $range)?>),)*
            $(function!($library, $left $parameters = $callee::<LEFT $(, $range)?>),)*
        ]
    };
}

pub(crate) static QUAT: &[Native] = both_hands! { "quat":
    look_at_rh look_at_lh (eye, target, up) = turn_at;
    look_to_rh look_to_lh (direction, up) = turn_to;
};

pub(crate) static MAT4: &[Native] = both_hands! { "mat4":
    look_at_rh look_at_lh (eye, target, up) = look_at;
    look_to_rh look_to_lh (eye, direction, up) = look_to;
    perspective_rh perspective_lh (fov_y, aspect, near, far) = perspective FROM_ZERO;
    perspective_rh_gl perspective_lh_gl (fov_y, aspect, near, far) = perspective GL;
    orthographic_rh orthographic_lh (left, right, bottom, top, near, far) = orthographic FROM_ZERO;
    orthographic_rh_gl orthographic_lh_gl (left, right, bottom, top, near, far) = orthographic GL;
    frustum_rh frustum_lh (left, right, bottom, top, near, far) = frustum FROM_ZERO;
    frustum_rh_gl frustum_lh_gl (left, right, bottom, top, near, far) = frustum GL;
    perspective_infinite_rh perspective_infinite_lh (fov_y, aspect, near) = infinite;
    perspective_infinite_reverse_rh perspective_infinite_reverse_lh (fov_y, aspect, near) = infinite_reverse;
};

/// The usual ones are right-handed.
pub(crate) static SHORT_NAMES: &[Native] = &[
    function!("mat4", look_at(eye, target, up) = look_at::<RIGHT>),
    function!(
        "mat4",
        perspective(fov_y, aspect, near, far) = perspective::<RIGHT, FROM_ZERO>
    ),
    function!(
        "mat4",
        orthographic(left, right, bottom, top, near, far) = orthographic::<RIGHT, FROM_ZERO>
    ),
];
