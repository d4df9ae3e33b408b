//! What a hash part has beside its entries, as far as that decides when they move.

use std::cell::Cell;

use super::index::{Index, Migration};
use super::{Entry, HashPart, KeyRange, LARGE, MAX_UNINDEXED, MIN_CAPACITY, is_list_key};
use crate::object::{HeapVec, OutOfMemory};

/// An image may ask for this much room for each entry that it has, and one more.
const MAX_ROOM_SHARE: usize = 256;

#[derive(Clone, Copy)]
pub struct HashShape {
    /// The capacity, apart from what a migration adds.
    buckets: u32,
    first_live: u32,
    traversals: u32,
    /// 1 if it is pinned, and 2 if it has forgotten.
    flags: u32,
    /// Of a migration, or 0: the buckets of the new index, how many are prepared, `read` and `written`.
    migration: [u32; 4],
}

fn most_buckets(entries: usize) -> u32 {
    let most = (entries + 1).saturating_mul(MAX_ROOM_SHARE).min(1 << 31);
    1 << most.ilog2()
}

impl HashShape {
    pub fn to_numbers(self) -> Vec<u32> {
        let migration = &self.migration[..if self.migration[0] == 0 { 1 } else { 4 }];
        [
            &[self.buckets, self.first_live, self.traversals, self.flags][..],
            migration,
        ]
        .concat()
    }

    pub fn from_numbers<E>(mut next: impl FnMut() -> Result<u32, E>) -> Result<HashShape, E> {
        Ok(HashShape {
            buckets: next()?,
            first_live: next()?,
            traversals: next()?,
            flags: next()?,
            migration: match next()? {
                0 => [0; 4],
                buckets => [buckets, next()?, next()?, next()?],
            },
        })
    }

    /// Whether a hash part with so many entries can have it.
    pub fn suits(self, entries: usize) -> bool {
        let [new, prepared, read, written] = self.migration.map(|number| number as usize);
        let (buckets, most) = (self.buckets as usize, most_buckets(entries) as usize);
        let is_size = |size: usize| size.is_power_of_two() && (MIN_CAPACITY..=most).contains(&size);
        let is_migration_sound = new == 0
            || buckets > LARGE
                && is_size(new)
                && new >= buckets / 2
                && (prepared == new || prepared < new && read == 0)
                && written <= read
                && read <= entries;
        (is_size(buckets) || buckets == 0)
            && entries <= Index::most_entries_of(buckets)
            && self.first_live as usize <= entries
            && is_migration_sound
    }

    /// How many entries it needs the memory for.
    pub fn room(self) -> usize {
        match self.migration[0] as usize {
            0 => self.buckets as usize,
            new => new.max(Index::most_entries_of(self.buckets as usize)),
        }
    }
}

impl HashPart {
    pub fn shape(&self) -> HashShape {
        let migration = self.migration.as_ref().map_or([0; 4], |it| {
            [
                it.index.capacity(),
                it.index.prepared(),
                it.read,
                it.written,
            ]
        });
        HashShape {
            buckets: match self.migration {
                Some(_) => self.index.capacity() as u32,
                None => self.capacity.min(most_buckets(self.entries.len())),
            },
            first_live: match self.verdict() {
                Some(_) => 0,
                None => self.first_live.get().min(self.entries.len() as u32),
            },
            traversals: self.traversals.get().into(),
            flags: u32::from(self.is_pinned.get()) | u32::from(self.has_forgotten) << 1,
            migration: migration.map(|number| number as u32),
        }
    }

    /// The shape suits the entries, which have its room. `None` if a key is there twice, or a live
    /// entry is where no search would look.
    pub fn from_shape(
        entries: HeapVec<Entry>,
        shape: HashShape,
        seed: u64,
    ) -> Result<Option<HashPart>, OutOfMemory> {
        let allocator = entries.allocator().clone();
        let [new, prepared, read, written] = shape.migration.map(|number| number as usize);
        let mut part = HashPart {
            capacity: shape.buckets,
            first_live: Cell::new(shape.first_live),
            traversals: Cell::new(shape.traversals as u16),
            is_pinned: Cell::new(shape.flags & 1 != 0),
            has_forgotten: shape.flags & 2 != 0,
            integers: KeyRange::of(&entries),
            entries,
            ..HashPart::new(&allocator)
        };
        if shape.buckets as usize > MAX_UNINDEXED {
            part.index = Index::new(&allocator, shape.buckets as usize)?;
            part.index.clear();
            part.entries
                .iter()
                .for_each(|entry| part.index.push(entry.key.hash(seed)));
        }
        if new > 0 {
            part.capacity = part.index.most_entries() as u32;
            let mut index =
                Index::partly_prepared(&allocator, new, prepared, part.capacity as usize)?;
            part.entries[..written]
                .iter()
                .for_each(|entry| index.push(entry.key.hash(seed)));
            part.migration = Some(allocator.boxed(Migration {
                index,
                read,
                written,
            }));
        }
        for (at, entry) in part.entries.iter().enumerate() {
            part.names.add(at, entry.key);
            part.live += u32::from(entry.is_live());
            part.list_keys += u32::from(entry.is_live() && is_list_key(entry.key));
        }
        let is_found = |(at, entry): (usize, &Entry)| {
            !entry.is_live()
                || at >= part.first_live()
                    && part
                        .find(entry.key, seed)
                        .is_some_and(|(found, _)| found == at)
        };
        let is_sound = part.entries.iter().enumerate().all(is_found);
        part.note_run();
        Ok(is_sound.then_some(part))
    }
}
