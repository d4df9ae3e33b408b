//! The index of the interned strings. It does not keep them alive, apart from the permanent ones.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Allocator, Gc, HeapVec, Pages, PermanentStrings, Str};
use crate::object::OutOfMemory;

/// Growing the interner rehashes one shard, which keeps that pause short.
const SHARDS: usize = 512;
/// So many of the lowest bits of a hash choose the shard.
const SHARD_BITS: u32 = 14;
/// Up to this many strings share one shard, which makes a small VM quicker to set up.
const MAX_UNSHARDED: usize = 3500;
/// The libraries alone have about half as many.
const INITIAL_STRINGS: usize = 800;

type Shard = HashTable<Gc<Str>, Allocator>;

pub struct Interner {
    /// One, or `SHARDS`.
    shards: HeapVec<Shard>,
    hasher: RandomState,
    pub permanent: PermanentStrings,
}

/// hashbrown wants good bits at both ends of a `usize`, and the lowest of `hash` pick the shard.
#[inline(always)]
fn widen(hash: u32) -> u64 {
    let index = hash >> SHARD_BITS;
    match usize::BITS {
        64 => u64::from(index) | u64::from(hash) << 32,
        _ => u64::from(index | hash & !(u32::MAX >> SHARD_BITS)),
    }
}

/// The first shard gets twice as many strings as the last, so that they do not all grow at once.
#[inline(always)]
fn shard_of(hash: u32, shards: usize) -> usize {
    let x = u64::from(hash) & ((1 << SHARD_BITS) - 1);
    let skewed = x * ((2 << SHARD_BITS) + x) / 3;
    ((skewed * shards as u64) >> (2 * SHARD_BITS)) as usize
}

#[inline(always)]
fn rehash(string: &Gc<Str>) -> u64 {
    widen(string.hash.get())
}

fn empty_shards(
    allocator: &Allocator,
    count: usize,
    room: usize,
) -> Result<HeapVec<Shard>, OutOfMemory> {
    let mut shards = allocator.vec(count)?;
    for _ in 0..count {
        let mut shard = HashTable::new_in(allocator.clone());
        shard.try_reserve(room, rehash)?;
        shards.push(shard);
    }
    Ok(shards)
}

impl Interner {
    pub fn new(allocator: &Allocator) -> Result<Interner, OutOfMemory> {
        Ok(Interner {
            shards: empty_shards(allocator, 1, INITIAL_STRINGS)?,
            hasher: RandomState::default(),
            permanent: PermanentStrings::new(allocator),
        })
    }

    #[inline(always)]
    fn shard_of(&self, hash: u32) -> usize {
        shard_of(hash, self.shards.len())
    }

    /// Makes room for a string with this hash.
    #[cold]
    fn grow(&mut self, hash: u32) -> Result<(), OutOfMemory> {
        if let [only] = &self.shards[..]
            && only.len() >= MAX_UNSHARDED
        {
            let mut shards = empty_shards(only.allocator(), SHARDS, 0)?;
            for &string in only {
                let shard = &mut shards[shard_of(string.hash.get(), SHARDS)];
                shard.try_reserve(1, rehash)?;
                shard.insert_unique(rehash(&string), string, rehash);
            }
            self.shards = shards;
        }
        let shard = self.shard_of(hash);
        Ok(self.shards[shard].try_reserve(1, rehash)?)
    }

    #[inline(always)]
    pub fn hash(&self, bytes: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(bytes);
        let hash = hasher.finish();
        ((hash ^ hash >> 32) as u32).max(1)
    }

    /// The hash of a loose string, which is worked out only once.
    pub fn hash_of(&self, string: Gc<Str>) -> u32 {
        if string.hash.get() == 0 {
            string.hash.set(self.hash(string.bytes()));
        }
        string.hash.get()
    }

    /// May find a string that is dead but not yet swept.
    #[inline(always)]
    pub fn find(&self, bytes: &[u8], hash: u32) -> Option<Gc<Str>> {
        let shard = &self.shards[self.shard_of(hash)];
        shard
            .find(widen(hash), |string| {
                string.hash.get() == hash && string.bytes() == bytes
            })
            .copied()
    }

    #[inline(always)]
    fn reserve(&mut self, hash: u32) -> Result<(), OutOfMemory> {
        let shard = &self.shards[self.shard_of(hash)];
        if shard.len() == shard.capacity() {
            self.grow(hash)
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    fn add(&mut self, string: Gc<Str>, hash: u32) {
        string.set_interned(hash);
        let shard = self.shard_of(hash);
        self.shards[shard].insert_unique(widen(hash), string, rehash);
    }

    /// Adds a string that [`Interner::find`] did not find.
    #[inline(always)]
    pub fn insert(
        &mut self,
        pages: &mut Pages,
        bytes: &[u8],
        hash: u32,
    ) -> Result<Gc<Str>, OutOfMemory> {
        self.reserve(hash)?;
        let string = pages.new_string(bytes.len(), 0, std::iter::once(bytes))?;
        self.add(string, hash);
        Ok(string)
    }

    /// The same, for a short string that is never to be freed.
    pub fn insert_permanent(&mut self, bytes: &[u8], hash: u32) -> Result<Gc<Str>, OutOfMemory> {
        self.reserve(hash)?;
        let string = self.permanent.add(bytes)?;
        self.add(string, hash);
        Ok(string)
    }

    /// Interns a loose string that has its own bytes, and whose text [`Interner::find`] did not find.
    pub fn adopt(&mut self, string: Gc<Str>) -> Result<(), OutOfMemory> {
        let hash = self.hash_of(string);
        self.reserve(hash).map(|()| self.add(string, hash))
    }

    #[inline(never)]
    pub fn remove(&mut self, string: Gc<Str>) {
        let shard = self.shard_of(string.hash.get());
        if let Ok(entry) =
            self.shards[shard].find_entry(widen(string.hash.get()), |other| *other == string)
        {
            entry.remove();
        }
    }

    /// Rebuilds one shard if most of it is empty. `turn` picks the shard.
    fn shrink(&mut self, turn: usize) {
        let count = self.shards.len();
        let shard = &mut self.shards[turn % count];
        if shard.num_buckets() > 16 && shard.len() < shard.num_buckets() / 16 {
            let mut smaller = HashTable::new_in(shard.allocator().clone());
            if smaller.try_reserve(shard.len() * 2, rehash).is_ok() {
                for string in shard.drain() {
                    smaller.insert_unique(rehash(&string), string, rehash);
                }
                *shard = smaller;
            }
        }
    }

    /// The same for a few.
    pub fn shrink_some(&mut self, turn: usize) {
        const AT_ONCE: usize = 16;
        (0..AT_ONCE.min(self.shards.len()))
            .for_each(|index| self.shrink(turn.wrapping_mul(AT_ONCE) + index));
    }

    pub fn shrink_all(&mut self) {
        (0..self.shards.len()).for_each(|turn| self.shrink(turn));
    }
}
