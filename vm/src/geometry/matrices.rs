//! Products and inverses of matrices.

use glam::{Mat3A, Mat4, Quat, Vec3, Vec3A, Vec3Swizzles, Vec4, Vec4Swizzles};

use super::{Apply, cross, dot};

impl Apply<Vec3A> for Mat3A {
    #[inline(always)]
    fn apply(self, vector: Vec3A) -> Vec3A {
        self.x_axis * vector.xxx() + self.y_axis * vector.yyy() + self.z_axis * vector.zzz()
    }
}

impl Apply<Vec4> for Mat4 {
    #[inline(always)]
    fn apply(self, vector: Vec4) -> Vec4 {
        let turned =
            self.x_axis * vector.xxxx() + self.y_axis * vector.yyyy() + self.z_axis * vector.zzzz();
        turned + self.w_axis * vector.wwww()
    }
}

impl Apply<Mat3A> for Mat3A {
    #[inline(always)]
    fn apply(self, other: Mat3A) -> Mat3A {
        Mat3A::from_cols(
            self.apply(other.x_axis),
            self.apply(other.y_axis),
            self.apply(other.z_axis),
        )
    }
}

impl Apply<Mat4> for Mat4 {
    #[inline(always)]
    fn apply(self, other: Mat4) -> Mat4 {
        Mat4::from_cols(
            self.apply(other.x_axis),
            self.apply(other.y_axis),
            self.apply(other.z_axis),
            self.apply(other.w_axis),
        )
    }
}

/// Unless `POINT`, the vector is a direction, which a translation leaves alone. The last row is ignored.
#[inline(always)]
pub fn transform3<const POINT: bool>(matrix: Mat4, vector: Vec3A) -> Vec3A {
    let turned = Mat3A::from_mat4(matrix).apply(vector);
    if POINT {
        turned + Vec3A::from_vec4(matrix.w_axis)
    } else {
        turned
    }
}

#[inline]
pub fn mat3_from_quat(rotation: Quat) -> Mat3A {
    let [x, y, z, w] = rotation.to_array();
    let doubled = rotation.xyz() * 2.0;
    let [by_x, by_y, by_z, by_w] = [doubled * x, doubled * y, doubled * z, doubled * w];
    Mat3A::from_cols(
        Vec3A::new(1.0 - (by_y.y + by_z.z), by_x.y + by_w.z, by_x.z - by_w.y),
        Vec3A::new(by_x.y - by_w.z, 1.0 - (by_x.x + by_z.z), by_y.z + by_w.x),
        Vec3A::new(by_x.z + by_w.y, by_y.z - by_w.x, 1.0 - (by_x.x + by_y.y)),
    )
}

/// Scales, then rotates, then moves.
#[inline]
pub fn pose(scale: Vec3, rotation: Quat, translation: Vec3) -> Mat4 {
    let axes = mat3_from_quat(rotation);
    Mat4::from_cols(
        axes.x_axis.extend(0.0) * scale.x,
        axes.y_axis.extend(0.0) * scale.y,
        axes.z_axis.extend(0.0) * scale.z,
        translation.extend(1.0),
    )
}

pub trait Square: Sized {
    fn volume(self) -> f32;
    /// `None` unless every lane of the inverse is finite.
    fn inverted(self) -> Option<Self>;
}

impl Square for Mat3A {
    #[inline]
    fn volume(self) -> f32 {
        dot(self.x_axis, cross(self.y_axis, self.z_axis))
    }

    #[inline]
    fn inverted(self) -> Option<Mat3A> {
        let (x, y, z) = (self.x_axis, self.y_axis, self.z_axis);
        let rows = Mat3A::from_cols(cross(y, z), cross(z, x), cross(x, y));
        Some((rows * (1.0 / self.volume())).transpose()).filter(Mat3A::is_finite)
    }
}

/// The six 2 by 2 determinants of two columns: those of their first three rows, and those with the last.
#[inline(always)]
fn minors(a: Vec4, b: Vec4) -> (Vec3A, Vec3A) {
    let with_last = Vec3A::from_vec4(a * b.wwww() - b * a.wwww());
    (cross(Vec3A::from_vec4(a), Vec3A::from_vec4(b)), with_last)
}

/// A row of the adjugate but for its sign, from one column and the minors of the other pair.
#[inline(always)]
fn cofactors(column: Vec4, (upper, with_last): (Vec3A, Vec3A)) -> Vec4 {
    let (head, last) = (Vec3A::from_vec4(column), Vec3A::from_vec4(column.wwww()));
    (cross(head, with_last) + upper * last).extend(-dot(head, upper))
}

impl Square for Mat4 {
    #[inline(always)]
    fn volume(self) -> f32 {
        let (left, right) = (
            minors(self.x_axis, self.y_axis),
            minors(self.z_axis, self.w_axis),
        );
        dot(left.0, right.1) + dot(right.0, left.1)
    }

    #[inline]
    fn inverted(self) -> Option<Mat4> {
        let (left, right) = (
            minors(self.x_axis, self.y_axis),
            minors(self.z_axis, self.w_axis),
        );
        let factor = 1.0 / self.volume();
        let rows = Mat4::from_cols(
            cofactors(self.y_axis, right) * factor,
            cofactors(self.x_axis, right) * -factor,
            cofactors(self.w_axis, left) * factor,
            cofactors(self.z_axis, left) * -factor,
        );
        // Adding zero turns -0 into 0.
        Some(rows.transpose() + Mat4::ZERO).filter(Mat4::is_finite)
    }
}

#[inline]
pub fn mat4_inverse(matrix: Mat4) -> Mat4 {
    matrix.inverted().unwrap_or(Mat4::NAN)
}
