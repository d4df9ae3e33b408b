//! Arithmetic and the unary operators.

use std::marker::PhantomData;

use glam::Vec3A;
use perilune_bytecode::number::Number;
use perilune_bytecode::{BinaryOp, Float, Int};

use super::metamethods::is_object;
use super::{ArithByMetamethod, Generic, Operand, UnaryByMetamethod, op};
use crate::dispatch::{B, Cx, Op, Then};
use crate::exec::arithmetic;
use crate::heap::Event;
use crate::object::{Exit, Packed};
use crate::steps;

pub trait Operator: 'static {
    const OP: BinaryOp;
    /// Two integers give an integer.
    const ON_INTS: bool = !matches!(Self::OP, BinaryOp::Div | BinaryOp::Pow);
    const ON_FLOATS: bool =
        Self::ON_VECTORS || matches!(Self::OP, BinaryOp::Mod | BinaryOp::Pow | BinaryOp::FloorDiv);
    const ON_VECTORS: bool = matches!(
        Self::OP,
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div
    );
}

macro_rules! operators {
    ($($name:ident)*) => {$(
        pub struct $name;

        impl Operator for $name {
            const OP: BinaryOp = BinaryOp::$name;
        }
    )*};
}

operators!(Add Sub Mul Mod Pow Div FloorDiv BitAnd BitOr BitXor Shl Shr);

/// A type that arithmetic is specialised for.
pub trait Arithmetic: Sized {
    fn apply<O: Operator, K: Then>(cx: &mut Cx, lhs: Self, rhs: Self) -> Exit;
}

#[inline(always)]
fn apply_to_numbers<O: Operator, K: Then>(cx: &mut Cx, lhs: Number, rhs: Number) -> Exit {
    match cx.heap().maths.binary(O::OP, lhs, rhs) {
        Ok(result) => cx.produce::<K>(Packed::number(result)),
        Err(_) => cx.step::<K>(),
    }
}

impl Arithmetic for Int {
    #[inline(always)]
    fn apply<O: Operator, K: Then>(cx: &mut Cx, lhs: Int, rhs: Int) -> Exit {
        match O::OP {
            // With a positive divisor, no case needs more care than Euclid's rule takes.
            BinaryOp::Mod | BinaryOp::FloorDiv if rhs <= 0 => cx.step::<K>(),
            BinaryOp::Mod => cx.produce::<K>(Packed::int(lhs.rem_euclid(rhs))),
            BinaryOp::FloorDiv => cx.produce::<K>(Packed::int(lhs.div_euclid(rhs))),
            _ => apply_to_numbers::<O, K>(cx, Number::Int(lhs), Number::Int(rhs)),
        }
    }
}

impl Arithmetic for Float {
    #[inline(always)]
    fn apply<O: Operator, K: Then>(cx: &mut Cx, lhs: Float, rhs: Float) -> Exit {
        if O::OP == BinaryOp::Mod && steps::remainder(lhs, rhs) > 0 {
            return cx.step::<K>();
        }
        apply_to_numbers::<O, K>(cx, Number::Float(lhs), Number::Float(rhs))
    }
}

impl Arithmetic for Vec3A {
    #[inline(always)]
    fn apply<O: Operator, K: Then>(cx: &mut Cx, lhs: Vec3A, rhs: Vec3A) -> Exit {
        match O::OP {
            BinaryOp::Add => cx.produce_vec3::<K>(lhs + rhs),
            BinaryOp::Sub => cx.produce_vec3::<K>(lhs - rhs),
            BinaryOp::Mul => cx.produce_vec3::<K>(lhs * rhs),
            BinaryOp::Div => cx.produce_vec3::<K>(lhs / rhs),
            _ => cx.step::<K>(),
        }
    }
}

/// `R[a] = L op R`, for the types that the site has seen.
pub struct Arith<O, L, R>(PhantomData<(O, L, R)>);

impl<O: Operator, L: Operand<Value: Arithmetic>, R: Operand<Value = L::Value>> Op
    for Arith<O, L, R>
{
    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        let Some(lhs) = L::read(cx) else {
            return cx.miss::<K>();
        };
        let Some(rhs) = R::read(cx) else {
            return cx.miss::<K>();
        };
        Arithmetic::apply::<O, K>(cx, lhs, rhs)
    }
}

op! {
    /// `R[a] = L op R`, for any numbers and vectors.
    ArithAny<O: Operator, L: Operand<Value = Packed>, R: Operand<Value = Packed>>(cx, K) {
        let (Some(lhs), Some(rhs)) = (L::read(cx), R::read(cx)) else { return cx.step::<K>() };
        if let (Some(lhs), Some(rhs), true) = (lhs.as_int(), rhs.as_int(), O::ON_INTS) {
            return Arithmetic::apply::<O, K>(cx, lhs, rhs);
        }
        if let (Some(lhs), Some(rhs), true) = (lhs.to_float(), rhs.to_float(), O::ON_FLOATS) {
            return Arithmetic::apply::<O, K>(cx, lhs, rhs);
        }
        if is_object(lhs) || is_object(rhs) {
            return cx.divert::<ArithByMetamethod<O, L, R>, K>();
        }
        match arithmetic(cx.heap().maths, O::OP, lhs, rhs) {
            Some(result) => cx.produce::<K>(result),
            None => cx.step::<K>(),
        }
    }

    /// `R[a] = -R[b]`
    Negate(cx, K) {
        if let Some(value) = cx.get(B).as_float() {
            cx.produce::<K>(Packed::float(-value))
        } else if let Some(value) = cx.get(B).as_int() {
            cx.produce::<K>(Packed::int(value.wrapping_neg()))
        } else if let Some(value) = cx.get_vec3(B) {
            cx.produce_vec3::<K>(-value)
        } else if let Some((lanes, size)) = cx.get(B).as_vector() {
            cx.produce::<K>(Packed::vector(-lanes, size))
        } else {
            cx.divert::<UnaryByMetamethod<false>, K>()
        }
    }

    /// `R[a] = ~R[b]`
    BitNot(cx, K) {
        let Some(bits) = cx.get(B).as_int() else { return cx.step::<K>() };
        cx.produce::<K>(Packed::int(!bits))
    }

    /// `R[a] = not R[b]`
    Not(cx, K) {
        cx.produce::<K>(Packed::bool(!cx.get(B).is_truthy()))
    }

    /// `R[a] = #R[b]`
    Length(cx, K) {
        let length = match (cx.get(B).as_table(), cx.get(B).as_str()) {
            (Some(table), _) if cx.heap().indexes.classes.lacks(table.class.get(), Event::Len) => match table.known_length() {
                Some(length) => length,
                None if cx.is_careful => table.length(),
                None => return cx.take_care::<Self, Generic, K>(),
            },
            (_, Some(string)) => string.bytes().len(),
            _ if let Some(array) = cx.get(B).as_array() => array.len(),
            _ => return cx.divert::<UnaryByMetamethod<true>, K>(),
        };
        cx.produce::<K>(Packed::int(length as Int))
    }
}
