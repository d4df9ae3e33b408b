//! Floats for `%a`, `%e`, `%f` and `%g`, digit for digit as ISO C prints them: the exact value,
//! rounded once, with ties to even.

use std::io::Write;

use super::directive::{Directive, write_digits};

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const DEFAULT_PRECISION: usize = 6;

impl Directive {
    /// Writes `value` for one of `a A e E f g G`.
    pub(super) fn write_float(&self, value: impl Into<f64>, out: &mut Vec<u8>) {
        let value: f64 = value.into();
        let start = out.len();
        self.write_sign(value.is_sign_negative(), out);
        let digits = if value.is_finite() {
            Some(self.write_finite(value.abs(), out))
        } else {
            out.extend_from_slice(if value.is_nan() { b"nan" } else { b"inf" });
            None
        };
        if self.letter.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
        self.pad(out, start, digits);
    }

    /// Gives the place of the first digit.
    fn write_finite(&self, value: f64, out: &mut Vec<u8>) -> usize {
        let style = self.letter.to_ascii_lowercase();
        if style == b'a' {
            out.extend_from_slice(b"0x");
        }
        let digits = out.len();
        let precision = self.precision.map_or(DEFAULT_PRECISION, usize::from);
        let exponent = match style {
            b'a' => Some(write_hexadecimal(value, self.precision, out)),
            b'e' => Some(write_scientific(value, precision, out)),
            b'g' => write_general(value, precision.max(1), out),
            _ => {
                write_fixed(value, precision, out);
                None
            }
        };
        let has_point = out[digits..].contains(&b'.');
        let is_trimmed = style == b'g' && !self.alternate;
        if self.alternate && !has_point {
            out.push(b'.');
        } else if is_trimmed && has_point {
            while out.pop_if(|byte| *byte == b'0').is_some() {}
            out.pop_if(|byte| *byte == b'.');
        }
        if let Some(exponent) = exponent {
            let (mark, least) = if style == b'a' { (b'p', 1) } else { (b'e', 2) };
            out.extend([mark, if exponent < 0 { b'-' } else { b'+' }]);
            write_digits::<10>(exponent.unsigned_abs(), least, out);
        }
        digits
    }
}

/// The significand, and the power of two that its bit `FRACTION_BITS` stands for.
fn decompose(value: f64) -> (u64, i32) {
    let bits = value.to_bits();
    let fraction = bits & ((1 << FRACTION_BITS) - 1);
    match (bits >> FRACTION_BITS) as i32 {
        0 if fraction == 0 => (0, 0),
        0 => (fraction, f64::MIN_EXP - 1),
        biased => (fraction | 1 << FRACTION_BITS, biased - (f64::MAX_EXP - 1)),
    }
}

/// `value >> shift`, rounded to nearest with ties to even.
fn shift_rounding(value: u128, shift: u32) -> u128 {
    let kept = value >> shift;
    let twice_lost = (value - (kept << shift)) << 1;
    kept + u128::from(twice_lost + (kept & 1) > 1 << shift)
}

/// The value times `10^precision`, rounded, where that can be had exactly from integers.
fn scaled(value: f64, precision: usize) -> Option<u64> {
    let (significand, exponent) = decompose(value);
    let shift = u32::try_from(FRACTION_BITS as i32 - exponent)
        .ok()
        .filter(|&shift| shift < 127)?;
    let product = u128::from(significand) * u128::from(10_u64.checked_pow(precision as u32)?);
    shift_rounding(product, shift).try_into().ok()
}

fn write_fixed(value: f64, precision: usize, out: &mut Vec<u8>) {
    if let Some(scaled) = scaled(value, precision) {
        write_digits::<10>(scaled, precision + 1, out);
        if precision > 0 {
            out.insert(out.len() - precision, b'.');
        }
    } else {
        // Writing to a `Vec` has no errors.
        let _ = write!(out, "{value:.precision$}");
    }
}

/// Writes the digits and gives the power of ten.
fn write_scientific(value: f64, precision: usize, out: &mut Vec<u8>) -> i32 {
    let _ = write!(out, "{value:.precision$e}");
    let mark = out
        .iter()
        .rposition(|&byte| byte == b'e')
        .unwrap_or(out.len() - 1);
    let exponent = str::from_utf8(&out[mark + 1..])
        .ok()
        .and_then(|text| text.parse().ok());
    out.truncate(mark);
    exponent.unwrap_or(0)
}

/// Writes so many significant digits, and gives the power of ten if it needs to be shown.
fn write_general(value: f64, significant: usize, out: &mut Vec<u8>) -> Option<i32> {
    let start = out.len();
    let exponent = write_scientific(value, significant - 1, out);
    if !(-4..significant as i32).contains(&exponent) {
        return Some(exponent);
    }
    out.truncate(start);
    write_fixed(value, (significant as i32 - 1 - exponent) as usize, out);
    None
}

/// Writes the digits, as many as are needed if there is no precision, and gives the power of two.
fn write_hexadecimal(value: f64, precision: Option<u8>, out: &mut Vec<u8>) -> i32 {
    const ALL: u32 = FRACTION_BITS / 4;
    let (significand, exponent) = decompose(value);
    let needed = ALL.saturating_sub(significand.trailing_zeros() / 4);
    let shown = precision.map_or(needed, u32::from);
    let taken = shown.min(ALL);
    let rounded = shift_rounding(significand.into(), 4 * (ALL - taken)) as u64;
    let start = out.len();
    write_digits::<16>(rounded, taken as usize + 1, out);
    out.resize(out.len() + (shown - taken) as usize, b'0');
    if shown > 0 {
        out.insert(start + 1, b'.');
    }
    exponent
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_integer_path_agrees_with_exact_printing() {
        let mut seed = 0x9e37_79b9_7f4a_7c15_u64;
        for round in 0..20_000 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            // Short significands over small powers of two make many ties.
            let value = (seed >> (11 + round % 50)) as f64 / 2_f64.powi(round % 83);
            let precision = (round % 23) as usize;
            let mut out = Vec::new();
            write_fixed(value, precision, &mut out);
            assert_eq!(
                String::from_utf8(out).unwrap(),
                format!("{value:.precision$}")
            );
        }
    }
}
