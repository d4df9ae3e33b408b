//! One `%` directive of a format: reading it, and writing integers and text as it asks.

use perilune_bytecode::number::{Int, UInt};

/// A width and a precision have at most two digits, so this bounds any padded number: the longest
/// is `%.99f` of the largest float.
pub(super) const LONGEST_NUMBER: usize = 420;
/// The bound for integers, characters and addresses, and for any padding.
pub(super) const LONGEST_INTEGER: usize = 102;
const MAX_MODIFIERS: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Directive {
    /// Zero if the format ends first.
    pub letter: u8,
    pub left_aligned: bool,
    pub zero_padded: bool,
    pub alternate: bool,
    /// What stands before a number that is not negative.
    pub positive_sign: Option<u8>,
    pub width: u8,
    pub precision: Option<u8>,
    /// Whether the modifiers are well formed and all suit the letter.
    pub is_valid: bool,
}

impl Directive {
    /// Reads the directive whose `%` came just before `format`, and gives its length. None if it
    /// is absurdly long.
    #[inline]
    pub(super) fn read(format: &[u8]) -> Option<(Self, usize)> {
        let is_modifier =
            |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b' ' | b'#' | b'.');
        let count = format.iter().take_while(is_modifier).count();
        if count > MAX_MODIFIERS {
            return None;
        }
        let letter = format.get(count).copied().unwrap_or(0);
        let mut directive = Self {
            letter,
            ..Self::default()
        };
        directive.is_valid = count == 0 || directive.read_modifiers(&format[..count]);
        Some((directive, format.len().min(count + 1)))
    }

    fn read_modifiers(&mut self, mut modifiers: &[u8]) -> bool {
        while let [flag, rest @ ..] = modifiers {
            match flag {
                b'-' => self.left_aligned = true,
                b'0' => self.zero_padded = true,
                b'#' => self.alternate = true,
                b'+' => self.positive_sign = Some(b'+'),
                b' ' => self.positive_sign = self.positive_sign.or(Some(b' ')),
                _ => break,
            }
            modifiers = rest;
        }
        self.width = take_two_digits(&mut modifiers);
        if let [b'.', rest @ ..] = modifiers {
            modifiers = rest;
            self.precision = Some(take_two_digits(&mut modifiers));
        }
        let is_signed = self.positive_sign.is_some();
        let is_numeric = is_signed || self.alternate || self.zero_padded;
        modifiers.is_empty()
            && match self.letter {
                b'q' => false,
                b'c' | b'p' => !is_numeric && self.precision.is_none(),
                b's' => !is_numeric,
                b'd' | b'i' => !self.alternate,
                b'u' => !self.alternate && !is_signed,
                b'o' | b'x' | b'X' => !is_signed,
                _ => true,
            }
    }

    /// Writes `text`, cut to the precision and padded to the width.
    pub(super) fn write_text(&self, text: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        let length = self
            .precision
            .map_or(text.len(), |most| text.len().min(most.into()));
        out.extend_from_slice(&text[..length]);
        self.pad(out, start, None);
    }

    /// Writes `value` for one of `d i u o x X`.
    pub(super) fn write_integer(&self, value: Int, out: &mut Vec<u8>) {
        let start = out.len();
        let mut magnitude = value as UInt;
        match self.letter {
            b'd' | b'i' => {
                self.write_sign(value < 0, out);
                magnitude = value.unsigned_abs();
            }
            b'x' | b'X' if self.alternate && value != 0 => out.extend([b'0', self.letter]),
            _ => {}
        }
        let digits = out.len();
        let least = self.precision.map_or(1, usize::from);
        match self.letter {
            b'o' => write_digits::<8>(magnitude, least, out),
            b'x' | b'X' => write_digits::<16>(magnitude, least, out),
            _ => write_digits::<10>(magnitude, least, out),
        }
        if self.letter == b'X' {
            out[digits..].make_ascii_uppercase();
        } else if self.letter == b'o' && self.alternate && out.get(digits) != Some(&b'0') {
            out.insert(digits, b'0');
        }
        self.pad(out, start, self.precision.is_none().then_some(digits));
    }

    pub(super) fn write_sign(&self, is_negative: bool, out: &mut Vec<u8>) {
        if let Some(sign) = if is_negative {
            Some(b'-')
        } else {
            self.positive_sign
        } {
            out.push(sign);
        }
    }

    /// Widens what was written from `start` on. `digits` is where zeros go, if they may.
    #[inline]
    pub(super) fn pad(&self, out: &mut Vec<u8>, start: usize, digits: Option<usize>) {
        let end = out.len();
        let missing = usize::from(self.width).saturating_sub(end - start);
        if missing == 0 {
            return;
        }
        let (place, filler) = match digits {
            _ if self.left_aligned => (end, b' '),
            Some(digits) if self.zero_padded => (digits, b'0'),
            _ => (start, b' '),
        };
        out.resize(end + missing, filler);
        out[place..].rotate_right(missing);
    }
}

fn take_two_digits(text: &mut &[u8]) -> u8 {
    let count = text
        .iter()
        .take(2)
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let digits;
    (digits, *text) = text.split_at(count);
    digits
        .iter()
        .fold(0, |value, digit| value * 10 + (digit - b'0'))
}

/// Writes at least `least` digits, so zero may have none.
#[inline]
pub(super) fn write_digits<const RADIX: u64>(
    value: impl Into<u64>,
    least: usize,
    out: &mut Vec<u8>,
) {
    let start = out.len();
    let mut value = value.into();
    while value != 0 || out.len() - start < least {
        out.push(b"0123456789abcdef"[(value % RADIX) as usize]);
        value /= RADIX;
    }
    out[start..].reverse();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(format: &str) -> Directive {
        Directive::read(format.as_bytes()).unwrap().0
    }

    #[test]
    fn modifiers_must_suit_the_letter() {
        for format in ["-5c", "-10.3s", "+ 05.2d", "#08x", "-+ #099.99f", ".s"] {
            assert!(read(format).is_valid, "{format}");
        }
        for format in [
            ".1c", "05s", "#d", "+u", " x", "100d", ".100f", "5-d", "1.2.3f", "1q",
        ] {
            assert!(!read(format).is_valid, "{format}");
        }
    }

    #[test]
    fn no_number_outgrows_its_bound() {
        for format in ["+.99d", "#.99x", "#.99o", "099u"] {
            let mut out = Vec::new();
            read(format).write_integer(Int::MIN, &mut out);
            assert!(out.len() <= LONGEST_INTEGER, "{format}");
        }
        for format in [".99f", ".99e", "#.99g", ".99a"] {
            let mut out = Vec::new();
            read(format).write_float(f64::MIN, &mut out);
            assert!(out.len() <= LONGEST_NUMBER, "{format}");
        }
    }
}
