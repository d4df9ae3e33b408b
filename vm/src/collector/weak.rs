//! Weak tables and ephemerons. Strings, quaternions, matrices and references are values, so are
//! never cleared.

use super::Marker;
use crate::heap::Heap;
use crate::raw::{Gc, Packed, Place, Table};
use crate::state::State;
use crate::table::Event;

#[derive(Clone, Copy)]
pub(super) struct Weakness {
    keys: bool,
    values: bool,
}

impl Weakness {
    #[inline(always)]
    pub(super) fn of(heap: &Heap, table: Gc<Table>) -> Option<Weakness> {
        let mode = heap
            .metamethod(table.class.get(), Event::Mode)?
            .as_str()?
            .bytes();
        // As in Lua, a long string is no mode. Searching one for every table could take minutes.
        if mode.len() > 40 {
            return None;
        }
        let weakness = Weakness {
            keys: mode.contains(&b'k'),
            values: mode.contains(&b'v'),
        };
        (weakness.keys || weakness.values).then_some(weakness)
    }
}

/// Whether a weak reference to the value is to be cleared, as things stand. Marks plain data.
fn is_lost(marker: &mut Marker, value: Packed) -> bool {
    if value.as_object().is_some_and(Gc::is_plain_data) {
        marker.shade(value);
    }
    marker.is_unmarked(value)
}

fn unkeyed_places(table: &Table) -> impl Iterator<Item = &Place> {
    table.slots().iter().chain(table.items())
}

/// Marks what the hash part holds strongly, and says whether it marked a value.
fn trace_entries(
    marker: &mut Marker,
    table: Gc<Table>,
    weakness: Weakness,
    backwards: bool,
) -> bool {
    let Some(hash) = table.hash().map(|hash| hash.borrow()) else {
        return false;
    };
    let (entries, mut progress) = (hash.entries(), false);
    for step in 0..entries.len() {
        let entry = &entries[if backwards {
            entries.len() - 1 - step
        } else {
            step
        }];
        if !entry.is_live() {
            continue;
        }
        if !weakness.keys {
            marker.shade(entry.key);
        } else if !weakness.values && !is_lost(marker, entry.key) {
            progress |= marker.is_unmarked(entry.value.get());
            marker.shade(entry.value.get());
        }
    }
    progress
}

fn clear(marker: &mut Marker, table: Gc<Table>, weakness: Weakness) {
    if weakness.values {
        unkeyed_places(&table)
            .filter(|place| is_lost(marker, place.get()))
            .for_each(|place| place.set(Packed::NIL));
        table.truncate_items(usize::MAX);
    }
    let Some(mut hash) = table.hash().map(|hash| hash.borrow_mut()) else {
        return;
    };
    for at in 0..hash.entries().len() {
        let entry = &hash.entries()[at];
        if entry.is_live()
            && (weakness.values && is_lost(marker, entry.value.get())
                || weakness.keys && is_lost(marker, entry.key))
        {
            hash.remove(at);
        }
    }
}

impl State {
    #[inline(never)]
    pub(super) fn trace_weak(&mut self, table: Gc<Table>, weakness: Weakness) -> usize {
        self.collector.weak_tables.push((table, weakness));
        // A reference reaches other objects, so it cannot wait to be marked until tables are cleared.
        let marker = &mut self.heap.marker;
        let is_reference = |value: &Packed| value.as_reference().is_some();
        let unkeyed = unkeyed_places(&table).map(Place::get);
        unkeyed
            .filter(|value| !weakness.values || is_reference(value))
            .for_each(|value| marker.shade(value));
        if let Some(hash) = table.hash().map(|hash| hash.borrow()) {
            let pairs = hash
                .entries()
                .iter()
                .filter(|entry| entry.is_live())
                .flat_map(|entry| [entry.key, entry.value.get()]);
            pairs
                .filter(is_reference)
                .for_each(|value| marker.shade(value));
        }
        trace_entries(&mut self.heap.marker, table, weakness, false);
        table.items().len() + table.hash().map_or(0, |hash| hash.borrow().entries().len())
    }

    /// Marks the values whose keys are marked, until that finds nothing new.
    pub(super) fn converge_ephemerons(&mut self) {
        // Changing direction resolves a chain within one table in few rounds, whichever way it runs.
        for backwards in [false, true].into_iter().cycle() {
            let mut progress = self.heap.marker.has_work();
            self.propagate(usize::MAX);
            let mut next = 0;
            while let Some(&(table, weakness)) = self.collector.weak_tables.get(next) {
                if weakness.keys && !weakness.values {
                    // A shuffled chain takes the square of its length, so a spent budget keeps it all.
                    if self.budget.is_spent()
                        && let Some(hash) = table.hash()
                    {
                        for entry in hash.borrow().entries() {
                            self.heap.marker.shade(entry.value.get());
                        }
                    }
                    progress |= trace_entries(&mut self.heap.marker, table, weakness, backwards);
                    self.propagate(usize::MAX);
                    self.budget
                        .spend(table.hash().map_or(0, |hash| hash.borrow().entries().len()) / 4);
                }
                next += 1;
            }
            if !progress {
                break;
            }
        }
    }

    /// Values are cleared before finalizers resurrect anything, and keys after.
    pub(super) fn clear_weak_values(&mut self) {
        for &(table, _) in self
            .collector
            .weak_tables
            .iter()
            .filter(|(_, weakness)| weakness.values)
        {
            clear(
                &mut self.heap.marker,
                table,
                Weakness {
                    keys: false,
                    values: true,
                },
            );
        }
    }

    pub(super) fn clear_weak_tables(&mut self) {
        for (table, weakness) in self.collector.weak_tables.drain(..) {
            clear(&mut self.heap.marker, table, weakness);
        }
    }
}
