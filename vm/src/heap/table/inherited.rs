//! Lookups through `__index` chains, and their shared cache. `dependents.rs` tells what keeps it valid.

use super::Event;
use super::cache::Cache;
use super::dependents::Lead;
use crate::heap::Heap;
use crate::object::{
    ClassId, Gc, Inherited, MaybePacked, Packed, PlaceAddress, Plan, Stamp, Str, Table,
};
use crate::steps::{self, FREE_HOPS};

const ENTRIES: usize = 256;
/// A longer chain is followed afresh each time.
const MAX_CACHED_HOPS: u8 = 64;

#[derive(Clone, Copy)]
struct Entry {
    identity: u64,
    name: usize,
    /// With the hops in its lowest byte.
    stamp: u64,
    place: Option<PlaceAddress>,
}

const NO_ENTRY: Entry = Entry {
    identity: 0,
    name: 0,
    stamp: Stamp::NONE.0,
    place: None,
};

/// What tables of one layout and class inherit under a name that the layout lacks.
pub struct InheritedCache {
    entries: Cache<Entry, ENTRIES>,
    is_empty: bool,
}

impl InheritedCache {
    pub fn new() -> InheritedCache {
        InheritedCache {
            entries: Cache::new(NO_ENTRY),
            is_empty: true,
        }
    }

    /// It keeps no layout or name alive, so it must be emptied before any is freed.
    /// Like [`InheritedCache::clear`], when what it knows of its entries is from another time.
    pub fn reset(&mut self) {
        self.is_empty = false;
        self.clear();
    }

    pub fn clear(&mut self) {
        if !std::mem::replace(&mut self.is_empty, true) {
            self.entries.fill(NO_ENTRY);
        }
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
    /// The inherited value and the hops to it, if the cache has it and they are at most `most_hops`.
    #[inline(always)]
    fn cached_chain(
        &self,
        identity: u64,
        name: Gc<Str>,
        most_hops: usize,
    ) -> Option<(Packed, usize)> {
        let entry = self
            .inherited
            .entries
            .get(name.address(), folded(identity), |entry| {
                entry.is_for(identity, name)
            })?;
        let hops = entry.stamp
            ^ self
                .indexes
                .classes
                .stamp(ClassId((identity >> 32) as u32))
                .0;
        if hops > most_hops as u64 {
            return None;
        }
        let value = match entry.place {
            Some(place) => Some(place.get()).filter(|value| !value.is_nil())?,
            None => Packed::NIL,
        };
        Some((value, hops as usize))
    }

    /// The inherited value, if the cache has it and it costs no steps. `identity` is as
    /// [`Table::identity`] gives it.
    #[inline(always)]
    pub fn cached_inherited(&self, identity: u64, name: Gc<Str>) -> Option<Packed> {
        Some(self.cached_chain(identity, name, FREE_HOPS)?.0)
    }

    /// The same, for a class that is reached after one hop.
    #[inline(always)]
    pub(super) fn cached_beyond_parent(&self, class: ClassId, name: Gc<Str>) -> Option<Packed> {
        Some(
            self.cached_chain(class.bare_identity(), name, FREE_HOPS - 1)?
                .0,
        )
    }

    /// The table that is the `__index` of a class, unless it is the metatable itself.
    #[inline(always)]
    pub(super) fn separate_parent(&self, class: ClassId) -> Option<Gc<Table>> {
        let parent = self.metamethod(class, Event::Index)?.as_table()?;
        (parent.own_class() != class).then_some(parent)
    }

    /// The metatable of a class that is no record, and the table that a slot of that has for `__index`.
    #[cfg(jit)]
    pub fn parentage(&self, class: ClassId) -> Option<(Gc<Table>, Gc<Table>)> {
        let classes = &self.indexes.classes;
        let metatable = classes
            .metatable(class)
            .filter(|_| classes.declaration(class).is_none())?;
        let slot = self
            .layouts
            .slot(metatable.layout(), self.event_names[Event::Index as usize])?;
        Some((metatable, metatable.slots()[slot].get().as_table()?))
    }

    /// What a value of `first` inherits under an interned name, unless the chain has something
    /// other than tables.
    pub fn find_inherited(&mut self, first: ClassId, name: Gc<Str>) -> Option<Inherited> {
        self.follow_chain(first, None, name)
    }

    /// The same for any class whose `__index` is `parent`. It holds by the stamp of the parent's own class.
    #[cfg(jit)]
    pub fn find_in_parent(&mut self, parent: Gc<Table>, name: Gc<Str>) -> Option<Inherited> {
        let holder = self.indexes.classes.define(parent).ok()?;
        self.follow_chain(holder, Some(parent), name)
    }

    #[inline(always)]
    fn follow_chain(
        &mut self,
        first: ClassId,
        mut parent: Option<Gc<Table>>,
        name: Gc<Str>,
    ) -> Option<Inherited> {
        let (mut class, stamp) = (first, self.indexes.classes.stamp(first));
        let found = |place, hops| {
            Some(Inherited {
                class: first,
                stamp,
                place,
                hops,
            })
        };
        for hops in 0..MAX_CACHED_HOPS {
            let next = parent
                .take()
                .map(Packed::from)
                .or_else(|| self.metamethod(class, Event::Index));
            let record = self.indexes.classes.declaration(class);
            if record.is_some_and(|record| record.givers[Event::Index as usize].get().is_none()) {
                self.depend_on_ancestors(class).then_some(())?;
            }
            let Some(next) = next else {
                return found(None, hops);
            };
            let table = next.as_table()?;
            let holder = self.indexes.classes.define(table).ok()?;
            let classes = &self.indexes.classes;
            classes.depend(class, Lead::Index, holder).then_some(())?;
            let place = match self.layouts.slot(table.layout(), name) {
                Some(slot) => Some(PlaceAddress::of(&table.slots()[slot])),
                None => self
                    .live_entry(table, name)
                    .map(|at| PlaceAddress::of(&table.entries()[at].value)),
            };
            if place.is_some_and(|place| !place.get().is_nil()) {
                return found(place, hops + 1);
            }
            class = table.class.get();
            classes.note_passed(holder, name);
            classes
                .depend(holder, Lead::Metatable, class)
                .then_some(())?;
        }
        None
    }

    /// Whether a plan counts on a class that has changed since.
    pub fn is_stale(&self, plan: Plan) -> bool {
        plan.inherited()
            .is_some_and(|found| self.indexes.classes.stamp(found.class) != found.stamp)
    }

    /// Whether the table's layout proves that it has no key `name`, as long as it has no hash part.
    /// A private one can gain the name and keep its id.
    pub fn layout_proves_absence(&self, table: Gc<Table>, name: Gc<Str>) -> bool {
        table.hash().is_none()
            && !self.layouts.is_private(table.layout())
            && self.layouts.slot(table.layout(), name).is_none()
    }

    /// `table[name]`, unless that needs a function to be called. It may owe steps.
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
        let name = self.make_name(name).ok()?;
        let Some(parent) = self.separate_parent(table.class.get()) else {
            return self.fill_inherited(table, name, MAX_CACHED_HOPS.into());
        };
        let (value, class) = (self.get_name(parent, name), parent.class.get());
        if !value.is_nil() || class.is_none() {
            return Some(value);
        }
        let (value, hops) = self.inherited_by(class, class.bare_identity(), name)?;
        self.owe(steps::chain(hops + 1));
        Some(value)
    }

    /// What a value of `class` that is no table gives for an interned name. It may owe steps.
    #[inline(never)]
    pub fn lookup_by_class(&mut self, class: ClassId, name: Gc<Str>) -> MaybePacked {
        let near = self
            .separate_parent(class)
            .map(|parent| (self.get_name(parent, name), 1));
        let found = near
            .filter(|(value, _)| !value.is_nil())
            .or_else(|| self.inherited_by(class, class.bare_identity(), name));
        // Without an `__index` it is an error, and a getter has to be called.
        let found = found.filter(|&(value, hops)| hops > 0 && value.as_getter().is_none());
        Packed::or_none(found.map(|(value, hops)| {
            self.owe(steps::chain(hops));
            value
        }))
    }

    /// What a table of `class` gives for an interned name that it has no value for. It may owe steps.
    #[inline(never)]
    pub fn fall_through(&mut self, class: ClassId, name: Gc<Str>) -> MaybePacked {
        Packed::or_none(self.inherited_by(class, class.bare_identity(), name).map(
            |(value, hops)| {
                self.owe(steps::chain(hops));
                value
            },
        ))
    }

    /// The first table, from `table` along its chain, that has the key or leads to no further table;
    /// unless getting there costs steps.
    #[inline(never)]
    pub fn end_of_chain(&self, mut table: Gc<Table>, key: Packed) -> Option<Gc<Table>> {
        for _ in 0..=FREE_HOPS {
            let value = match key.as_str() {
                Some(name) => self.get_name(table, name),
                None => self.get(table, key),
            };
            match self
                .metamethod(table.class.get(), Event::Index)
                .and_then(Packed::as_table)
            {
                Some(next) if value.is_nil() => table = next,
                _ => return Some(table),
            }
        }
        None
    }

    /// What a table inherits, if that takes at most `most_hops`. It may owe steps.
    #[inline(never)]
    pub(super) fn fill_inherited(
        &mut self,
        table: Gc<Table>,
        name: Gc<Str>,
        most_hops: usize,
    ) -> Option<Packed> {
        let class = table.class.get();
        let identity = if self.layout_proves_absence(table, name) {
            table.identity()
        } else {
            class.bare_identity()
        };
        let (value, hops) = self
            .inherited_by(class, identity, name)
            .filter(|&(_, hops)| hops <= most_hops)?;
        self.owe(steps::chain(hops));
        Some(value)
    }

    fn inherited_by(
        &mut self,
        class: ClassId,
        identity: u64,
        name: Gc<Str>,
    ) -> Option<(Packed, usize)> {
        if let Some(cached) = self.cached_chain(identity, name, MAX_CACHED_HOPS.into()) {
            return Some(cached);
        }
        let Inherited {
            stamp, place, hops, ..
        } = self.find_inherited(class, name)?;
        let entry = Entry {
            identity,
            name: name.address(),
            stamp: stamp.0 | u64::from(hops),
            place,
        };
        self.inherited.is_empty = false;
        self.inherited.entries.set(
            entry,
            |entry| (entry.name, folded(entry.identity)),
            |old| old.is_for(identity, name),
        );
        Some((place.map_or(Packed::NIL, PlaceAddress::get), hops.into()))
    }
}
