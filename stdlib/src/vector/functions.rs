//! The functions of vectors, each a call of its namesake in `geometry`, or in glam if it works lane by lane.
//!
//! One native serves all three sizes: the first argument chooses the size and the others must match.

use glam::{Vec2, Vec3A};
use perilune_bytecode::number::float_to_lane;
use perilune_vm::library::*;
use perilune_vm::{Float, Intrinsic, Native, Result, Scope, Value, geometry, native};

use super::convert::{Argument, Bound, Output};
use super::directions::{self, Directions};

/// `function!("name", [sizes], expected, |v, more...| result)`: a native whose first argument has
/// one of those sizes. The types of the other arguments follow from the result's expression.
macro_rules! function {
    ($name:expr, [$($size:ident)*], $expected:literal, $closure:tt) => {
        Native::new(concat!("vector.", $name), |cx| {
            match cx.arg(1) {
                $(Value::$size(vector) => function!(@apply cx, vector, $closure),)*
                _ => return Err(cx.type_error(1, $expected)),
            }
            cx.finish(())
        })
    };
    (@apply $cx:ident, $vector:ident, (|$first:ident $(, $rest:pat_param)*| $result:expr)) => {{
        let $first = $vector;
        let mut _position = 1;
        $(
            _position += 1;
            let $rest = Argument::read($cx, _position)?;
        )*
        Output::push($result, $cx)?
    }};
}

/// A function of vectors of any size: `any!(name(arguments))` calls the method of that name.
macro_rules! any {
    ($name:ident($($argument:ident),*)) => {
        any!($name, |v $(, $argument)*| v.$name($($argument),*))
    };
    ($name:ident, $($closure:tt)*) => {
        function!(stringify!($name), [Vec2 Vec3 Vec4], "vector", ($($closure)*))
    };
}

/// The same for a function of `geometry`.
macro_rules! combining {
    ($name:ident($($argument:ident),*)) => {
        any!($name, |v $(, $argument)*| geometry::$name(v $(, $argument)*))
    };
}

/// The same for a function that some sizes lack.
macro_rules! only {
    ($sizes:tt $expected:literal, $name:ident($($argument:ident),*)) => {
        only!($sizes $expected, $name, |v $(, $argument)*| v.$name($($argument),*))
    };
    ($sizes:tt $expected:literal, $name:ident, $($closure:tt)*) => {
        function!(stringify!($name), $sizes, $expected, ($($closure)*))
    };
}

pub(crate) static SHARED: &[Native] = &[
    Intrinsic::Dot.of(combining!(dot(other))),
    Intrinsic::Length.of(combining!(length())),
    Intrinsic::LengthSquared.of(combining!(length_squared())),
    combining!(length_recip()),
    Intrinsic::Distance.of(combining!(distance(other))),
    combining!(distance_squared(other)),
    Intrinsic::Normalize.of(any!(normalize, |v| geometry::normalize_or_zero(v))),
    Intrinsic::Normalize.of(combining!(normalize_or_zero())),
    combining!(normalize_or(fallback)),
    Intrinsic::Lerp.of(combining!(lerp(other, fraction))),
    any!(midpoint(other)),
    combining!(move_towards(target, distance)),
    Intrinsic::VectorMin.of(any!(min, |v, Bound(other)| geometry::min(v, other))),
    Intrinsic::VectorMax.of(any!(max, |v, Bound(other)| geometry::max(v, other))),
    any!(clamp, |v, Bound(low), Bound(high)| geometry::min(
        geometry::max(v, low),
        high
    )),
    any!(clamp_length, |v, low, high| v
        .with_length_between(low, high)),
    any!(clamp_length_min, |v, low| v
        .with_length_between(low, f32::INFINITY)),
    any!(clamp_length_max, |v, high| v.with_length_between(0.0, high)),
    combining!(min_element()),
    combining!(max_element()),
    combining!(element_sum()),
    combining!(element_product()),
    any!(abs()),
    any!(signum()),
    // Some of glam's ways of rounding lose the sign of a zero.
    any!(floor, |v| v.floor().copysign(v)),
    any!(ceil, |v| v.ceil().copysign(v)),
    any!(round, |v| v.round().copysign(v)),
    any!(trunc, |v| v.trunc().copysign(v)),
    any!(fract, |v| v - v.trunc().copysign(v)),
    any!(recip()),
    any!(powf, |v, exponent| v.map(|lane| libm::powf(lane, exponent))),
    any!(reflect, |v, normal| v.mirrored(normal)),
    any!(refract, |v, normal, ratio| v.bent(normal, ratio)),
    any!(project_onto, |v, other| v.part_along(other)),
    any!(reject_from, |v, other| v - v.part_along(other)),
    any!(abs_diff_eq(other, tolerance)),
    any!(is_finite()),
    any!(is_nan()),
    combining!(is_normalized()),
    any!(unpack, |v| v.to_array()),
];

/// In the order of the lanes.
pub(crate) static WITH_LANE: &[Native] = &[
    any!(with_x(x)),
    any!(with_y(y)),
    only!([Vec3 Vec4] "vec3 or vec4", with_z(z)),
    only!([Vec4] "vec4", with_w(w)),
];

pub(crate) static VEC2: &[Native] = &[
    only!([Vec2] "vec2", perp()),
    only!([Vec2] "vec2", perp_dot(other)),
    only!([Vec2] "vec2", angle_to, |v, other| directions::signed_angle(v, other)),
    only!([Vec2] "vec2", to_angle, |v| libm::atan2f(v.y, v.x)),
    only!([Vec2] "vec2", rotate(other)),
    only!([Vec2] "vec2", rotate_towards, |v, target, angle| directions::turn_vec2(v, target, angle)),
    only!([Vec2] "vec2", extend, |v, z| Vec3A::from(v.extend(z))),
    native!("vector.from_angle", from_angle),
];

pub(crate) static VEC3: &[Native] = &[
    Intrinsic::Cross.of(only!([Vec3] "vec3", cross, |v, other| geometry::cross(v, other))),
    only!([Vec3] "vec3", angle_between, |v, other| directions::angle_between(v, other)),
    only!([Vec3] "vec3", slerp, |v, other, fraction| directions::slerp(v, other, fraction)),
    only!([Vec3] "vec3", rotate_towards, |v, target, angle| directions::turn_vec3(v, target, angle)),
    only!([Vec3] "vec3", any_orthonormal_vector, |v| directions::any_orthonormal(v)),
    only!([Vec3] "vec3", extend(w)),
    only!([Vec3] "vec3", truncate()),
];

pub(crate) static VEC4: &[Native] = &[only!([Vec4] "vec4", truncate, |v| Vec3A::from_vec4(v))];

fn from_angle(_: &Scope, angle: Float) -> Result<Vec2> {
    Ok(geometry::from_angle(float_to_lane(angle)))
}
