//! The globals `quat`, `mat3` and `mat4`. Each builds its type when called, and holds its functions.

pub(crate) mod camera;
mod euler;
pub(crate) mod matrix;
pub(crate) mod quat;
mod rotations;

use glam::{Mat3A, Mat4, Quat, Vec4};
use perilune_bytecode::number::float_to_lane;
use perilune_vm::library::*;
use perilune_vm::{Int, IntoValue, Native, Result, Scope, Value, native, steps};

use crate::vector::convert::Argument;
use crate::vector::{bad_argument, install_type, lane_argument};

/// `function!("library", name(parameters) = callee)` is a native that passes its arguments on, and
/// `function!("library", name, |parameters| result)` one that works its result out.
macro_rules! function {
    ($library:literal, $name:ident($($parameter:ident),*) = $callee:path) => {
        function!($library, $name, |$($parameter),*,| $callee($($parameter),*))
    };
    ($library:literal, $name:ident, |$($parameter:ident $(: $type:ty)?),* $(,)?| $result:expr) => {
        perilune_vm::library::costing(crate::transform::steps_of($library), perilune_vm::Native::new(concat!($library, ".", stringify!($name)), |cx| {
            let mut _position = 0;
            $(
                _position += 1;
                let $parameter $(: $type)? = crate::vector::convert::Argument::read(cx, _position)?;
            )*
            crate::vector::convert::Output::push($result, cx)?;
            perilune_vm::library::NativeFrame::finish(cx, ())
        }))
    };
}
use function;

/// What a call of a library's function costs, which allows for denormal lanes.
const fn steps_of(library: &str) -> u8 {
    match library.as_bytes() {
        b"quat" => 2 * steps::transform(4) as u8,
        b"mat3" => 2 * steps::transform(9) as u8,
        _ => 2 * steps::transform(16) as u8,
    }
}

/// Gives a module the shorthands `constructor!(name(parameters))` and `method!(name(parameters))`,
/// which call the functions of those names on glam's type, and `custom!` for `function!`.
macro_rules! shorthands {
    ($dollar:tt $library:literal, $type:ident) => {
        macro_rules! custom {
            ($dollar($dollar definition:tt)*) => { function!($library, $dollar($dollar definition)*) };
        }
        macro_rules! constructor {
            ($dollar name:ident $dollar parameters:tt) => { custom!($dollar name $dollar parameters = $type::$dollar name) };
        }
        macro_rules! method {
            ($dollar name:ident($dollar($dollar parameter:ident),*)) => {
                custom!($dollar name, |this: $type $dollar(, $dollar parameter)*| this.$dollar name($dollar($dollar parameter),*))
            };
        }
    };
}
use shorthands;

pub(crate) static NEW_QUAT: Native = native!("quat", new_quat);
pub(crate) static NEW_MAT3: Native = native!("mat3", new_mat3);
pub(crate) static NEW_MAT4: Native = native!("mat4", new_mat4);

pub(crate) fn open(cx: &Scope) -> Result<()> {
    install(
        cx,
        &NEW_QUAT,
        Quat::IDENTITY,
        &[quat::FUNCTIONS, camera::QUAT],
    )?;
    install(cx, &NEW_MAT3, Mat3A::IDENTITY, &[matrix::mat3::FUNCTIONS])?;
    install(
        cx,
        &NEW_MAT4,
        Mat4::IDENTITY,
        &[matrix::mat4::FUNCTIONS, camera::MAT4, camera::SHORT_NAMES],
    )
}

fn install<'s>(
    cx: &Scope<'s>,
    constructor: &'static Native,
    identity: impl IntoValue<'s>,
    functions: &[&'static [Native]],
) -> Result<()> {
    let (library, identity) = (cx.library_of(functions)?, identity.into_value(cx)?);
    library.set_field(cx, "IDENTITY", identity)?;
    install_type(cx, library, Some(constructor), identity)
}

/// The arguments of a `__call` metamethod, where the script's start at the second: every lane, or
/// else one vector for each `rows` of them.
fn lanes<const LANES: usize>(cx: &Scope, name: &str, rows: usize) -> Result<[f32; LANES]> {
    let mut lanes = [0.0; LANES];
    if !matches!(cx.arg(2), Value::Vec2(_) | Value::Vec3(_) | Value::Vec4(_)) {
        for (lane, position) in lanes.iter_mut().zip(1..) {
            *lane = float_to_lane(lane_argument(cx, name, position)?);
        }
        return Ok(lanes);
    }
    for (column, position) in lanes.chunks_mut(rows).zip(1..) {
        match (cx.arg(position + 1), rows) {
            (Value::Vec3(vector), 3) => vector.write_to_slice(column),
            (Value::Vec4(vector), 4) => vector.write_to_slice(column),
            (other, _) => {
                let problem = format!("vec{rows} expected, got {}", other.type_name());
                return Err(bad_argument(cx, name, position, &problem));
            }
        }
    }
    Ok(lanes)
}

fn new_quat(cx: &Scope, (): ()) -> Result<Quat> {
    lanes(cx, "quat", 4).map(|lanes| Quat::from_vec4(Vec4::from_array(lanes)))
}

fn new_mat3(cx: &Scope, (): ()) -> Result<Mat3A> {
    lanes(cx, "mat3", 3).map(|lanes| Mat3A::from_cols_array(&lanes))
}

fn new_mat4(cx: &Scope, (): ()) -> Result<Mat4> {
    lanes(cx, "mat4", 4).map(|lanes| Mat4::from_cols_array(&lanes))
}

/// A row or column of a matrix of this size, which scripts count from 1 and glam from 0.
struct Line<const SIZE: usize>(usize);

impl<const SIZE: usize> Argument for Line<SIZE> {
    fn read(cx: &Scope, position: usize) -> Result<Self> {
        let given: Int = cx.check(position)?;
        match usize::try_from(given) {
            Ok(line) if (1..=SIZE).contains(&line) => Ok(Line(line - 1)),
            _ => Err(cx.arg_error(
                position,
                format!("index from 1 to {SIZE} expected, got {given}"),
            )),
        }
    }
}

/// The lanes of a matrix, as a list of exactly that many numbers.
impl<const LANES: usize> Argument for [f32; LANES] {
    fn read(cx: &Scope, position: usize) -> Result<Self> {
        let list @ (Value::Table(_) | Value::Array(_)) = cx.arg(position) else {
            return Err(cx.type_error(position, "table"));
        };
        let length = cx.len(list)?;
        if length != LANES as Int {
            return Err(cx.arg_error(position, format!("{LANES} numbers expected, got {length}")));
        }
        let mut lanes = [0.0; LANES];
        for (lane, index) in lanes.iter_mut().zip(1..) {
            let item = cx.get_int(list, index)?;
            let problem = || format!("number expected at index {index}, got {}", item.type_name());
            *lane = cx
                .charged(item)?
                .to_float()
                .map(float_to_lane)
                .ok_or_else(|| cx.arg_error(position, problem()))?;
        }
        Ok(lanes)
    }
}
