//! Products and blends of quaternions.

use glam::{Quat, Vec3, Vec3A, Vec4, Vec4Swizzles};

use super::{
    Apply, arc_weights, cross, dot, from_angle, is_normalized, length, lerp, max_element,
    normalize_or,
};

impl Apply<Vec3A> for Quat {
    #[inline(always)]
    fn apply(self, vector: Vec3A) -> Vec3A {
        let lanes = Vec4::from(self);
        let (axis, real) = (Vec3A::from_vec4(lanes), Vec3A::from_vec4(lanes.wwww()));
        let kept = vector * (real * real - dot(axis, axis));
        let along = axis * (dot(vector, axis) * 2.0);
        kept + along + cross(axis, vector) * (real * 2.0)
    }
}

impl Apply<Quat> for Quat {
    #[inline(always)]
    fn apply(self, other: Quat) -> Quat {
        let (a, b) = (Vec4::from(self), Vec4::from(other));
        let by_x = a.xxxx() * b.wzyx() * Vec4::new(1.0, -1.0, 1.0, -1.0);
        let by_y = a.yyyy() * b.zwxy() * Vec4::new(1.0, 1.0, -1.0, -1.0);
        let by_z = a.zzzz() * b.yxwz() * Vec4::new(-1.0, 1.0, 1.0, -1.0);
        Quat::from_vec4((a.wwww() * b + by_x) + (by_y + by_z))
    }
}

#[inline]
pub fn quat_dot(a: Quat, b: Quat) -> f32 {
    dot(Vec4::from(a), Vec4::from(b))
}

#[inline]
pub fn quat_from_axis_angle(axis: Vec3, angle: f32) -> Quat {
    let half = from_angle(angle * 0.5);
    Quat::from_vec4((axis * half.y).extend(half.x))
}

/// The rotation that a quaternion of any length stands for. Zero turns nothing, and lanes that
/// are not finite give `None`.
#[inline]
pub fn unit_quat(rotation: Quat) -> Option<Quat> {
    #[cold]
    fn rescale(lanes: Vec4) -> Option<Quat> {
        // Dividing first keeps the squares in range.
        let unit = normalize_or(lanes / max_element(lanes.abs()), Vec4::W);
        lanes.is_finite().then_some(Quat::from_vec4(unit))
    }
    if is_normalized(Vec4::from(rotation)) {
        Some(rotation)
    } else {
        rescale(rotation.into())
    }
}

/// A blend along the chord, brought back to length 1. Where the chord meets zero it gives `from`.
#[inline]
pub fn blend_quats(from: Quat, to: Quat, fraction: f32) -> Quat {
    let blend = lerp(Vec4::from(from), Vec4::from(to), fraction);
    if blend == Vec4::ZERO {
        from
    } else {
        Quat::from_vec4(blend / length(blend))
    }
}

/// A blend along the arc as given if `LONG`, or else along the shorter one.
#[inline]
pub fn slerp_quats<const LONG: bool>(from: Quat, to: Quat, fraction: f32) -> Quat {
    let (Some(from), Some(to)) = (unit_quat(from), unit_quat(to)) else {
        return Quat::NAN;
    };
    let (to, cosine) = match quat_dot(from, to) {
        cosine if !LONG && cosine < 0.0 => (-to, -cosine),
        cosine => (to, cosine),
    };
    // So close to a line there is no arc.
    if cosine.abs() > 1.0 - f32::EPSILON {
        return blend_quats(from, to, fraction);
    }
    let weights = arc_weights(cosine, fraction);
    from * weights.x + to * weights.y
}
