//! Numerals, as the lexer and `tonumber` read them.

use super::{Float, Int, Number, UInt};

/// Reads a whole numeral, with an optional sign and white space around it.
pub fn parse(text: &[u8]) -> Option<Number> {
    let is_text = |byte: &u8| !matches!(byte, b' ' | b'\t'..=b'\r');
    let text = &text[text.iter().position(is_text)?..=text.iter().rposition(is_text)?];
    let (negative, digits) = split_sign(text);
    let magnitude = match digits {
        [b'0', b'x' | b'X', digits @ ..] => hexadecimal(digits)?,
        // The first byte rules out `inf` and `nan`, which Rust would accept.
        [b'0'..=b'9' | b'.', ..] => decimal(digits, negative)?,
        _ => return None,
    };
    Some(match magnitude {
        Number::Int(int) if negative => Number::Int(int.wrapping_neg()),
        Number::Float(float) if negative => Number::Float(-float),
        positive => positive,
    })
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn decimal(digits: &[u8], negative: bool) -> Option<Number> {
    let whole = digits.iter().try_fold(0, |value: UInt, byte| {
        let digit = byte.is_ascii_digit().then(|| UInt::from(byte - b'0'))?;
        value.checked_mul(10)?.checked_add(digit)
    });
    match whole {
        Some(value) if value <= Int::MAX as UInt + UInt::from(negative) => {
            Some(Number::Int(value as Int))
        }
        _ => str::from_utf8(digits).ok()?.parse().ok().map(Number::Float),
    }
}

fn hexadecimal(text: &[u8]) -> Option<Number> {
    let marker = text.iter().position(|byte| matches!(byte, b'p' | b'P'));
    let mut exponent = marker.map_or(Some(0), |at| binary_exponent(&text[at + 1..]))?;
    let (mut wrapped, mut mantissa): (Int, u64) = (0, 0);
    let (mut seen_point, mut seen_digit) = (false, false);
    for &byte in &text[..marker.unwrap_or(text.len())] {
        if byte == b'.' && !seen_point {
            seen_point = true;
            continue;
        }
        let digit = char::from(byte).to_digit(16)?;
        seen_digit = true;
        wrapped = wrapped << 4 | digit as Int;
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | u64::from(digit);
        } else {
            // The lowest bit remembers dropped digits, which decide a tie in rounding.
            mantissa |= u64::from(digit != 0);
            exponent += 4;
        }
        exponent -= 4 * i64::from(seen_point);
    }
    seen_digit.then(|| match (seen_point, marker) {
        (false, None) => Number::Int(wrapped),
        _ => Number::Float(scale(mantissa, exponent)),
    })
}

fn binary_exponent(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    if digits.is_empty() {
        return None;
    }
    let magnitude = digits.iter().try_fold(0, |value: i64, byte| {
        byte.is_ascii_digit()
            .then(|| (value * 10 + i64::from(byte - b'0')).min(1 << 50))
    })?;
    Some(if negative { -magnitude } else { magnitude })
}

/// `mantissa * 2^exponent`, rounded once, to even.
fn scale(mantissa: u64, exponent: i64) -> Float {
    const PRECISION: i64 = Float::MANTISSA_DIGITS as i64;
    const LOWEST_BIT: i64 = Float::MIN_EXP as i64 - PRECISION;
    let width = i64::from(u64::BITS - mantissa.leading_zeros());
    let excess = (width - PRECISION).max(LOWEST_BIT - exponent).max(0);
    if mantissa == 0 || excess > width {
        return 0.0;
    }
    let wide = u128::from(mantissa) << 1;
    let odd = wide >> (excess + 1) & 1;
    let rounded = (wide + (1 << excess) - 1 + odd) >> (excess + 1);
    let exponent = (exponent + excess).min(Float::MAX_EXP.into()) as i32;
    // In halves, as the whole power may be out of range.
    rounded as Float * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
}

/// Made from its bits, since `powi` need not be exact on every machine. The power is a normal number.
fn power_of_two(exponent: i32) -> Float {
    super::float_from_bits(((exponent + Float::MAX_EXP - 1) as u64) << (Float::MANTISSA_DIGITS - 1))
}
