//! What combines the lanes of vectors. Lanes are taken in their order.

use std::ops::{Add, Mul, Sub};

use glam::{Vec2, Vec3, Vec3A, Vec3Swizzles, Vec4};

/// How far from 1 the squared length of a unit vector may be.
const NORMALIZED: f32 = 2e-4;
/// `move_towards` arrives from this far, whatever the distance that it may go.
const ARRIVED: f32 = 1e-4;

pub trait Vector:
    Copy
    + Default
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Mul<f32, Output = Self>
{
    fn fold(self, step: impl Fn(f32, f32) -> f32) -> f32;
    /// Lane by lane, `then` where `low < high`, and else `otherwise`.
    fn where_less(low: Self, high: Self, then: Self, otherwise: Self) -> Self;
    fn divided(self, divisor: f32) -> Self;
}

macro_rules! vectors {
    ($($type:ident: $($lane:ident)*;)*) => {$(
        impl Vector for $type {
            #[inline(always)]
            fn fold(self, step: impl Fn(f32, f32) -> f32) -> f32 {
                let result = self.x;
                $(let result = step(result, self.$lane);)*
                result
            }

            #[inline(always)]
            fn where_less(low: Self, high: Self, then: Self, otherwise: Self) -> Self {
                $type::select(low.cmplt(high), then, otherwise)
            }

            #[inline(always)]
            fn divided(self, divisor: f32) -> Self {
                self / divisor
            }
        }
    )*};
}

vectors! {
    Vec2: y;
    Vec3: y z;
    Vec3A: y z;
    Vec4: y z w;
}

/// `f32::min` leaves open which zero it gives.
#[inline(always)]
pub fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
pub fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
pub fn min<V: Vector>(a: V, b: V) -> V {
    V::where_less(a, b, a, b)
}

#[inline(always)]
pub fn max<V: Vector>(a: V, b: V) -> V {
    V::where_less(b, a, a, b)
}

#[inline(always)]
pub fn min_element(vector: impl Vector) -> f32 {
    vector.fold(lesser)
}

#[inline(always)]
pub fn max_element(vector: impl Vector) -> f32 {
    vector.fold(greater)
}

#[inline(always)]
pub fn element_sum(vector: impl Vector) -> f32 {
    vector.fold(|sum, lane| sum + lane)
}

#[inline(always)]
pub fn element_product(vector: impl Vector) -> f32 {
    vector.fold(|product, lane| product * lane)
}

#[inline(always)]
pub fn dot<V: Vector>(a: V, b: V) -> f32 {
    element_sum(a * b)
}

#[inline(always)]
pub fn cross(a: Vec3A, b: Vec3A) -> Vec3A {
    (a.zxy() * b - a * b.zxy()).zxy()
}

#[inline(always)]
pub fn length_squared(vector: impl Vector) -> f32 {
    dot(vector, vector)
}

#[inline(always)]
pub fn length(vector: impl Vector) -> f32 {
    length_squared(vector).sqrt()
}

#[inline(always)]
pub fn length_recip(vector: impl Vector) -> f32 {
    1.0 / length(vector)
}

#[inline(always)]
pub fn distance<V: Vector>(a: V, b: V) -> f32 {
    length(a - b)
}

#[inline(always)]
pub fn distance_squared<V: Vector>(a: V, b: V) -> f32 {
    length_squared(a - b)
}

#[inline(always)]
pub fn try_normalize<V: Vector>(vector: V) -> Option<V> {
    let factor = length_recip(vector);
    (factor.is_finite() && factor > 0.0).then(|| vector * factor)
}

#[inline(always)]
pub fn normalize_or<V: Vector>(vector: V, fallback: V) -> V {
    try_normalize(vector).unwrap_or(fallback)
}

#[inline(always)]
pub fn normalize_or_zero<V: Vector>(vector: V) -> V {
    normalize_or(vector, V::default())
}

#[inline(always)]
pub fn is_normalized(vector: impl Vector) -> bool {
    (length_squared(vector) - 1.0).abs() <= NORMALIZED
}

#[inline(always)]
pub fn lerp<V: Vector>(from: V, to: V, fraction: f32) -> V {
    from * (1.0 - fraction) + to * fraction
}

#[inline(always)]
pub fn move_towards<V: Vector>(from: V, to: V, most: f32) -> V {
    let apart = distance(to, from);
    if apart <= most || apart <= ARRIVED {
        to
    } else {
        from + (to - from).divided(apart) * most
    }
}

/// The unit vector at this angle: its cosine and its sine.
#[inline]
pub fn from_angle(angle: f32) -> Vec2 {
    let (sine, cosine) = libm::sincosf(angle);
    Vec2::new(cosine, sine)
}

/// The angle that has this cosine, which rounding may have taken a little out of range.
#[inline]
pub fn arc_cosine(cosine: f32) -> f32 {
    libm::acosf(cosine.clamp(-1.0, 1.0))
}

/// The weights of two unit vectors with this cosine, in their blend along the arc.
#[inline]
pub fn arc_weights(cosine: f32, fraction: f32) -> Vec2 {
    // One sine and cosine do, since sin(a - b) = sin(a) cos(b) - cos(a) sin(b).
    let turned = from_angle(arc_cosine(cosine) * fraction);
    let of_end = turned.y / ((1.0 - cosine) * (1.0 + cosine)).sqrt();
    Vec2::new(turned.x - cosine * of_end, of_end)
}
