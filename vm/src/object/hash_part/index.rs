//! The index of a hash part: a chain of positions for each bucket, from the latest entry down.

use super::{Entry, LARGE};
use crate::object::{Allocator, HeapVec, OutOfMemory, Packed};

/// A large index takes this part of its capacity again, for the keys that come while the next is built.
const SURPLUS_SHARE: usize = 8;
const BUCKETS_AT_ONCE: usize = 256;

pub struct Index {
    /// The first link of each bucket, and then the next link of each entry. A link is a position
    /// plus 1, or 0 at the end.
    links: HeapVec<u32>,
    buckets: usize,
}

/// A rebuild under way. The live entries before `read` are now the first `written`, and in `index`.
pub struct Migration {
    pub index: Index,
    pub read: usize,
    pub written: usize,
}

impl Migration {
    pub const ENTRIES_AT_ONCE: usize = 2 * SURPLUS_SHARE;
}

impl Index {
    pub fn none(allocator: &Allocator) -> Index {
        Index {
            links: HeapVec::new_in(allocator.clone()),
            buckets: 0,
        }
    }

    /// An index that is yet to be cleared or prepared. `capacity` is a power of two.
    pub fn new(allocator: &Allocator, capacity: usize) -> Result<Index, OutOfMemory> {
        let mut index = Index {
            buckets: capacity,
            ..Index::none(allocator)
        };
        index
            .links
            .try_reserve_exact(capacity.saturating_add(index.most_entries()))?;
        Ok(index)
    }

    pub fn capacity(&self) -> usize {
        self.buckets
    }

    pub fn has_capacity(&self, capacity: usize) -> bool {
        self.buckets == capacity
    }

    pub fn most_entries(&self) -> usize {
        Index::most_entries_of(self.buckets)
    }

    pub fn most_entries_of(buckets: usize) -> usize {
        buckets
            + if buckets > LARGE {
                buckets / SURPLUS_SHARE
            } else {
                0
            }
    }

    /// How many of its buckets have been emptied.
    pub fn prepared(&self) -> usize {
        self.links.len().min(self.buckets)
    }

    /// An index with so many buckets emptied, and the memory for `entries`.
    pub fn partly_prepared(
        allocator: &Allocator,
        buckets: usize,
        prepared: usize,
        entries: usize,
    ) -> Result<Index, OutOfMemory> {
        let mut index = Index::new(allocator, buckets)?;
        index
            .links
            .try_reserve_exact(buckets.saturating_add(entries))?;
        index.links.resize(prepared, 0);
        Ok(index)
    }

    pub fn bytes(&self) -> usize {
        self.links.capacity() * size_of::<u32>()
    }

    pub fn clear(&mut self) {
        self.links.clear();
        self.links.resize(self.buckets, 0);
    }

    /// Empties a few more buckets of a new index, and says whether it is ready.
    pub fn prepare_some(&mut self) -> bool {
        let prepared = self.links.len();
        if prepared < self.buckets {
            self.links
                .resize((prepared + BUCKETS_AT_ONCE).min(self.buckets), 0);
        }
        prepared >= self.buckets
    }

    /// Adds the entry after the last.
    #[inline(always)]
    pub fn push(&mut self, hash: u64) {
        let link = (self.links.len() - self.buckets + 1) as u32;
        let next = std::mem::replace(&mut self.links[hash as usize & (self.buckets - 1)], link);
        self.links.push(next);
    }

    /// The latest entry with this key, among those at `first` and later.
    #[inline(always)]
    pub fn find<'e>(
        &self,
        entries: &'e [Entry],
        key: Packed,
        hash: u64,
        first: usize,
    ) -> Option<(usize, &'e Entry)> {
        let mask = self.buckets.wrapping_sub(1);
        let mut link = *self.links.get(hash as usize & mask)? as usize;
        while link > first {
            let entry = entries.get(link - 1)?;
            if entry.key == key {
                return Some((link - 1, entry));
            }
            link = *self.links.get(mask.wrapping_add(link))? as usize;
        }
        None
    }
}
