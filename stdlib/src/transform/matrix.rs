//! The functions of matrices, each a call of its namesake in glam if that only moves lanes about.

use glam::{Mat3A, Mat4, Vec2, Vec3A};
use perilune_vm::geometry::{Apply, from_angle};

/// Unless `POINT`, the vector is a direction, which a translation leaves alone. The last row is ignored.
#[inline(always)]
pub(crate) fn transform2<const POINT: bool>(matrix: Mat3A, vector: Vec2) -> Vec2 {
    let turned = matrix.x_axis * vector.x + matrix.y_axis * vector.y;
    if POINT {
        turned + matrix.z_axis
    } else {
        turned
    }
    .truncate()
}

fn flat_pose(scale: Vec2, angle: f32, translation: Vec2) -> Mat3A {
    let turned = from_angle(angle);
    let column = |lanes: Vec2, last| Vec3A::from(lanes.extend(last));
    Mat3A::from_cols(
        column(turned * scale.x, 0.0),
        column(turned.perp() * scale.y, 0.0),
        column(translation, 1.0),
    )
}

fn project(matrix: Mat4, point: Vec3A) -> Vec3A {
    let moved = matrix.apply(point.extend(1.0));
    Vec3A::from_vec4(moved / moved.w)
}

/// The functions that both sizes have, followed by a size's own.
macro_rules! functions {
    ($matrix:ident $size:literal $widen:path: $($own:expr,)*) => {
        pub(crate) static FUNCTIONS: &[Native] = &[
            constructor!(from_diagonal(diagonal)),
            custom!(from_euler, |order, first, second, third| $widen(euler::to_mat3(order, first, second, third))),
            custom!(from_rotation_x, |angle| $widen(euler::mat3_about(0, angle))),
            custom!(from_rotation_y, |angle| $widen(euler::mat3_about(1, angle))),
            custom!(from_rotation_z, |angle| $widen(euler::mat3_about(2, angle))),
            custom!(from_cols_array, |lanes| $matrix::from_cols_array(&lanes)),
            custom!(from_rows_array, |lanes| $matrix::from_rows_array(&lanes)),
            custom!(col, |this: $matrix, line: Line<$size>| this.col(line.0)),
            custom!(row, |this: $matrix, line: Line<$size>| this.row(line.0)),
            custom!(with_col, |this: $matrix, line: Line<$size>, column| {
                let mut changed = this;
                *changed.col_mut(line.0) = column;
                changed
            }),
            custom!(with_row, |this: $matrix, line: Line<$size>, row| {
                let mut changed = this;
                changed.set_row(line.0, row);
                changed
            }),
            method!(diagonal()),
            method!(transpose()),
            custom!(determinant, |this: $matrix| this.volume()),
            custom!(try_inverse, |this: $matrix| this.inverted()),
            custom!(inverse_or_zero, |this: $matrix| this.inverted().unwrap_or($matrix::ZERO)),
            method!(abs()),
            method!(abs_diff_eq(other, tolerance)),
            method!(is_finite()),
            method!(is_nan()),
            custom!(unpack, |this: $matrix| this.to_cols_array()),
            $($own,)*
        ];
    };
}

pub(crate) mod mat3 {
    use glam::{Mat3A, Vec2, Vec3A};
    use perilune_vm::Native;
    use perilune_vm::geometry::{self, Apply, Square};

    use crate::transform::{Line, euler, function, rotations, shorthands};

    shorthands!($ "mat3", Mat3A);

    functions! {
        Mat3A 3 Mat3A::from:
        custom!(identity, |,| Mat3A::IDENTITY),
        constructor!(from_cols(x, y, z)),
        constructor!(from_rows(x, y, z)),
        constructor!(from_mat4(matrix)),
        constructor!(from_translation(translation)),
        custom!(from_angle, |angle| euler::mat3_about(2, angle)),
        custom!(from_scale_angle_translation(scale, angle, translation) = super::flat_pose),
        custom!(from_quat(rotation) = geometry::mat3_from_quat),
        custom!(from_axis_angle(axis, angle) = rotations::mat3_from_axis_angle),
        custom!(from_scale, |scale: Vec2| Mat3A::from_diagonal(scale.extend(1.0))),
        custom!(to_euler(this, order) = rotations::mat3_to_euler),
        custom!(inverse, |this: Mat3A| this.inverted().unwrap_or(Mat3A::NAN)),
        custom!(transform_point2(this, point) = super::transform2::<true>),
        custom!(transform_vector2(this, vector) = super::transform2::<false>),
        custom!(mul_vec3, |this: Mat3A, vector: Vec3A| this.apply(vector)),
        custom!(mul_mat3, |this: Mat3A, other: Mat3A| this.apply(other)),
    }
}

pub(crate) mod mat4 {
    use glam::{Mat3A, Mat4, Vec3, Vec4};
    use perilune_vm::geometry::{self, Apply, Square};
    use perilune_vm::{Intrinsic, Native};

    use crate::transform::{Line, euler, function, rotations, shorthands};

    shorthands!($ "mat4", Mat4);

    functions! {
        Mat4 4 Mat4::from_mat3a:
        Intrinsic::Mat4Identity.of(custom!(identity, |,| Mat4::IDENTITY)),
        constructor!(from_cols(x, y, z, w)),
        constructor!(from_rows(x, y, z, w)),
        constructor!(from_mat3(matrix)),
        constructor!(from_mat3_translation(matrix, translation)),
        Intrinsic::Mat4FromTranslation.of(constructor!(from_translation(translation))),
        Intrinsic::Mat4FromRotationTranslation.of(custom!(from_rotation_translation, |rotation, translation| geometry::pose(Vec3::ONE, rotation, translation))),
        Intrinsic::Mat4FromScaleRotationTranslation.of(custom!(from_scale_rotation_translation(scale, rotation, translation) = geometry::pose)),
        custom!(from_quat, |rotation| Mat4::from_mat3a(geometry::mat3_from_quat(rotation))),
        custom!(from_axis_angle, |axis, angle| Mat4::from_mat3a(rotations::mat3_from_axis_angle(axis, angle))),
        custom!(from_scale, |scale: Vec3| Mat4::from_diagonal(scale.extend(1.0))),
        custom!(to_euler, |this, order| rotations::mat3_to_euler(Mat3A::from_mat4(this), order)),
        custom!(to_scale_rotation_translation(this) = rotations::decompose),
        Intrinsic::Mat4Inverse.of(custom!(inverse(this) = geometry::mat4_inverse)),
        Intrinsic::TransformPoint3.of(custom!(transform_point3(this, point) = geometry::transform3::<true>)),
        Intrinsic::TransformVector3.of(custom!(transform_vector3(this, vector) = geometry::transform3::<false>)),
        custom!(project_point3(this, point) = super::project),
        custom!(mul_vec4, |this: Mat4, vector: Vec4| this.apply(vector)),
        custom!(mul_mat4, |this: Mat4, other: Mat4| this.apply(other)),
    }
}
