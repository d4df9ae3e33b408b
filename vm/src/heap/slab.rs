//! Lists whose items are known by number, and that give their memory back after a peak.

use std::hash::{BuildHasher, Hash};
use std::ops::{Deref, DerefMut, Range};

use hashbrown::HashMap;

use crate::object::{Allocator, HeapVec, OutOfMemory};

const WORD: usize = u64::BITS as usize;
/// Less room than this is not worth giving back.
const MIN_SHRUNK: usize = 256;

/// A new item takes the lowest free number, so that the end comes free in time. A freed item stays
/// in its place meanwhile.
pub struct Slab<T> {
    items: HeapVec<T>,
    /// A bit for each number that is free.
    free: HeapVec<u64>,
    /// No word of `free` before this has a bit set.
    first_free: usize,
    /// All that have been added since the last sweep are among these numbers.
    added: Range<usize>,
}

impl<T> Slab<T> {
    pub fn new(allocator: &Allocator, room: usize) -> Result<Slab<T>, OutOfMemory> {
        Ok(Slab {
            items: allocator.vec(room)?,
            free: HeapVec::new_in(allocator.clone()),
            first_free: 0,
            added: 0..0,
        })
    }

    pub fn allocator(&self) -> &Allocator {
        self.items.allocator()
    }

    /// Adds an item, and gives its number, which is at most `last`.
    pub fn add(&mut self, item: T, last: u32) -> Result<u32, OutOfMemory> {
        let number = self.place(item, last)?;
        let at = number as usize;
        self.added = match self.added.is_empty() {
            true => at..at + 1,
            false => self.added.start.min(at)..self.added.end.max(at + 1),
        };
        Ok(number)
    }

    /// Gives the numbers that a sweep has to look at. A young one looks for what is new since the last.
    pub fn start_sweep(&mut self, is_young: bool) -> Range<usize> {
        let added = std::mem::take(&mut self.added);
        if is_young { added } else { 0..self.items.len() }
    }

    fn place(&mut self, item: T, last: u32) -> Result<u32, OutOfMemory> {
        while let Some(word) = self.free.get_mut(self.first_free) {
            if *word != 0 {
                let number = self.first_free * WORD + word.trailing_zeros() as usize;
                *word &= *word - 1;
                self.items[number] = item;
                return Ok(number as u32);
            }
            self.first_free += 1;
        }
        let number = u32::try_from(self.items.len())
            .ok()
            .filter(|&number| number <= last);
        let number = number.ok_or(OutOfMemory)?;
        self.items.try_reserve(1)?;
        if self.items.len() == self.free.len() * WORD {
            self.free.try_reserve(1)?;
            self.free.push(0);
        }
        self.items.push(item);
        Ok(number)
    }

    /// The address of the vector of its items.
    #[cfg(jit)]
    pub fn list(&self) -> usize {
        std::ptr::from_ref(&self.items).addr()
    }

    pub fn is_free(&self, number: usize) -> bool {
        self.free[number / WORD] >> (number % WORD) & 1 != 0
    }

    /// The first of some numbers that is in use. It passes over free ones a word at a time.
    #[inline]
    pub fn first_in_use(&self, Range { start, end }: Range<usize>) -> Option<usize> {
        let words = self.free.iter().enumerate().skip(start / WORD);
        let mut found = words.filter_map(|(at, word)| {
            let in_use = !word & u64::MAX << start.saturating_sub(at * WORD);
            (in_use != 0).then(|| at * WORD + in_use.trailing_zeros() as usize)
        });
        found
            .next()
            .filter(|&number| number < end.min(self.items.len()))
    }

    pub fn release(&mut self, number: usize) {
        self.free[number / WORD] |= 1 << (number % WORD);
        self.first_free = self.first_free.min(number / WORD);
    }

    /// Drops the free items at the end, and most of the room beyond.
    pub fn shrink(&mut self) {
        while let Some(last) = self
            .items
            .len()
            .checked_sub(1)
            .filter(|&last| self.is_free(last))
        {
            self.free[last / WORD] &= !(1 << (last % WORD));
            self.items.pop();
        }
        self.free.truncate(self.items.len().div_ceil(WORD));
        shrink_list(&mut self.items);
        shrink_list(&mut self.free);
    }
}

impl<T> Deref for Slab<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for Slab<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

fn is_mostly_empty(length: usize, room: usize) -> bool {
    room > MIN_SHRUNK && length < room / 8
}

/// Gives back most of the room of a list that is mostly empty, if memory allows the copy.
pub fn shrink_list<T>(list: &mut HeapVec<T>) {
    if is_mostly_empty(list.len(), list.capacity())
        && let Ok(mut smaller) = list.allocator().vec(list.len() * 2)
    {
        smaller.append(list);
        *list = smaller;
    }
}

/// The same for a map.
pub fn shrink_map<K: Eq + Hash, V, S: BuildHasher + Default>(
    map: &mut HashMap<K, V, S, Allocator>,
) {
    let mut smaller = HashMap::with_hasher_in(S::default(), map.allocator().clone());
    let room = map.allocation_size() / (size_of::<(K, V)>() + 1);
    if is_mostly_empty(map.len(), room) && smaller.try_reserve(map.len() * 2).is_ok() {
        smaller.extend(map.drain());
        *map = smaller;
    }
}
