//! The functions of vectors that need a direction, made to take vectors that have none.
//!
//! glam divides by zero on those, or panics if the game turns on `glam-assert`.

use std::f32::consts::PI;

use glam::{Vec2, Vec3, Vec3A, Vec4};
use perilune_vm::geometry::{
    self, Apply, arc_cosine, cross, dot, greater, length, length_squared, lesser, max_element,
    quat_from_axis_angle, try_normalize,
};

/// Squared lengths that can be multiplied together without leaving the range of `f32`.
const MODERATE: std::ops::Range<f32> = 1e-18..1e18;

/// Half of what glam allows, so that what it derives from such a vector passes too.
const UNIT_TOLERANCE: f32 = 1e-4;
/// From this cosine on, two directions span no plane.
const IN_LINE: f32 = 1.0 - 3e-7;

pub(crate) trait Directions: Sized {
    /// The vector at length 1, however short or long it is. `None` if it is zero or not finite.
    fn direction(self) -> Option<Self>;

    /// The vector if its length is moderate, or else its direction.
    fn moderate(self) -> Option<Self>;

    /// The direction, or `fallback` for zero. `None` if it is not finite.
    fn unit_or(self, fallback: Self) -> Option<Self>;

    /// Zero has no direction to grow in. Of bounds that cross, `high` wins, as in `clamp`.
    fn with_length_between(self, low: f32, high: f32) -> Self;

    fn part_along(self, other: Self) -> Self;

    fn mirrored(self, normal: Self) -> Self;

    fn bent(self, normal: Self, ratio: f32) -> Self;
}

macro_rules! directions {
    ($($vector:ident)*) => {$(
        impl Directions for $vector {
            #[inline]
            fn direction(self) -> Option<Self> {
                self.moderate().map(|vector| vector / length(vector))
            }

            #[inline]
            fn moderate(self) -> Option<Self> {
                if MODERATE.contains(&length_squared(self)) {
                    Some(self)
                } else {
                    try_normalize(self / max_element(self.abs()))
                }
            }

            fn unit_or(self, fallback: Self) -> Option<Self> {
                if (length_squared(self) - 1.0).abs() <= UNIT_TOLERANCE {
                    Some(self)
                } else {
                    self.is_finite().then(|| self.direction().unwrap_or(fallback))
                }
            }

            #[inline]
            fn with_length_between(self, low: f32, high: f32) -> Self {
                let high = if high < 0.0 { 0.0 } else { high };
                let low = lesser(high, greater(low, 0.0));
                let squared = length_squared(self);
                let (is_short, is_long) = if MODERATE.contains(&squared) {
                    (squared < low * low, squared > high * high)
                } else {
                    let length = self.direction().map_or(f32::NAN, |unit| dot(unit, self));
                    (length < low, length > high)
                };
                if !is_short && !is_long {
                    return self;
                }
                self.direction().map_or(self, |unit| unit * if is_short { low } else { high })
            }

            fn part_along(self, other: Self) -> Self {
                match other.moderate() {
                    Some(other) => other * (dot(self, other) / length_squared(other)),
                    None => Self::splat(zero_if(other.is_finite())),
                }
            }

            fn mirrored(self, normal: Self) -> Self {
                self - normal * (2.0 * dot(self, normal))
            }

            fn bent(self, normal: Self, ratio: f32) -> Self {
                let cosine = dot(normal, self);
                let squared_cosine_beyond = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
                if squared_cosine_beyond >= 0.0 {
                    self * ratio - normal * (ratio * cosine + squared_cosine_beyond.sqrt())
                } else {
                    Self::ZERO
                }
            }
        }
    )*};
}

directions!(Vec2 Vec3 Vec3A Vec4);

/// The result for a vector with no direction: zero is an ordinary value, and a NaN is passed on.
fn zero_if(is_finite: bool) -> f32 {
    if is_finite { 0.0 } else { f32::NAN }
}

fn cosine<V: geometry::Vector>(a: V, b: V) -> f32 {
    dot(a, b) / (length(a) * length(b))
}

pub(super) fn signed_angle(from: Vec2, to: Vec2) -> f32 {
    match (from.moderate(), to.moderate()) {
        (Some(from), Some(to)) => arc_cosine(cosine(from, to)) * from.perp_dot(to).signum(),
        _ => zero_if(from.is_finite() && to.is_finite()),
    }
}

pub(super) fn angle_between(from: Vec3A, to: Vec3A) -> f32 {
    match (from.moderate(), to.moderate()) {
        (Some(from), Some(to)) => arc_cosine(cosine(from, to)),
        _ => zero_if(from.is_finite() && to.is_finite()),
    }
}

/// How far to turn towards something `apart` away. A negative limit turns away, as far as opposite.
fn turn(apart: f32, limit: f32) -> f32 {
    if apart.is_nan() {
        apart
    } else {
        limit.clamp(apart - PI, apart)
    }
}

pub(super) fn turn_vec2(from: Vec2, to: Vec2, limit: f32) -> Vec2 {
    if from == Vec2::ZERO || to == Vec2::ZERO {
        return from;
    }
    let apart = signed_angle(from, to);
    geometry::from_angle(turn(apart.abs(), limit) * apart.signum()).rotate(from)
}

pub(super) fn turn_vec3(from: Vec3A, to: Vec3A, limit: f32) -> Vec3A {
    if from == Vec3A::ZERO || to == Vec3A::ZERO {
        return from;
    }
    let (Some(start), Some(goal)) = (from.moderate(), to.moderate()) else {
        return Vec3A::NAN;
    };
    let across = try_normalize(cross(start, goal));
    let axis = across.or_else(|| start.any_orthogonal_vector().direction());
    let angle = turn(arc_cosine(cosine(start, goal)), limit);
    quat_from_axis_angle(axis.unwrap_or(Vec3A::NAN).into(), angle).apply(from)
}

/// From or to zero there is no arc, so the blend is a straight one.
pub(super) fn slerp(from: Vec3A, to: Vec3A, fraction: f32) -> Vec3A {
    let (Some(start), Some(goal)) = (from.moderate(), to.moderate()) else {
        return geometry::lerp(from, to, fraction);
    };
    if !(fraction * PI).is_finite() {
        return Vec3A::NAN;
    }
    let (start, goal) = (start / length(start), goal / length(goal));
    let size = dot(start, from) * (1.0 - fraction) + dot(goal, to) * fraction;
    match dot(start, goal) {
        cosine if cosine.abs() < IN_LINE => {
            let weights = geometry::arc_weights(cosine, fraction);
            (start * weights.x + goal * weights.y) * size
        }
        cosine if cosine < 0.0 => {
            let axis = geometry::normalize_or_zero(start.any_orthogonal_vector());
            quat_from_axis_angle(axis.into(), PI * fraction).apply(start) * size
        }
        _ => geometry::lerp(from, to, fraction),
    }
}

pub(crate) fn any_orthonormal(vector: Vec3A) -> Vec3A {
    let unit = vector.unit_or(Vec3A::Z);
    unit.map_or(Vec3A::NAN, Vec3A::any_orthonormal_vector)
}
