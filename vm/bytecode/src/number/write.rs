//! Numbers as `tostring` shows them.

use super::{FLOAT_DIGITS, Number, widen_float};

const DIGITS: i32 = FLOAT_DIGITS as i32;

/// Appends an integer in full, or a float like C's `%.14g` (`%.7g` for 32 bits), with `.0` if it
/// would read as an integer.
pub fn write(number: Number, out: &mut Vec<u8>) {
    let float = match number {
        Number::Int(int) => return write_integer(int, out),
        Number::Float(float) => widen_float(float),
    };
    if float.is_sign_negative() {
        out.push(b'-');
    }
    let magnitude = float.abs();
    if !magnitude.is_finite() {
        out.extend_from_slice(if magnitude.is_nan() { b"nan" } else { b"inf" });
    } else if magnitude == 0.0 {
        out.extend_from_slice(b"0.0");
    } else {
        let (digits, exponent) =
            round_quickly(magnitude).unwrap_or_else(|| round_exactly(magnitude));
        lay_out(itoa::Buffer::new().format(digits).as_bytes(), exponent, out);
    }
}

fn write_integer(int: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes());
}

/// The leading digits and the decimal exponent of the first, if one multiplication settles them.
fn round_quickly(magnitude: f64) -> Option<(u64, i32)> {
    const POWERS: [f64; 19] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
        1e17, 1e18,
    ];
    let shift = POWERS.partition_point(|power| magnitude * power < POWERS[FLOAT_DIGITS - 1]);
    let scaled = magnitude * POWERS.get(shift)?;
    // The product is off by at most 1/128, which matters only near a tie.
    let whole = scaled as u64;
    let fraction = scaled - whole as f64;
    (scaled < POWERS[FLOAT_DIGITS] - 1.0 && (fraction - 0.5).abs() > 0.02)
        .then(|| (whole + u64::from(fraction > 0.5), DIGITS - 1 - shift as i32))
}

fn round_exactly(magnitude: f64) -> (u64, i32) {
    let text = format!("{magnitude:.*e}", FLOAT_DIGITS - 1);
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let digits = mantissa.bytes().filter(u8::is_ascii_digit);
    let digits = digits.fold(0, |value, digit| value * 10 + u64::from(digit - b'0'));
    (digits, exponent.parse().unwrap_or(0))
}

fn lay_out(digits: &[u8], exponent: i32, out: &mut Vec<u8>) {
    let significant = digits
        .iter()
        .rposition(|&digit| digit != b'0')
        .map_or(1, |last| last + 1);
    if (0..DIGITS).contains(&exponent) {
        let point = exponent as usize + 1;
        out.extend_from_slice(&digits[..point]);
        out.push(b'.');
        out.extend_from_slice(if significant > point {
            &digits[point..significant]
        } else {
            b"0"
        });
    } else if (-4..0).contains(&exponent) {
        out.extend_from_slice(&b"0.000"[..(1 - exponent) as usize]);
        out.extend_from_slice(&digits[..significant]);
    } else {
        out.push(digits[0]);
        if significant > 1 {
            out.push(b'.');
            out.extend_from_slice(&digits[1..significant]);
        }
        out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
        if exponent.abs() < 10 {
            out.push(b'0');
        }
        write_integer(exponent.abs(), out);
    }
}
