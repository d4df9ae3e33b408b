//! View and projection matrices, from glam's `camera` module.
//!
//! A name ends in its handedness. Depth runs from 0 to 1, or from -1 to 1 with `_gl`.

use glam::camera::{lh, rh};
use perilune_vm::Native;

use super::function;

pub(super) static QUAT: &[Native] = &[
    function!("quat", look_at_rh(eye, target, up) = rh::view::look_at_quat),
    function!("quat", look_to_rh(direction, up) = rh::view::look_to_quat),
    function!("quat", look_at_lh(eye, target, up) = lh::view::look_at_quat),
    function!("quat", look_to_lh(direction, up) = lh::view::look_to_quat),
];

pub(super) static MAT4: &[Native] = &[
    function!("mat4", look_at_rh(eye, target, up) = rh::view::look_at_mat4),
    function!(
        "mat4",
        look_to_rh(eye, direction, up) = rh::view::look_to_mat4
    ),
    function!(
        "mat4",
        perspective_rh(fov_y, aspect, near, far) = rh::proj::directx::perspective
    ),
    function!(
        "mat4",
        perspective_rh_gl(fov_y, aspect, near, far) = rh::proj::opengl::perspective
    ),
    function!(
        "mat4",
        orthographic_rh(left, right, bottom, top, near, far) = rh::proj::directx::orthographic
    ),
    function!(
        "mat4",
        orthographic_rh_gl(left, right, bottom, top, near, far) = rh::proj::opengl::orthographic
    ),
    function!(
        "mat4",
        frustum_rh(left, right, bottom, top, near, far) = rh::proj::directx::frustum
    ),
    function!(
        "mat4",
        frustum_rh_gl(left, right, bottom, top, near, far) = rh::proj::opengl::frustum
    ),
    function!(
        "mat4",
        perspective_infinite_rh(fov_y, aspect, near) = rh::proj::directx::perspective_infinite
    ),
    function!(
        "mat4",
        perspective_infinite_reverse_rh(fov_y, aspect, near) =
            rh::proj::directx::perspective_infinite_reverse
    ),
    function!("mat4", look_at_lh(eye, target, up) = lh::view::look_at_mat4),
    function!(
        "mat4",
        look_to_lh(eye, direction, up) = lh::view::look_to_mat4
    ),
    function!(
        "mat4",
        perspective_lh(fov_y, aspect, near, far) = lh::proj::directx::perspective
    ),
    function!(
        "mat4",
        perspective_lh_gl(fov_y, aspect, near, far) = lh::proj::opengl::perspective
    ),
    function!(
        "mat4",
        orthographic_lh(left, right, bottom, top, near, far) = lh::proj::directx::orthographic
    ),
    function!(
        "mat4",
        orthographic_lh_gl(left, right, bottom, top, near, far) = lh::proj::opengl::orthographic
    ),
    function!(
        "mat4",
        frustum_lh(left, right, bottom, top, near, far) = lh::proj::directx::frustum
    ),
    function!(
        "mat4",
        frustum_lh_gl(left, right, bottom, top, near, far) = lh::proj::opengl::frustum
    ),
    function!(
        "mat4",
        perspective_infinite_lh(fov_y, aspect, near) = lh::proj::directx::perspective_infinite
    ),
    function!(
        "mat4",
        perspective_infinite_reverse_lh(fov_y, aspect, near) =
            lh::proj::directx::perspective_infinite_reverse
    ),
    function!("mat4", look_at(eye, target, up) = rh::view::look_at_mat4),
    function!(
        "mat4",
        perspective(fov_y, aspect, near, far) = rh::proj::directx::perspective
    ),
    function!(
        "mat4",
        orthographic(left, right, bottom, top, near, far) = rh::proj::directx::orthographic
    ),
];
