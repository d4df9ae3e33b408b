//! How a round sees the heap as it was: before an object first changes, what it refers to is *noted*.
//!
//! Noting an object that does not change after all makes no difference, so callers may be generous.
//! A large table or array is noted a chunk at a time, and stays watched.

use std::ops::Range;

use super::Tally;
use super::edges::{CHUNK, Edge, Part};
use crate::heap::{Heap, Weakness, item_index};
use crate::object::{Entry, Gc, Header, Packed, Place, Table, View};

/// The most places in an object that is noted whole.
const MAX_SMALL: usize = 4 * CHUNK;

/// The parts of a large object that have been noted in this round.
#[derive(Clone, Default)]
pub struct Noted([Vec<bool>; 3]);

fn index_of(part: Part) -> (usize, usize) {
    match part {
        Part::Head => (0, 0),
        Part::Items(number) => (1, number as usize),
        Part::Entries(number) => (2, number as usize),
    }
}

impl Noted {
    fn has(&self, part: Part) -> bool {
        let (list, index) = index_of(part);
        self.0[list].get(index) == Some(&true)
    }

    fn add(&mut self, part: Part) {
        let (list, index) = index_of(part);
        let list = &mut self.0[list];
        list.resize(list.len().max(index + 1), false);
        list[index] = true;
    }
}

impl Tally {
    /// For an object that is still watched.
    #[inline(always)]
    pub(super) fn has_noted(&self, object: Gc<Header>, part: Part) -> bool {
        (self.partly_noted.get(&object)).is_some_and(|noted| noted.has(part))
    }

    /// Follows the edges of a part now, or if the object has not been reached, keeps them until it is.
    fn preserve(&mut self, heap: &Heap, object: Gc<Header>, part: Part) {
        let is_reached = self.has_reached(object);
        heap.edges(
            object,
            part,
            self.weakness(heap, object),
            |edge| match edge {
                // It was counted when it was reached.
                Edge::Values(_) if is_reached || !self.is_counting => {}
                _ if !is_reached && self.former_edges.add(object, edge).is_ok() => {
                    self.hold_ends(edge)
                }
                _ => _ = self.follow(edge),
            },
        );
    }

    pub(super) fn note_whole(&mut self, heap: &Heap, object: Gc<Header>) {
        if self.watch == 0 || self.is_unwatched(object) {
            return;
        }
        object.mark.update(|mark| mark & !self.watch);
        self.hold(object);
        self.changed.push((object, None));
        if self.is_done {
            return;
        }
        for part in Part::all_of(object) {
            if !self.has_noted(object, part) {
                self.preserve(heap, object, part);
            }
        }
    }

    fn note_part(&mut self, heap: &Heap, object: Gc<Header>, part: Part) {
        let places = || [Part::Items(0), Part::Entries(0)].map(|it| it.places_from(object));
        if self.is_unwatched(object) || self.has_noted(object, part) {
            return;
        } else if places().iter().sum::<usize>() <= MAX_SMALL {
            return self.note_whole(heap, object);
        } else if part == Part::Head {
            self.hold(object);
        } else {
            // The head has the count of them all.
            self.note_part(heap, object, Part::Head);
        }
        self.partly_noted.entry(object).or_default().add(part);
        self.changed.push((object, Some(part)));
        if !self.is_done {
            self.preserve(heap, object, part);
        }
    }

    /// A thread changes its variables and its resumers with no barrier.
    fn note_with_dependents(&mut self, heap: &Heap, object: Gc<Header>) {
        let View::Thread(thread) = object.view() else {
            return self.note_whole(heap, object);
        };
        for thread in thread.and_resumers() {
            self.note_whole(heap, thread.erase());
            let upvalues = thread.stack.open_upvalues();
            upvalues.for_each(|upvalue| self.note_whole(heap, upvalue.erase()));
        }
    }
}

/// The position of the element of `all` that has this address in it.
fn position_in<T>(all: &[T], address: usize) -> Option<usize> {
    let index = address.wrapping_sub(all.as_ptr().addr()) / size_of::<T>();
    (index < all.len()).then_some(index)
}

fn chunk_at(index: usize) -> u32 {
    (index / CHUNK) as u32
}

impl Heap {
    /// For storing `value` in a place of `container`: the barrier of the collector and of the census.
    #[inline(always)]
    pub fn barrier<T>(&mut self, container: Gc<T>, place: &Place, value: Packed) {
        if self.marker.is_guarding(container) {
            self.note_store(container.erase(), place, value);
        }
    }

    #[cold]
    #[inline(never)]
    fn note_store(&mut self, container: Gc<Header>, place: &Place, value: Packed) {
        if self.marker.is_watching(container) && !place.get().is_scalar_like(value) {
            self.note_place(container, std::ptr::from_ref(place).addr());
        }
        self.marker.barrier(container, value);
    }

    /// The same for a store under a key. It does not cover moving other keys.
    #[inline(always)]
    pub fn barrier_for_key(&mut self, table: Gc<Table>, key: Packed, value: Packed) {
        if self.marker.is_guarding(table) {
            self.note_keyed_store(table, key, value);
        }
    }

    #[cold]
    #[inline(never)]
    fn note_keyed_store(&mut self, table: Gc<Table>, key: Packed, value: Packed) {
        if self.marker.is_watching(table) {
            self.note_key(table, key);
        }
        self.marker.barrier(table, value);
    }

    /// For any change to an object.
    #[inline(always)]
    pub fn before_change<T>(&self, object: Gc<T>) {
        if self.marker.is_watching(object) {
            self.note_change(object.erase());
        }
    }

    #[cold]
    #[inline(never)]
    fn note_change(&self, object: Gc<Header>) {
        self.tally.borrow_mut().note_with_dependents(self, object);
    }

    /// For a change to a table's slots or layout.
    #[inline(always)]
    pub fn before_head_change(&self, table: Gc<Table>) {
        self.before_items_change(table, 0..0);
    }

    /// For a change to some items of a table or elements of an array, and to its length.
    #[inline(always)]
    pub fn before_items_change<T>(&self, object: Gc<T>, indices: Range<usize>) {
        if self.marker.is_watching(object) {
            self.note_chunks(object.erase(), indices, Part::Items);
        }
    }

    #[inline(always)]
    pub fn before_entries_change(&self, table: Gc<Table>, positions: Range<usize>) {
        if self.marker.is_watching(table) {
            self.note_chunks(table.erase(), positions, Part::Entries);
        }
    }

    #[cold]
    #[inline(never)]
    fn note_chunks(&self, object: Gc<Header>, indices: Range<usize>, part: fn(u32) -> Part) {
        let mut tally = self.tally.borrow_mut();
        let is_packed = matches!(object.view(), View::Array(array) if array.is_packed());
        if indices.is_empty() || is_packed {
            return tally.note_part(self, object, Part::Head);
        }
        let numbers = chunk_at(indices.start)..=chunk_at(indices.end - 1);
        numbers.for_each(|number| tally.note_part(self, object, part(number)));
    }

    /// For a store to the place at this address, in an object that is watched. Machine code gives the
    /// object's own address for any other change, since no place is there.
    #[inline(never)]
    pub fn note_place(&self, object: Gc<Header>, address: usize) {
        let part = match object.view() {
            _ if address == object.address() => return self.note_change(object),
            View::Table(table) => position_in::<Place>(table.items(), address)
                .map(|index| Part::Items(chunk_at(index)))
                .or(position_in::<Entry>(table.entries(), address)
                    .map(|position| Part::Entries(chunk_at(position)))),
            _ => None,
        };
        let mut tally = self.tally.borrow_mut();
        tally.note_part(self, object, part.unwrap_or(Part::Head));
    }

    fn note_key(&self, table: Gc<Table>, key: Packed) {
        let index = key.as_int().map_or(usize::MAX, item_index);
        if index <= table.span() {
            return self.before_items_change(table, index..index + 1);
        }
        let found = table.hash().and_then(|hash| {
            let hash = hash.borrow();
            hash.find(key, self.seed).map(|(at, it)| (at, it.is_live()))
        });
        let end = table.entries().len();
        if let Some((position, _)) = found {
            self.before_entries_change(table, position..position + 1);
        }
        if found.is_none_or(|(_, is_live)| !is_live) {
            self.before_entries_change(table, end..end + 1);
        }
    }

    /// For a metatable whose `__mode` is about to change. Records inherit that.
    #[cold]
    pub(in crate::heap) fn before_mode_change(&self, metatable: Gc<Table>) {
        let mut tally = self.tally.borrow_mut();
        let is_under_way = tally.watch != 0 || tally.is_keeping;
        if !is_under_way || tally.former_modes.contains_key(&metatable.own_class()) {
            return;
        }
        let is_alive = |&record: &Gc<Table>| self.marker.may_be_alive(record);
        let records = self.indexes.classes.records().filter(is_alive);
        let heirs = self.is_record(metatable).then_some(records);
        for table in heirs.into_iter().flatten().chain([metatable]) {
            let class = table.own_class();
            tally.hold(table.erase());
            let mode = || Weakness::of_class(self, class);
            tally.former_modes.entry(class).or_insert_with(mode);
        }
    }
}
