//! What waits for an object to be reached, such as the value of an ephemeron for its key.
//!
//! The object's mark says so, and reaching it finds what waits at once. A chain of ephemerons thus
//! takes linear time in whatever order its entries lie.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::object::{Gc, Header, OutOfMemory};

/// Each grows by itself, which keeps that pause short.
const SHARDS: usize = 256;
const NO_LINK: u32 = u32::MAX;

#[derive(Clone)]
struct Link<T> {
    key: Gc<Header>,
    value: T,
    /// The link of the key's next value.
    next: u32,
}

#[derive(Clone)]
struct Shard<T> {
    links: Vec<Link<T>>,
    /// The latest link of each key.
    index: HashTable<u32>,
}

#[derive(Clone)]
pub struct Waiting<T> {
    /// Empty until a value has to wait.
    shards: Vec<Shard<T>>,
    /// The awaited keys that have been marked.
    pub woken: Vec<Gc<Header>>,
}

fn hash(key: Gc<Header>) -> u64 {
    FixedState::default().hash_one(key.address())
}

/// Neighbours share one, which then stays in the cache. That also has the shards grow at different times.
fn shard_of(key: Gc<Header>) -> usize {
    const NEIGHBOURHOOD: usize = 1 << 16;
    FixedState::default().hash_one(key.address() / NEIGHBOURHOOD) as usize % SHARDS
}

impl<T> Default for Waiting<T> {
    fn default() -> Waiting<T> {
        Waiting {
            shards: Vec::new(),
            woken: Vec::new(),
        }
    }
}

impl<T: Copy> Waiting<T> {
    pub fn has_woken(&self) -> bool {
        !self.woken.is_empty()
    }

    /// Has `value` wait for the unmarked `key`.
    pub fn add(&mut self, key: Gc<Header>, value: T) -> Result<(), OutOfMemory> {
        if self.shards.is_empty() {
            self.shards.try_reserve(SHARDS)?;
            self.shards.resize_with(SHARDS, || Shard {
                links: Vec::new(),
                index: HashTable::new(),
            });
        }
        let Shard { links, index } = &mut self.shards[shard_of(key)];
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
        Ok(())
    }

    /// One step for the woken keys, which may give a value to mark; `None` if there are none.
    pub fn next_released(&mut self) -> Option<Option<T>> {
        let &key = self.woken.last()?;
        let found = self.shards.get_mut(shard_of(key)).and_then(|shard| {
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

    /// What waits for a key that has not been woken.
    pub fn values_of(&self, key: Gc<Header>) -> impl Iterator<Item = T> {
        let shards = self.shards.get(shard_of(key)).into_iter();
        shards.flat_map(move |Shard { links, index }| {
            let latest = index.find(hash(key), |&link| links[link as usize].key == key);
            let link = |at: u32| links.get(at as usize);
            std::iter::successors(latest.and_then(|&at| link(at)), move |it| link(it.next))
                .map(|link| link.value)
        })
    }

    /// Frees one of so many equal shares of its memory.
    pub fn forget_share(&mut self, shares: usize) {
        let count = self.shards.len();
        self.shards.truncate(count - count.div_ceil(shares));
    }

    /// Frees its memory until `work` is done. Returns what is left of it, if that was all.
    pub fn forget(&mut self, mut work: usize) -> Option<usize> {
        while let Some(shard) = self.shards.pop() {
            work = work.checked_sub(shard.links.len() / 8)?;
        }
        Some(work)
    }
}
