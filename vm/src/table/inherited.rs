//! Lookups through `__index` chains, and their cache.
//!
//! A cache keeps where a value is, not the value, so storing data in a class invalidates nothing.
//! Every table that a lookup passes is marked as watched. When a watched table gains a key, changes
//! a metamethod or changes its metatable, the epoch advances and all such caches are stale. Each
//! collection advances it too, so these caches keep nothing alive.

use super::layout::{boxed, cache_index, spare_index};
use super::{ClassId, Event};
use crate::heap::Heap;
use crate::raw::{Gc, MaybePacked, Packed, PlaceAddress, Str, Table};

const ENTRIES: usize = 256;
/// A longer chain is followed afresh each time.
const MAX_CACHED_DEPTH: usize = 64;
/// No cache is filled in this epoch. The next collection empties them all and starts again from 1.
const LAST_EPOCH: u32 = u32::MAX;

/// The end of a chain of tables.
#[derive(Clone, Copy)]
pub enum Inherited {
    At(PlaceAddress),
    Absent,
}

#[derive(Clone, Copy)]
struct Entry {
    identity: u64,
    name: usize,
    epoch: u32,
    place: Option<PlaceAddress>,
}

const NO_ENTRY: Entry = Entry {
    identity: 0,
    name: 0,
    epoch: 0,
    place: None,
};

/// What tables of one layout and class inherit under a name that the layout lacks.
pub struct InheritedCache(Box<[Entry; ENTRIES]>);

impl InheritedCache {
    pub fn new() -> InheritedCache {
        InheritedCache(boxed(NO_ENTRY))
    }
}

#[inline(always)]
fn entry_index(index: fn(usize, u32, usize) -> usize, identity: u64, name: usize) -> usize {
    index(name, (identity ^ identity >> 27) as u32, ENTRIES)
}

impl ClassId {
    /// The identity of a table of this class with the empty layout. That lacks every name, so it
    /// stands in where a table's own identity proves nothing.
    #[inline(always)]
    pub fn bare_identity(self) -> u64 {
        u64::from(self.0) << 32
    }
}

impl Heap {
    pub fn advance_epoch(&mut self) {
        self.epoch = self.epoch.saturating_add(1);
    }

    pub fn epochs_are_spent(&self) -> bool {
        self.epoch == LAST_EPOCH
    }

    /// Once no instruction holds an old epoch.
    pub fn restart_epochs(&mut self) {
        self.epoch = 1;
        self.inherited.0.fill(NO_ENTRY);
    }

    /// The inherited value, if the cache has it. `identity` is as [`Table::identity`] gives it.
    #[inline(always)]
    pub fn cached_inherited(&self, identity: u64, name: Gc<Str>) -> Option<Packed> {
        self.inherited_at(
            entry_index(cache_index, identity, name.address()),
            identity,
            name,
        )
    }

    /// Like [`Heap::cached_inherited`], with a second chance.
    pub(super) fn recalled_inherited(&self, identity: u64, name: Gc<Str>) -> Option<Packed> {
        let spare = entry_index(spare_index, identity, name.address());
        self.cached_inherited(identity, name)
            .or_else(|| self.inherited_at(spare, identity, name))
    }

    #[inline(always)]
    fn inherited_at(&self, index: usize, identity: u64, name: Gc<Str>) -> Option<Packed> {
        let entry = &self.inherited.0[index];
        if entry.identity != identity || entry.name != name.address() || entry.epoch != self.epoch {
            return None;
        }
        match entry.place {
            Some(place) => Some(place.get()).filter(|value| !value.is_nil()),
            None => Some(Packed::NIL),
        }
    }

    /// What a value of `class` inherits, unless the chain has something other than tables.
    pub fn find_inherited(&self, mut class: ClassId, name: Gc<Str>) -> Option<Inherited> {
        if self.epochs_are_spent() {
            return None;
        }
        for _ in 0..MAX_CACHED_DEPTH {
            let Some(metatable) = self.indexes.classes.metatable(class) else {
                return Some(Inherited::Absent);
            };
            self.note_scanned(4);
            metatable.replace_watched(true);
            let Some(next) = self.metamethod(class, Event::Index) else {
                return Some(Inherited::Absent);
            };
            let table = next.as_table()?;
            table.replace_watched(true);
            let place = match self.layouts.slot(table.layout(), name) {
                Some(slot) => Some(PlaceAddress::of(&table.slots()[slot])),
                None => table.hash().and_then(|hash| {
                    hash.borrow()
                        .find(name.into(), self.seed)
                        .map(|(_, entry)| PlaceAddress::of(&entry.value))
                }),
            };
            if let Some(place) = place.filter(|place| !place.get().is_nil()) {
                return Some(Inherited::At(place));
            }
            class = table.class.get();
        }
        None
    }

    /// Whether the table's identity proves, for this epoch, that it has no key `name`.
    pub fn identity_proves_absence(&self, table: Gc<Table>, name: Gc<Str>) -> bool {
        let proves = table.hash().is_none() && self.layouts.slot(table.layout(), name).is_none();
        // A private layout can gain the name and keep its id.
        if proves && self.layouts.is_private(table.layout()) {
            table.replace_watched(true);
        }
        proves
    }

    /// `table[name]`, unless that needs a function to be called.
    #[inline(never)]
    pub fn lookup(&mut self, table: Gc<Table>, name: Gc<Str>) -> MaybePacked {
        let own = self.get_name(table, name);
        if !own.is_nil() || table.class.get() == ClassId::NONE {
            return Packed::or_none(Some(own));
        }
        Packed::or_none(self.lookup_inherited(table, name))
    }

    #[inline(never)]
    fn lookup_inherited(&mut self, table: Gc<Table>, name: Gc<Str>) -> Option<Packed> {
        let class = table.class.get();
        let identity = if self.identity_proves_absence(table, name) {
            table.identity()
        } else {
            class.bare_identity()
        };
        self.inherit(class, identity, name)
    }

    /// What a table of `class` gives for `name` if that has a slot which is nil.
    #[inline(never)]
    pub fn fall_through(&mut self, class: ClassId, name: Gc<Str>) -> MaybePacked {
        Packed::or_none(match class {
            ClassId::NONE => Some(Packed::NIL),
            _ => self.inherit(class, class.bare_identity(), name),
        })
    }

    #[inline(always)]
    fn inherit(&mut self, class: ClassId, identity: u64, name: Gc<Str>) -> Option<Packed> {
        if let Some(value) = self.recalled_inherited(identity, name) {
            return Some(value);
        }
        let place = match self.find_inherited(class, name)? {
            Inherited::At(place) => Some(place),
            Inherited::Absent => None,
        };
        let index = entry_index(cache_index, identity, name.address());
        let evicted = self.inherited.0[index];
        if evicted.epoch == self.epoch
            && (evicted.identity, evicted.name) != (identity, name.address())
        {
            self.inherited.0[entry_index(spare_index, evicted.identity, evicted.name)] = evicted;
        }
        self.inherited.0[index] = Entry {
            identity,
            name: name.address(),
            epoch: self.epoch,
            place,
        };
        Some(place.map_or(Packed::NIL, PlaceAddress::get))
    }
}
