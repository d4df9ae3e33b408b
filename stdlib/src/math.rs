//! The `math` library (manual §6.7), with the functions that Lua 5.4 keeps for older scripts.

pub(crate) mod random;

use perilune_bytecode::number::{float_to_int, widen_int};
use perilune_vm::library::*;
use perilune_vm::{
    Float, Int, Intrinsic, Native, Number, Result, Scope, Table, Value, native, steps,
};

const PI: Float = std::f64::consts::PI as Float;

/// A function from one float to another.
macro_rules! unary {
    ($name:literal, $function:expr) => {
        native!($name, |_, x: Float| Result::<Float>::Ok($function(x)))
    };
}

/// One whose last bits depend on whose [`Maths`](perilune_vm::Maths) it is.
macro_rules! inexact {
    ($name:literal, $function:ident) => {
        native!($name, |cx: &Scope, x: Float| Result::<Float>::Ok(
            cx.maths().$function(x)
        ))
    };
}

pub(crate) static FUNCTIONS: &[Native] = &[
    Intrinsic::Abs.of(native!("math.abs", abs)),
    inexact!("math.acos", acos),
    inexact!("math.asin", asin),
    Intrinsic::Atan.of(native!("math.atan", atan)),
    Intrinsic::Ceil.of(native!("math.ceil", ceil)),
    Intrinsic::Cos.of(inexact!("math.cos", cos)),
    unary!("math.deg", Float::to_degrees),
    Intrinsic::Exp.of(inexact!("math.exp", exp)),
    Intrinsic::Floor.of(native!("math.floor", floor)),
    Intrinsic::Fmod.of(native!("math.fmod", fmod)),
    native!("math.log", log),
    Intrinsic::Max.of(native!("math.max", max)),
    Intrinsic::Min.of(native!("math.min", min)),
    native!("math.modf", modf),
    unary!("math.rad", Float::to_radians),
    Intrinsic::Sin.of(inexact!("math.sin", sin)),
    Intrinsic::Sqrt.of(unary!("math.sqrt", Float::sqrt)),
    inexact!("math.tan", tan),
    native!("math.tointeger", tointeger),
    native!("math.type", number_type),
    native!("math.ult", ult),
    // Deprecated since Lua 5.3.
    Intrinsic::Atan.of(native!("math.atan2", atan)),
    inexact!("math.cosh", cosh),
    native!("math.frexp", frexp),
    native!("math.ldexp", ldexp),
    inexact!("math.log10", log10),
    native!("math.pow", pow),
    inexact!("math.sinh", sinh),
    inexact!("math.tanh", tanh),
];

pub(crate) fn open<'s>(cx: &Scope<'s>) -> Result<Table<'s>> {
    let library = cx.library(FUNCTIONS)?;
    library.set_field(cx, "huge", Float::INFINITY)?;
    library.set_field(cx, "maxinteger", Int::MAX)?;
    library.set_field(cx, "mininteger", Int::MIN)?;
    library.set_field(cx, "pi", PI)?;
    random::install(cx, library)?;
    Ok(library)
}

/// Only a true integer counts as one here: a string is read as a float, whatever it holds.
#[inline]
fn number(cx: &Scope, position: usize) -> Result<Number> {
    match cx.arg(position) {
        Value::Int(int) => Ok(Number::Int(int)),
        _ => cx.check(position).map(Number::Float),
    }
}

/// Rounds to an integer, or to a float if no integer is large enough.
#[inline]
fn whole(number: Number, round: fn(Float) -> Float) -> Number {
    let Number::Float(float) = number else {
        return number;
    };
    let rounded = round(float);
    float_to_int(rounded).map_or(Number::Float(rounded), Number::Int)
}

fn floor(cx: &Scope, (): ()) -> Result<Number> {
    Ok(whole(number(cx, 1)?, Float::floor))
}

fn ceil(cx: &Scope, (): ()) -> Result<Number> {
    Ok(whole(number(cx, 1)?, Float::ceil))
}

fn modf(cx: &Scope, (): ()) -> Result<(Number, Float)> {
    let number = number(cx, 1)?;
    let float = number.to_float();
    let fraction = if float.is_infinite() {
        0.0
    } else {
        float - float.trunc()
    };
    Ok((whole(number, Float::trunc), fraction))
}

fn abs(cx: &Scope, (): ()) -> Result<Number> {
    Ok(match number(cx, 1)? {
        Number::Int(int) => Number::Int(int.wrapping_abs()),
        Number::Float(float) => Number::Float(float.abs()),
    })
}

fn fmod(cx: &Scope, (): ()) -> Result<Number> {
    match (number(cx, 1)?, number(cx, 2)?) {
        (Number::Int(_), Number::Int(0)) => Err(cx.arg_error(2, "zero")),
        (Number::Int(a), Number::Int(b)) => Ok(Number::Int(a.wrapping_rem(b))),
        (a, b) => {
            cx.charge(steps::remainder(a.to_float(), b.to_float()))?;
            Ok(Number::Float(perilune_bytecode::number::float_remainder(
                a.to_float(),
                b.to_float(),
            )))
        }
    }
}

fn atan(cx: &Scope, (y, x): (Float, Option<Float>)) -> Result<Float> {
    Ok(cx.maths().atan2(y, x.unwrap_or(1.0)))
}

fn log(cx: &Scope, (x, base): (Float, Option<Float>)) -> Result<Float> {
    let maths = cx.maths();
    Ok(match base {
        None => maths.ln(x),
        Some(2.0) => maths.log2(x),
        Some(10.0) => maths.log10(x),
        Some(base) => maths.ln(x) / maths.ln(base),
    })
}

fn pow(cx: &Scope, (base, exponent): (Float, Float)) -> Result<Float> {
    Ok(cx.maths().powf(base, exponent))
}

fn frexp(_: &Scope, x: Float) -> Result<(Float, Int)> {
    let (fraction, exponent) = libm::Libm::<Float>::frexp(x);
    Ok((fraction, exponent as Int))
}

fn ldexp(_: &Scope, (x, exponent): (Float, Int)) -> Result<Float> {
    let exponent = widen_int(exponent).clamp(i16::MIN.into(), i16::MAX.into());
    Ok(libm::Libm::<Float>::ldexp(x, exponent as i32))
}

/// The first argument that no later one beats.
#[inline]
fn best<'s>(
    cx: &Scope<'s>,
    first: Value<'s>,
    beats: impl Fn(Value<'s>, Value<'s>) -> Result<bool>,
) -> Result<Value<'s>> {
    cx.charge(steps::values(cx.arg_count()))?;
    (2..=cx.arg_count()).try_fold(first, |best, position| {
        let rival = cx.arg(position);
        Ok(if beats(rival, best)? { rival } else { best })
    })
}

fn max<'s>(cx: &Scope<'s>, first: Value<'s>) -> Result<Value<'s>> {
    best(cx, first, |rival, best| cx.less_than(best, rival))
}

fn min<'s>(cx: &Scope<'s>, first: Value<'s>) -> Result<Value<'s>> {
    best(cx, first, |rival, best| cx.less_than(rival, best))
}

fn tointeger<'s>(cx: &Scope<'s>, value: Value<'s>) -> Result<Option<Int>> {
    Ok(cx.charged(value)?.to_int())
}

fn number_type<'s>(_: &Scope<'s>, value: Value<'s>) -> Result<Option<&'static str>> {
    Ok(match value {
        Value::Int(_) => Some("integer"),
        Value::Float(_) => Some("float"),
        _ => None,
    })
}

fn ult(_: &Scope, (a, b): (Int, Int)) -> Result<bool> {
    Ok(a.cast_unsigned() < b.cast_unsigned())
}
