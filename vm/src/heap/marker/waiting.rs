//! The values of ephemerons whose keys are not yet marked.
//!
//! Such a key gets the mark [`AWAITED`], so marking it finds its values at once. A chain of
//! ephemerons thus takes linear time in whatever order its entries lie.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::object::{Gc, Header, OutOfMemory};

/// Means unmarked, as does any mark but the current one.
pub const AWAITED: u8 = 2;
/// Each grows by itself, which keeps that pause short.
const SHARDS: usize = 256;
const NO_LINK: u32 = u32::MAX;

#[derive(Clone)]
struct Link {
    key: Gc<Header>,
    value: Gc<Header>,
    /// The link of the key's value in another table.
    next: u32,
}

#[derive(Clone, Default)]
struct Shard {
    links: Vec<Link>,
    /// The latest link of each key.
    index: HashTable<u32>,
}

#[derive(Clone, Default)]
pub struct Waiting {
    /// Empty until a value has to wait.
    shards: Vec<Shard>,
    /// The awaited keys that have been marked.
    pub woken: Vec<Gc<Header>>,
}

fn hash(key: Gc<Header>) -> u64 {
    FixedState::default().hash_one(key.address())
}

/// The index uses the lowest and the highest bits.
fn shard_of(hash: u64) -> usize {
    (hash >> 40) as usize % SHARDS
}

impl Waiting {
    pub fn has_woken(&self) -> bool {
        !self.woken.is_empty()
    }

    /// Has `value` wait for the unmarked `key`.
    pub fn add(&mut self, key: Gc<Header>, value: Gc<Header>) -> Result<(), OutOfMemory> {
        if self.shards.is_empty() {
            self.shards.try_reserve(SHARDS)?;
            self.shards.resize_with(SHARDS, Shard::default);
        }
        let Shard { links, index } = &mut self.shards[shard_of(hash(key))];
        let at = u32::try_from(links.len() + 1)? - 1;
        links.try_reserve(1)?;
        let rehash = |&link: &u32| hash(links[link as usize].key);
        index.try_reserve(1, rehash)?;
        let next = match index.entry(hash(key), |&link| links[link as usize].key == key, rehash) {
            Entry::Occupied(mut latest) => std::mem::replace(latest.get_mut(), at),
            Entry::Vacant(place) => {
                place.insert(at);
                NO_LINK
            }
        };
        links.push(Link { key, value, next });
        key.mark.set(AWAITED);
        Ok(())
    }

    /// One step for the woken keys, which may give a value to mark; `None` if there are none.
    pub fn next_released(&mut self) -> Option<Option<Gc<Header>>> {
        let &key = self.woken.last()?;
        let found = self.shards.get_mut(shard_of(hash(key))).and_then(|shard| {
            let Shard { links, index } = shard;
            let latest = index.find_mut(hash(key), |&link| links[link as usize].key == key)?;
            let link = &links[*latest as usize];
            if link.next != NO_LINK {
                *latest = link.next;
            }
            Some((link.value, link.next != NO_LINK))
        });
        if !matches!(found, Some((_, true))) {
            self.woken.pop();
        }
        Some(found.map(|(value, _)| value))
    }

    /// Frees its memory until `work` is done. Returns what is left of it, if that was all.
    pub fn forget(&mut self, mut work: usize) -> Option<usize> {
        while let Some(shard) = self.shards.pop() {
            work = work.checked_sub(shard.links.len() / 8)?;
        }
        Some(work)
    }
}
