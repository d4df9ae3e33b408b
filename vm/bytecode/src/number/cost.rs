//! The steps that converting between numbers and text takes.
//!
//! Most conversions are quick, but a script can choose those that need long arithmetic.

use super::{Number, widen_float};

/// A numeral with more digits than this may lie too near a tie to be read quickly.
const QUICK_DIGITS: usize = 19;
const SLOW_READING_STEPS: usize = 256;

#[inline]
pub fn reading_steps(text: &[u8]) -> usize {
    let has_many_digits =
        || text.iter().filter(|byte| byte.is_ascii_digit()).count() > QUICK_DIGITS;
    let is_slow = text.len() > QUICK_DIGITS && has_many_digits();
    text.len() / 16 + if is_slow { SLOW_READING_STEPS } else { 0 }
}

/// The steps grow with the distance of a float's exponent from zero.
#[inline]
pub fn writing_steps(number: Number) -> usize {
    match number {
        Number::Float(float) if float != 0.0 => {
            let biased = widen_float(float).abs().to_bits() >> (f64::MANTISSA_DIGITS - 1);
            2 + biased.abs_diff(f64::MAX_EXP as u64) as usize / 16
        }
        _ => 0,
    }
}
