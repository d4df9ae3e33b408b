//! Lookups through `__index` chains, and their cache.
//!
//! A cache keeps where a value is, not the value, so storing data in a class invalidates nothing.
//! Every table that a lookup passes is marked as watched. When a watched table gains a key, changes
//! a metamethod or changes its metatable, the epoch advances and all such caches are stale. Each
//! collection advances it too, so these caches keep nothing alive.

use super::Event;
use super::cache::Cache;
use crate::heap::Heap;
use crate::object::{ClassId, Gc, MaybePacked, Packed, PlaceAddress, Str, Table};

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
pub struct InheritedCache(Cache<Entry, ENTRIES>);

impl InheritedCache {
    pub fn new() -> InheritedCache {
        InheritedCache(Cache::new(NO_ENTRY))
    }
}

impl Entry {
    #[inline(always)]
    fn is_for(self, identity: u64, name: Gc<Str>) -> bool {
        self.identity == identity && self.name == name.address()
    }
}

#[inline(always)]
fn folded(identity: u64) -> u32 {
    (identity ^ identity >> 27) as u32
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
        let entry = self
            .inherited
            .0
            .get(name.address(), folded(identity), |entry| {
                entry.is_for(identity, name)
            })?;
        if entry.epoch != self.epoch {
            return None;
        }
        match entry.place {
            Some(place) => Some(place.get()).filter(|value| !value.is_nil()),
            None => Some(Packed::NIL),
        }
    }

    /// The table that is the `__index` of a class, unless it is the metatable itself.
    #[inline(always)]
    pub(super) fn separate_parent(&self, class: ClassId) -> Option<Gc<Table>> {
        let metatable = self.indexes.classes.metatable(class)?;
        let name = *self.event_names.get(Event::Index as usize)?;
        let slot = self.layouts.cached_slot(metatable.layout(), name)?;
        metatable
            .slots()
            .get(slot)?
            .get()
            .as_table()
            .filter(|&parent| parent != metatable)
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
        let Some(parent) = self.separate_parent(class) else {
            return self.fill_inherited(table, name);
        };
        let value = self.get_name(parent, name);
        if value.is_nil() {
            self.fall_through(parent.class.get(), name).get()
        } else {
            Some(value)
        }
    }

    /// What a table of `class` gives for a name that it has no value for.
    #[inline(never)]
    pub fn fall_through(&mut self, class: ClassId, name: Gc<Str>) -> MaybePacked {
        Packed::or_none(match class {
            ClassId::NONE => Some(Packed::NIL),
            _ => self.inherited_by(class, class.bare_identity(), name),
        })
    }

    #[inline(never)]
    pub(super) fn fill_inherited(&mut self, table: Gc<Table>, name: Gc<Str>) -> Option<Packed> {
        let class = table.class.get();
        let identity = if self.identity_proves_absence(table, name) {
            table.identity()
        } else {
            class.bare_identity()
        };
        self.inherited_by(class, identity, name)
    }

    fn inherited_by(&mut self, class: ClassId, identity: u64, name: Gc<Str>) -> Option<Packed> {
        if let Some(value) = self.cached_inherited(identity, name) {
            return Some(value);
        }
        let place = match self.find_inherited(class, name)? {
            Inherited::At(place) => Some(place),
            Inherited::Absent => None,
        };
        let entry = Entry {
            identity,
            name: name.address(),
            epoch: self.epoch,
            place,
        };
        self.inherited.0.set(
            entry,
            |entry| (entry.name, folded(entry.identity)),
            |old| old.is_for(identity, name),
        );
        Some(place.map_or(Packed::NIL, PlaceAddress::get))
    }
}
