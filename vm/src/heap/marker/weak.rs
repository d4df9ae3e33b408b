//! Weak tables and ephemerons. Strings, quaternions, matrices and references are values, so are
//! never cleared.
//!
//! A weak table is scanned once, in steps, after all else that can be reached. Marks only spread and
//! the barrier marks whatever is stored later, so only what was unmarked then needs another look:
//! - An ephemeron's value waits for its key to be marked.
//! - Unmarked weak values are noted, and those that stay so are cleared as marking ends. That takes
//!   one go, because a script could read one.
//! - Dead keys are removed in steps before the sweep. No script has one to look up, so meanwhile
//!   only a traversal has to pass over them.

use hashbrown::HashMap;

use super::Marker;
use super::removed_keys::RemovedKeys;
use super::waiting::Waiting;
use crate::heap::{Event, Heap};
use crate::object::{AWAITED, ClassId, Entry, Gc, Header, Packed, Place, Table, Verdict};

/// How many places are scanned without a break: the bits of [`Suspects::places`].
const GROUP: usize = u64::BITS as usize;
/// The work of one entry, whose key is mostly a cache miss.
const ENTRY_WORK: usize = 2;

/// Only this part of a weak table counts as alive, or its dead entries would put off the next
/// cycle, which would leave it more of them.
pub const WEAK_SHARE: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Weakness {
    pub keys: bool,
    pub values: bool,
}

impl Weakness {
    /// As the collector sees it. In a deterministic VM only a census takes any table for a weak one.
    #[inline(always)]
    pub fn of(heap: &Heap, table: Gc<Table>) -> Option<Weakness> {
        match heap.is_deterministic() {
            true => None,
            false => Weakness::of_class(heap, table.class.get()),
        }
    }

    #[inline(always)]
    pub fn of_class(heap: &Heap, class: ClassId) -> Option<Weakness> {
        let mode = heap.metamethod(class, Event::Mode)?.as_str()?.bytes();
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

#[derive(Clone, Copy)]
enum Part {
    Slots,
    Items,
    Entries,
}

/// A part of a weak table, from an index on.
#[derive(Clone, Copy)]
struct Stretch {
    table: Gc<Table>,
    part: Part,
    from: u32,
}

/// Weak values that were unmarked when they were scanned.
#[derive(Clone)]
struct Suspects {
    stretch: Stretch,
    /// A bit for each, from the start of the stretch.
    places: u64,
}

/// What a cycle knows of the weak tables that it has reached.
#[derive(Clone, Default)]
pub struct WeakTables {
    unscanned: Vec<(Stretch, Weakness)>,
    /// The tables of which positions in the hash part are listed. Their mode may change meanwhile.
    positioned: HashMap<usize, Weakness>,
    suspects: Vec<Suspects>,
    /// The tables in which a weak key was unmarked.
    with_lost_keys: Vec<Gc<Table>>,
    /// How far the last of those is rid of dead keys.
    removed_until: usize,
    pub waiting: Waiting<Gc<Header>>,
    pub removed_keys: RemovedKeys,
}

impl WeakTables {
    pub fn has_work(&self) -> bool {
        !self.unscanned.is_empty() || self.waiting.has_woken()
    }
}

impl Stretch {
    fn whole(table: Gc<Table>, part: Part) -> Stretch {
        let from = 0;
        Stretch { table, part, from }
    }
}

impl Marker {
    /// Whether a weak reference to the value is to be cleared, as things stand. Marks it if never.
    #[inline(always)]
    pub(super) fn is_lost(&mut self, value: Packed) -> bool {
        if value.as_object().is_some_and(Gc::is_plain_data) || value.as_reference().is_some() {
            self.shade(value);
        }
        self.is_unmarked(value)
    }

    #[inline(never)]
    pub fn list_weak(&mut self, table: Gc<Table>, weakness: Weakness) -> usize {
        let entries = table.hash().map_or(0, |hash| hash.borrow().entries().len());
        let parts = [
            (Part::Entries, entries),
            (Part::Items, table.items().len()),
            (Part::Slots, table.slots().len()),
        ];
        let (mut work, suspects) = (0, self.weak.suspects.len());
        for (part, length) in parts {
            let stretch = Stretch::whole(table, part);
            match length {
                0 => {}
                1..=GROUP => work += self.scan(stretch, weakness),
                _ => self.weak.unscanned.push((stretch, weakness)),
            }
        }
        if entries > GROUP || entries > 0 && self.weak.suspects.len() > suspects {
            self.weak.positioned.insert(table.address(), weakness);
        }
        work
    }

    /// Scans a weak table's hash part afresh, since its entries have moved. Says whether it is weak.
    pub fn rescan_weak(&mut self, table: Gc<Table>) -> bool {
        let Some(&weakness) = self.weak.positioned.get(&table.address()) else {
            return false;
        };
        let stretch = Stretch::whole(table, Part::Entries);
        self.weak.unscanned.push((stretch, weakness));
        true
    }

    /// Scans an entry of a table that has been reached, since it may have moved to where the scan has been.
    pub fn entry_moved(
        &mut self,
        table: Gc<Table>,
        weakness: Option<Weakness>,
        position: usize,
        entry: &Entry,
    ) {
        let Some(weakness) = weakness else {
            self.shade(entry.key);
            return self.shade(entry.value.get());
        };
        let (key_is_lost, value_is_lost) = self.scan_entry(entry, weakness);
        if value_is_lost {
            self.weak.positioned.insert(table.address(), weakness);
            let stretch = Stretch {
                table,
                part: Part::Entries,
                from: position as u32,
            };
            self.weak.suspects.push(Suspects { stretch, places: 1 });
        }
        if key_is_lost && self.weak.with_lost_keys.last() != Some(&table) {
            self.weak.with_lost_keys.push(table);
        }
    }

    /// Does a little of what weak tables need, and returns the work; `None` if they need nothing.
    #[inline(never)]
    pub fn advance_weak(&mut self) -> Option<usize> {
        if let Some(value) = self.weak.waiting.next_released() {
            value.into_iter().for_each(|value| self.shade_object(value));
            return Some(ENTRY_WORK);
        }
        let (stretch, weakness) = self.weak.unscanned.pop()?;
        Some(self.scan(stretch, weakness))
    }

    /// Scans the first group of a stretch, lists the rest, and returns the work.
    fn scan(&mut self, stretch: Stretch, weakness: Weakness) -> usize {
        let Stretch { table, part, from } = stretch;
        let (mut places, mut has_lost_key) = (0, false);
        let mut note = |index: usize, is_lost: bool| places |= u64::from(is_lost) << index;
        let left = if let Part::Entries = part {
            let Some(hash) = table.hash().map(|hash| hash.borrow()) else {
                return 0;
            };
            let entries = hash.entries().get(from as usize..).unwrap_or_default();
            for (index, entry) in entries.iter().take(GROUP).enumerate() {
                if entry.is_live() {
                    let (key_is_lost, value_is_lost) = self.scan_entry(entry, weakness);
                    has_lost_key |= key_is_lost;
                    note(index, value_is_lost);
                }
            }
            entries.len()
        } else {
            let values = unkeyed(&table, part)
                .get(from as usize..)
                .unwrap_or_default();
            for (index, value) in values.iter().map(Place::get).take(GROUP).enumerate() {
                match weakness.values {
                    true => note(index, self.is_lost(value)),
                    false => self.shade(value),
                }
            }
            values.len()
        };
        let weak = &mut self.weak;
        if places != 0 {
            weak.suspects.push(Suspects { stretch, places });
        }
        if has_lost_key && weak.with_lost_keys.last() != Some(&table) {
            weak.with_lost_keys.push(table);
        }
        if left > GROUP {
            let from = from + GROUP as u32;
            weak.unscanned.push((Stretch { from, ..stretch }, weakness));
        }
        left.min(GROUP) * ENTRY_WORK
    }

    /// Marks what an entry holds strongly, and says whether its key and its value are lost so far.
    #[inline(always)]
    fn scan_entry(&mut self, entry: &Entry, weakness: Weakness) -> (bool, bool) {
        let (key, value) = (entry.key, entry.value.get());
        if !weakness.keys {
            self.shade(key);
        }
        let key_is_lost = weakness.keys && self.is_lost(key);
        if weakness.values {
            return (key_is_lost, self.is_lost(value));
        }
        // A reference has a selector to mark as well, which cannot wait.
        let may_wait = key_is_lost && value.as_reference().is_none() && self.is_unmarked(value);
        match (key.as_object(), value.as_object()) {
            (Some(key), Some(value)) if may_wait && self.weak.waiting.add(key, value).is_ok() => {
                key.mark.set(AWAITED);
            }
            _ => self.shade(value),
        }
        (key_is_lost, false)
    }

    /// Clears the weak values that are unmarked, and returns the tables that may have lost some.
    pub fn clear_weak_values(&mut self) -> Vec<Gc<Table>> {
        let mut tables = Vec::new();
        for Suspects { stretch, places } in std::mem::take(&mut self.weak.suspects) {
            let Stretch { table, part, from } = stretch;
            if tables.last() != Some(&table) {
                tables.push(table);
            }
            let bits = std::iter::successors(Some(places), |&rest| {
                Some(rest & (rest - 1)).filter(|&rest| rest != 0)
            });
            let indexes = bits.map(|rest| from as usize + rest.trailing_zeros() as usize);
            // What is there now may be another value, so each is tested as a whole.
            match (part, table.hash()) {
                (Part::Entries, Some(hash)) => {
                    let mut hash = hash.borrow_mut();
                    for at in indexes {
                        let value = hash.entries().get(at).map(|entry| entry.value.get());
                        if value.is_some_and(|value| self.is_unmarked(value)) {
                            hash.remove(at);
                        }
                    }
                }
                _ => {
                    let values = indexes.filter_map(|at| unkeyed(&table, part).get(at));
                    let lost = values.filter(|value| self.is_unmarked(value.get()));
                    lost.for_each(|value| value.set(Packed::NIL));
                }
            }
        }
        tables
    }

    /// Hides the keys that are dead, now that marking has ended, until they are removed.
    pub fn condemn_weak_keys(&mut self) {
        self.weak.positioned = HashMap::new();
        for hash in self
            .weak
            .with_lost_keys
            .iter()
            .filter_map(|table| table.hash())
        {
            hash.borrow().condemn(Verdict::by_colour(self.current));
        }
    }
}

fn unkeyed(table: &Table, part: Part) -> &[Place] {
    match part {
        Part::Slots => table.slots(),
        Part::Items | Part::Entries => table.items(),
    }
}

impl Heap {
    /// For a table that has lost weak values.
    pub fn after_clearing(&mut self, table: Gc<Table>, is_thorough: bool) {
        // One may have been its `__index`.
        self.invalidate(table);
        self.shrink_hash(table);
        self.trim_list(table, is_thorough);
    }

    /// Removes dead keys until `work` is done. Returns what is left of it, if that was all of them.
    pub fn remove_dead_keys(&mut self, mut work: usize) -> Option<usize> {
        while let Some(&table) = self.marker.weak.with_lost_keys.last() {
            work = work.checked_sub(GROUP * ENTRY_WORK)?;
            let weak = &mut self.marker.weak;
            let range = weak.removed_until..weak.removed_until + GROUP;
            weak.removed_until = range.end;
            if (table.hash()).is_none_or(|hash| hash.borrow_mut().remove_condemned(range)) {
                weak.with_lost_keys.pop();
                weak.removed_until = 0;
                self.shrink_hash(table);
            }
        }
        self.marker.weak.waiting.forget(work)
    }
}
