//! Strings. All are interned, so equal strings are one object and compare as pointers.

use std::cell::Cell;
use std::hash::{BuildHasher, Hasher};
use std::slice;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use perilune_bytecode::Int;

use super::{Allocator, Gc, HeapVec, Kind, Object, OutOfMemory, Pages};

/// Growing the interner rehashes one shard, which keeps that pause short.
const SHARDS: usize = 128;
/// Up to this many strings share one shard, which makes a small VM quicker to set up.
const MAX_UNSHARDED: usize = 3500;
/// The libraries alone have about half as many.
const INITIAL_STRINGS: usize = 800;

type Shard = HashTable<Gc<Str>, Allocator>;

/// Followed by the bytes and a NUL.
#[repr(C)]
pub struct Str {
    object: Object<Str>,
    /// Where it was last found among the entries of a hash part, which is where to look first.
    pub hint: Cell<u16>,
    hash: u32,
    length: usize,
}

impl Str {
    pub fn size(length: usize) -> usize {
        size_of::<Str>() + length + 1
    }
}

impl Gc<Str> {
    /// The bytes, which last as long as the string is rooted.
    #[inline(always)]
    pub fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: `insert` wrote `length` bytes there, and they never change.
        unsafe { slice::from_raw_parts(self.tail().as_ptr(), self.length) }
    }
}

pub struct Interner {
    /// One, or `SHARDS`.
    shards: HeapVec<Shard>,
    hasher: RandomState,
}

/// hashbrown wants good bits at both ends of a `usize`, and the lowest of `hash` pick the shard.
#[inline(always)]
fn widen(hash: u32) -> u64 {
    let index = hash / SHARDS as u32;
    match usize::BITS {
        64 => u64::from(index) | u64::from(hash) << 32,
        _ => u64::from(index | hash & !(u32::MAX / SHARDS as u32)),
    }
}

#[inline(always)]
fn rehash(string: &Gc<Str>) -> u64 {
    widen(string.hash)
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
        })
    }

    #[inline(always)]
    fn shard_of(&self, hash: u32) -> usize {
        hash as usize & (self.shards.len() - 1)
    }

    /// Makes room for a string with this hash.
    #[cold]
    fn grow(&mut self, hash: u32) -> Result<(), OutOfMemory> {
        if let [only] = &self.shards[..]
            && only.len() >= MAX_UNSHARDED
        {
            let mut shards = empty_shards(only.allocator(), SHARDS, 0)?;
            for &string in only {
                let shard = &mut shards[string.hash as usize % SHARDS];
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
        (hash ^ hash >> 32) as u32
    }

    /// May find a string that is dead but not yet swept.
    #[inline(always)]
    pub fn find(&self, bytes: &[u8], hash: u32) -> Option<Gc<Str>> {
        let shard = &self.shards[self.shard_of(hash)];
        shard
            .find(widen(hash), |string| {
                string.hash == hash && string.bytes() == bytes
            })
            .copied()
    }

    /// Adds a string that [`Interner::find`] did not find.
    #[inline(always)]
    pub fn insert(
        &mut self,
        pages: &mut Pages,
        bytes: &[u8],
        hash: u32,
    ) -> Result<Gc<Str>, OutOfMemory> {
        // `#` must be able to tell the length, also with 32-bit integers.
        Int::try_from(bytes.len())?;
        let shard = &self.shards[self.shard_of(hash)];
        if shard.len() == shard.capacity() {
            self.grow(hash)?;
        }
        let cell = pages.take(Kind::Str, Str::size(bytes.len()))?;
        let object = Object::new(Kind::Str, pages.new_mark);
        // SAFETY: the cell is fresh, with room for the header, the bytes and the NUL.
        let string = unsafe {
            let string = Gc::initialise(
                cell,
                Str {
                    object,
                    hint: Cell::new(0),
                    hash,
                    length: bytes.len(),
                },
            );
            let text = string.tail::<u8>();
            text.as_ptr()
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            text.add(bytes.len()).write(0);
            string
        };
        let shard = self.shard_of(hash);
        self.shards[shard].insert_unique(widen(hash), string, rehash);
        Ok(string)
    }

    #[inline(never)]
    pub fn remove(&mut self, string: Gc<Str>) {
        let shard = self.shard_of(string.hash);
        if let Ok(entry) =
            self.shards[shard].find_entry(widen(string.hash), |other| *other == string)
        {
            entry.remove();
        }
    }

    /// Rebuilds one shard if most of it is empty. `turn` picks the shard.
    pub fn shrink(&mut self, turn: usize) {
        let Some(shard) = self.shards.get_mut(turn % SHARDS) else {
            return;
        };
        if shard.num_buckets() > 256 && shard.len() < shard.num_buckets() / 16 {
            let mut smaller = HashTable::new_in(shard.allocator().clone());
            if smaller.try_reserve(shard.len() * 2, rehash).is_ok() {
                for string in shard.drain() {
                    smaller.insert_unique(rehash(&string), string, rehash);
                }
                *shard = smaller;
            }
        }
    }

    pub fn shrink_all(&mut self) {
        (0..SHARDS).for_each(|turn| self.shrink(turn));
    }
}
