//! How a pattern must begin, which lets the matcher skip the places where it cannot match.

use memchr::{memchr, memmem};

use super::{ByteSet, Groups};

/// Below these lengths, preparing a substring search costs more than it saves.
const LONG_PREFIX: usize = 3;
pub(super) const LONG_SUBJECT: usize = 256;

/// What the subject must hold for the rest of a pattern to have a chance.
#[derive(Clone, Copy)]
pub(super) enum Lead<'a> {
    Unknown,
    Byte(u8),
    Text(&'a [u8]),
    Set(ByteSet),
}

impl<'a> Lead<'a> {
    /// The lead of a whole pattern, to search a subject of `length` bytes by.
    #[inline(always)]
    pub(super) fn for_search(pattern: &'a [u8], length: usize) -> Self {
        if length >= LONG_SUBJECT
            && let prefix = literal_prefix(pattern)
            && prefix.len() >= LONG_PREFIX
        {
            return Self::Text(prefix);
        }
        Self::of(pattern, 0, Groups::default())
    }

    /// Looks past parentheses. A malformed pattern is `Unknown`, so that matching gets to it.
    #[inline(always)]
    pub(super) fn of(pattern: &'a [u8], mut item: usize, mut groups: Groups) -> Self {
        while let Some(&parenthesis @ (b'(' | b')')) = pattern.get(item) {
            let group = if parenthesis == b'(' {
                groups.begin()
            } else {
                groups.end()
            };
            if group.is_err() {
                return Self::Unknown;
            }
            item += 1;
        }
        let (lead, next) = match pattern[item..] {
            [] | [b'.' | b'$', ..] | [b'%'] | [b'%', b'f' | b'0'..=b'9', ..] => {
                return Self::Unknown;
            }
            [b'%', b'b', open, _, ..] => return Self::Byte(open),
            [b'%', b'b', ..] => return Self::Unknown,
            [b'%', letter, ..] if letter.is_ascii_alphabetic() => {
                (Self::Set(ByteSet::escaped(letter)), item + 2)
            }
            [b'%', byte, ..] => (Self::Byte(byte), item + 2),
            [b'[', ..] => match ByteSet::bracketed(pattern, item) {
                Ok((set, next)) => (Self::Set(set), next),
                Err(_) => return Self::Unknown,
            },
            [byte, ..] => (Self::Byte(byte), item + 1),
        };
        match pattern.get(next) {
            Some(b'*' | b'?' | b'-') => Self::Unknown,
            _ => lead,
        }
    }

    /// The first place in `bytes` that is worth a try.
    #[inline(always)]
    pub(super) fn find(&self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Unknown => Some(0),
            Self::Byte(byte) => memchr(*byte, bytes),
            Self::Text(text) => memmem::find(bytes, text),
            Self::Set(set) => bytes.iter().position(|&byte| set.contains(byte)),
        }
    }

    #[inline(always)]
    pub(super) fn admits(&self, bytes: &[u8]) -> bool {
        match self {
            Self::Unknown => true,
            Self::Byte(byte) => bytes.first() == Some(byte),
            Self::Text(text) => bytes.starts_with(text),
            Self::Set(set) => bytes.first().is_some_and(|&byte| set.contains(byte)),
        }
    }
}

#[inline]
fn is_special(byte: u8) -> bool {
    matches!(
        byte,
        b'^' | b'$' | b'*' | b'+' | b'?' | b'.' | b'(' | b'[' | b'%' | b'-'
    )
}

/// Whether `string.find` may search for the pattern as plain text.
pub(crate) fn is_plain(pattern: &[u8]) -> bool {
    !pattern.iter().copied().any(is_special)
}

/// The plain text that every match starts with, up to a length that is enough to search by.
fn literal_prefix(pattern: &[u8]) -> &[u8] {
    let head = &pattern[..pattern.len().min(64)];
    let plain = head
        .iter()
        .take_while(|&&byte| !is_special(byte) && byte != b')')
        .count();
    let last_is_optional = matches!(pattern.get(plain), Some(b'*' | b'?' | b'-'));
    &head[..plain.saturating_sub(usize::from(last_is_optional))]
}
