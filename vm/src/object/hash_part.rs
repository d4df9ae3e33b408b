//! The hash part of a table: entries in insertion order, with an index to find them.
//!
//! Removing a key leaves its entry in place with a nil value, so a traversal can go on from it.
//! Such a key is only ever compared by its bits, because its object may have died. Setting it again
//! makes a new entry at the end, so the order never depends on when the collector ran.
//!
//! A weak key that the collector has found dead is *condemned* until it gets round to removing it.
//! Only a traversal could come upon it, and that takes a slower way meanwhile.

use std::cell::Cell;
use std::ops::Range;

use hashbrown::HashTable;

use super::name_filter::NameFilter;
use crate::object::{Allocator, HeapVec, OutOfMemory, Packed, Place};

/// Up to this many entries, a scan is as quick as an index.
const MAX_UNINDEXED: usize = 7;
/// As `first_live`, plus the mark of the living: past every entry, so the quick way finds none.
const CONDEMNED: u32 = u32::MAX - 1;

pub struct Entry {
    pub key: Packed,
    pub value: Place,
}

impl Entry {
    #[inline(always)]
    pub fn is_live(&self) -> bool {
        !self.value.get().is_nil()
    }

    #[inline(always)]
    fn has_dead_key(&self, live_mark: u8) -> bool {
        self.is_live()
            && self
                .key
                .as_object()
                .is_some_and(|key| key.mark.get() != live_mark)
    }
}

pub struct HashPart {
    entries: HeapVec<Entry>,
    /// For each key, the position of its latest entry.
    index: HashTable<u32, Allocator>,
    capacity: u32,
    live: u32,
    integer_keys: u32,
    /// No entry before this one is live; or [`CONDEMNED`].
    first_live: Cell<u32>,
    names: NameFilter,
}

impl HashPart {
    pub fn new(allocator: &Allocator) -> HashPart {
        HashPart {
            entries: HeapVec::new_in(allocator.clone()),
            index: HashTable::new_in(allocator.clone()),
            capacity: 0,
            live: 0,
            integer_keys: 0,
            first_live: Cell::new(0),
            names: NameFilter::default(),
        }
    }

    #[inline(always)]
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn bytes(&self) -> usize {
        size_of::<HashPart>()
            + self.entries.capacity() * size_of::<Entry>()
            + self.index.allocation_size()
    }

    pub fn names(&self) -> NameFilter {
        self.names
    }

    pub fn live_count(&self) -> usize {
        match self.live_mark() {
            None => self.live as usize,
            Some(_) => self.live_entries().count(),
        }
    }

    pub fn live_entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::successors(self.next_live(0), |&(at, _)| self.next_live(at + 1))
            .map(|(_, entry)| entry)
    }

    /// Condemns the keys that lack `live_mark`, which is 0 or 1. Their objects must outlast that.
    pub fn condemn(&self, live_mark: u8) {
        self.first_live.set(CONDEMNED + u32::from(live_mark));
    }

    /// The mark that spares a key, if any are condemned.
    #[inline(always)]
    pub fn live_mark(&self) -> Option<u8> {
        Some(self.first_live.get().checked_sub(CONDEMNED)? as u8)
    }

    /// Removes the condemned keys at `positions`, as has been done for all before them. Says whether
    /// none is left.
    pub fn remove_condemned(&mut self, positions: Range<usize>) -> bool {
        let Some(live_mark) = self.live_mark() else {
            return true;
        };
        for at in positions.start..positions.end.min(self.entries.len()) {
            if self.entries[at].has_dead_key(live_mark) {
                self.remove(at);
            }
        }
        let is_done = positions.end >= self.entries.len();
        if is_done {
            self.first_live.set(0);
        }
        is_done
    }

    /// How many live keys are integers.
    #[inline(always)]
    pub fn integer_keys(&self) -> usize {
        self.integer_keys as usize
    }

    /// Where a search for a live entry starts, unless it is past the end.
    #[inline(always)]
    pub fn first_live(&self) -> usize {
        self.first_live.get() as usize
    }

    /// How many more entries fit.
    #[inline(always)]
    pub fn room(&self) -> usize {
        self.capacity as usize - self.entries.len()
    }

    #[inline(always)]
    fn is_indexed(&self) -> bool {
        self.capacity as usize > MAX_UNINDEXED
    }

    /// The latest entry of a key, which may not be live, and its position.
    #[inline(always)]
    pub fn find(&self, key: Packed, seed: u64) -> Option<(usize, &Entry)> {
        if !self.is_indexed() {
            let mut at = self.entries.len();
            while at > 0 {
                at -= 1;
                if self.entries[at].key == key {
                    return Some((at, &self.entries[at]));
                }
            }
            return None;
        }
        let matches = |&at: &u32| {
            self.entries
                .get(at as usize)
                .is_some_and(|entry| entry.key == key)
        };
        let at = *self.index.find(key.hash(seed), matches)? as usize;
        Some((at, self.entries.get(at)?))
    }

    #[inline(always)]
    pub fn get(&self, key: Packed, seed: u64) -> Packed {
        match self.find(key, seed) {
            Some((_, entry)) => entry.value.get(),
            None => Packed::NIL,
        }
    }

    /// The first live entry at `from` or later.
    #[inline(always)]
    pub fn next_live(&self, from: usize) -> Option<(usize, &Entry)> {
        let mut at = from.max(self.first_live.get() as usize);
        while at < self.entries.len() && !self.entries[at].is_live() {
            at += 1;
        }
        // Emptying a table with `next(t)` would otherwise rescan every removed entry each time.
        if from == 0 {
            self.first_live.set(at as u32);
        }
        if let Some(entry) = self.entries.get(at) {
            return Some((at, entry));
        }
        let live_mark = self.live_mark()?;
        std::hint::cold_path();
        let mut rest = self.entries.iter().enumerate().skip(from);
        rest.find(|(_, entry)| entry.is_live() && !entry.has_dead_key(live_mark))
    }

    /// Removes the live entry at `at`, and returns its value.
    #[inline]
    pub fn remove(&mut self, at: usize) -> Packed {
        let entry = &self.entries[at];
        let value = entry.value.get();
        entry.value.set(Packed::NIL);
        self.live -= 1;
        self.integer_keys -= u32::from(entry.key.as_int().is_some());
        value
    }

    /// Removes a key that becomes an item, so that no traversal mistakes it for an entry.
    pub fn take(&mut self, key: Packed, seed: u64) -> Packed {
        let mut value = Packed::NIL;
        while let Some((at, entry)) = self.find(key, seed) {
            if entry.is_live() {
                value = self.remove(at);
            }
            self.entries[at].key = Packed::NIL;
        }
        value
    }

    /// Adds a key that is not live, with a value that is not nil. There must be room.
    #[inline]
    pub fn insert(&mut self, key: Packed, value: Packed, seed: u64) {
        assert!(self.room() > 0);
        let at = self.entries.len() as u32;
        if self.is_indexed() {
            let key_at = |&at: &u32| self.entries[at as usize].key;
            self.index
                .entry(
                    key.hash(seed),
                    |at| key_at(at) == key,
                    |at| key_at(at).hash(seed),
                )
                .insert(at);
        }
        self.entries.push(Entry {
            key,
            value: Place::new(value),
        });
        self.names.add(at as usize, key);
        self.live += 1;
        self.integer_keys += u32::from(key.as_int().is_some());
    }

    /// Drops the removed entries and resizes, to leave room for at least `extra` more.
    pub fn rebuild(&mut self, extra: usize, seed: u64) -> Result<(), OutOfMemory> {
        self.remove_condemned(0..usize::MAX);
        let live = self.live as usize;
        // Sevens suit the index, which fills seven eighths of a power of two.
        let capacity = match live + live / 2 + extra {
            ..=3 => 3,
            wanted => wanted.div_ceil(7).next_power_of_two() * 7,
        };
        let narrow = u32::try_from(capacity)?;
        let allocator = self.entries.allocator().clone();
        let mut index = HashTable::new_in(allocator.clone());
        if capacity > MAX_UNINDEXED {
            index.try_reserve(capacity, |_| 0)?;
        }
        if capacity < self.entries.capacity() / 2 {
            let mut smaller = allocator.vec(capacity)?;
            smaller.extend(self.entries.drain(..).filter(Entry::is_live));
            self.entries = smaller;
        } else {
            self.entries
                .try_reserve_exact(capacity.saturating_sub(self.entries.len()))?;
            self.entries.retain(Entry::is_live);
        }
        (self.index, self.capacity) = (index, narrow);
        self.first_live.set(0);
        self.names = NameFilter::default();
        let mut entries = self.entries.iter().enumerate();
        entries.all(|(at, entry)| self.names.add(at, entry.key));
        if self.is_indexed() {
            for (entry, at) in self.entries.iter().zip(0..) {
                // There is room for all, so the index never asks for a hash again.
                self.index.insert_unique(entry.key.hash(seed), at, |_| 0);
            }
        }
        Ok(())
    }
}
