//! The hash part of a table: entries in insertion order, with an index to find them.
//!
//! Removing a key leaves its entry in place with a nil value, so a traversal can go on from it.
//! Such a key is only ever compared by its bits, because its object may have died. Setting it again
//! makes a new entry at the end, except during a traversal, which would meet it again there.
//!
//! A weak key that the collector has found dead is *condemned* until it gets round to removing it.
//! Only a traversal could come upon it, and that takes a slower way meanwhile.

mod index;
mod shape;

pub use self::shape::HashShape;
use std::cell::Cell;
use std::ops::Range;

use perilune_bytecode::Int;
use perilune_bytecode::number::widen_int;

use self::index::{Index, Migration};
use super::name_filter::NameFilter;
use crate::object::{Allocator, HeapBox, HeapVec, OutOfMemory, Packed, Place, Verdict};

/// Up to this many entries, a scan is as quick as an index.
const MAX_UNINDEXED: usize = 8;
const MIN_CAPACITY: usize = 4;
/// A part with more entries than this is rebuilt a little at a time, and freed once it is empty.
const LARGE: usize = 1 << 12;
/// With its part of the index.
const ENTRY_BYTES: usize = size_of::<Entry>() + 2 * size_of::<u32>();
/// As `first_live`, plus the code of a verdict: past every entry, so the quick way finds none.
pub(super) const CONDEMNED: u32 = Verdict::CODES.wrapping_neg();

#[repr(C)]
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
    fn has_dead_key(&self, verdict: Verdict) -> bool {
        self.is_live() && !verdict.spares(self.key)
    }
}

#[inline(always)]
fn is_list_key(key: Packed) -> bool {
    key.as_int().is_some_and(|key| key > 0)
}

/// A range that has all integer keys of a hash part. Those beyond 32 bits count as its ends.
#[derive(Clone, Copy)]
struct KeyRange {
    lowest: i32,
    highest: i32,
}

impl KeyRange {
    const EMPTY: KeyRange = KeyRange {
        lowest: i32::MAX,
        highest: i32::MIN,
    };

    #[inline(always)]
    fn narrowed(key: Int) -> i32 {
        widen_int(key).clamp(i32::MIN.into(), i32::MAX.into()) as i32
    }

    #[inline(always)]
    fn with(self, key: Packed) -> KeyRange {
        key.as_int()
            .map(KeyRange::narrowed)
            .map_or(self, |key| KeyRange {
                lowest: self.lowest.min(key),
                highest: self.highest.max(key),
            })
    }

    fn of(entries: &[Entry]) -> KeyRange {
        (entries.iter()).fold(KeyRange::EMPTY, |range, entry| range.with(entry.key))
    }

    #[inline(always)]
    fn has(self, key: Int) -> bool {
        (self.lowest..=self.highest).contains(&KeyRange::narrowed(key))
    }
}

pub struct HashPart {
    pub(super) entries: HeapVec<Entry>,
    index: Index,
    migration: Option<HeapBox<Migration>>,
    capacity: u32,
    live: u32,
    list_keys: u32,
    /// No entry before this one is live; or [`CONDEMNED`].
    pub(super) first_live: Cell<u32>,
    /// How many traversals have begun and not ended since it last got a new key.
    traversals: Cell<u16>,
    /// One has begun since then, so entries must stay where they are.
    is_pinned: Cell<bool>,
    /// It has dropped its entries since then, though a traversal may be at one of their keys.
    has_forgotten: bool,
    /// Integer keys that came in a row are at their value plus this, if `is_descending` with the value's bits flipped.
    pub(super) offset: u32,
    pub(super) is_descending: bool,
    /// Spares a queue the search for each new key.
    integers: KeyRange,
    names: NameFilter,
}

impl HashPart {
    /// The memory that one call of [`HashPart::migrate`] goes through.
    pub const MIGRATED_BYTES: usize = Migration::ENTRIES_AT_ONCE * ENTRY_BYTES;

    pub fn new(allocator: &Allocator) -> HashPart {
        HashPart {
            entries: HeapVec::new_in(allocator.clone()),
            index: Index::none(allocator),
            migration: None,
            capacity: 0,
            live: 0,
            list_keys: 0,
            first_live: Cell::new(0),
            traversals: Cell::new(0),
            is_pinned: Cell::new(false),
            has_forgotten: false,
            offset: 0,
            is_descending: false,
            integers: KeyRange::EMPTY,
            names: NameFilter::default(),
        }
    }

    #[inline(always)]
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn bytes(&self) -> usize {
        size_of::<HashPart>() + self.entries.capacity() * size_of::<Entry>() + self.index.bytes()
    }

    /// About the bytes that its live entries need.
    pub fn live_bytes(&self) -> usize {
        size_of::<HashPart>() + self.live as usize * ENTRY_BYTES
    }

    pub fn names(&self) -> NameFilter {
        self.names
    }

    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    pub fn live_count(&self) -> usize {
        match self.verdict() {
            None => self.live as usize,
            Some(_) => self.live_entries().count(),
        }
    }

    pub fn live_entries(&self) -> impl Iterator<Item = &Entry> {
        let verdict = self.verdict();
        let is_spared = move |entry: &Entry| verdict.is_none_or(|it| it.spares(entry.key));
        self.entries
            .iter()
            .filter(move |entry| entry.is_live() && is_spared(entry))
    }

    /// Condemns the keys that the verdict does not spare. Their objects must outlast that.
    pub fn condemn(&self, verdict: Verdict) {
        self.first_live.set(CONDEMNED + verdict.code());
    }

    /// What spares a key, if any are condemned.
    #[inline(always)]
    pub fn verdict(&self) -> Option<Verdict> {
        let code = self.first_live.get().checked_sub(CONDEMNED)?;
        Some(Verdict::from_code(code))
    }

    /// For entries that have moved.
    fn forget_first_live(&self) {
        if self.verdict().is_none() {
            self.first_live.set(0);
        }
    }

    /// Removes the keys at `positions` that are condemned for good, as has been done for all before
    /// them. Says whether none is left.
    pub fn remove_condemned(&mut self, positions: Range<usize>) -> bool {
        let Some(verdict) = self.verdict().filter(|it| it.is_final) else {
            return true;
        };
        for at in positions.start..positions.end.min(self.entries.len()) {
            if self.entries[at].has_dead_key(verdict) {
                self.remove(at);
            }
        }
        let is_done = positions.end >= self.entries.len();
        if is_done {
            self.first_live.set(0);
        }
        is_done
    }

    /// Makes nil of the removed keys at `positions` whose objects lack `live_mark`, and are still there.
    pub fn wipe_dead_keys(&mut self, positions: Range<usize>, live_mark: u8) {
        for entry in self.entries.get_mut(positions).unwrap_or_default() {
            if !entry.is_live()
                && entry
                    .key
                    .as_object()
                    .is_some_and(|key| !key.has_colour(live_mark))
            {
                entry.key = Packed::NIL;
            }
        }
    }

    /// How many live keys are integers from 1 up.
    #[inline(always)]
    pub fn list_keys(&self) -> usize {
        self.list_keys as usize
    }

    /// No key from 1 up is below this.
    pub fn least_list_key(&self) -> usize {
        self.integers.lowest.max(1) as usize
    }

    /// Where a search for a live entry starts, unless it is past the end.
    #[inline(always)]
    pub fn first_live(&self) -> usize {
        self.first_live.get() as usize
    }

    /// How many more entries fit.
    #[inline(always)]
    pub fn room(&self) -> usize {
        (self.capacity as usize).saturating_sub(self.entries.len())
    }

    /// The latest entry of a key, which may not be live, and its position.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn find(&self, key: Packed, seed: u64) -> Option<(usize, &Entry)> {
        if self.capacity as usize <= MAX_UNINDEXED {
            let mut at = self.entries.len();
            while at > 0 {
                at -= 1;
                if self.entries[at].key == key {
                    return Some((at, &self.entries[at]));
                }
            }
            return None;
        } else if let Some(key) = key.as_int()
            && let found = self.guess(key)
            && (found.is_some() || !self.integers.has(key))
        {
            return found;
        }
        let hash = key.hash(seed);
        match &self.migration {
            None => self.index.find(&self.entries, key, hash, 0),
            Some(migration) => {
                std::hint::cold_path();
                let unmoved = self.index.find(&self.entries, key, hash, migration.read);
                unmoved.or_else(|| migration.index.find(&self.entries, key, hash, 0))
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, key: Packed, seed: u64) -> Packed {
        match self.find(key, seed) {
            Some((_, entry)) => entry.value.get(),
            None => Packed::NIL,
        }
    }

    #[inline(always)]
    fn along_run(&self, key: Int) -> u32 {
        key as u32 ^ u32::from(self.is_descending).wrapping_neg()
    }

    /// The live entry of an integer key, if it is where a run of such keys would have it.
    #[inline(always)]
    pub fn guess(&self, key: Int) -> Option<(usize, &Entry)> {
        let at = self.along_run(key).wrapping_add(self.offset) as usize;
        Some((
            at,
            self.entries
                .get(at)
                .filter(|entry| entry.key == Packed::int(key) && entry.is_live())?,
        ))
    }

    /// Expects the other integer keys in a row with the last entry's, if the one before is.
    #[inline(always)]
    fn note_run(&mut self) {
        if let [.., before, last] = &self.entries[..]
            && let (Some(before), Some(last)) = (before.key.as_int(), last.key.as_int())
            && before.abs_diff(last) == 1
        {
            self.is_descending = last < before;
            self.offset = (self.entries.len() as u32 - 1).wrapping_sub(self.along_run(last));
        }
    }

    /// The first live entry at `from` or later, for a traversal. It begins at 0.
    #[inline(always)]
    pub fn next_live(&self, from: usize) -> Option<(usize, &Entry)> {
        let found = self.search_live(from);
        match (from, found) {
            (0, Some(_)) => {
                self.traversals.update(|count| count.saturating_add(1));
                self.is_pinned.set(true);
            }
            (1.., None) => self.traversals.update(|count| count.saturating_sub(1)),
            _ => {}
        }
        found
    }

    #[inline(always)]
    fn search_live(&self, from: usize) -> Option<(usize, &Entry)> {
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
        let verdict = self.verdict()?;
        std::hint::cold_path();
        let mut rest = self.entries.iter().enumerate().skip(from);
        rest.find(|(_, entry)| entry.is_live() && verdict.spares(entry.key))
    }

    #[inline(always)]
    pub fn is_being_traversed(&self) -> bool {
        self.traversals.get() > 0
    }

    /// Whether a key that it lacks may be one that a traversal has removed, with all others.
    pub fn has_forgotten(&self) -> bool {
        self.has_forgotten
    }

    /// Removes the live entry at `at`, and returns its value.
    #[inline]
    pub fn remove(&mut self, at: usize) -> Packed {
        let entry = &self.entries[at];
        let value = entry.value.get();
        entry.value.set(Packed::NIL);
        self.live -= 1;
        self.list_keys -= u32::from(is_list_key(entry.key));
        value
    }

    /// Removes a key, and returns the value that it had.
    pub fn take(&mut self, key: Packed, seed: u64) -> Packed {
        match self.find(key, seed) {
            Some((at, entry)) if entry.is_live() => self.remove(at),
            _ => Packed::NIL,
        }
    }

    /// Gives the removed entry at `at` a value, which is not nil.
    pub fn revive(&mut self, at: usize, value: Packed) {
        let entry = &self.entries[at];
        entry.value.set(value);
        self.live += 1;
        self.list_keys += u32::from(is_list_key(entry.key));
        if self.verdict().is_none() {
            self.first_live.update(|first| first.min(at as u32));
        }
    }

    /// Adds a key that is not live, with a value that is not nil. There must be room.
    #[inline(always)]
    pub fn insert(&mut self, key: Packed, value: Packed, seed: u64) {
        assert!(self.room() > 0);
        if self.capacity as usize > MAX_UNINDEXED {
            self.index.push(key.hash(seed));
        }
        self.names.add(self.entries.len(), key);
        self.integers = self.integers.with(key);
        self.entries.push(Entry {
            key,
            value: Place::new(value),
        });
        self.live += 1;
        self.list_keys += u32::from(is_list_key(key));
        self.traversals.set(0);
        self.is_pinned.set(false);
        self.has_forgotten = false;
        self.note_run();
    }

    /// Whether it is large and mostly empty, and no traversal minds its being rebuilt.
    #[inline(always)]
    pub fn is_worth_shrinking(&self) -> bool {
        self.entries.len() > LARGE
            && (self.live as usize) < self.entries.len() / 16
            && (self.live == 0 || !self.is_pinned.get())
    }

    fn capacity_for(&self, extra: usize) -> Result<u32, OutOfMemory> {
        // Room for half as many again keeps rebuilding rare while keys come and go.
        let live = self.live as usize;
        let least = if self.entries.len() > live {
            MAX_UNINDEXED
        } else {
            MIN_CAPACITY
        };
        let wanted = live.saturating_add(extra.max(live / 2)).max(least);
        let capacity = wanted
            .checked_next_power_of_two()
            .filter(|&capacity| capacity <= 1 << 31);
        Ok(capacity.ok_or(OutOfMemory)? as u32)
    }

    /// Drops the removed entries and resizes, to leave room for at least `extra` more.
    pub fn rebuild(&mut self, extra: usize, seed: u64) -> Result<(), OutOfMemory> {
        self.remove_condemned(0..usize::MAX);
        let capacity = self.capacity_for(extra)?;
        let (room, allocator) = (capacity as usize, self.entries.allocator().clone());
        let is_indexed = room > MAX_UNINDEXED;
        let index = match is_indexed {
            _ if self.index.has_capacity(if is_indexed { room } else { 0 }) => None,
            true => Some(Index::new(&allocator, room)?),
            false => Some(Index::none(&allocator)),
        };
        if room < self.entries.capacity() / 2 {
            let mut smaller = allocator.vec(room)?;
            smaller.extend(self.entries.drain(..).filter(Entry::is_live));
            self.entries = smaller;
        } else {
            self.entries
                .try_reserve_exact(room.saturating_sub(self.entries.len()))?;
            if self.entries.len() > self.live as usize {
                self.entries.retain(Entry::is_live);
            }
        }
        if let Some(index) = index {
            self.index = index;
        }
        (self.migration, self.capacity) = (None, capacity);
        self.has_forgotten |= self.is_pinned.get();
        self.note_run();
        self.forget_first_live();
        (self.names, self.integers) = (NameFilter::default(), KeyRange::of(&self.entries));
        let mut entries = self.entries.iter().enumerate();
        entries.all(|(at, entry)| self.names.add(at, entry.key));
        if is_indexed {
            self.index.clear();
            self.entries
                .iter()
                .for_each(|entry| self.index.push(entry.key.hash(seed)));
        }
        Ok(())
    }

    /// Whether it is to get more room by a migration, and not by being rebuilt.
    pub fn grows_in_steps(&self) -> bool {
        let length = self.entries.len();
        length > LARGE && length < self.index.most_entries() && self.migration.is_none()
    }

    /// Makes room in a part that grows in steps, and leaves the entries to [`HashPart::migrate`].
    pub fn start_migration(&mut self) -> Result<(), OutOfMemory> {
        let (capacity, length) = (self.capacity_for(1)?, self.entries.len());
        let interim = self.index.most_entries();
        // Every key that comes meanwhile must fit too.
        let capacity = (capacity as usize).max(self.capacity as usize / 2);
        let index = Index::new(self.entries.allocator(), capacity)?;
        self.entries
            .try_reserve_exact(interim.max(capacity) - length)?;
        self.migration = Some(self.entries.allocator().boxed(Migration {
            index,
            read: 0,
            written: 0,
        }));
        self.capacity = interim as u32;
        Ok(())
    }

    #[inline(always)]
    pub fn is_migrating(&self) -> bool {
        self.migration.is_some()
    }

    /// The positions that the next call of [`HashPart::migrate`] may change.
    pub fn about_to_move(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let starts = self.migration.as_ref().map(|it| [it.read, it.written]);
        (starts.into_iter().flatten()).map(|start| start..start + Migration::ENTRIES_AT_ONCE)
    }

    /// Whether a new key needs nothing but [`HashPart::insert`].
    #[inline(always)]
    pub fn takes_quickly(&self, key: Packed) -> bool {
        let may_gather =
            self.entries.len() < MAX_UNINDEXED && (self.list_keys > 0 || is_list_key(key));
        self.room() > 0
            && !may_gather
            && !self.is_migrating()
            && (self.entries.len() <= LARGE || !self.is_pinned.get())
    }

    /// Does a little of a rebuild, enough to end it before the room is used up, and reports each
    /// entry that this moves, with its new position.
    #[inline(never)]
    pub fn migrate(&mut self, seed: u64, mut moved: impl FnMut(usize, &Entry)) {
        let verdict = self.verdict().filter(|it| it.is_final);
        let Some(mut migration) = self.migration.take() else {
            return;
        };
        if migration.index.prepare_some() {
            let end = (migration.read + Migration::ENTRIES_AT_ONCE).min(self.entries.len());
            for at in migration.read..end {
                if verdict.is_some_and(|it| self.entries[at].has_dead_key(it)) {
                    self.remove(at);
                }
                if self.entries[at].is_live() {
                    migration.index.push(self.entries[at].key.hash(seed));
                    if at != migration.written {
                        self.entries.swap(at, migration.written);
                        moved(migration.written, &self.entries[migration.written]);
                    }
                    migration.written += 1;
                }
            }
            migration.read = end;
            self.forget_first_live();
        }
        if migration.read < self.entries.len() {
            self.migration = Some(migration);
        } else {
            self.entries.truncate(migration.written);
            self.capacity = migration.index.capacity() as u32;
            self.index = HeapBox::into_inner(migration).index;
            self.note_run();
        }
    }
}
