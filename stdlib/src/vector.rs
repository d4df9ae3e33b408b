//! The globals `vec2`, `vec3` and `vec4`. Each builds vectors when called, and holds their methods.

pub(crate) mod convert;
pub(crate) mod directions;
pub(crate) mod functions;

use glam::{Vec2, Vec3A, Vec4};
use perilune_bytecode::number::float_to_lane;
use perilune_vm::library::*;
use perilune_vm::{
    Error, Float, IntoValue, Intrinsic, Native, Result, Scope, Table, Value, native,
};

const LANE_NAMES: [&str; 4] = ["x", "y", "z", "w"];
const AXES: [[&str; 2]; 4] = [
    ["X", "NEG_X"],
    ["Y", "NEG_Y"],
    ["Z", "NEG_Z"],
    ["W", "NEG_W"],
];

pub(crate) static NEW_VEC2: Native = Intrinsic::NewVec2.of(native!("vec2", new::<Vec2, 2>));
pub(crate) static NEW_VEC3: Native = Intrinsic::NewVec3.of(native!("vec3", new::<Vec3A, 3>));
pub(crate) static NEW_VEC4: Native = Intrinsic::NewVec4.of(native!("vec4", new::<Vec4, 4>));

pub(crate) fn open(cx: &Scope) -> Result<()> {
    install::<Vec2, 2>(cx, &NEW_VEC2, functions::VEC2)?;
    install::<Vec3A, 3>(cx, &NEW_VEC3, functions::VEC3)?;
    install::<Vec4, 4>(cx, &NEW_VEC4, functions::VEC4)
}

fn install<'s, V, const LANES: usize>(
    cx: &Scope<'s>,
    constructor: &'static Native,
    own_functions: &'static [Native],
) -> Result<()>
where
    V: From<[f32; LANES]> + IntoValue<'s>,
{
    let library = cx.library_of(&[
        functions::SHARED,
        &functions::WITH_LANE[..LANES],
        own_functions,
    ])?;
    let zero = V::from([0.0; LANES]).into_value(cx)?;
    library.set_field(cx, "ZERO", zero)?;
    library.set_field(cx, "ONE", V::from([1.0; LANES]))?;
    library.set_field(cx, "NEG_ONE", V::from([-1.0; LANES]))?;
    for (axis, names) in AXES.into_iter().enumerate().take(LANES) {
        for (name, length) in names.into_iter().zip([1.0, -1.0]) {
            let lanes = std::array::from_fn(|lane| if lane == axis { length } else { 0.0 });
            library.set_field(cx, name, V::from(lanes))?;
        }
    }
    install_type(cx, library, Some(constructor), zero)
}

/// Makes `library` the global named after the type of `example`, and the methods of that type.
pub(crate) fn install_type<'s>(
    cx: &Scope<'s>,
    library: Table<'s>,
    constructor: Option<&'static Native>,
    example: Value<'s>,
) -> Result<()> {
    if let Some(constructor) = constructor {
        let callable = cx.table()?;
        callable.set_field(cx, "__call", constructor)?;
        cx.set_metatable(library.into(), Some(callable))?;
    }
    let methods = cx.table()?;
    methods.set_field(cx, "__index", library)?;
    cx.set_metatable(example, Some(methods))?;
    cx.globals().set_field(cx, example.type_name(), library)
}

/// The `__call` metamethod, so the script's arguments start at the second.
fn new<V: From<[f32; LANES]>, const LANES: usize>(cx: &Scope, (): ()) -> Result<V> {
    let type_name = ["vec2", "vec3", "vec4"][LANES - 2];
    let mut lanes = [0.0; LANES];
    match cx.arg(2) {
        _ if cx.arg_count() != 2 => gather(cx, type_name, &mut lanes)?,
        Value::Vec2(_) | Value::Vec3(_) | Value::Vec4(_) => gather(cx, type_name, &mut lanes)?,
        table @ Value::Table(_) => {
            for (lane, name) in lanes.iter_mut().zip(LANE_NAMES) {
                let field = cx.get(table, name)?;
                let Some(number) = cx.charged(field)?.to_float() else {
                    let problem = format!(
                        "number expected in field '{name}', got {}",
                        field.type_name()
                    );
                    return Err(bad_argument(cx, type_name, 1, &problem));
                };
                *lane = float_to_lane(number);
            }
        }
        _ => lanes.fill(float_to_lane(lane_argument(cx, type_name, 1)?)),
    }
    Ok(lanes.into())
}

/// Fills the lanes from the arguments, of which a vector gives all of its own.
fn gather(cx: &Scope, type_name: &str, mut lanes: &mut [f32]) -> Result<()> {
    let mut position = 1;
    while !lanes.is_empty() {
        let value = cx.arg(position + 1);
        let given: &[f32] = match value {
            Value::Vec2(vector) => &vector.to_array(),
            Value::Vec3(vector) => &vector.to_array(),
            Value::Vec4(vector) => &vector.to_array(),
            _ => &[float_to_lane(lane_argument(cx, type_name, position)?)],
        };
        let Some(filled) = lanes.split_off_mut(..given.len()) else {
            let problem = format!("a {} has more lanes than are left", value.type_name());
            return Err(bad_argument(cx, type_name, position, &problem));
        };
        filled.copy_from_slice(given);
        position += 1;
    }
    Ok(())
}

/// `position` is the one that the script sees.
pub(crate) fn lane_argument(cx: &Scope, type_name: &str, position: usize) -> Result<Float> {
    let value = cx.arg(position + 1);
    cx.charged(value)?.to_float().ok_or_else(|| {
        let given = if position < cx.arg_count() {
            value.type_name()
        } else {
            "no value"
        };
        bad_argument(
            cx,
            type_name,
            position,
            &format!("number expected, got {given}"),
        )
    })
}

#[cold]
pub(crate) fn bad_argument(cx: &Scope, type_name: &str, position: usize, problem: &str) -> Error {
    cx.error(format!(
        "bad argument #{position} to '{type_name}' ({problem})"
    ))
}
