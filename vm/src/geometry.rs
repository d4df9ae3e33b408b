//! The operations that handlers and the library share, and for which glam has a precondition.
//!
//! A game can turn those preconditions into panics with `glam-assert`, and a script may pass anything.
//! So these take any lanes, and give glam's result wherever glam defines one.

use glam::{Mat3A, Mat4, Quat, Vec3, Vec3A, Vec4, Vec4Swizzles};

/// The product of a transform and a column vector.
pub trait Apply<V> {
    fn apply(self, vector: V) -> V;
}

impl Apply<Vec3A> for Quat {
    #[inline(always)]
    fn apply(self, vector: Vec3A) -> Vec3A {
        let lanes = Vec4::from(self);
        let (axis, real) = (Vec3A::from_vec4(lanes), Vec3A::from_vec4(lanes.wwww()));
        let kept = vector * (real * real - axis.dot_into_vec(axis));
        let along = axis * (vector.dot_into_vec(axis) * 2.0);
        kept + along + axis.cross(vector) * (real * 2.0)
    }
}

impl Apply<Vec3A> for Mat3A {
    #[inline(always)]
    fn apply(self, vector: Vec3A) -> Vec3A {
        self * vector
    }
}

impl Apply<Vec4> for Mat4 {
    #[inline(always)]
    fn apply(self, vector: Vec4) -> Vec4 {
        self * vector
    }
}

/// Unless `POINT`, the vector is a direction, which a translation leaves alone. The last row is ignored.
#[inline(always)]
pub fn transform3<const POINT: bool>(matrix: Mat4, vector: Vec3A) -> Vec3A {
    let turned = Mat3A::from_mat4(matrix) * vector;
    if POINT {
        turned + Vec3A::from_vec4(matrix.w_axis)
    } else {
        turned
    }
}

#[inline]
pub fn quat_from_axis_angle(axis: Vec3, angle: f32) -> Quat {
    let about_x = Quat::from_rotation_x(angle);
    Quat::from_vec4((axis * about_x.x).extend(about_x.w))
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
#[inline(always)]
pub fn pose(scale: Vec3, rotation: Quat, translation: Vec3) -> Mat4 {
    let axes = mat3_from_quat(rotation);
    Mat4::from_cols(
        axes.x_axis.extend(0.0) * scale.x,
        axes.y_axis.extend(0.0) * scale.y,
        axes.z_axis.extend(0.0) * scale.z,
        translation.extend(1.0),
    )
}

#[inline]
pub fn mat4_inverse(matrix: Mat4) -> Mat4 {
    matrix.try_inverse().unwrap_or(Mat4::NAN)
}

/// The rotation that a quaternion of any length stands for. Zero turns nothing, and lanes that
/// are not finite give `None`.
#[inline(always)]
pub fn unit_quat(rotation: Quat) -> Option<Quat> {
    #[cold]
    fn rescale(lanes: Vec4) -> Option<Quat> {
        // Dividing first keeps the squares in range.
        let near_one = lanes / lanes.abs().max_element();
        let unit = near_one.normalize_or(Vec4::W);
        lanes.is_finite().then_some(Quat::from_vec4(unit))
    }
    if rotation.is_normalized() {
        Some(rotation)
    } else {
        rescale(rotation.into())
    }
}

/// A blend along the chord, brought back to length 1. Where the chord meets zero it gives `from`.
#[inline]
pub fn blend_quats(from: Quat, to: Quat, fraction: f32) -> Quat {
    let blend = Vec4::from(from * (1.0 - fraction) + to * fraction);
    if blend == Vec4::ZERO {
        from
    } else {
        Quat::from_vec4(blend / blend.length())
    }
}

/// A blend along the arc as given if `LONG`, or else along the shorter one.
#[inline]
pub fn slerp_quats<const LONG: bool>(from: Quat, to: Quat, fraction: f32) -> Quat {
    let (Some(from), Some(to)) = (unit_quat(from), unit_quat(to)) else {
        return Quat::NAN;
    };
    let cosine = from.dot(to);
    let to = if !LONG && cosine < 0.0 { -to } else { to };
    // So close to a line there is no arc, and glam would normalise a blend that may be zero.
    if cosine.abs() > 1.0 - f32::EPSILON {
        blend_quats(from, to, fraction)
    } else {
        from.slerp_long(to, fraction)
    }
}
