//! Strings. Short ones are interned, so equal ones are one object and compare as pointers.
//!
//! A long string is *loose* until it is needed as a key, so making it costs only a copy. It is then
//! interned itself, or else remembers the equal string that is: its *twin*. Tables and layouts hold
//! only interned strings.

use std::cell::Cell;
use std::hash::{BuildHasher, Hasher};
use std::slice;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use perilune_bytecode::Int;

use super::{Allocator, Gc, HeapVec, Kind, Object, Pages};
use crate::object::OutOfMemory;

/// Growing the interner rehashes one shard, which keeps that pause short.
const SHARDS: usize = 128;
/// Up to this many strings share one shard, which makes a small VM quicker to set up.
const MAX_UNSHARDED: usize = 3500;
/// The libraries alone have about half as many.
const INITIAL_STRINGS: usize = 800;

type Shard = HashTable<Gc<Str>, Allocator>;

/// Followed by the bytes and a NUL, and if it is long, by the address of any twin.
#[repr(C)]
pub struct Str {
    object: Object<Str>,
    /// Where it was last found among the entries of a hash part, or `LOOSE` or `TWINNED`.
    hint: Cell<u16>,
    /// Zero until it is needed.
    hash: Cell<u32>,
    length: usize,
}

const LOOSE: u16 = u16::MAX - 1;
const TWINNED: u16 = u16::MAX;

impl Str {
    pub const MAX_SHORT: usize = 40;

    #[inline(always)]
    pub fn size(length: usize) -> usize {
        let twin = if length > Str::MAX_SHORT {
            size_of::<usize>()
        } else {
            0
        };
        length.saturating_add(size_of::<Str>() + 1 + twin)
    }

    #[inline(always)]
    pub fn is_long(&self) -> bool {
        self.length > Str::MAX_SHORT
    }

    #[inline(always)]
    pub fn is_interned(&self) -> bool {
        self.hint.get() < LOOSE
    }

    /// Where to look first among the entries of a hash part.
    #[inline(always)]
    pub fn hint(&self) -> usize {
        self.hint.get().into()
    }

    #[inline(always)]
    pub fn set_hint(&self, position: usize) {
        if self.is_interned() {
            self.hint.set((position as u16).min(LOOSE - 1));
        }
    }
}

impl Gc<Str> {
    /// The bytes, which last as long as the string is rooted.
    #[inline(always)]
    pub fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: `write_string` wrote `length` bytes there, and they never change.
        unsafe { slice::from_raw_parts(self.tail().as_ptr(), self.length) }
    }

    #[inline(always)]
    fn twin_address(self) -> *mut Gc<Str> {
        self.tail::<u8>()
            .as_ptr()
            .wrapping_add(self.length + 1)
            .cast()
    }

    /// The interned string that it has been found to equal, and keeps alive.
    #[inline(always)]
    pub fn twin(self) -> Option<Gc<Str>> {
        // SAFETY: only `set_twin` sets that state, and it has written the address.
        (self.hint.get() == TWINNED).then(|| unsafe { self.twin_address().read_unaligned() })
    }

    /// The caller sees to it that the twin outlives the collection that may be under way.
    pub fn set_twin(self, twin: Gc<Str>) {
        assert!(!self.is_interned() && twin.is_interned());
        // SAFETY: only a long string is not interned, and that has room for the address.
        unsafe { self.twin_address().write_unaligned(twin) };
        self.hint.set(TWINNED);
    }

    /// The interned string with its text, as far as it knows.
    #[inline(always)]
    pub fn known_key(self) -> Option<Gc<Str>> {
        if self.is_interned() {
            Some(self)
        } else {
            self.twin()
        }
    }

    #[inline]
    pub fn has_text_of(self, other: Gc<Str>) -> bool {
        self == other
            || match (self.known_key(), other.known_key()) {
                (Some(key), Some(other_key)) => key == other_key,
                _ => self.bytes() == other.bytes(),
            }
    }
}

impl Pages {
    /// A loose string of `length` bytes, which the pieces add up to.
    #[inline(always)]
    fn write_string<'p>(
        &mut self,
        length: usize,
        pieces: impl Iterator<Item = &'p [u8]>,
    ) -> Result<Gc<Str>, OutOfMemory> {
        // `#` must be able to tell the length, also with 32-bit integers.
        Int::try_from(length)?;
        let cell = self.take(Kind::Str, Str::size(length))?;
        let string = Str {
            object: Object::new(Kind::Str, self.new_mark),
            hint: Cell::new(LOOSE),
            hash: Cell::new(0),
            length,
        };
        // SAFETY: the cell is fresh, with room for the header, the bytes and the NUL. No more than
        // that is copied, and whatever the pieces leave is zeroed.
        unsafe {
            let string = Gc::initialise(cell, string);
            let (mut to, mut left) = (string.tail::<u8>().as_ptr(), length);
            for piece in pieces {
                let count = piece.len().min(left);
                to.copy_from_nonoverlapping(piece.as_ptr(), count);
                (to, left) = (to.add(count), left - count);
            }
            if left > 0 {
                to.write_bytes(0, left);
            }
            to.add(left).write(0);
            Ok(string)
        }
    }

    /// A string of `length` bytes, more than [`Str::MAX_SHORT`], which the pieces add up to.
    #[inline]
    pub fn new_long_string<'p>(
        &mut self,
        length: usize,
        pieces: impl Iterator<Item = &'p [u8]>,
    ) -> Result<Gc<Str>, OutOfMemory> {
        assert!(length > Str::MAX_SHORT);
        self.write_string(length, pieces)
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
                let shard = &mut shards[string.hash.get() as usize % SHARDS];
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
        string.hint.set(0);
        string.hash.set(hash);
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
        let string = pages.write_string(bytes.len(), std::iter::once(bytes))?;
        self.add(string, hash);
        Ok(string)
    }

    /// Interns a loose string whose text [`Interner::find`] did not find.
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
