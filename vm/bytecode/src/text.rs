//! The strings and names of a module.

use std::hash::{Hash, Hasher};
use std::{fmt, ops::Deref, sync::Arc};

const MAX_INLINE: usize = 15;

/// Bytes that are cheap to make and to clone. Most are short names, which allocate nothing.
#[derive(Clone)]
pub struct Text(Storage);

/// Everything is in whole, aligned words. Odd pieces stall each copy that follows a write.
#[derive(Clone)]
#[repr(u64)]
enum Storage {
    /// The last byte is the length.
    Inline([u8; MAX_INLINE + 1]),
    Shared(Arc<[u8]>),
}

impl Text {
    /// The first `length` of `bytes`, if there are that many. Any further ones make the copy quicker.
    #[inline(always)]
    pub(crate) fn from_start(bytes: &[u8], length: usize) -> Option<Text> {
        match bytes.first_chunk() {
            Some(&window) if length <= MAX_INLINE => {
                let packed = u128::from_le_bytes(window) & u128::MAX >> 8 | (length as u128) << 120;
                Some(Text(Storage::Inline(packed.to_le_bytes())))
            }
            _ => bytes.get(..length).map(Text::from),
        }
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Text {
        if bytes.len() > MAX_INLINE {
            return Text(Storage::Shared(bytes.into()));
        }
        let mut inline = [bytes.len() as u8; MAX_INLINE + 1];
        inline[..bytes.len()].copy_from_slice(bytes);
        Text(Storage::Inline(inline))
    }
}

impl Default for Text {
    fn default() -> Text {
        Text::from(&[][..])
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline(bytes) => &bytes[..usize::from(bytes[MAX_INLINE])],
            Storage::Shared(bytes) => bytes,
        }
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Text) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "\"{}\"", self.escape_ascii())
    }
}
