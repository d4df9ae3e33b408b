//! The functions for which glam has a precondition: equal to glam within it, and safe outside it.
//!
//! CI also runs these with each of glam's features that changes its behaviour.

use fastrand::Rng;
use perilune::glam::camera::{lh, rh};
use perilune::glam::{EulerRot, Mat3A, Mat4, Quat, Vec2, Vec3, Vec3A, Vec4};
use perilune::{FromValue, Lua, Result, load};

#[test]
fn no_argument_causes_a_panic_and_no_ordinary_one_a_nan() -> Result<()> {
    Lua::new()?.exec(include_str!("geometry.lua"), "=geometry.lua")
}

#[test]
fn a_vector_with_no_direction_gets_the_documented_result() -> Result<()> {
    let source = "
        local x, y, zero = vec3(1, 0, 0), vec3(0, 1, 0), vec3.ZERO
        for _, v in ipairs { vec2.ZERO, zero, vec4.ZERO } do
          assert(v:clamp_length(1, 2) == v and v:clamp_length_min(1) == v and (v + 1):project_onto(v) == v)
          assert((v + 1):reject_from(v) == v + 1 and (v + 1):clamp_length_max(-1) == v)
        end
        assert((x * 1e-30):clamp_length(2, 3) == x * 2 and (x * 1e30):clamp_length(2, 3) == x * 3)
        assert(x:clamp_length(5, 2) == x * 2 and x:clamp_length(-5, 2) == x)
        assert(zero:angle_between(x) == 0 and vec2(1, 0):angle_to(vec2.ZERO) == 0)
        assert(zero:rotate_towards(x, 1) == zero and x:rotate_towards(zero, 1) == x)
        assert(zero:slerp(x, 0.5) == x / 2 and quat.from_rotation_arc(zero, x) == quat.IDENTITY)
        assert(quat.from_rotation_arc(x * 3, y * 5) == quat.from_rotation_arc(x, y))
        assert(mat4.from_scale(zero):transform_point3(x) == zero)
        assert(mat4.look_at(x, x, y) == mat4.from_translation(-x))
        assert(mat4.look_at(y, zero, y):transform_point3(zero):abs_diff_eq(vec3(0, 0, -1), 1e-6))
        local flat = mat4.from_scale_rotation_translation(vec3(2, 0, 3), quat.from_rotation_x(1), x)
        assert(mat4.from_scale_rotation_translation(flat:to_scale_rotation_translation()):abs_diff_eq(flat, 1e-5))
        assert(not flat:inverse():is_finite() and not mat3.from_mat4(flat):inverse():is_finite())";
    Lua::new()?.exec(source, "=test")
}

/// Gives the type of what glam computed to what the script did.
fn read<'s, T: FromValue<'s>>(cx: &perilune::Scope<'s>, script: &str, _like: &T) -> Result<T> {
    load(cx, format!("return {script}"), "=test")?.call(cx, ())
}

/// Compares with the global `expected`. The third run of the function takes any inline form.
fn check_near(cx: &perilune::Scope<'_>, script: &str) -> Result<()> {
    let source = format!(
        "local function lanes(it) return math.type(it) and {{ it }} or {{ it:unpack() }} end
        local wanted, size, first = lanes(expected), 1, nil
        for _, lane in ipairs(wanted) do size = math.max(size, math.abs(lane)) end
        for _ = 1, 3 do
          local result = {script}
          first = first or result
          assert(result == first)
          for at, lane in ipairs(lanes(result)) do
            assert(math.abs(lane - wanted[at]) <= size * 1e-4, ('%s for %s'):format(result, expected))
          end
        end"
    );
    load(cx, source, format!("={script}"))?.call(cx, ())
}

#[test]
fn valid_arguments_give_the_results_of_glam() -> Result<()> {
    let mut rng = Rng::with_seed(13);
    Lua::new()?.scope(|cx| {
        for _ in 0..50 {
            let mut lanes = || Vec4::from_array([(); 4].map(|()| rng.f32() * 4.0 - 2.0));
            let (a, b, t) = (Vec3A::from_vec4(lanes()), Vec3A::from_vec4(lanes()), lanes().x);
            let (u, v) = (lanes().truncate().normalize(), lanes().truncate().normalize());
            let (p, q) = (Quat::from_vec4(lanes()).normalize(), Quat::from_vec4(lanes()).normalize());
            let (c, d, e) = (a.truncate(), b.truncate(), Vec3::from(a));
            let m = Mat4::from_scale_rotation_translation(b.into(), q, e);
            let n = Mat3A::from_scale_angle_translation(c, t, d);
            macro_rules! globals {
                ($($name:ident)*) => { $(cx.set_global(stringify!($name), $name)?;)* };
            }
            globals!(a b c d e m n p q t u v);
            macro_rules! same {
                ($($script:expr => $glam:expr;)*) => {$(
                    let expected = $glam;
                    assert_eq!(read(cx, $script, &expected)?, expected, "{}", $script);
                )*};
            }
            macro_rules! cameras {
                ($hand:ident: $($script:literal => $($path:ident)::+ ($($argument:expr),*);)*) => {
                    same! { $(&$script.replace('?', stringify!($hand)) => $hand::$($path)::+ ($($argument),*);)* }
                };
            }
            same! {
                "a:clamp_length(1.5, 2)" => a.clamp_length(1.5, 2.0);
                "c:clamp_length_min(1.5)" => c.clamp_length_min(1.5);
                "c:clamp_length_max(1.5)" => c.clamp_length_max(1.5);
                "a:project_onto(b)" => a.project_onto(b);
                "a:reject_from(b)" => a.reject_from(b);
                "a:reflect(u)" => a.reflect(u.into());
                "u:refract(v, t)" => Vec3A::from(u).refract(v.into(), t);
                "u:any_orthonormal_vector()" => u.any_orthonormal_vector();
                "p * a" => p * a;
                "quat.from_rotation_arc_2d(c:normalize(), vec2(0, 1))" => Quat::from_rotation_arc_2d(c.normalize(), Vec2::Y);
                "quat.from_mat4(mat4.from_quat(p))" => Quat::from_mat4(&Mat4::from_quat(p));
                "mat3.from_quat(p)" => Mat3A::from_quat(p);
                "mat3.from_scale(c)" => Mat3A::from_scale(c);
                "mat4.from_scale(e)" => Mat4::from_scale(e);
                "mat4.from_scale_rotation_translation(b, q, e)" => m;
                "n:inverse()" => n.inverse();
                "m:transform_point3(a)" => m.transform_point3a(a);
                "n:transform_point2(c)" => n.transform_point2(c);
                "n:transform_vector2(c)" => n.transform_vector2(c);
                "select(2, m:to_scale_rotation_translation())" => m.to_scale_rotation_translation().1;
                "m:to_scale_rotation_translation()" => m.to_scale_rotation_translation().0;
            }
            // These take a sine or add four lanes, so glam's last bits differ from build to build.
            macro_rules! near {
                ($($script:expr => $glam:expr;)*) => {$(
                    cx.set_global("expected", $glam)?;
                    check_near(cx, $script)?;
                )*};
            }
            near! {
                "a:angle_between(b)" => a.angle_between(b);
                "c:angle_to(d)" => c.angle_to(d);
                "a:rotate_towards(b, t)" => a.rotate_towards(b, t);
                "c:rotate_towards(d, t)" => c.rotate_towards(d, t);
                "a:slerp(b, t)" => a.slerp(b, t);
                "quat.from_axis_angle(u, t)" => Quat::from_axis_angle(u, t);
                "quat.from_scaled_axis(e)" => Quat::from_scaled_axis(e);
                "quat.from_rotation_arc(u, v)" => Quat::from_rotation_arc(u, v);
                "quat.from_rotation_arc_colinear(u, v)" => Quat::from_rotation_arc_colinear(u, v);
                "vec3(p:to_euler 'YXZ')" => Vec3::from(p.to_euler(EulerRot::YXZ));
                "vec3(mat4.from_quat(p):to_euler 'ZXZ')" => Vec3::from(Mat4::from_quat(p).to_euler(EulerRot::ZXZ));
                "p:angle_between(q)" => p.angle_between(q);
                "p:slerp(q, t)" => p.slerp(q, t);
                "p:slerp_long(q, t)" => p.slerp_long(q, t);
                "mat4.from_axis_angle(u, t)" => Mat4::from_axis_angle(u, t);
                "m:inverse()" => m.inverse();
                "m:determinant()" => m.determinant();
                "p:lerp(q, t)" => p.lerp(q, t);
                "p:rotate_towards(q, t)" => p.rotate_towards(q, t);
                "(p * 3):normalize()" => p;
                "p:to_scaled_axis()" => p.to_scaled_axis();
                "quat.from_rotation_y(t)" => Quat::from_rotation_y(t);
                "mat3.from_rotation_x(t)" => Mat3A::from_rotation_x(t);
                "mat3.from_angle(t)" => Mat3A::from_angle(t);
                "mat4.from_rotation_y(t)" => Mat4::from_rotation_y(t);
                "mat3.from_scale_angle_translation(c, t, d)" => n;
                "(mat4.perspective(1, 2, 0.5, 9) * m):inverse()" => (rh::proj::directx::perspective(1.0, 2.0, 0.5, 9.0) * m).inverse();
                "m:project_point3(a)" => m.project_point3(a.into());
            }
            macro_rules! orders {
                ($($order:ident)*) => { [$(EulerRot::$order),*] };
            }
            for order in orders!(
                XYZ XZY YXZ YZX ZXY ZYX XYX XZX YXY YZY ZXZ ZYZ
                XYZEx XZYEx YXZEx YZXEx ZXYEx ZYXEx XYXEx XZXEx YXYEx YZYEx ZXZEx ZYZEx
            ) {
                let upright = Mat3A::from_euler(order, t, 0.0, 0.0);
                globals!(upright);
                near! {
                    &format!("vec3(p:to_euler '{order:?}')") => Vec3::from(p.to_euler(order));
                    &format!("vec3(upright:to_euler '{order:?}')") => Vec3::from(upright.to_euler(order));
                    &format!("quat.from_euler('{order:?}', e:unpack())") => Quat::from_euler(order, e.x, e.y, e.z);
                    &format!("mat4.from_euler('{order:?}', e:unpack())") => Mat4::from_euler(order, e.x, e.y, e.z);
                }
            }
            macro_rules! both_hands {
                ($($cases:tt)*) => { cameras!(rh: $($cases)*); cameras!(lh: $($cases)*); };
            }
            both_hands! {
                "mat4.look_at_?(e, v, u)" => view::look_at_mat4(e, v, u);
                "mat4.look_to_?(e, v, u)" => view::look_to_mat4(e, v, u);
                "quat.look_at_?(e, v, u)" => view::look_at_quat(e, v, u);
                "quat.look_to_?(v, u)" => view::look_to_quat(v, u);
                "mat4.perspective_?(1.1, t, 0.3, 70)" => proj::directx::perspective(1.1, t, 0.3, 70.0);
                "mat4.perspective_?_gl(1.1, t, 0.3, 70)" => proj::opengl::perspective(1.1, t, 0.3, 70.0);
                "mat4.perspective_infinite_?(1.1, t, 0.3)" => proj::directx::perspective_infinite(1.1, t, 0.3);
                "mat4.perspective_infinite_reverse_?(1.1, t, 0.3)" => proj::directx::perspective_infinite_reverse(1.1, t, 0.3);
                "mat4.frustum_?(t, 3, -4, t, 0.3, 70)" => proj::directx::frustum(t, 3.0, -4.0, t, 0.3, 70.0);
                "mat4.frustum_?_gl(t, 3, -4, t, 0.3, 70)" => proj::opengl::frustum(t, 3.0, -4.0, t, 0.3, 70.0);
                "mat4.orthographic_?(t, 3, -4, t, 0.3, 70)" => proj::directx::orthographic(t, 3.0, -4.0, t, 0.3, 70.0);
                "mat4.orthographic_?_gl(t, 3, -4, t, 0.3, 70)" => proj::opengl::orthographic(t, 3.0, -4.0, t, 0.3, 70.0);
            }
        }
        Ok(())
    })
}
