//! The functions of matrices, each a call of its namesake in glam.

/// The functions that both sizes have, followed by a size's own.
macro_rules! functions {
    ($matrix:ident $size:literal: $($own:expr,)*) => {
        pub(in crate::transform) static FUNCTIONS: &[Native] = &[
            constructor!(from_diagonal(diagonal)),
            constructor!(from_quat(rotation)),
            constructor!(from_axis_angle(axis, angle)),
            constructor!(from_euler(order, first, second, third)),
            constructor!(from_rotation_x(angle)),
            constructor!(from_rotation_y(angle)),
            constructor!(from_rotation_z(angle)),
            constructor!(from_scale(scale)),
            custom!(from_cols_array, |lanes| $matrix::from_cols_array(&lanes)),
            custom!(from_rows_array, |lanes| $matrix::from_rows_array(&lanes)),
            method!(to_euler(order)),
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
            method!(determinant()),
            method!(try_inverse()),
            method!(inverse_or_zero()),
            method!(abs()),
            method!(abs_diff_eq(other, tolerance)),
            method!(is_finite()),
            method!(is_nan()),
            custom!(unpack, |this: $matrix| this.to_cols_array()),
            $($own,)*
        ];
    };
}

pub(super) mod mat3 {
    use glam::{Mat3A, Vec3A};
    use perilune_vm::Native;

    use crate::transform::{Line, function, shorthands};

    shorthands!($ "mat3", Mat3A);

    functions! {
        Mat3A 3:
        custom!(identity, |,| Mat3A::IDENTITY),
        constructor!(from_cols(x, y, z)),
        constructor!(from_rows(x, y, z)),
        constructor!(from_mat4(matrix)),
        constructor!(from_translation(translation)),
        constructor!(from_angle(angle)),
        constructor!(from_scale_angle_translation(scale, angle, translation)),
        method!(inverse()),
        method!(transform_point2(point)),
        method!(transform_vector2(vector)),
        custom!(mul_vec3, |this: Mat3A, vector: Vec3A| this * vector),
        custom!(mul_mat3, |this: Mat3A, other: Mat3A| this * other),
    }
}

pub(super) mod mat4 {
    use glam::Mat4;
    use perilune_vm::{Intrinsic, Native, geometry};

    use crate::transform::{Line, function, shorthands};

    shorthands!($ "mat4", Mat4);

    functions! {
        Mat4 4:
        custom!(identity, |,| Mat4::IDENTITY).intrinsic(Intrinsic::Mat4Identity),
        constructor!(from_cols(x, y, z, w)),
        constructor!(from_rows(x, y, z, w)),
        constructor!(from_mat3(matrix)),
        constructor!(from_mat3_translation(matrix, translation)),
        constructor!(from_translation(translation)).intrinsic(Intrinsic::Mat4FromTranslation),
        constructor!(from_rotation_translation(rotation, translation))
            .intrinsic(Intrinsic::Mat4FromRotationTranslation),
        constructor!(from_scale_rotation_translation(scale, rotation, translation))
            .intrinsic(Intrinsic::Mat4FromScaleRotationTranslation),
        method!(to_scale_rotation_translation()),
        custom!(inverse(this) = geometry::mat4_inverse).intrinsic(Intrinsic::Mat4Inverse),
        custom!(transform_point3, |this: Mat4, point| this.transform_point3a(point))
            .intrinsic(Intrinsic::TransformPoint3),
        custom!(transform_vector3, |this: Mat4, vector| this.transform_vector3a(vector))
            .intrinsic(Intrinsic::TransformVector3),
        method!(project_point3(point)),
        method!(mul_vec4(vector)),
        custom!(mul_mat4, |this: Mat4, other: Mat4| this * other),
    }
}
