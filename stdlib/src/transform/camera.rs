//! View and projection matrices, from glam's `camera` module.
//!
//! A name ends in its handedness. Depth runs from 0 to 1, or from -1 to 1 with `_gl`.

use glam::camera::{lh, rh};
use perilune_vm::Native;

use super::function;

/// Each row gives a function's right-handed name and its left-handed one.
macro_rules! both_hands {
    ($library:literal: $($right:ident $left:ident $parameters:tt = $($path:ident)::+;)*) => {
        &[
            $(function!($library, $right $parameters = rh::$($path)::+),)*
            $(function!($library, $left $parameters = lh::$($path)::+),)*
        ]
    };
}

pub(super) static QUAT: &[Native] = both_hands! { "quat":
    look_at_rh look_at_lh (eye, target, up) = view::look_at_quat;
    look_to_rh look_to_lh (direction, up) = view::look_to_quat;
};

pub(super) static MAT4: &[Native] = both_hands! { "mat4":
    look_at_rh look_at_lh (eye, target, up) = view::look_at_mat4;
    look_to_rh look_to_lh (eye, direction, up) = view::look_to_mat4;
    perspective_rh perspective_lh (fov_y, aspect, near, far) = proj::directx::perspective;
    perspective_rh_gl perspective_lh_gl (fov_y, aspect, near, far) = proj::opengl::perspective;
    orthographic_rh orthographic_lh (left, right, bottom, top, near, far) = proj::directx::orthographic;
    orthographic_rh_gl orthographic_lh_gl (left, right, bottom, top, near, far) = proj::opengl::orthographic;
    frustum_rh frustum_lh (left, right, bottom, top, near, far) = proj::directx::frustum;
    frustum_rh_gl frustum_lh_gl (left, right, bottom, top, near, far) = proj::opengl::frustum;
    perspective_infinite_rh perspective_infinite_lh (fov_y, aspect, near) = proj::directx::perspective_infinite;
    perspective_infinite_reverse_rh perspective_infinite_reverse_lh (fov_y, aspect, near) =
        proj::directx::perspective_infinite_reverse;
};

/// The usual ones are right-handed.
pub(super) static SHORT_NAMES: &[Native] = &[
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
