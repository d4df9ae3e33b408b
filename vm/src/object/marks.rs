//! The bits of an object's mark.
//!
//! The collector has reached an object if that has its current *colour*, one of two that alternate.
//! The other bits are for the census of a deterministic VM, which goes on beside the collector's cycles.

use super::{Header, Packed};

pub const COLOURS: u8 = 0b11;
pub const FIRST_COLOUR: u8 = 0b01;
/// Each census gives the objects that it reaches the opposite of what the last one did.
pub const REACHED: u8 = 0b100;
/// A weak table refers to the object, which has yet to be reached.
pub const AWAITED: u8 = 0b1000;
/// A bit for each round of a census: the object is as it was when that began.
pub const WATCHED: u8 = 0b1111_0000;

impl Header {
    #[inline(always)]
    pub fn has_colour(&self, colour: u8) -> bool {
        self.mark.get() & colour != 0
    }

    #[inline(always)]
    pub fn paint(&self, colour: u8) {
        self.mark.update(|mark| mark & !COLOURS | colour);
    }
}

/// Tells the weak keys that are alive from those that no script may get any more.
#[derive(Clone, Copy)]
pub struct Verdict {
    /// A key is spared if these bits of its mark are `spared`.
    pub bits: u8,
    pub spared: u8,
    /// Otherwise the rest are only hidden, since finalizers may need some.
    pub is_final: bool,
}

impl Verdict {
    /// How many numbers stand for one.
    pub(super) const CODES: u32 = 1 << 17;

    pub fn by_colour(colour: u8) -> Verdict {
        Verdict {
            bits: colour,
            spared: colour,
            is_final: true,
        }
    }

    #[inline(always)]
    pub fn spares(self, key: Packed) -> bool {
        key.as_object()
            .is_none_or(|key| key.mark.get() & self.bits == self.spared || key.is_plain_data())
    }

    pub(super) fn code(self) -> u32 {
        u32::from_le_bytes([self.bits, self.spared, self.is_final.into(), 0])
    }

    #[inline(always)]
    pub(super) fn from_code(code: u32) -> Verdict {
        let [bits, spared, is_final, _] = code.to_le_bytes();
        Verdict {
            bits,
            spared,
            is_final: is_final != 0,
        }
    }
}
