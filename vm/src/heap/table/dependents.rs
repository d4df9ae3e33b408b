//! Which cached lookups a change to a class spoils.
//!
//! A cached lookup is valid while the class that it started from has the same [`Stamp`]. Each class
//! on its way is listed as a dependent of the next, and a change renews the stamps of the class and
//! of all that depend on it, and of no other. Most stores renew none:
//! - A cache keeps where a value is, so replacing or clearing the value concerns no cache.
//! - A name that gets a value matters only if a lookup for it has passed the table.

use std::cell::{Cell, OnceCell, RefCell};

use super::{Classes, Event};
use crate::heap::Heap;
use crate::heap::slab::shrink_list;
use crate::object::{ClassId, Gc, HeapBox, HeapVec, Packed, Stamp, Str, Table};

/// The ways in which one class leads to another.
#[derive(Clone, Copy)]
pub(super) enum Lead {
    /// From a metatable to its `__index`.
    Index = 1,
    /// From a table to its metatable.
    Metatable = 2,
    /// From a record to its parent.
    Parent = 4,
}

type Dependents = RefCell<HeapVec<(ClassId, Stamp)>>;

pub(super) struct Watch {
    pub stamp: Cell<Stamp>,

    /// The leads by which the class is listed as a dependent, with this stamp.
    listed: Cell<u8>,
    /// A Bloom filter of the names that cached lookups have not found in the table.
    passed: Cell<u64>,
    /// Those that have another stamp by now no longer count.
    dependents: OnceCell<HeapBox<Dependents>>,
}

impl Watch {
    pub fn new(stamp: Stamp) -> Watch {
        Watch {
            stamp: Cell::new(stamp),
            listed: Cell::new(0),
            passed: Cell::new(0),
            dependents: OnceCell::new(),
        }
    }
}

#[inline(always)]
fn filter_bits(name: Gc<Str>) -> u64 {
    let mixed = (name.address() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    1 << (mixed >> 58) | 1 << (mixed >> 52 & 63)
}

impl Classes {
    pub fn last_stamp(&self) -> Stamp {
        self.last_stamp.get()
    }

    /// Keeps stamps from being used twice, once a restore has undone those up to `last`.
    pub fn skip_stamps(&self, last: Stamp) {
        self.last_stamp.update(|own| Stamp(own.0.max(last.0)));
    }

    pub(super) fn new_stamp(&self) -> Stamp {
        self.last_stamp.update(Stamp::next);
        self.last_stamp.get()
    }

    #[inline(always)]
    pub fn stamp(&self, class: ClassId) -> Stamp {
        self.all
            .get(class.0 as usize)
            .map_or(Stamp::NONE, |class| class.watch.stamp.get())
    }

    fn watch(&self, class: ClassId) -> &Watch {
        &self.all[class.0 as usize].watch
    }

    /// Lists `class` as a dependent of the one that it leads to. False if memory is short.
    pub(super) fn depend(&self, class: ClassId, lead: Lead, on: ClassId) -> bool {
        let watch = self.watch(class);
        if watch.listed.get() & lead as u8 != 0 || class == on || self.metatable(on).is_none() {
            return true;
        }
        let empty = || {
            self.all
                .allocator()
                .boxed(RefCell::new(HeapVec::new_in(self.all.allocator().clone())))
        };
        let mut dependents = self.watch(on).dependents.get_or_init(empty).borrow_mut();
        if dependents.len() == dependents.capacity() {
            dependents.retain(|&(class, stamp)| self.stamp(class) == stamp);
            let room = dependents.len() + 1;
            if dependents.try_reserve(room).is_err() {
                return false;
            }
        }
        dependents.push((class, watch.stamp.get()));
        watch.listed.update(|listed| listed | lead as u8);
        true
    }

    /// Notes that a cached lookup has found no value for the name in the class's table.
    pub(super) fn note_passed(&self, class: ClassId, name: Gc<Str>) {
        self.watch(class)
            .passed
            .update(|passed| passed | filter_bits(name));
    }

    #[inline(never)]
    pub(super) fn invalidate(&self, mut id: ClassId) {
        let mut waiting = Vec::new();
        loop {
            let class = &self.all[id.0 as usize];
            class.watch.stamp.set(self.new_stamp());
            class.watch.listed.set(0);
            class.watch.passed.set(0);
            if let Some(record) = &class.declaration {
                class.absent.set(0);
                record.givers.iter().for_each(|giver| giver.set(None));
            }
            if let Some(dependents) = class.watch.dependents.get() {
                waiting.extend(dependents.borrow_mut().drain(..));
            }
            let mut rest = std::iter::from_fn(|| waiting.pop());
            let Some((next, _)) = rest.find(|&(class, stamp)| self.stamp(class) == stamp) else {
                return;
            };
            id = next;
        }
    }

    /// Drops the dependents that no longer count, and returns the work done.
    pub fn prune_dependents(&self, class: ClassId) -> usize {
        let Some(dependents) = self.watch(class).dependents.get() else {
            return 0;
        };
        let mut dependents = dependents.borrow_mut();
        let work = dependents.len();
        dependents.retain(|&(class, stamp)| self.stamp(class) == stamp);
        shrink_list(&mut dependents);
        work
    }
}

impl Heap {
    /// Tells the caches that a table is about to move its values, or to lead elsewhere.
    #[inline(always)]
    pub fn invalidate(&self, table: Gc<Table>) {
        if table.is_observed() {
            self.indexes.classes.invalidate(table.own_class());
        }
    }

    /// Whether giving a value to a name that is no metamethod's, and has none, concerns no cache.
    #[inline(always)]
    pub fn may_gain_unseen(&self, table: Gc<Table>, name: Gc<Str>) -> bool {
        let class = self.indexes.classes.all.get(table.own_class().0 as usize);
        class.is_some_and(|class| class.watch.passed.get() & filter_bits(name) != filter_bits(name))
    }

    /// Tells the caches that a table which has a class is about to get this value for a name.
    #[inline(never)]
    pub(super) fn name_changes(&self, table: Gc<Table>, name: Gc<Str>, value: Packed) {
        let may_be_event = name.bytes().starts_with(b"__");
        if !may_be_event && self.may_gain_unseen(table, name) {
            return;
        }
        let (old, class) = (
            self.get_name(table, name),
            &self.indexes.classes.all[table.own_class().0 as usize],
        );
        if old == value {
            return;
        }
        let mut spoils = old.is_nil() && !self.may_gain_unseen(table, name);
        if may_be_event {
            if name == self.event_names[Event::Mode as usize] {
                self.before_mode_change(table);
            }
            class.absent.set(0);
            spoils |=
                name == self.event_names[Event::Index as usize] || class.declaration.is_some();
            // Each descendant will search its ancestors again.
            self.owe(
                class
                    .declaration
                    .as_ref()
                    .map_or(0, |record| record.descent.get()),
            );
        }
        if spoils {
            self.invalidate(table);
        }
    }

    /// Lists a record and each of its ancestors as a dependent of its parent. False if memory is short.
    pub(super) fn depend_on_ancestors(&self, mut class: ClassId) -> bool {
        let classes = &self.indexes.classes;
        let ancestors = classes
            .declaration(class)
            .map_or(&[][..], |record| &record.ancestors);
        ancestors.iter().rev().all(|parent| {
            classes.depend(
                std::mem::replace(&mut class, parent.own_class()),
                Lead::Parent,
                parent.own_class(),
            )
        })
    }
}
