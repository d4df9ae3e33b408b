//! The formats of `string.pack` (manual §6.4.2): what each field is, and how its numbers are stored.

use std::ffi::{c_int, c_long, c_short};

use perilune_bytecode::{Float, Int};

/// The widest integer field, in bytes.
pub(super) const MAX_WIDTH: usize = 16;
/// The largest size that a format may name or add up to.
pub(super) const MAX_SIZE: usize = i32::MAX as usize;
const NATIVE_ALIGNMENT: usize = 8;
const NATIVE_IS_LITTLE: bool = cfg!(target_endian = "little");

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum LayoutError {
    #[error("invalid format option '{}'", char::from(*.0))]
    UnknownOption(u8),
    #[error("integral size ({0}) out of limits [1,16]")]
    Width(usize),
    #[error("missing size for format option 'c'")]
    MissingSize,
    #[error("invalid next option for option 'X'")]
    NothingToAlignTo,
    #[error("format asks for alignment not power of 2")]
    OddAlignment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Signed,
    Unsigned,
    Float,
    /// A string that fills the field.
    Fixed,
    /// A string after its length, which is all that the field's size covers.
    Counted,
    /// A string that ends in a zero, of which the field's size covers nothing.
    Terminated,
    /// Holds no value. Options that only change a setting are empty fillers.
    Filler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field {
    pub kind: Kind,
    /// The bytes to skip before the field, to align it.
    pub padding: usize,
    pub size: usize,
    is_little: bool,
}

pub(super) struct Layout<'a> {
    format: &'a [u8],
    is_little: bool,
    max_alignment: usize,
    /// The sizes of `long` and `size_t`.
    long: usize,
    size: usize,
}

impl<'a> Layout<'a> {
    pub(super) fn new(format: &'a [u8], is_portable: bool) -> Self {
        Self {
            format,
            is_little: NATIVE_IS_LITTLE,
            max_alignment: 1,
            long: if is_portable { 8 } else { size_of::<c_long>() },
            size: if is_portable { 8 } else { size_of::<usize>() },
        }
    }

    /// The next field, given that the one before ended at `offset`.
    pub(super) fn next_field(&mut self, offset: usize) -> Result<Option<Field>, LayoutError> {
        let Some(option) = self.take_option() else {
            return Ok(None);
        };
        let (kind, size) = self.interpret(option)?;
        let alignment = match (option, kind) {
            (b'X', _) => match self
                .take_option()
                .map(|model| self.interpret(model))
                .transpose()?
            {
                None | Some((Kind::Fixed, _) | (_, 0)) => {
                    return Err(LayoutError::NothingToAlignTo);
                }
                Some((_, size)) => size,
            },
            (_, Kind::Fixed) => 1,
            _ => size,
        };
        let alignment = alignment.clamp(1, self.max_alignment);
        if !alignment.is_power_of_two() {
            return Err(LayoutError::OddAlignment);
        }
        let padding = offset.wrapping_neg() & (alignment - 1);
        Ok(Some(Field {
            kind,
            padding,
            size,
            is_little: self.is_little,
        }))
    }

    /// A zero byte ends the format, as in Lua.
    fn take_option(&mut self) -> Option<u8> {
        self.format
            .split_off_first()
            .copied()
            .filter(|&option| option != 0)
    }

    fn interpret(&mut self, option: u8) -> Result<(Kind, usize), LayoutError> {
        let integer = if option.is_ascii_lowercase() {
            Kind::Signed
        } else {
            Kind::Unsigned
        };
        Ok(match option {
            b'b' | b'B' => (integer, 1),
            b'h' | b'H' => (integer, size_of::<c_short>()),
            b'i' | b'I' => (integer, self.take_width(size_of::<c_int>())?),
            b'l' | b'L' => (integer, self.long),
            b'j' | b'J' => (integer, size_of::<Int>()),
            b'T' => (integer, self.size),
            b'f' => (Kind::Float, size_of::<f32>()),
            b'd' => (Kind::Float, size_of::<f64>()),
            b'n' => (Kind::Float, size_of::<Float>()),
            b'c' => (
                Kind::Fixed,
                self.take_size().ok_or(LayoutError::MissingSize)?,
            ),
            b's' => (Kind::Counted, self.take_width(self.size)?),
            b'z' => (Kind::Terminated, 0),
            b'x' => (Kind::Filler, 1),
            _ => {
                match option {
                    b' ' | b'X' => {}
                    b'<' => self.is_little = true,
                    b'>' => self.is_little = false,
                    b'=' => self.is_little = NATIVE_IS_LITTLE,
                    b'!' => self.max_alignment = self.take_width(NATIVE_ALIGNMENT)?,
                    _ => return Err(LayoutError::UnknownOption(option)),
                }
                (Kind::Filler, 0)
            }
        })
    }

    /// Digits that would make the size too large are left, to fail as options.
    fn take_size(&mut self) -> Option<usize> {
        let mut size = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.format
            && size.unwrap_or(0) <= (MAX_SIZE - 9) / 10
        {
            size = Some(size.unwrap_or(0) * 10 + usize::from(digit - b'0'));
            self.format = rest;
        }
        size
    }

    fn take_width(&mut self, default: usize) -> Result<usize, LayoutError> {
        match self.take_size().unwrap_or(default) {
            width @ 1..=MAX_WIDTH => Ok(width),
            width => Err(LayoutError::Width(width)),
        }
    }
}

impl Field {
    /// Whether the field can hold `value`. One as wide as `Int` takes any, by its bits.
    pub(super) fn holds(&self, value: Int) -> bool {
        let bits = 8 * self.size;
        self.size >= size_of::<Int>()
            || match self.kind {
                Kind::Signed => matches!(value >> (bits - 1), 0 | -1),
                _ => value >> bits == 0,
            }
    }

    /// The bits of an integer, with its sign extended if the field has one.
    fn widen(&self, value: Int) -> u128 {
        match self.kind {
            Kind::Signed => i128::from(value).cast_unsigned(),
            _ => u128::from(value.cast_unsigned()),
        }
    }

    pub(super) fn write_integer(&self, value: Int, out: &mut Vec<u8>) {
        self.write_bits(self.widen(value), out);
    }

    pub(super) fn write_float(&self, value: impl Into<f64>, out: &mut Vec<u8>) {
        let value: f64 = value.into();
        let is_single = self.size == size_of::<f32>();
        let bits = if is_single {
            (value as f32).to_bits().into()
        } else {
            value.to_bits()
        };
        self.write_bits(bits.into(), out);
    }

    fn write_bits(&self, bits: u128, out: &mut Vec<u8>) {
        if self.is_little {
            out.extend_from_slice(&bits.to_le_bytes()[..self.size]);
        } else {
            out.extend_from_slice(&bits.to_be_bytes()[MAX_WIDTH - self.size..]);
        }
    }

    /// None if the number is too large for an `Int`.
    pub(super) fn read_integer(&self, bytes: &[u8]) -> Option<Int> {
        let mut bits = self.read_bits(bytes);
        if self.kind == Kind::Signed {
            let unused = 8 * (MAX_WIDTH - self.size);
            bits = ((bits << unused).cast_signed() >> unused).cast_unsigned();
        }
        let value = bits as Int;
        (self.widen(value) == bits).then_some(value)
    }

    pub(super) fn read_float(&self, bytes: &[u8]) -> Float {
        let bits = self.read_bits(bytes);
        if self.size == size_of::<f32>() {
            f32::from_bits(bits as u32) as Float
        } else {
            f64::from_bits(bits as u64) as Float
        }
    }

    fn read_bits(&self, bytes: &[u8]) -> u128 {
        let shift_in = |bits, &byte| bits << 8 | u128::from(byte);
        if self.is_little {
            bytes.iter().rfold(0, shift_in)
        } else {
            bytes.iter().fold(0, shift_in)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn field(format: &str, offset: usize) -> Result<Field, LayoutError> {
        let mut layout = Layout::new(format.as_bytes(), false);
        let mut last = None;
        while let Some(field) = layout.next_field(offset)? {
            last = Some(field);
        }
        Ok(last.unwrap())
    }

    #[test]
    fn integers_read_back_at_every_width() {
        let values = [
            0,
            1,
            -1,
            127,
            128,
            -128,
            -129,
            255,
            256,
            1 << 24,
            Int::MAX,
            Int::MIN,
        ];
        for option in ["<i", ">i", "<I", ">I"] {
            for width in 1..=MAX_WIDTH {
                let field = field(&format!("{option}{width}"), 0).unwrap();
                for value in values {
                    let mut bytes = Vec::new();
                    field.write_integer(value, &mut bytes);
                    assert_eq!(bytes.len(), width);
                    assert_eq!(
                        field.read_integer(&bytes) == Some(value),
                        field.holds(value)
                    );
                }
            }
        }
    }

    #[test]
    fn padding_follows_the_smaller_of_size_and_limit() {
        let padding = |format| field(format, 1).map(|field| field.padding);
        assert_eq!(padding("i8"), Ok(0));
        assert_eq!(padding("!4i8"), Ok(3));
        assert_eq!(padding("!8i2"), Ok(1));
        assert_eq!(padding("!8Xi8"), Ok(7));
        assert_eq!(padding("!8c8"), Ok(0));
        assert_eq!(padding("!4i3"), Err(LayoutError::OddAlignment));
        assert_eq!(padding("Xz"), Err(LayoutError::NothingToAlignTo));
    }
}
