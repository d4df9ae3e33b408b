//! What follows the last round: clearing weak tables, and tidying up.
//!
//! Weak values are cleared at once, since a script could read one. Dead keys are hidden while the
//! objects with finalizers bring back what they need, and the rest are then removed in steps. Scripts can
//! tell when a table loses them, so each table has a pace that depends on nothing but its own size.

use hashbrown::HashSet;

use super::Tally;
use super::edges::{CHUNK, identity_of};
use crate::heap::Heap;
use crate::object::{AWAITED, Gc, Packed, REACHED, Table, Verdict};

impl Tally {
    /// Spares what the rounds have reached, and once it `is_final` what finalizers need as well.
    pub fn verdict(&self, is_final: bool) -> Verdict {
        Verdict {
            bits: REACHED | if is_final { 0 } else { AWAITED },
            spared: self.sense,
            is_final,
        }
    }

    fn is_lost(&self, value: Packed) -> bool {
        identity_of(value).is_some_and(|object| !self.has_reached(object))
    }

    /// Gives the tables that have lost values, and lists those that have dead keys.
    fn clear_suspects(&mut self, heap: &Heap) -> Vec<Gc<Table>> {
        let (mut cleared, mut condemned) = (Vec::new(), HashSet::new());
        for (table, part) in std::mem::take(&mut self.suspects) {
            let weakness = self.weakness(heap, table.erase()).unwrap_or_default();
            if weakness.values {
                let (places, first, entries) = part.contents(&table);
                let lost = places.iter().filter(|place| self.is_lost(place.get()));
                let mut count = lost.map(|place| place.set(Packed::NIL)).count();
                let positions = first..first + entries.len();
                if let Some(mut hash) = table.hash().map(|hash| hash.borrow_mut()) {
                    for at in positions {
                        if self.is_lost(hash.entries()[at].value.get()) {
                            hash.remove(at);
                            count += 1;
                        }
                    }
                }
                if count > 0 && cleared.last() != Some(&table) {
                    cleared.push(table);
                }
            }
            if weakness.keys && !condemned.contains(&table) {
                let mut entries = part.contents(&table).2.iter();
                if entries.any(|entry| entry.is_live() && self.is_lost(entry.key)) {
                    condemned.insert(table);
                    self.condemned.push((table, 0));
                }
            }
        }
        cleared
    }

    pub(super) fn condemn(&self, first: usize, is_final: bool) {
        let tables = self.condemned[first..].iter();
        for hash in tables.filter_map(|(table, _)| table.hash()) {
            hash.borrow().condemn(self.verdict(is_final));
        }
    }

    /// Has all that is reached from now on only kept for finalizers.
    pub fn start_keeping(&mut self) {
        (self.is_keeping, self.first_kept) = (true, self.held.len());
    }

    /// Keeps an object that is to be finalized.
    pub fn keep(&mut self, object: Packed) {
        self.add_root(object, false, None);
    }

    /// Shows the keys that have been kept, and lets the others be removed.
    pub fn end_keeping(&mut self) {
        self.is_keeping = false;
        self.former_modes.clear();
        self.condemn(0, true);
    }

    /// Does one of `turns` equal shares of what is left to forget. After the last it has nothing.
    fn tidy(&mut self, turns: usize) {
        let left = self.held.len() - self.first_kept;
        let kept = &self.held[self.first_kept..][..left.div_ceil(turns)];
        for object in kept {
            object.mark.update(|mark| mark & !AWAITED);
        }
        self.first_kept += kept.len();
        self.ephemerons.forget_share(turns);
        (self.spent_edges.iter_mut()).for_each(|edges| edges.forget_share(turns));
        if turns == 1 {
            // Giving back a long list takes a while, and the next census is likely to need it.
            let mut held = std::mem::take(&mut self.held);
            held.shrink_to(held.len() * 2);
            held.clear();
            *self = Tally {
                sense: self.sense,
                held,
                ..Tally::default()
            };
        }
    }
}

impl Heap {
    /// Clears the weak values that have not been reached, in the tables that have, and hides such keys.
    pub fn clear_unreached(&mut self) {
        let first = self.tally.get_mut().condemned.len();
        let cleared = self.tally.borrow_mut().clear_suspects(self);
        for table in cleared {
            self.after_clearing(table, true);
        }
        // Where a list ends in memory shows in the steps, so the collector leaves that to the census.
        for table in std::mem::take(&mut self.tally.get_mut().long_lists) {
            self.trim_list(table, true);
        }
        self.tally.get_mut().condemn(first, false);
    }

    /// Does one of `turns` equal shares of removing each table's dead keys, and of tidying up.
    pub fn remove_unreached_keys(&mut self, turns: usize) {
        let mut condemned = std::mem::take(&mut self.tally.get_mut().condemned);
        // Rebuilding a hash part has removed them all.
        condemned.retain(|(table, _)| table.has_condemned_keys());
        condemned.retain_mut(|(table, position)| {
            let left = table.entries().len().saturating_sub(*position);
            let positions = *position..*position + left.div_ceil(turns).max(CHUNK);
            *position = positions.end;
            let is_done =
                (table.hash()).is_none_or(|it| it.borrow_mut().remove_condemned(positions));
            if is_done {
                self.shrink_hash(*table);
            }
            !is_done
        });
        let tally = self.tally.get_mut();
        tally.condemned = condemned;
        tally.tidy(turns);
    }
}
