//! Raw writes.

use super::{Layouts, item_index};
use crate::api::Native;
use crate::heap::Heap;
use crate::object::{Gc, LayoutId, OutOfMemory, Packed, Str, Table};

/// A slot keeps its name alive for good, so longer names take none.
const MAX_NAME_BYTES: usize = 256;
/// Room for a library's constants.
const SPARE_LIBRARY_SLOTS: usize = 6;

/// How a store names its key, which decides where a new string key goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// `t.key`: the program has only so many, so they take slots.
    Name,
    /// `t[key]`: there may be no end of them, so they go to the hash part.
    Computed,
}

impl Heap {
    /// `key` is in the form that [`Packed::to_key`] gives.
    #[inline(always)]
    pub fn set(
        &mut self,
        table: Gc<Table>,
        key: Packed,
        value: Packed,
        spelling: Spelling,
    ) -> Result<(), OutOfMemory> {
        self.marker.barrier(table, value);
        if let Some(index) = key.as_int().map(item_index) {
            let count = table.items().len();
            if index < count {
                table.items()[index].set(value);
                table.truncate_items(count);
                return Ok(());
            } else if index == count {
                return self.append(table, value);
            }
        } else if let Some(name) = key.as_str() {
            if table.is_observed()
                && (self.get_name(table, name).is_nil() || name.bytes().starts_with(b"__"))
            {
                self.keys_change(table);
            }
            if let Some(slot) = self.layouts.slot(table.layout(), name) {
                table.slots()[slot].set(value);
                return Ok(());
            }
        }
        if let Some(hash) = table.hash() {
            let mut hash = hash.borrow_mut();
            if let Some((at, entry)) = hash
                .find(key, self.seed)
                .filter(|(_, entry)| entry.is_live())
            {
                if value.is_nil() {
                    hash.remove(at);
                } else {
                    entry.value.set(value);
                }
                return Ok(());
            }
        }
        if value.is_nil() {
            Ok(())
        } else {
            self.insert(table, key, value, spelling)
        }
    }

    /// Tells the caches that a table is about to gain a key, move its values or change its role.
    #[inline]
    pub fn keys_change(&mut self, table: Gc<Table>) {
        self.indexes.classes.forget_absences(table.own_class());
        let is_record = self.is_record(table);
        if is_record {
            self.note_scanned(self.indexes.classes.forget_inherited_absences());
        }
        if table.replace_watched(false) || is_record {
            self.advance_epoch();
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
        let hash = table.ensure_hash(self.allocator())?;
        if hash.borrow().room() == 0 {
            if self.gather_items(table)? {
                return self.set(table, key, value, spelling);
            }
            self.rebuild_hash(table, 1)?;
        }
        self.marker.barrier(table, key);
        hash.borrow_mut().insert(key, value, self.seed);
        Ok(())
    }

    pub fn rebuild_hash(&mut self, table: Gc<Table>, extra: usize) -> Result<(), OutOfMemory> {
        self.keys_change(table);
        let hash = table.ensure_hash(self.allocator())?;
        let old_length = hash.borrow().entries().len();
        hash.borrow_mut().rebuild(extra, self.seed)?;
        if hash.borrow().entries().len() != old_length {
            self.marker.entries_moved(table);
        }
        Ok(())
    }

    /// Tells a marking collector of a table's next layout, and of what else the new slot brings.
    #[inline(never)]
    pub fn shade_new_slot(&mut self, layout: LayoutId, brought: Packed) {
        self.marker.shade_layout(&self.layouts, layout);
        self.marker.shade(brought);
    }

    /// A table of natives under their short names, which are distinct. With its private layout, adding
    /// a function does not invalidate the caches of the others.
    pub fn new_library(&mut self, lists: &[&'static [Native]]) -> Result<Gc<Table>, OutOfMemory> {
        let count: usize = lists.iter().map(|list| list.len()).sum();
        let mut names = self.allocator().vec(count + SPARE_LIBRARY_SLOTS)?;
        let table = self.new_table(LayoutId::EMPTY, count + SPARE_LIBRARY_SLOTS, 0)?;
        for &list in lists {
            for (native, slot) in list.iter().zip(&table.slots()[names.len()..]) {
                let name = self.intern(native.short_name().as_bytes())?;
                debug_assert!(!names.contains(&name));
                names.push(name);
                slot.set(Packed::native(native));
            }
        }
        let layout = self.layouts.adopt(names, true, self.pages.new_mark)?;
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
        let is_plain = table.hash().is_none() && !table.is_observed() && !self.marker.is_marking();
        let known = self.layouts.names(table.layout()).len();
        for native in functions {
            let (name, value) = (
                self.intern(native.short_name().as_bytes())?,
                Packed::native(native),
            );
            let names = self.layouts.names(table.layout());
            if is_plain
                && names.len() < table.slots().len()
                && !names[..known].contains(&name)
                && let Some(slot) = self.layouts.push_name(table.layout(), name)
            {
                table.slots()[slot].set(value);
            } else {
                self.set(table, name.into(), value, Spelling::Name)?;
            }
        }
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
            self.shade_new_slot(layout, name.into());
        }
        table.set_layout(layout, slot + 1);
        table.slots()[slot].set(value);
        Ok(())
    }
}
