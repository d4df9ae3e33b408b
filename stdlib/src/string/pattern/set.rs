//! Sets of bytes, and the parts of a pattern that denote them: `%a`, `[^a-z]`, `.` and literals.

use super::PatternError;

/// One bit for each byte value, so that every class costs the same single test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ByteSet([u64; 4]);

/// What `%` means before each byte: a class for the class letters, otherwise that byte.
static ESCAPES: [ByteSet; 256] = {
    let mut escapes = [ByteSet::EMPTY; 256];
    let mut index = 0;
    while index < 256 {
        escapes[index] = ByteSet::escape(index as u8);
        index += 1;
    }
    escapes
};

impl ByteSet {
    const EMPTY: Self = Self([0; 4]);
    pub(super) const ALL: Self = Self::EMPTY.complement();

    #[inline]
    pub(super) fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
    }

    /// The length of the longest prefix of `bytes` that lies in the set.
    #[inline]
    pub(super) fn span(&self, bytes: &[u8]) -> usize {
        let outsider = bytes.iter().position(|&byte| !self.contains(byte));
        outsider.unwrap_or(bytes.len())
    }

    #[inline]
    pub(super) const fn single(byte: u8) -> Self {
        Self::EMPTY.with(byte)
    }

    #[inline]
    pub(super) fn escaped(letter: u8) -> Self {
        ESCAPES[usize::from(letter)]
    }

    const fn with(mut self, byte: u8) -> Self {
        self.0[(byte >> 6) as usize] |= 1 << (byte & 63);
        self
    }

    const fn union(self, other: Self) -> Self {
        let (Self(a), Self(b)) = (self, other);
        Self([a[0] | b[0], a[1] | b[1], a[2] | b[2], a[3] | b[3]])
    }

    const fn complement(self) -> Self {
        let Self(words) = self;
        Self([!words[0], !words[1], !words[2], !words[3]])
    }

    /// Empty if `first` is above `last`.
    const fn range(first: u8, last: u8) -> Self {
        let mut set = Self::EMPTY;
        let (low, high) = ((first >> 6) as usize, (last >> 6) as usize);
        let mut word = low;
        while word <= high {
            set.0[word] = u64::MAX;
            word += 1;
        }
        set.0[low] &= u64::MAX << (first & 63);
        set.0[high] &= u64::MAX >> (63 - (last & 63));
        set
    }

    /// The classes are those of the C locale.
    const fn escape(letter: u8) -> Self {
        let digits = Self::range(b'0', b'9');
        let letters = Self::range(b'a', b'z').union(Self::range(b'A', b'Z'));
        let visible = Self::range(b'!', b'~');
        let class = match letter.to_ascii_lowercase() {
            b'a' => letters,
            b'c' => Self::range(0, 31).with(127),
            b'd' => digits,
            b'g' => visible,
            b'l' => Self::range(b'a', b'z'),
            b'p' => visible
                .complement()
                .union(letters)
                .union(digits)
                .complement(),
            b's' => Self::range(b'\t', b'\r').with(b' '),
            b'u' => Self::range(b'A', b'Z'),
            b'w' => letters.union(digits),
            b'x' => digits
                .union(Self::range(b'a', b'f'))
                .union(Self::range(b'A', b'F')),
            // Gone from the manual, but Lua still honours it and libraries for 5.1 use it.
            b'z' => Self::single(0),
            _ => return Self::single(letter),
        };
        if letter.is_ascii_uppercase() {
            class.complement()
        } else {
            class
        }
    }

    /// Reads the set whose `[` is at `open`, and gives the position after its `]`.
    pub(super) fn bracketed(pattern: &[u8], open: usize) -> Result<(Self, usize), PatternError> {
        let negated = pattern.get(open + 1) == Some(&b'^');
        let first = open + 1 + usize::from(negated);
        let mut close = first;
        loop {
            match pattern.get(close) {
                None => return Err(PatternError::UnclosedSet),
                Some(b']') if close > first => break,
                Some(b'%') => close += 2,
                Some(_) => close += 1,
            }
        }
        let mut set = Self::EMPTY;
        let mut members = &pattern[first..close];
        loop {
            (set, members) = match *members {
                [] => break,
                [b'%', letter, ref rest @ ..] => (set.union(Self::escaped(letter)), rest),
                // A range that ends in `%` can leave one over, which escapes the bracket.
                [b'%'] => (set.with(b']'), &[][..]),
                [low, b'-', high, ref rest @ ..] => (set.union(Self::range(low, high)), rest),
                [byte, ref rest @ ..] => (set.with(byte), rest),
            };
        }
        Ok((if negated { set.complement() } else { set }, close + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_holds_exactly_its_bytes() {
        for first in 0..=255 {
            for last in 0..=255 {
                let expected = (first..=last).fold(ByteSet::EMPTY, ByteSet::with);
                assert_eq!(ByteSet::range(first, last), expected, "{first}-{last}");
            }
        }
    }

    #[test]
    fn classes_agree_with_ascii() {
        for byte in 0..=255_u8 {
            let classes = [
                (b'a', byte.is_ascii_alphabetic()),
                (b'c', byte.is_ascii_control()),
                (b'g', byte.is_ascii_graphic()),
                (b'p', byte.is_ascii_punctuation()),
                (b's', byte.is_ascii_whitespace() || byte == 11),
                (b'w', byte.is_ascii_alphanumeric()),
                (b'x', byte.is_ascii_hexdigit()),
            ];
            for (letter, member) in classes {
                assert_eq!(ByteSet::escaped(letter).contains(byte), member);
                assert_eq!(
                    ByteSet::escaped(letter.to_ascii_uppercase()).contains(byte),
                    !member
                );
            }
        }
    }
}
