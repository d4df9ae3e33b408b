//! Lua's number rules, shared by constant folding and the VM so that the two cannot disagree.

mod cost;
mod parse;
mod width;
mod write;

pub use cost::{reading_steps, writing_steps};
pub use parse::parse;
pub use width::*;
pub use write::write;

use crate::BinaryOp;

/// The first float above every integer. Unlike `Int::MAX`, it is exact.
const INT_END: Float = -(Int::MIN as Float);

/// `==` compares representations; Lua's equality is [`equal`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(Int),
    Float(Float),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArithError {
    #[error("attempt to divide by zero")]
    DivideByZero,
    #[error("attempt to perform 'n%0'")]
    ModuloByZero,
    #[error("number has no integer representation")]
    NoIntegerRepresentation,
}

impl Number {
    #[inline]
    pub fn to_float(self) -> Float {
        match self {
            Self::Int(int) => int as Float,
            Self::Float(float) => float,
        }
    }

    /// The integer of exactly this value.
    #[inline]
    pub fn to_int(self) -> Option<Int> {
        match self {
            Self::Int(int) => Some(int),
            Self::Float(float) => float_to_int(float),
        }
    }
}

/// The remainder with the sign of `b`, which must not be zero.
#[inline]
pub fn int_mod(a: Int, b: Int) -> Int {
    let remainder = a.wrapping_rem(b);
    if remainder != 0 && (remainder ^ b) < 0 {
        remainder + b
    } else {
        remainder
    }
}

/// The quotient rounded down. `b` must not be zero.
#[inline]
pub fn int_floor_div(a: Int, b: Int) -> Int {
    let quotient = a.wrapping_div(b);
    if (a ^ b) < 0 && a.wrapping_rem(b) != 0 {
        quotient - 1
    } else {
        quotient
    }
}

/// `a % b`, by one division of integers where that does. C's `fmod` takes several times as long.
#[inline]
pub fn float_remainder(a: Float, b: Float) -> Float {
    const FRACTION: u32 = f64::MANTISSA_DIGITS - 1;
    if a.abs() < b.abs() {
        return a;
    }
    let [(high, dividend), (low, divisor)] = [a, b].map(|float| {
        let bits = widen_float(float).abs().to_bits();
        (
            (bits >> FRACTION) as u32,
            bits & ((1 << FRACTION) - 1) | 1 << FRACTION,
        )
    });
    let dropped = divisor.trailing_zeros().min(high.saturating_sub(low));
    let are_ordinary = low > FRACTION && high < 0x7ff;
    let shift = high
        .checked_sub(low + dropped)
        .filter(|&shift| are_ordinary && shift < u64::BITS - FRACTION);
    let quick = shift.and_then(|shift| {
        let unit = f64::from_bits(u64::from(low + dropped - FRACTION) << FRACTION);
        narrow_float(((dividend << shift) % (divisor >> dropped)) as i64 as f64 * unit)
    });
    quick.map_or_else(|| a % b, |magnitude| magnitude.copysign(a))
}

/// The remainder with the sign of `b`.
#[inline]
pub fn float_mod(a: Float, b: Float) -> Float {
    let remainder = float_remainder(a, b);
    let opposite = (remainder > 0.0 && b < 0.0) || (remainder < 0.0 && b > 0.0);
    if opposite { remainder + b } else { remainder }
}

#[inline]
pub fn float_floor_div(a: Float, b: Float) -> Float {
    (a / b).floor()
}

#[inline]
pub fn float_pow(a: Float, b: Float) -> Float {
    if b == 2.0 { a * a } else { a.powf(b) }
}

/// [`float_pow`] where every machine agrees on it: a square, or a whole power that needs no rounding.
pub fn exact_pow(a: Float, b: Float) -> Option<Float> {
    const EXACT_END: Float = (1_u64 << Float::MANTISSA_DIGITS) as Float;
    if b == 2.0 {
        return Some(a * a);
    }
    let exponent =
        float_to_int(b).filter(|exponent| exponent.unsigned_abs() < Float::MAX_EXP as UInt - 1)?;
    let power = (0..exponent.abs()).fold(1.0, |power, _| power * a);
    match a {
        2.0 if exponent < 0 => Some(1.0 / power),
        2.0 => Some(power),
        _ => (a.floor() == a && exponent >= 0 && power.abs() < EXACT_END).then_some(power),
    }
}

/// A logical shift; a negative `b` shifts right.
#[inline]
pub fn shift_left(a: Int, b: Int) -> Int {
    if b.unsigned_abs() >= Int::BITS as UInt {
        0
    } else if b >= 0 {
        a << b
    } else {
        (a as UInt >> -b) as Int
    }
}

/// A logical shift; a negative `b` shifts left.
#[inline]
pub fn shift_right(a: Int, b: Int) -> Int {
    shift_left(a, b.wrapping_neg())
}

/// The integer of exactly this value.
#[inline]
pub fn float_to_int(float: Float) -> Option<Int> {
    let int = float as Int;
    (int as Float == float && float < INT_END).then_some(int)
}

/// Orders an integer and a float by their exact values.
#[inline]
fn compare_mixed(int: Int, float: Float) -> Option<std::cmp::Ordering> {
    use std::cmp::Ordering::{Equal, Less};
    // Rounding keeps order, so only a tie can be wrong, and then `float` is a whole number.
    Some(match (int as Float).partial_cmp(&float)? {
        Equal if float >= INT_END => Less,
        Equal => int.cmp(&(float as Int)),
        order => order,
    })
}

#[inline]
fn compare(a: Number, b: Number) -> Option<std::cmp::Ordering> {
    match (a, b) {
        (Number::Int(a), Number::Int(b)) => Some(a.cmp(&b)),
        (Number::Float(a), Number::Float(b)) => a.partial_cmp(&b),
        (Number::Int(a), Number::Float(b)) => compare_mixed(a, b),
        (Number::Float(a), Number::Int(b)) => compare_mixed(b, a).map(|order| order.reverse()),
    }
}

#[inline]
pub fn less_than(a: Number, b: Number) -> bool {
    compare(a, b).is_some_and(|order| order.is_lt())
}

#[inline]
pub fn less_equal(a: Number, b: Number) -> bool {
    compare(a, b).is_some_and(|order| order.is_le())
}

#[inline]
pub fn equal(a: Number, b: Number) -> bool {
    compare(a, b).is_some_and(|order| order.is_eq())
}

/// `a op b`.
#[inline]
pub fn binary(op: BinaryOp, a: Number, b: Number) -> Result<Number, ArithError> {
    let (x, y) = (a.to_float(), b.to_float());
    let ints = match (a, b) {
        (Number::Int(a), Number::Int(b)) => Some((a, b)),
        _ => None,
    };
    let bitwise = |apply: fn(Int, Int) -> Int| match (a.to_int(), b.to_int()) {
        (Some(a), Some(b)) => Ok(Number::Int(apply(a, b))),
        _ => Err(ArithError::NoIntegerRepresentation),
    };
    Ok(match (op, ints) {
        (BinaryOp::Add, Some((a, b))) => Number::Int(a.wrapping_add(b)),
        (BinaryOp::Sub, Some((a, b))) => Number::Int(a.wrapping_sub(b)),
        (BinaryOp::Mul, Some((a, b))) => Number::Int(a.wrapping_mul(b)),
        (BinaryOp::Mod, Some((_, 0))) => return Err(ArithError::ModuloByZero),
        (BinaryOp::Mod, Some((a, b))) => Number::Int(int_mod(a, b)),
        (BinaryOp::FloorDiv, Some((_, 0))) => return Err(ArithError::DivideByZero),
        (BinaryOp::FloorDiv, Some((a, b))) => Number::Int(int_floor_div(a, b)),
        (BinaryOp::Add, None) => Number::Float(x + y),
        (BinaryOp::Sub, None) => Number::Float(x - y),
        (BinaryOp::Mul, None) => Number::Float(x * y),
        (BinaryOp::Mod, None) => Number::Float(float_mod(x, y)),
        (BinaryOp::FloorDiv, None) => Number::Float(float_floor_div(x, y)),
        (BinaryOp::Pow, _) => Number::Float(float_pow(x, y)),
        (BinaryOp::Div, _) => Number::Float(x / y),
        (BinaryOp::BitAnd, _) => bitwise(|a, b| a & b)?,
        (BinaryOp::BitOr, _) => bitwise(|a, b| a | b)?,
        (BinaryOp::BitXor, _) => bitwise(|a, b| a ^ b)?,
        (BinaryOp::Shl, _) => bitwise(shift_left)?,
        (BinaryOp::Shr, _) => bitwise(shift_right)?,
    })
}
