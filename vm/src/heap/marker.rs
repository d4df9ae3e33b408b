//! Marks, the list of objects still to be scanned, and the write barrier.
//!
//! While marking, no scanned object may point to an unmarked one. The barrier keeps that true by
//! marking what is stored into a marked object. Stacks have no barrier and are scanned again.
//!
//! While a young cycle waits, that would keep all that was ever stored. So a small container loses its
//! mark instead, and is *remembered*, to be scanned for what it holds in the end.

mod ahead;
mod removed_keys;
mod waiting;
mod weak;

use std::mem::swap;

pub use self::waiting::Waiting;
pub use self::weak::{WEAK_SHARE, Weakness};

use self::ahead::Ahead;
use self::weak::WeakTables;
use crate::heap::{FIRST_LISTED, Layouts};
use crate::object::{
    AWAITED, Array, COLOURS, FIRST_COLOUR, Gc, Header, LayoutId, Packed, Table, Thread, Transform,
    View,
};

/// The most values in a container that is remembered, and in all of them.
const MAX_CONTAINER: usize = 1024;
const MAX_REMEMBERED: usize = 8 * MAX_CONTAINER;

/// A part of a large table or array, from an index on.
#[derive(Clone, Copy)]
pub enum Remainder {
    Items(Gc<Table>, usize),
    Entries(Gc<Table>, usize),
    Elements(Gc<Array>, usize),
}

pub struct Marker {
    /// The bits of a mark that call for a barrier: the current colour while marking, and the bit that a census watches.
    pub guarded: u8,
    /// Each of those by itself, or 0.
    pub barrier_mark: u8,
    pub watch: u8,
    pub current: u8,
    /// About the bytes that what has been marked needs. Room that is not in use does not count.
    pub live_bytes: usize,
    pub gray: Vec<Gc<Header>>,
    pub remainders: Vec<Remainder>,
    /// The selectors of references that have been reached.
    pub selectors: Vec<u32>,
    /// Threads that ran after they were scanned.
    pub dirty_threads: Vec<Gc<Thread>>,
    remembered: Vec<Gc<Header>>,
    /// For how many more values containers may be remembered.
    room_to_remember: usize,
    ahead: Ahead,
    weak: Box<WeakTables>,
}

/// All that a marker has on the global allocator.
#[derive(Clone, Default)]
pub struct MarkerLists {
    gray: Vec<Gc<Header>>,
    remainders: Vec<Remainder>,
    selectors: Vec<u32>,
    dirty_threads: Vec<Gc<Thread>>,
    remembered: Vec<Gc<Header>>,
    weak: WeakTables,
}

impl Marker {
    pub fn swap_lists(&mut self, lists: &mut MarkerLists) {
        swap(&mut self.gray, &mut lists.gray);
        swap(&mut self.remainders, &mut lists.remainders);
        swap(&mut self.selectors, &mut lists.selectors);
        swap(&mut self.dirty_threads, &mut lists.dirty_threads);
        swap(&mut self.remembered, &mut lists.remembered);
        swap(&mut *self.weak, &mut lists.weak);
    }

    pub fn new() -> Marker {
        Marker {
            guarded: 0,
            barrier_mark: 0,
            watch: 0,
            current: FIRST_COLOUR,
            live_bytes: 0,
            gray: Vec::new(),
            remainders: Vec::new(),
            selectors: Vec::new(),
            dirty_threads: Vec::new(),
            remembered: Vec::new(),
            room_to_remember: 0,
            ahead: Ahead::default(),
            weak: Box::default(),
        }
    }

    fn set_barrier_mark(&mut self, colour: u8) {
        (self.barrier_mark, self.guarded) = (colour, colour | self.watch);
    }

    pub fn set_watch(&mut self, bit: u8) {
        (self.watch, self.guarded) = (bit, bit | self.barrier_mark);
    }

    pub fn start(&mut self) {
        self.current ^= COLOURS;
        self.live_bytes = 0;
        self.set_barrier_mark(self.current);
    }

    /// Takes all that is marked to have been scanned. Returns the mark for new objects.
    pub fn start_young(&mut self) -> u8 {
        (self.live_bytes, self.room_to_remember) = (0, MAX_REMEMBERED);
        self.set_barrier_mark(self.current);
        self.current ^ COLOURS
    }

    /// Marks the containers that have been remembered, and remembers no more.
    pub fn shade_remembered(&mut self) {
        self.room_to_remember = 0;
        while let Some(container) = self.remembered.pop() {
            self.shade_object(container);
        }
    }

    /// Returns the mark of the survivors.
    pub fn finish(&mut self) -> u8 {
        self.set_barrier_mark(0);
        self.gray.shrink_to(1024);
        self.selectors.shrink_to(1024);
        self.current
    }

    #[inline(always)]
    pub fn is_marking(&self) -> bool {
        self.barrier_mark != 0
    }

    pub fn has_work(&self) -> bool {
        !self.gray.is_empty()
            || !self.remainders.is_empty()
            || !self.selectors.is_empty()
            || self.weak.has_work()
    }

    /// Whether marking is under way and has reached the object.
    #[inline(always)]
    pub fn has_reached<T>(&self, object: Gc<T>) -> bool {
        object.erase().has_colour(self.barrier_mark)
    }

    /// Whether a census has to be told before the object changes.
    #[inline(always)]
    pub fn is_watching<T>(&self, object: Gc<T>) -> bool {
        object.erase().mark.get() & self.watch != 0
    }

    /// Whether either of those two holds.
    #[inline(always)]
    pub fn is_guarding<T>(&self, object: Gc<T>) -> bool {
        object.erase().mark.get() & self.guarded != 0
    }

    #[inline(always)]
    pub fn is_unmarked(&self, value: Packed) -> bool {
        value
            .as_object()
            .is_some_and(|object| !object.has_colour(self.current))
    }

    /// False for an object that only waits to be swept.
    pub fn may_be_alive<T>(&self, object: Gc<T>) -> bool {
        self.is_marking() || object.erase().has_colour(self.current)
    }

    /// Whether storing `value` into `container` needs [`Heap::barrier`](crate::heap::Heap::barrier).
    #[inline(always)]
    pub fn needs_barrier<T>(&self, container: Gc<T>, value: Packed) -> bool {
        self.is_guarding(container) && {
            std::hint::cold_path();
            self.is_watching(container) || self.is_unmarked(value) || value.as_reference().is_some()
        }
    }

    /// The collector's part of the barrier.
    #[inline(always)]
    pub fn barrier<T>(&mut self, container: Gc<T>, value: Packed) {
        if self.has_reached(container) {
            self.note_store(container.erase(), value);
        }
    }

    /// The barrier for a thread whose stack has changed or is about to.
    #[inline(always)]
    pub fn touch(&mut self, thread: Gc<Thread>) {
        if self.is_marking() && !thread.dirty.replace(true) {
            self.shade_object(thread);
            self.dirty_threads.push(thread);
        }
    }

    /// The barrier for a container that has been reached.
    #[cold]
    #[inline(never)]
    pub fn note_store(&mut self, container: Gc<Header>, value: Packed) {
        if !(self.is_unmarked(value) && self.remember(container)) {
            self.shade(value);
        }
    }

    /// The same for a value that is an unmarked object, and no reference.
    #[cfg(jit)]
    pub fn note_stored_object(&mut self, container: Gc<Header>, object: Gc<Header>) {
        if !self.remember(container) {
            self.shade_object(object);
        }
    }

    /// Says whether it could.
    fn remember(&mut self, container: Gc<Header>) -> bool {
        if self.room_to_remember == 0 {
            return false;
        }
        let values = match container.view() {
            View::Table(table) => {
                let hash = table.hash().map(|hash| hash.try_borrow());
                let entries = hash.map_or(Ok(0), |hash| hash.map(|it| it.entries().len()));
                table.slots().len() + table.items().len() + 2 * entries.unwrap_or(MAX_CONTAINER)
            }
            View::Upvalue(_) => 1,
            _ => return false,
        };
        let is_small = values <= MAX_CONTAINER;
        if is_small {
            self.room_to_remember = self.room_to_remember.saturating_sub(values + 1);
            container.paint(self.current ^ COLOURS);
            self.remembered.push(container);
        }
        is_small
    }

    #[inline(always)]
    pub fn shade(&mut self, value: Packed) {
        if let Some(object) = value.as_object() {
            self.shade_object(object);
            self.list_selector(value);
        }
    }

    #[inline(always)]
    fn list_selector(&mut self, value: Packed) {
        if let Some((_, selector @ FIRST_LISTED..)) = value.as_reference() {
            self.selectors.push(selector);
        }
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn shade_object<T>(&mut self, object: Gc<T>) {
        let object = object.erase();
        debug_assert!(!object.is_freed(), "a live object refers to a freed one");
        let mark = object.mark.get();
        if mark & self.current == 0 {
            object.paint(self.current);
            if let Some(string) = object.as_str() {
                self.live_bytes += string.mark_parts(self.current);
            } else if let Some(transform) = object.as_transform() {
                self.live_bytes += Transform::size(transform.lanes().len());
            } else {
                self.gray.push(object);
                if mark == AWAITED {
                    self.wake(object);
                }
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn wake(&mut self, key: Gc<Header>) {
        self.weak.waiting.woken.push(key);
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn shade_layout(&mut self, layouts: &Layouts, layout: LayoutId) {
        let bytes = layouts.mark(layout, self.current, |object| self.shade_object(object));
        self.live_bytes += bytes;
    }

    /// Saves a string or key that its interner found from the sweep that may be under way.
    #[inline(always)]
    pub fn revive(&self, string: Gc<Header>) {
        string.mark.set(self.current);
    }

    /// Finishes a table's hash part if it is partly scanned, since its entries have moved down.
    pub fn entries_moved(&mut self, table: Gc<Table>) {
        if !self.has_reached(table) || self.rescan_weak(table) {
            return;
        }
        let is_partial =
            |part: &Remainder| matches!(*part, Remainder::Entries(other, _) if other == table);
        if let (Some(hash), true) = (table.hash(), self.remainders.iter().any(is_partial)) {
            // Moving them took as long as scanning them does.
            for entry in hash.borrow().entries() {
                self.shade(entry.key);
                self.shade(entry.value.get());
            }
        }
    }
}
