//! The storage of the caches that all sites share.
//!
//! An entry is at the index of its key, or has been displaced to that key's second index. With one
//! place for each key, a few dozen keys in use would already make one lookup in ten miss. The second
//! is unrelated to the first, or three keys that met would evict each other for ever.

use std::cell::Cell;

/// An entry that loses its place takes its other one, and so on. With a single move, some of a few
/// dozen keys often go on evicting each other.
const MAX_MOVES: usize = 6;

/// Both addresses and ids come in even steps, which a sum would let cancel out.
#[inline(always)]
fn mix(name: usize, id: u32) -> u32 {
    (name as u32 ^ id.wrapping_mul(0x85eb_ca6b)).wrapping_mul(0x9e37_79b1)
}

/// Spreads the address of a name and an id over the entries of a cache.
#[inline(always)]
pub(super) fn cache_index(name: usize, id: u32, entries: usize) -> usize {
    (mix(name, id) >> (32 - entries.ilog2())) as usize
}

#[inline(always)]
fn second_index(name: usize, id: u32, entries: usize) -> usize {
    let mixed = mix(name, id);
    ((mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35) >> (32 - entries.ilog2())) as usize
}

/// An array that is made on the heap, since copying it would slow the making of a VM.
pub(super) fn boxed<T: Clone, const COUNT: usize>(item: T) -> Box<[T; COUNT]> {
    let items = vec![item; COUNT].try_into();
    items.unwrap_or_else(|_| unreachable!("the lengths agree"))
}

pub(super) struct Cache<T, const ENTRIES: usize>(Box<[Cell<T>; ENTRIES]>);

impl<T: Copy, const ENTRIES: usize> Cache<T, ENTRIES> {
    pub fn new(empty: T) -> Self {
        Cache(boxed(Cell::new(empty)))
    }

    /// The entry for the address of a name and the id of a layout or class, which `is_it` recognises.
    #[inline(always)]
    pub fn get(&self, name: usize, id: u32, is_it: impl Fn(T) -> bool) -> Option<T> {
        let mut entry = &self.0[cache_index(name, id, ENTRIES)];
        if !is_it(entry.get()) {
            std::hint::cold_path();
            entry = &self.0[second_index(name, id, ENTRIES)];
            if !is_it(entry.get()) {
                return None;
            }
        }
        Some(entry.get())
    }

    /// Afterwards no older entry has that key. `key` gives the name and the id of an entry.
    #[inline(always)]
    pub fn set(&self, entry: T, key: impl Fn(T) -> (usize, u32), is_it: impl Fn(T) -> bool) {
        let (name, id) = key(entry);
        let mut at = cache_index(name, id, ENTRIES);
        for place in [at, second_index(name, id, ENTRIES)].map(|at| &self.0[at]) {
            if is_it(place.get()) {
                return place.set(entry);
            }
        }
        let mut displaced = entry;
        for _ in 0..MAX_MOVES {
            displaced = self.0[at % ENTRIES].replace(displaced);
            let (name, id) = key(displaced);
            if name == 0 {
                return;
            }
            at = match cache_index(name, id, ENTRIES) {
                first if first == at => second_index(name, id, ENTRIES),
                first => first,
            };
        }
    }

    pub fn fill(&self, empty: T) {
        self.0.iter().for_each(|entry| entry.set(empty));
    }
}
