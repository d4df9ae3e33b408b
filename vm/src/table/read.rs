//! Raw reads and traversal.

use perilune_bytecode::Int;
use perilune_bytecode::number::widen_int;

use crate::heap::Heap;
use crate::raw::{Gc, Packed, Str, Table};

/// The index among the items of an integer key; out of any range for keys below 1.
#[inline(always)]
pub fn item_index(key: Int) -> usize {
    usize::try_from(widen_int(key.wrapping_sub(1)) as u64).unwrap_or(usize::MAX)
}

/// Where a traversal goes on: items first, then slots, then the hash part.
#[derive(Clone, Copy)]
pub struct Cursor(pub u64);

const SLOTS: u64 = 1 << 32;
const ENTRIES: u64 = 2 << 32;

impl Cursor {
    pub const START: Cursor = Cursor(0);
    pub const FIRST_ENTRY: Cursor = Cursor(ENTRIES);
}

impl Heap {
    /// The form in which a table would have the key, if any may.
    #[inline(always)]
    fn find_key(&self, key: Packed) -> Option<Packed> {
        key.to_key().or_else(|| self.find_transform_key(key))
    }

    #[inline(always)]
    pub fn get_hashed(&self, table: Gc<Table>, key: Packed) -> Packed {
        match table.hash() {
            Some(hash) => hash.borrow().get(key, self.seed),
            None => Packed::NIL,
        }
    }

    /// Out of line, since a search in a handler would cost it the tail call.
    #[inline(never)]
    pub fn get_hashed_name(&self, table: Gc<Table>, name: Gc<Str>) -> Packed {
        self.get_hashed(table, name.into())
    }

    /// The position in the hash part of a name that has a value there.
    pub fn live_entry(&self, table: Gc<Table>, name: Gc<Str>) -> Option<usize> {
        let hash = table.hash()?.borrow();
        let (position, entry) = hash.find(name.into(), self.seed)?;
        entry.is_live().then_some(position)
    }

    #[inline(always)]
    pub fn get_name(&self, table: Gc<Table>, name: Gc<Str>) -> Packed {
        match self.layouts.slot(table.layout(), name) {
            Some(slot) => table.slots()[slot].get(),
            None => self.get_hashed(table, name.into()),
        }
    }

    #[inline(always)]
    pub fn get_int(&self, table: Gc<Table>, key: Int) -> Packed {
        match table.items().get(item_index(key)) {
            Some(item) => item.get(),
            None => self.get_hashed(table, Packed::int(key)),
        }
    }

    #[inline(never)]
    pub fn get(&self, table: Gc<Table>, key: Packed) -> Packed {
        if let Some(name) = key.as_str() {
            return self.get_name(table, name);
        }
        if let Some(key) = key.as_int() {
            return self.get_int(table, key);
        } else if key.is_compared_by_bits() {
            return self.get_hashed(table, key);
        }
        let Some(key) = self.find_key(key) else {
            return Packed::NIL;
        };
        match key
            .as_int()
            .and_then(|key| table.items().get(item_index(key)))
        {
            Some(item) => item.get(),
            None => self.get_hashed(table, key),
        }
    }

    /// The field with this name, for Rust code that has no interned string at hand.
    pub fn get_text(&self, table: Gc<Table>, name: &[u8]) -> Packed {
        self.find_string(name)
            .map_or(Packed::NIL, |name| self.get_name(table, name))
    }

    /// The next key and value, and the cursor after them.
    #[inline(always)]
    pub fn advance(
        &self,
        table: Gc<Table>,
        Cursor(mut at): Cursor,
    ) -> Option<(Packed, Packed, Cursor)> {
        if at < SLOTS {
            while let Some(item) = table.items().get(at as usize) {
                at += 1;
                if !item.get().is_nil() {
                    return Some((Packed::int(at as Int), item.get(), Cursor(at)));
                }
                self.note_scanned(1);
            }
            at = SLOTS;
        }
        if at < ENTRIES {
            while let Some(slot) = table.slots().get((at - SLOTS) as usize) {
                if !slot.get().is_nil() {
                    let Some(&name) = self
                        .layouts
                        .names(table.layout())
                        .get((at - SLOTS) as usize)
                    else {
                        break;
                    };
                    return Some((name.into(), slot.get(), Cursor(at + 1)));
                }
                self.note_scanned(1);
                at += 1;
            }
            at = ENTRIES;
        }
        let hash = table.hash()?.borrow();
        let from = (at - ENTRIES) as usize;
        let (start, found) = (from.max(hash.first_live()), hash.next_live(from));
        let end = found.map_or(hash.entries().len(), |(position, _)| position);
        if end > start {
            self.note_scanned(end - start);
        }
        let (position, entry) = found?;
        Some((
            entry.key,
            entry.value.get(),
            Cursor(ENTRIES + position as u64 + 1),
        ))
    }

    /// The cursor after a key, if the table has it or had it during this traversal.
    pub fn cursor_after(&self, table: Gc<Table>, key: Packed) -> Option<Cursor> {
        if key.is_nil() {
            return Some(Cursor::START);
        }
        let key = self.find_key(key)?;
        let index = key.as_int().map_or(usize::MAX, item_index);
        if index < table.items().len() {
            return Some(Cursor(index as u64 + 1));
        }
        if let Some(slot) = key
            .as_str()
            .and_then(|name| self.layouts.slot(table.layout(), name))
        {
            return Some(Cursor(SLOTS + slot as u64 + 1));
        }
        let entry = table
            .hash()
            .and_then(|hash| hash.borrow().find(key, self.seed).map(|(at, _)| at));
        // Clearing the last items shortens the list, which can leave the key past its end.
        let was_item = (index < table.item_capacity()).then_some(Cursor(SLOTS));
        entry.map(|at| Cursor(ENTRIES + at as u64 + 1)).or(was_item)
    }
}
