//! Raw writes.

use std::cell::RefCell;

use super::{Layouts, item_index};
use crate::heap::{Heap, Weakness};
use crate::object::{Gc, HashPart, LayoutId, Native, OutOfMemory, Packed, Str, Table};
use crate::steps;

/// A slot keeps its name alive for good, so longer names take none.
const MAX_NAME_BYTES: usize = 256;
/// A hash part has room for this many from the start, where PUC Lua's would grow by steps.
const FEW_ENTRIES: usize = 8;
/// Room for a library's constants.
const SPARE_LIBRARY_SLOTS: usize = 6;

/// How a store names its key, which decides where a new string key goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// `t.key`: the program has only so many, so they take slots.
    Name,
    /// `t[key]`: there may be no end of them, so they go to the hash part.
    Computed,
    /// The key was in the hash part of the table that this one is to be like, and goes there if it can.
    Restored,
}

impl Heap {
    /// The form in which a table has a key; `None` for nil and NaNs.
    pub fn make_key(&mut self, key: Packed) -> Result<Option<Packed>, OutOfMemory> {
        Ok(match (key.to_key(), key.as_str(), key.as_transform()) {
            (None, Some(string), _) => Some(self.make_name(string)?.into()),
            (None, _, Some(transform)) if key.raw_equal(key) => {
                Some(self.transform_key(transform)?)
            }
            (key, ..) => key,
        })
    }

    /// `key` is in the form that [`Heap::make_key`] gives.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn set(
        &mut self,
        table: Gc<Table>,
        key: Packed,
        value: Packed,
        spelling: Spelling,
    ) -> Result<(), OutOfMemory> {
        self.barrier_for_key(table, key, value);
        if let Some(index) = key.as_int().map(item_index) {
            if let Some(item) = table.items().get(index) {
                item.set(value);
                return Ok(());
            } else if index <= table.span() {
                return if value.is_nil() {
                    Ok(())
                } else {
                    self.set_beyond(table, index, value)
                };
            }
        } else if let Some(name) = key.as_str() {
            if table.is_observed() {
                self.name_changes(table, name, value);
            }
            if let Some(slot) = self.layouts.slot(table.layout(), name) {
                table.slots()[slot].set(value);
                return Ok(());
            }
        }
        if self.set_in_hash(table, key, value, spelling) {
            Ok(())
        } else {
            self.insert(table, key, value, spelling)
        }
    }

    /// A store under a computed key that is neither an item nor a slot, to a table that no cache or
    /// type concerns. False if it would have to allocate. It may owe steps.
    #[inline(never)]
    pub fn try_set_entry(&mut self, table: Gc<Table>, key: Packed, value: Packed) -> bool {
        self.barrier_for_key(table, key, value);
        self.set_in_hash(table, key, value, Spelling::Computed)
    }

    /// Says whether that was all there was to do.
    #[inline(always)]
    fn set_in_hash(
        &mut self,
        table: Gc<Table>,
        key: Packed,
        value: Packed,
        spelling: Spelling,
    ) -> bool {
        let Some(mut hash) = table.hash().map(RefCell::borrow_mut) else {
            return value.is_nil();
        };
        match hash.find(key, self.seed) {
            Some((at, entry)) if entry.is_live() && value.is_nil() => {
                hash.remove(at);
                if hash.is_worth_shrinking() {
                    drop(hash);
                    self.shrink_hash(table);
                }
            }
            Some((_, entry)) if entry.is_live() => entry.value.set(value),
            _ if value.is_nil() => {}
            Some((at, _)) if hash.is_being_traversed() => {
                hash.revive(at, value);
                self.note_entry(table, key);
            }
            _ if spelling == Spelling::Computed && hash.takes_quickly(key) => {
                hash.insert(key, value, self.seed);
                self.note_entry(table, key);
            }
            _ => return false,
        }
        true
    }

    #[inline(always)]
    fn note_entry(&mut self, table: Gc<Table>, key: Packed) {
        if key.as_int().is_none() {
            self.marker.barrier(table, key);
            self.owe(steps::NEW_ENTRY);
        }
    }

    pub fn can_take_slot(&self, table: Gc<Table>, name: Gc<Str>) -> bool {
        name.bytes().len() <= MAX_NAME_BYTES
            && self.layouts.names(table.layout()).len() < Layouts::MAX_NAMES
    }

    #[inline(never)]
    fn insert(
        &mut self,
        table: Gc<Table>,
        key: Packed,
        value: Packed,
        spelling: Spelling,
    ) -> Result<(), OutOfMemory> {
        if let (Some(name), Spelling::Name) = (key.as_str(), spelling)
            && self.can_take_slot(table, name)
        {
            return self.add_slot(table, name, value);
        }
        let (entries, room) = table.hash().map_or((0, 0), |hash| {
            let hash = hash.borrow();
            (hash.entries().len(), hash.room())
        });
        if room == 0 || entries < FEW_ENTRIES {
            // PUC Lua looks at the integer keys whenever the other keys fill a power of two.
            let keys = entries + self.layouts.names(table.layout()).len();
            let is_due = entries >= FEW_ENTRIES || keys & keys.wrapping_sub(1) == 0;
            if is_due && spelling != Spelling::Restored && self.gather_items(table, key)? {
                return self.set(table, key, value, Spelling::Restored);
            }
            self.grow_hash(table)?;
        }
        let Some(hash) = table.hash() else {
            return Err(OutOfMemory);
        };
        if self.marker.is_watching(table) {
            let (end, moving) = (table.entries().len(), hash.borrow().about_to_move());
            moving.for_each(|positions| self.before_entries_change(table, positions));
            self.before_entries_change(table, end..end + 1);
        }
        let mut hash = hash.borrow_mut();
        hash.insert(key, value, self.seed);
        self.note_entry(table, key);
        if hash.is_migrating() {
            self.invalidate(table);
            self.pages.pace_offset += HashPart::MIGRATED_BYTES as isize;
            let weakness = self
                .marker
                .has_reached(table)
                .then(|| Weakness::of(self, table));
            hash.migrate(self.seed, |position, entry| {
                if let Some(weakness) = weakness {
                    self.marker.entry_moved(table, weakness, position, entry);
                }
            });
        } else if hash.is_worth_shrinking() {
            drop(hash);
            self.shrink_hash(table);
        }
        Ok(())
    }

    /// Leaves room for `extra` more entries. That may move them, so it tells whoever knows where they were.
    fn rebuild_hash(&mut self, table: Gc<Table>, extra: usize) -> Result<(), OutOfMemory> {
        self.invalidate(table);
        let old_length = table.entries().len();
        self.before_entries_change(table, 0..old_length);
        let hash = table.ensure_hash(self.allocator())?;
        hash.borrow_mut().rebuild(extra, self.seed)?;
        if hash.borrow().entries().len() != old_length {
            self.marker.entries_moved(table);
        }
        Ok(())
    }

    fn grow_hash(&mut self, table: Gc<Table>) -> Result<(), OutOfMemory> {
        if table.hash().is_some_and(|hash| hash.borrow().room() > 0) {
            return Ok(());
        }
        let (before, entries) = (self.pages.used(), table.entries().len());
        if let Some(hash) = table.hash().filter(|hash| hash.borrow().grows_in_steps()) {
            self.invalidate(table);
            hash.borrow_mut().start_migration()?;
            // The collector is paid as the entries move, so that it makes no pause either.
            self.pages.pace_offset -= self.pages.used().saturating_sub(before) as isize;
        } else {
            self.rebuild_hash(table, 1)?;
        }
        self.note_growth(table, entries);
        Ok(())
    }

    /// Makes room for `count` more keys in the hash part.
    pub fn reserve_entries(&mut self, table: Gc<Table>, count: usize) -> Result<(), OutOfMemory> {
        let room = table
            .hash()
            .map(|hash| hash.borrow())
            .filter(|hash| !hash.is_migrating())
            .map_or(0, |hash| hash.room());
        if count <= room {
            return Ok(());
        }
        self.rebuild_hash(table, count)
    }

    /// Gives back the memory of a large hash part that is mostly empty.
    #[cold]
    pub fn shrink_hash(&mut self, table: Gc<Table>) {
        if table
            .hash()
            .is_some_and(|hash| hash.borrow().is_worth_shrinking())
        {
            // Failing to shrink loses nothing.
            self.rebuild_hash(table, 0).ok();
        }
    }

    /// The barrier for a table's next layout, and for what else the new slot brings.
    #[inline(never)]
    pub fn before_new_slot(&mut self, table: Gc<Table>, layout: LayoutId, brought: Packed) {
        self.before_head_change(table);
        if self.marker.is_marking() {
            self.marker.shade_layout(&self.layouts, layout);
            self.marker.shade(brought);
        }
    }

    /// A table of natives under their short names, which are distinct. With its private layout, adding
    /// a function does not invalidate the caches of the others.
    pub fn new_library(&mut self, lists: &[&'static [Native]]) -> Result<Gc<Table>, OutOfMemory> {
        let count: usize = lists.iter().map(|list| list.len()).sum();
        let mut names = self.allocator().vec(count + SPARE_LIBRARY_SLOTS)?;
        let table = self.new_table(LayoutId::EMPTY, count + SPARE_LIBRARY_SLOTS, 0)?;
        for &list in lists {
            for (native, slot) in list.iter().zip(&table.slots()[names.len()..]) {
                let name = self.intern_for_good(native.short_name().as_bytes())?;
                debug_assert!(!names.contains(&name));
                names.push(name);
                slot.set(Packed::native(native));
            }
        }
        let permanent = names
            .iter()
            .take_while(|&&name| self.indexes.strings.permanent.contains(name))
            .count();
        let layout = self.layouts.adopt(names, true, self.pages.new_mark)?;
        self.layouts.note_permanent(layout, permanent);
        table.set_layout(layout, count);
        Ok(table)
    }

    /// Stores natives under their short names, which are distinct. A plain library takes them with
    /// no lookup.
    pub fn add_functions(
        &mut self,
        table: Gc<Table>,
        functions: &'static [Native],
    ) -> Result<(), OutOfMemory> {
        self.before_change(table);
        let is_plain = table.hash().is_none() && !table.is_observed();
        let (known, owed) = (self.layouts.names(table.layout()).len(), self.owed.get());
        for native in functions {
            let (name, value) = (
                self.intern_for_good(native.short_name().as_bytes())?,
                Packed::native(native),
            );
            let names = self.layouts.names(table.layout());
            if is_plain
                && names.len() < table.slots().len()
                && !names[..known].contains(&name)
                && let Some(slot) = self.layouts.push_name(table.layout(), name)
            {
                if self.marker.is_marking() {
                    self.marker.shade(name.into());
                }
                table.slots()[slot].set(value);
            } else {
                self.set(table, name.into(), value, Spelling::Name)?;
            }
        }
        // Which way a name takes depends on spare room, and that must not show in the steps.
        self.owed.set(owed);
        Ok(())
    }

    #[inline]
    fn add_slot(
        &mut self,
        table: Gc<Table>,
        name: Gc<Str>,
        value: Packed,
    ) -> Result<(), OutOfMemory> {
        let slot = self.layouts.names(table.layout()).len();
        if slot == table.slots().len() {
            self.resize_slots(table, Layouts::grown_capacity(slot))?;
        }
        let layout = self
            .layouts
            .extend(table.layout(), name, self.pages.new_mark)?;
        if self.marker.is_marking() {
            self.before_new_slot(table, layout, name.into());
        }
        table.set_layout(layout, slot + 1);
        table.slots()[slot].set(value);
        self.owe(steps::new_slot(slot));
        Ok(())
    }
}
