//! The storage of the caches that all sites share.
//!
//! An entry is at the index of its key, or has been displaced to that index's neighbour. With one
//! place for each key, a few dozen keys in use would already make one lookup in ten miss.

use std::cell::Cell;

/// Spreads the address of a name and an id over the entries of a cache.
#[inline(always)]
pub(super) fn cache_index(name: usize, id: u32, entries: usize) -> usize {
    let mixed = (name as u32)
        .wrapping_add(id << 20)
        .wrapping_add(id)
        .wrapping_mul(0x9e37_79b1);
    (mixed >> (32 - entries.ilog2())) as usize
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
        let index = cache_index(name, id, ENTRIES);
        let mut entry = &self.0[index];
        if !is_it(entry.get()) {
            std::hint::cold_path();
            entry = &self.0[index ^ 1];
            if !is_it(entry.get()) {
                return None;
            }
        }
        Some(entry.get())
    }

    /// Afterwards no older entry has that key.
    #[inline(always)]
    pub fn set(&self, name: usize, id: u32, entry: T, is_it: impl Fn(T) -> bool) {
        let index = cache_index(name, id, ENTRIES);
        let old = self.0[index].replace(entry);
        if !is_it(old) {
            self.0[index ^ 1].set(old);
        }
    }

    pub fn fill(&self, empty: T) {
        self.0.iter().for_each(|entry| entry.set(empty));
    }
}
