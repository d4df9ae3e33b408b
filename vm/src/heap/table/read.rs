//! Raw reads and traversal.

use std::cell::RefCell;

use perilune_bytecode::Int;
use perilune_bytecode::number::widen_int;

use crate::heap::Heap;
use crate::object::{Gc, Packed, Place, Str, Table};
use crate::steps;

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
        key.to_key().or_else(|| match key.as_str() {
            Some(string) => self.find_name(string).map(Packed::from),
            None => self.find_transform_key(key.as_transform()?),
        })
    }

    #[inline(always)]
    pub fn get_hashed(&self, table: Gc<Table>, key: Packed) -> Packed {
        match table.hash() {
            Some(hash) => hash.borrow().get(key, self.seed),
            None => Packed::NIL,
        }
    }

    /// Searches the hash part for an interned string, and leaves a hint for next time.
    #[inline(never)]
    pub fn get_hashed_name(&self, table: Gc<Table>, name: Gc<Str>) -> Packed {
        let Some(hash) = table.hash().map(RefCell::borrow) else {
            return Packed::NIL;
        };
        let Some((position, entry)) = hash.find(name.into(), self.seed) else {
            return Packed::NIL;
        };
        name.set_hint(position);
        entry.value.get()
    }

    /// The position in the hash part of a name that has a value there.
    pub fn live_entry(&self, table: Gc<Table>, name: Gc<Str>) -> Option<usize> {
        let hash = table.hash()?.borrow();
        let (position, entry) = hash.find(name.into(), self.seed)?;
        entry.is_live().then_some(position)
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn get_name(&self, table: Gc<Table>, name: Gc<Str>) -> Packed {
        let Some(name) = self.find_name(name) else {
            return Packed::NIL;
        };
        match self.layouts.slot(table.layout(), name) {
            Some(slot) => table.slots()[slot].get(),
            None if table.hash().is_none() => Packed::NIL,
            None => self.get_hashed_name(table, name),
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

    /// Like [`Heap::advance`], if the next key is in the same part of the table and too near to charge for.
    #[inline(always)]
    pub fn advance_nearby(
        &self,
        table: Gc<Table>,
        Cursor(mut at): Cursor,
    ) -> Option<(Packed, Packed, Cursor)> {
        let (key, value) = if at >> 32 == ENTRIES >> 32 {
            if table.has_condemned_keys() {
                return None;
            }
            loop {
                let entry = table.entries().get(at as u32 as usize)?;
                if entry.is_live() {
                    break (entry.key, entry.value.get());
                }
                at += 1;
                if at.is_multiple_of(steps::FREE_GAP as u64) {
                    return None;
                }
            }
        } else if at >> 32 == SLOTS >> 32 {
            let name = self
                .layouts
                .try_names(table.layout())?
                .get(at as u32 as usize)?;
            ((*name).into(), table.slots().get(at as u32 as usize)?.get())
        } else {
            (
                Packed::int(at as Int + 1),
                table.items().get(usize::try_from(at).ok()?)?.get(),
            )
        };
        (!value.is_nil()).then_some((key, value, Cursor(at + 1)))
    }

    /// The next key and value, and the cursor after them. It owes steps for what it passes over.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn advance(
        &self,
        table: Gc<Table>,
        Cursor(mut at): Cursor,
    ) -> Option<(Packed, Packed, Cursor)> {
        if at < SLOTS {
            let from = at as usize;
            if let Some(index) = self.next_set(table.items(), from, || table.span()) {
                return Some((
                    Packed::int(index as Int + 1),
                    table.items()[index].get(),
                    Cursor(index as u64 + 1),
                ));
            }
            at = SLOTS;
        }
        if at < ENTRIES {
            let names = self.layouts.names(table.layout());
            let slots = table.slots().get(..names.len())?;
            if let Some(slot) = self.next_set(slots, (at - SLOTS) as usize, || names.len()) {
                return Some((
                    names[slot].into(),
                    slots[slot].get(),
                    Cursor(SLOTS + slot as u64 + 1),
                ));
            }
            at = ENTRIES;
        }
        let hash = table.hash()?.borrow();
        let from = (at - ENTRIES) as usize;
        let (start, found) = (from.max(hash.first_live()), hash.next_live(from));
        let end = found.map_or(hash.entries().len(), |(position, _)| position);
        if end != start {
            self.owe(steps::gap(end.saturating_sub(if start < end {
                start
            } else {
                from
            })));
        }
        let (position, entry) = found?;
        Some((
            entry.key,
            entry.value.get(),
            Cursor(ENTRIES + position as u64 + 1),
        ))
    }

    /// The first place at `from` or later that has a value. If none has, all up to `end` count as passed.
    #[inline(always)]
    fn next_set(
        &self,
        places: &[Place],
        from: usize,
        end: impl FnOnce() -> usize,
    ) -> Option<usize> {
        let found = match places.get(from) {
            Some(place) if !place.get().is_nil() => return Some(from),
            Some(_) => from + count_empty(&places[from..]),
            None => from,
        };
        let is_found = found < places.len();
        self.owe(steps::gap(
            if is_found { found } else { end() }.saturating_sub(from),
        ));
        is_found.then_some(found)
    }

    /// Shows up to `most` keys and values in order. It costs no steps, and the table does not notice.
    pub fn each_pair(&self, table: Gc<Table>, most: usize, mut show: impl FnMut(Packed, Packed)) {
        let items = table
            .items()
            .iter()
            .zip(1..)
            .map(|(item, key)| (Packed::int(key), item.get()));
        let names = self.layouts.names(table.layout()).iter().zip(table.slots());
        let hash = table.hash().map(|hash| hash.borrow());
        let entries = hash.iter().flat_map(|hash| hash.live_entries());
        let all = items
            .chain(names.map(|(&name, slot)| (name.into(), slot.get())))
            .chain(entries.map(|entry| (entry.key, entry.value.get())));
        all.filter(|(_, value)| !value.is_nil())
            .take(most)
            .for_each(|(key, value)| show(key, value));
    }

    /// The cursor after a key, if the table has it or had it during this traversal.
    pub fn cursor_after(&self, table: Gc<Table>, key: Packed) -> Option<Cursor> {
        if key.is_nil() {
            return Some(Cursor::START);
        }
        let key = self.find_key(key)?;
        let index = key.as_int().map_or(usize::MAX, item_index);
        if index < table.span() {
            return Some(Cursor(index as u64 + 1));
        }
        if let Some(slot) = key
            .as_str()
            .and_then(|name| self.layouts.slot(table.layout(), name))
        {
            return Some(Cursor(SLOTS + slot as u64 + 1));
        }
        let hash = table.hash()?.borrow();
        let position = hash.find(key, self.seed).map(|(at, _)| at);
        let position = position.or(hash.has_forgotten().then_some(hash.entries().len()))?;
        Some(Cursor(ENTRIES + position as u64 + 1))
    }
}

/// How many places at the start are nil.
#[inline(never)]
pub(super) fn count_empty(places: &[Place]) -> usize {
    let is_empty = |place: &Place| place.get().is_nil();
    // Four at a time take one branch.
    let groups = places.as_chunks::<4>().0.iter();
    let passed = 4 * groups
        .take_while(|group| group.iter().fold(true, |all, place| all & is_empty(place)))
        .count();
    passed
        + places[passed..]
            .iter()
            .take_while(|place| is_empty(place))
            .count()
}
