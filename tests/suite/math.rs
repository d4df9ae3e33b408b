//! Vectors, quaternions, matrices and typed arrays against glam, on seeded random lanes.

use fastrand::Rng;
use perilune::glam::{Mat3A, Mat4, Quat, Vec2, Vec3, Vec3A, Vec4};
use perilune::{Elements, ErrorKind, Float, IntoValue, Lua, Result, Scope, TypeKind, Value, load};

const ROUNDS: usize = 60;

/// A NaN that would be a tag as the last lane of a value, or the low half of a tag before that.
fn tag_like(rng: &mut Rng) -> f32 {
    let lowest = if rng.bool() { -2 } else { -140 };
    f32::from_bits(rng.i32(lowest..0).cast_unsigned())
}

fn lane(rng: &mut Rng) -> f32 {
    match rng.u8(..100) {
        0 => tag_like(rng),
        1 => [0.0, -0.0, f32::INFINITY, f32::MAX, 1e-42][rng.usize(..5)],
        _ => rng.f32() * 8.0 - 4.0,
    }
}

fn lanes<const LANES: usize>(rng: &mut Rng) -> [f32; LANES] {
    std::array::from_fn(|_| lane(rng))
}

trait Random {
    fn random(rng: &mut Rng) -> Self;
}

macro_rules! random {
    ($($type:ident |$lanes:pat_param| $make:expr;)*) => {$(
        impl Random for $type {
            fn random(rng: &mut Rng) -> Self {
                let $lanes = lanes(rng);
                $make
            }
        }
    )*};
}

random! {
    Float |[lane]| Float::from(lane);
    Vec2 |lanes| Vec2::from_array(lanes);
    Vec3A |lanes| Vec3A::from_array(lanes);
    Vec4 |lanes| Vec4::from_array(lanes);
    Quat |lanes| Quat::from_array(lanes);
    Mat3A |lanes| Mat3A::from_cols_array(&lanes);
    Mat4 |lanes| Mat4::from_cols_array(&lanes);
}

/// The type, and the bits of each lane. Rust leaves the bits of a NaN result open.
fn bits(value: Value) -> (&'static str, Vec<Option<u32>>) {
    let lanes = match value {
        Value::Float(number) => vec![perilune_bytecode::number::float_to_lane(number)],
        Value::Vec2(vector) => vector.to_array().into(),
        Value::Vec3(vector) => vector.to_array().into(),
        Value::Vec4(vector) => vector.to_array().into(),
        Value::Quat(quat) => quat.get().to_array().into(),
        Value::Mat3(matrix) => matrix.get().to_cols_array().into(),
        Value::Mat4(matrix) => matrix.get().to_cols_array().into(),
        other => panic!("{other:?} has no lanes"),
    };
    let bits = lanes
        .iter()
        .map(|lane| (!lane.is_nan()).then_some(lane.to_bits()));
    (value.type_name(), bits.collect())
}

/// Code that runs once takes the general path and calls natives. Code that runs again is
/// specialised, so each case goes through a new function and through one that is reused.
fn agrees(
    parameters: &str,
    expression: &str,
    case: impl for<'s> Fn(&Scope<'s>, &mut Rng) -> Result<(Vec<Value<'s>>, Value<'s>)>,
) -> Result<()> {
    let source = format!("local {parameters} = ... return ({expression})");
    let mut rng = Rng::with_seed(4);
    Lua::new()?.scope(|cx| {
        let reused = load(cx, &source, "=reused")?;
        for _ in 0..ROUNDS {
            let (arguments, expected) = case(cx, &mut rng)?;
            for function in [reused, load(cx, &source, "=new")?] {
                let result = cx.call_one(function.into(), &arguments[..])?;
                assert_eq!(
                    bits(result),
                    bits(expected),
                    "{expression} of {arguments:?}"
                );
            }
        }
        Ok(())
    })
}

/// `check!((parameters) "script" => rust, ...; ...)`
macro_rules! check {
    ($($parameters:tt $($script:literal => $rust:expr),+;)*) => {
        $($(check!(@one $parameters $script $rust);)+)*
    };
    (@one ($($name:ident: $type:ty),*) $script:literal $rust:expr) => {
        agrees(stringify!($($name),*), $script, |cx, rng| {
            $(let $name = <$type>::random(rng);)*
            Ok((vec![$($name.into_value(cx)?),*], $rust.into_value(cx)?))
        })?
    };
}

#[test]
fn vectors_match_glam() -> Result<()> {
    macro_rules! for_sizes {
        ($($vector:ident)*) => {$(
// Lanes are added in their order, which for four is not that of glam's SIMD code.
        let dot = |a: $vector, b: $vector| (a * b).to_array().into_iter().reduce(|sum, lane| sum + lane).unwrap();
        check! {
            (a: $vector, b: $vector, n: Float)
                "a + b" => a + b, "a - b" => a - b, "a * b" => a * b, "a / b" => a / b, "-a" => -a,
                "a * n" => a * n as f32, "n / a" => n as f32 / a, "2 - a" => 2.0 - a,
                "a:dot(b)" => Float::from(dot(a, b)),
                "a:length()" => Float::from(dot(a, a).sqrt()),
                "a:length_squared()" => Float::from(dot(a, a)),
                "a:distance(b)" => Float::from(dot(a - b, a - b).sqrt()),
                "a:normalize()" => Some(1.0 / dot(a, a).sqrt()).filter(|it| it.is_finite() && *it > 0.0).map_or($vector::ZERO, |it| a * it),
                "a:lerp(b, n)" => a.lerp(b, n as f32),
                "a:min(b)" => a.min(b), "a:max(b)" => a.max(b),
                "a:reflect(b)" => a - b * (2.0 * dot(a, b)), "a:floor()" => a.map(f32::floor), "a:abs()" => a.abs();
        })*};
    }
    for_sizes!(Vec2 Vec3A Vec4);
    check! { (a: Vec3A, b: Vec3A) "a:cross(b)" => a.cross(b); }
    Ok(())
}

#[test]
fn quaternions_match_glam() -> Result<()> {
    check! {

        (a: Quat, b: Quat, v: Vec3A, n: Float)
            "a * b" => a * b, "a * v" => a * v, "a + b" => a + b, "-a" => -a, "a / n" => a / n as f32,
            "a.z" => Float::from(a.z), "a:inverse()" => a.inverse(),
                        "quat.identity()" => Quat::IDENTITY;
    }
    Ok(())
}

#[test]
fn matrices_match_glam() -> Result<()> {
    check! {
        (a: Mat3A, b: Mat3A, v: Vec3A)
            "a * b" => a * b, "a * v" => a * v, "a - b" => a - b, "-a" => -a,
            "a:inverse()" => a.try_inverse().unwrap_or(Mat3A::NAN), "a:determinant()" => Float::from(a.determinant());
        (a: Mat4, b: Mat4, v: Vec3A, w: Vec4)
            "a * b" => a * b, "a * w" => a * w, "3 * a" => a * 3.0,
             "a:transpose()" => a.transpose(),
            "a:transform_point3(v)" => Vec3A::from(a.transform_point3(v.into())),
            "a:transform_vector3(v)" => Vec3A::from(a.transform_vector3(v.into())),
            "array.from('vec3', { v, v, v, v, v }):transform_points(a)[3]" => a.transform_point3a(v),
            "array.new('vec3', 4):fill(v):transform_vectors(a)[2]" => a.transform_vector3a(v);
        (s: Vec3A, q: Quat, t: Vec3A)
            "mat4.identity()" => Mat4::IDENTITY,
            "mat4.from_translation(t)" => Mat4::from_translation(t.into()),
            "mat4.from_rotation_translation(q, t)" => Mat4::from_rotation_translation(q, t.into()),
            "mat4.from_scale_rotation_translation(s, q, t)" =>
                Mat4::from_scale_rotation_translation(s.into(), q, t.into());
    }
    Ok(())
}

#[test]
fn no_nan_reads_as_a_tag() -> Result<()> {
    const SCRIPT: &str = r#"
        local f32s, vec2s, vec3s, vec4s, quats, mat4s = ...
        local function all(name, ...)
          for i = 1, select('#', ...) do assert(type((select(i, ...))) == name, i) end
        end
        for i, v in ipairs(vec4s) do
          local n, u, q, m = f32s[i], vec3s[i], quats[i], mat4s[i]
          all('number', n, v.w, q.w, u:dot(u))
          all('vec2', vec2s[i], vec2s[i] * n, u:truncate())
          all('vec3', u, u * n, n + u, -u, q * u, q:xyz(), v:truncate(), m:transform_point3(u), vec3(n))
          all('vec4', v, vec4s[i], v * 1, -v, v * n, m * v, m:col(4), m:row(4), u:extend(n), vec4(n),
            vec4(q:unpack()), select(2, next(vec4s, i > 1 and i - 1 or nil)), table.unpack(vec4s, i, i))
        end
        for _, v in pairs(vec4s:copy():scale(1)) do all('vec4', v) end
        while #vec4s > 0 do all('vec4', vec4s:sum(), vec4s:min(), vec4s:max(), vec4s:pop()) end
    "#;
    let mut rng = Rng::with_seed(4);
    Lua::new()?.scope(|cx| {
        let mut arrays = Vec::new();
        for name in ["f32", "vec2", "vec3", "vec4", "quat", "mat4"] {
            let array = cx.array(TypeKind::from_name(name.as_bytes()).unwrap(), None, 1000)?;
            let Some(Elements::Lanes(mut lanes)) = array.elements() else {
                panic!("{name} is not packed")
            };
            lanes.fill_with(|| tag_like(&mut rng));
            arrays.push(Value::Array(array));
        }
        cx.call(load(cx, SCRIPT, "=test")?.into(), &arrays[..])
            .map(drop)
    })
}

#[test]
fn a_view_keeps_scripts_from_the_elements() -> Result<()> {
    Lua::new()?.scope(|cx| {
        let array = cx.array(TypeKind::Vec3, None, 1)?;
        let Some(Elements::Lanes(mut lanes)) = array.elements() else {
            panic!("vec3 is not packed")
        };
        Vec3::Y.write_to_slice(&mut lanes);
        assert!(array.elements().is_none());
        for action in [
            "return a[1]",
            "a[1] = vec3(1)",
            "a:resize(9)",
            "a:scale(2)",
            "a:sum()",
            "a:copy()",
            "table.remove(a)",
        ] {
            let function = load(
                cx,
                format!("local a = ... collectgarbage() {action}"),
                "=test",
            )?;
            for _ in 0..4 {
                let error = cx.call(function.into(), array).unwrap_err();
                assert!(
                    error.to_string().contains("borrowed by the host"),
                    "{action}: {error}"
                );
            }
        }
        drop(lanes);
        assert_eq!(array.pop(cx)?, Value::Vec3(Vec3A::Y));
        Ok(())
    })
}

#[test]
fn arrays_count_against_the_limits() -> Result<()> {
    let mut lua = Lua::new()?;
    lua.set_memory_limit(Some(4 << 20));
    let source = "a = array.new('f32', 500000)
        assert(not pcall(a.resize, a, 2000000) and #a == 500000)
        local rows = array.new('[u8]', 1)
        assert(not pcall(rows.resize, rows, 60000) and #rows == 1)
        for i = 1, 100000 do local _ = { [quat(i, 0, 0, 0)] = true } end";
    lua.exec(source, "=test")?;
    for action in [
        "a:scale(2)",
        "a:sum()",
        "a:fill(1)",
        "a:copy(a)",
        "table.insert(a, 1, 0)",
    ] {
        lua.set_step_limit(Some(10_000));
        assert_eq!(
            lua.exec(action, "=test").unwrap_err().kind(),
            ErrorKind::StepLimit,
            "{action}"
        );
    }
    Ok(())
}

#[test]
fn the_collector_finds_elements_that_move_while_it_scans() -> Result<()> {
    let source = "local a = array.new('table')
        for i = 1, 30000 do a[i] = { i } end
        local weak = setmetatable(table.move(a, 1, #a, 1, {}), { __mode = 'v' })
        for _ = 1, 200 do
          collectgarbage('step', 0)
          local head = array.new('table'):copy(a, 1, 1, 9000)
          a:copy(a, 1, 9001):copy(head, 21001)
        end
        for i = 1, 30000 do assert(weak[i][1] == i) end";
    Lua::new()?.exec(source, "=test")
}

#[test]
fn the_examples_in_the_manual_run() -> Result<()> {
    for page in [
        include_str!("../../spec/vectors.md"),
        include_str!("../../spec/arrays.md"),
    ] {
        for example in page.split("```lua\n").skip(1) {
            let source = example.split("```").next().unwrap();
            let shown = source
                .lines()
                .filter_map(|line| Some(format!("{}\n", line.split_once("--> ")?.1)));
            crate::support::run_file(source).prints(&shown.collect::<String>());
        }
    }
    Ok(())
}
