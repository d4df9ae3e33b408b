//! The metamethods that let a string holding a numeral take part in arithmetic.

use perilune_vm::library::*;
use perilune_vm::{
    BinaryOp, Error, ErrorKind, IntoValue, Native, Number, Result, Scope, Value, native,
};

macro_rules! binary {
    ($event:literal, $op:ident) => {
        native!(concat!("string.", $event), |cx, ()| binary(
            cx,
            $event,
            BinaryOp::$op
        ))
    };
}

pub(crate) static METAMETHODS: &[Native] = &[
    binary!("__add", Add),
    binary!("__sub", Sub),
    binary!("__mul", Mul),
    binary!("__mod", Mod),
    binary!("__pow", Pow),
    binary!("__div", Div),
    binary!("__idiv", FloorDiv),
    native!("string.__unm", negate),
];

fn operand(cx: &Scope, position: usize) -> Result<Option<Number>> {
    Ok(cx.charged(cx.arg(position))?.to_number())
}

fn binary<'s>(cx: &Scope<'s>, event: &str, op: BinaryOp) -> Result<Value<'s>> {
    let (Some(left), Some(right)) = (operand(cx, 1)?, operand(cx, 2)?) else {
        return defer(cx, event);
    };
    match cx.maths().binary(op, left, right) {
        Ok(result) => result.into_value(cx),
        Err(error) => Err(Error::new(ErrorKind::Runtime, error.to_string())),
    }
}

fn negate<'s>(cx: &Scope<'s>, (): ()) -> Result<Value<'s>> {
    match operand(cx, 1)? {
        Some(Number::Int(int)) => Ok(Value::Int(int.wrapping_neg())),
        Some(Number::Float(float)) => Ok(Value::Float(-float)),
        None => defer(cx, "__unm"),
    }
}

/// Gives the second operand's metamethod the turn that the string's took from it.
fn defer<'s>(cx: &Scope<'s>, event: &str) -> Result<Value<'s>> {
    let (left, right) = (cx.arg(1), cx.arg(2));
    let metamethod = cx.metafield(right, event);
    if matches!(right, Value::Str(_)) || metamethod.is_nil() {
        let (verb, left, right) = (&event[2..], left.type_name(), right.type_name());
        return Err(cx.error(format!("attempt to {verb} a '{left}' with a '{right}'")));
    }
    cx.call_one(metamethod, (left, right))
}
