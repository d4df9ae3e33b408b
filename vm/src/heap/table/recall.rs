//! Named fields by the VM's shared caches alone, for sites that see many kinds of table.
//!
//! Nothing here searches for its answer. Where a cache lacks it, the caller looks the name up.

use super::cache::{boxed, cache_index};
use super::{Event, Layouts};
use crate::heap::Heap;
use crate::object::{Gc, MaybePacked, Packed, Place, Str, Table};
use crate::steps;

const HINTS: usize = 1024;
const FILL_PERIOD: u8 = 32;

/// The last two positions of a name among the entries of hash parts with like keys. The key at a
/// position confirms it, so a hint is never invalid.
pub struct EntryHints(Box<[[u8; 2]; HINTS]>);

impl EntryHints {
    pub fn new() -> EntryHints {
        EntryHints(boxed([0; 2]))
    }
}

/// What is known of a name in a table's hash part.
enum InHashPart<'t> {
    Absent,
    At(&'t Place),
}

impl Heap {
    fn recall_entry<'t>(&mut self, table: &'t Gc<Table>, name: Gc<Str>) -> Option<InHashPart<'t>> {
        let Some(names) = table
            .hash()
            .map(|hash| hash.borrow().names())
            .filter(|names| names.may_have(name))
        else {
            return Some(InHashPart::Absent);
        };
        let index = cache_index(name.address(), names.digest(), HINTS);
        let hints = self.entry_hints.0[index];
        let live_entry = |position| {
            table
                .entry_at(position, name)
                .filter(|entry| !entry.get().is_nil())
        };
        let mut positions = [hints[0].into(), hints[1].into(), name.hint()].into_iter();
        let entry = positions.find_map(live_entry);
        if entry.is_none()
            && let Some(position) = self.live_entry(*table, name)
        {
            self.entry_hints.0[index] = [position as u8, hints[0]];
        }
        entry.map(InHashPart::At)
    }

    /// The raw value of a name, if the caches know it.
    #[inline(always)]
    fn recall_own(&mut self, table: Gc<Table>, name: Gc<Str>) -> Option<Packed> {
        let slot = self.layouts.known_slot(table.layout(), name)?;
        Some(match table.slots().get(slot) {
            Some(slot) => slot.get(),
            None if table.hash().is_none() => Packed::NIL,
            None => match self.recall_entry(&table, name)? {
                InHashPart::At(entry) => entry.get(),
                InHashPart::Absent => Packed::NIL,
            },
        })
    }

    /// `table[name]`, if the caches know it.
    #[inline(never)]
    pub fn recall(&mut self, table: Gc<Table>, name: Gc<Str>) -> MaybePacked {
        let class = table.class.get();
        Packed::or_none(self.recall_own(table, name).and_then(|own| {
            if !own.is_nil() || class.is_none() {
                return Some(own);
            }
            self.cached_inherited(class.bare_identity(), name)
                .or_else(|| self.recall_through_parent(table, name))
        }))
    }

    /// Objects that each have a metatable of their own would flood the cache of inherited values, so
    /// they share the entries of the table that they inherit from.
    #[inline(always)]
    fn recall_through_parent(&mut self, table: Gc<Table>, name: Gc<Str>) -> Option<Packed> {
        let parent = self.separate_parent(table.class.get())?;
        let reads = &mut self.reads_through_parents;
        *reads = reads.wrapping_add(1);
        if reads.is_multiple_of(FILL_PERIOD) {
            // Now and then a class gets an entry after all, which soon covers those in constant use.
            return self.fill_inherited(table, name, steps::FREE_HOPS);
        }
        let value = self.recall_own(parent, name)?;
        match parent.class.get() {
            class if value.is_nil() && !class.is_none() => self.cached_beyond_parent(class, name),
            _ => Some(value),
        }
    }

    /// Whether a name can get a value without calling `__newindex` or telling a cache.
    fn may_gain_key(&self, table: Gc<Table>, name: Gc<Str>) -> bool {
        self.may_gain_unseen(table, name)
            && self
                .metamethod(table.class.get(), Event::NewIndex)
                .is_none()
    }

    /// Stores in a named slot with every check, and says whether that was all there was to do. The
    /// name is no metamethod's.
    #[inline(never)]
    pub fn store_in_slot(&mut self, table: Gc<Table>, slot: usize, value: Packed) -> bool {
        let name = self.layouts.names(table.layout()).get(slot).copied();
        let (Some(name), Some(place), false) =
            (name, table.slots().get(slot), table.is_read_only())
        else {
            return false;
        };
        let declaration = self
            .record_of(table.into())
            .filter(|_| table.is_instance())
            .and_then(|record| self.declaration(record));
        let field = declaration.and_then(|declaration| declaration.fields.get(slot));
        match field.map_or(Some(value), |field| self.admit(field.ty, value)) {
            Some(value) if !place.get().is_nil() || self.may_gain_key(table, name) => {
                self.barrier(table, place, value);
                place.set(value);
                true
            }
            _ => false,
        }
    }

    /// Does `table[name] = value` if the caches know how. The name is no metamethod's. It may owe steps.
    #[inline(never)]
    pub fn store_recalled(
        &mut self,
        table: Gc<Table>,
        name: Gc<Str>,
        value: Packed,
        may_allocate: bool,
    ) -> bool {
        let Some(slot) = self.layouts.known_slot(table.layout(), name) else {
            return false;
        };
        if slot < table.slots().len() {
            return self.store_in_slot(table, slot, value);
        }
        match self.recall_entry(&table, name) {
            _ if table.is_read_only() => false,
            Some(InHashPart::At(entry)) if !value.is_nil() => {
                self.barrier(table, entry, value);
                entry.set(value);
                true
            }

            Some(InHashPart::Absent) if self.may_gain_key(table, name) => {
                value.is_nil()
                    || self
                        .add_recalled(table, name, value, may_allocate)
                        .is_some()
            }
            _ => false,
        }
    }

    fn add_recalled(
        &mut self,
        table: Gc<Table>,
        name: Gc<Str>,
        value: Packed,
        may_allocate: bool,
    ) -> Option<()> {
        let layout = self
            .layouts
            .recalled_transition(table.layout(), name)
            .filter(|_| self.can_take_slot(table, name))?;
        let slot = self.layouts.names(table.layout()).len();
        if slot == table.slots().len() {
            let capacity = may_allocate.then_some(Layouts::grown_capacity(slot))?;
            self.resize_slots(table, capacity).ok()?;
        }
        if self.marker.is_marking() {
            self.marker.shade_layout(&self.layouts, layout);
        }
        self.barrier(table, &table.slots()[slot], value);
        table.set_layout(layout, slot + 1);
        table.slots()[slot].set(value);
        self.owe(steps::new_slot(slot));
        Some(())
    }
}
