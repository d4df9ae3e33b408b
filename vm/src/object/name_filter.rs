//! A Bloom filter of the string keys of a hash part, which proves a name absent with no search.

use crate::object::{Gc, Packed, Str};

/// With more entries it would prove too little to be worth keeping.
const MAX_ENTRIES: usize = 48;

#[derive(Clone, Copy, Default)]
pub struct NameFilter([u64; 2]);

/// Strings are interned and never move, so an address stands for a name.
#[inline(always)]
fn bits_of(name: Gc<Str>) -> [u64; 2] {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = (name.address() as u64).wrapping_mul(ODD);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(ODD);
    [40, 52].map(|shift| 1 << (mixed >> shift & 63) | 1 << (mixed >> (shift + 6) & 63))
}

impl NameFilter {
    /// Takes note of the key of the entry at `position`, and says whether later ones still matter.
    #[inline(always)]
    pub fn add(&mut self, position: usize, key: Packed) -> bool {
        if position >= MAX_ENTRIES {
            self.0 = [u64::MAX; 2];
        } else if let Some([low, high]) = key.as_str().map(bits_of) {
            self.0 = [self.0[0] | low, self.0[1] | high];
        }
        position < MAX_ENTRIES
    }

    #[inline(always)]
    pub fn may_have(self, name: Gc<Str>) -> bool {
        let [low, high] = bits_of(name);
        self.0[0] & low == low && self.0[1] & high == high
    }

    /// The same for hash parts with the same names.
    #[inline(always)]
    pub fn digest(self) -> u32 {
        let all = self.0[0] ^ self.0[1];
        (all ^ all >> 32) as u32
    }
}
