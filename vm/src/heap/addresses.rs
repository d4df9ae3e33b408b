//! The addresses that a deterministic VM shows: objects are numbered as they are first shown.

use hashbrown::{DefaultHashBuilder, HashMap};

use super::slab::shrink_map;
use super::{Heap, Target};
use crate::object::{Allocator, Gc, Header, OutOfMemory, Packed};

const FIRST: u64 = 0x1000_0000;
const SPACING: u64 = 16;
/// Sets the addresses that stand for a text apart from the numbered ones.
const OF_TEXT: u64 = 0x7f00_0000_0000;

pub struct Addresses {
    /// It keeps no object alive.
    numbers: HashMap<Gc<Header>, u64, DefaultHashBuilder, Allocator>,
    pub count: u64,
}

/// FNV-1a, cut to the size of an address.
fn of_text(text: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = text.iter().fold(0xcbf2_9ce4_8422_2325, step);
    OF_TEXT | (hash ^ hash >> 40) & 0xff_ffff_ffff
}

impl Addresses {
    pub fn new(allocator: &Allocator) -> Addresses {
        Addresses {
            numbers: HashMap::new_in(allocator.clone()),
            count: 0,
        }
    }

    pub fn of(&mut self, object: Gc<Header>) -> Result<u64, OutOfMemory> {
        self.numbers.try_reserve(1)?;
        let number = self.numbers.entry(object).or_insert_with(|| {
            self.count = self.count.wrapping_add(1);
            self.count
        });
        Ok(FIRST.wrapping_add(number.wrapping_mul(SPACING)))
    }

    #[inline]
    pub fn number_of(&self, object: Gc<Header>) -> Option<u64> {
        self.numbers.get(&object).copied()
    }

    pub fn set(&mut self, object: Gc<Header>, number: u64) -> Result<(), OutOfMemory> {
        self.numbers.try_reserve(1)?;
        self.numbers.insert(object, number);
        Ok(())
    }

    pub fn listed(&self) -> usize {
        self.numbers.len()
    }

    /// Forgets the objects that lack `mark`.
    pub fn sweep(&mut self, mark: u8) {
        self.numbers.retain(|object, _| object.has_colour(mark));
        shrink_map(&mut self.numbers);
    }
}

impl Heap {
    /// What `tostring` and `%p` show, for a value that has an address.
    pub fn shown_address(&mut self, value: Packed) -> Result<Option<u64>, OutOfMemory> {
        if !self.is_deterministic() {
            return Ok(value.address().map(|address| address as u64));
        }
        Ok(match (self.selectors.target(value), value.as_object()) {
            (Some(Target::Element { object, key }), _) => {
                // The key may be another reference, and so on without end.
                let offset = match (key.as_int(), key.as_reference()) {
                    (Some(index), _) => index as u64,
                    (_, Some(_)) => 0,
                    _ => self.shown_address(key)?.unwrap_or(0),
                };
                self.shown_address(object)?
                    .map(|start| start.wrapping_add(offset))
            }
            _ if let Some(string) = value.as_str() => {
                self.owe(crate::steps::bytes(string.bytes().len()));
                Some(of_text(string.bytes()))
            }
            _ if let Some(native) = value.as_native() => Some(of_text(native.name.as_bytes())),
            (_, Some(object)) if !object.is_plain_data() => Some(self.addresses.of(object)?),
            _ => value.as_light().or(value.as_opaque().map(|(bits, _)| bits)),
        })
    }
}
