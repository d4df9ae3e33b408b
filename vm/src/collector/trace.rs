//! What each kind of object refers to, and the roots.

use super::Collection;
use crate::heap::{Heap, Marker, Remainder, WEAK_SHARE, Weakness};
use crate::object::{
    Array, ClassId, Closure, Gc, Header, LayoutId, NativeClosure, Packed, Place, Table, Thread,
    Upvalue, Userdata, View,
};

/// How many values of one table are scanned without a break.
const CHUNK: usize = 512;
/// The work of visiting an object, which is mostly a cache miss.
const OBJECT_WORK: usize = 4;

const SELECTOR_BYTES: usize = 64;
const CLASS_BYTES: usize = 64;

impl Collection<'_> {
    pub(super) fn mark_roots(&mut self) {
        self.roots.mark(self.heap);
        (self.heap.marker).shade_layout(&self.heap.layouts, LayoutId::EMPTY);
    }

    /// Whether it has been through the long lists of roots, which it takes a part at a time.
    pub(super) fn has_shaded_lists(&self) -> bool {
        let keeps_listed = self.heap.is_deterministic();
        self.collector.finalizers.are_shaded(keeps_listed) && self.heap.tally.borrow().is_shaded()
    }

    #[inline(never)]
    fn shade_lists(&mut self) -> usize {
        let keeps_listed = self.heap.is_deterministic();
        let Heap { marker, tally, .. } = self.heap;
        self.collector.finalizers.shade(marker, keeps_listed, CHUNK)
            + tally.get_mut().shade(marker, CHUNK)
    }

    /// Lists what changes without a barrier: the roots, and the threads that have run.
    pub(super) fn rescan(&mut self) {
        self.mark_roots();
        // Threads that run meanwhile wait for the next round, or busy ones would keep marking going.
        let Marker {
            gray,
            dirty_threads,
            ..
        } = &mut self.heap.marker;
        gray.extend(dirty_threads.drain(..).map(Gc::erase));
    }

    /// Scans marked objects until none is left or `work` is done, and returns what is left of it.
    pub(super) fn propagate(&mut self, mut work: usize) -> usize {
        while work > 0 {
            let done = if let Some(object) = self.heap.marker.gray.pop() {
                self.trace(object)
            } else if let Some(remainder) = self.heap.marker.remainders.pop() {
                self.trace_part(remainder)
            } else if self.heap.marker.catch_up() {
                continue;
            } else if let Some(selector) = self.heap.marker.selectors.pop() {
                let key = self.heap.selectors.mark(selector, self.heap.marker.current);
                self.heap.marker.shade(key.unwrap_or(Packed::NIL));
                self.heap.marker.live_bytes += key.map_or(0, |_| SELECTOR_BYTES);
                1
            } else if !self.has_shaded_lists() {
                self.shade_lists()
            } else if let Some(done) = self.heap.marker.advance_weak() {
                done
            } else {
                break;
            };
            work = work.saturating_sub(done + OBJECT_WORK);
        }
        while self.heap.marker.catch_up() {}
        work
    }

    fn trace(&mut self, object: Gc<Header>) -> usize {
        let marker = &mut self.heap.marker;
        match object.view() {
            View::Leaf => 0,
            View::Table(table) => self.trace_table(table),
            View::Closure(closure) => {
                marker.live_bytes += Closure::size(closure.upvalues().len());
                marker.shade_object(closure.proto);
                let upvalues = closure
                    .upvalues()
                    .iter()
                    .filter_map(|upvalue| upvalue.get());
                upvalues.for_each(|upvalue| marker.shade_object(upvalue));
                closure.upvalues().len()
            }
            View::Upvalue(upvalue) => {
                marker.live_bytes += size_of::<Upvalue>();
                marker.shade(upvalue.place().get());
                1
            }
            View::NativeClosure(closure) => {
                marker.live_bytes += NativeClosure::size(closure.upvalues().len());
                closure
                    .upvalues()
                    .iter()
                    .for_each(|upvalue| marker.shade(upvalue.get()));
                closure.upvalues().len()
            }
            View::Userdata(userdata) => {
                let block = userdata.block().map_or(0, |block| block.len());
                marker.live_bytes +=
                    Userdata::size(userdata.user_values().len()) + userdata.data_bytes() + block;
                userdata
                    .user_values()
                    .iter()
                    .for_each(|value| marker.shade(value.get()));
                self.heap.shade_class(userdata.class.get());
                if userdata.may_hold_handles() {
                    self.roots.mark_held(self.heap, userdata);
                }
                userdata.user_values().len()
            }
            View::Array(array) => {
                let storage = array.storage().try_borrow();
                marker.live_bytes +=
                    size_of::<Array>() + storage.map_or(0, |storage| storage.bytes());
                if let Some(record) = array.element.record {
                    marker.shade_object(record);
                }
                self.trace_part(Remainder::Elements(array, 0))
            }
            View::Thread(thread) => self.trace_thread(thread),
            View::Proto(proto) => {
                proto.trace(marker, &self.heap.layouts)
                    + proto.trace_sites(marker, &self.heap.layouts)
            }
        }
    }

    #[inline(always)]
    fn trace_table(&mut self, table: Gc<Table>) -> usize {
        table.mark_buffers(self.heap.marker.current);
        self.heap
            .marker
            .shade_layout(&self.heap.layouts, table.layout());
        let mut work = 0;
        if table.is_observed() {
            work = self.trace_class(table.own_class());
        }
        if !self.heap.is_deterministic() {
            self.heap.trim_list(table, self.collector.is_thorough);
        }
        let places = table.slots().len() + table.items().len();
        let bytes = size_of::<Table>()
            + places * size_of::<Place>()
            + table.hash().map_or(0, |hash| hash.borrow().live_bytes());
        if table.class.get() != ClassId::NONE {
            self.heap.shade_class(table.class.get());
            if let Some(weakness) = Weakness::of(self.heap, table) {
                self.heap.marker.live_bytes += bytes / WEAK_SHARE;
                return work + self.heap.marker.list_weak(table, weakness);
            }
        }
        self.heap.marker.live_bytes += bytes;
        self.heap.marker.shade_all_soon(table.slots());
        let entries = if table.hash().is_some() {
            self.trace_part(Remainder::Entries(table, 0))
        } else {
            0
        };
        work + table.slots().len() + self.trace_part(Remainder::Items(table, 0)) + entries
    }

    #[inline(never)]
    fn trace_class(&mut self, class: ClassId) -> usize {
        let Heap {
            marker,
            indexes,
            layouts,
            ..
        } = self.heap;
        marker.live_bytes += CLASS_BYTES;
        if let Some(declaration) = indexes.classes.declaration(class) {
            marker.live_bytes += size_of_val(declaration) + size_of_val(&declaration.fields[..]);
            declaration.trace(marker, layouts);
        }
        indexes.classes.prune_dependents(class)
    }

    #[inline(always)]
    fn trace_part(&mut self, part: Remainder) -> usize {
        let is_deterministic = self.heap.is_deterministic();
        let marker = &mut self.heap.marker;
        let (left, rest) = match part {
            Remainder::Items(table, from) => {
                let items = table.items().get(from..).unwrap_or_default();
                marker.shade_all_soon(&items[..items.len().min(CHUNK)]);
                (items.len(), Remainder::Items(table, from + CHUNK))
            }
            Remainder::Elements(array, from) => {
                // Only packed elements are ever lent out.
                let Ok(storage) = array.storage().try_borrow() else {
                    return 0;
                };
                let values = storage.values().get(from..).unwrap_or_default();
                values
                    .iter()
                    .take(CHUNK)
                    .for_each(|&value| marker.shade_soon(value));
                (values.len(), Remainder::Elements(array, from + CHUNK))
            }
            Remainder::Entries(table, from) => {
                let Some(hash) = table.hash().map(|hash| hash.borrow()) else {
                    return 0;
                };
                let entries = hash.entries().get(from..).unwrap_or_default();
                for entry in entries.iter().take(CHUNK).filter(|entry| entry.is_live()) {
                    marker.shade_soon(entry.key);
                    marker.shade_soon(entry.value.get());
                }
                if is_deterministic {
                    marker.watch_removed_keys(table, &entries[..entries.len().min(CHUNK)]);
                }
                (entries.len(), Remainder::Entries(table, from + CHUNK))
            }
        };
        if left > CHUNK {
            marker.remainders.push(rest);
        }
        left.min(CHUNK)
    }

    /// Marks the live part of a stack and clears the rest, which would otherwise dangle.
    #[inline(never)]
    fn trace_thread(&mut self, thread: Gc<Thread>) -> usize {
        thread.dirty.set(false);
        thread.stack.clear_leftovers(false);
        let (marker, stack) = (&mut self.heap.marker, &thread.stack);
        let (live, dead) = stack
            .values()
            .split_at(stack.live_end().min(stack.values().len()));
        live.iter().for_each(|value| marker.shade(value.get()));
        dead.iter().for_each(|value| value.set(Packed::NIL));
        stack
            .frames()
            .iter()
            .for_each(|frame| marker.shade(frame.callee().value()));
        stack
            .open_upvalues()
            .for_each(|upvalue| marker.shade_object(upvalue));
        marker.shade(thread.error.get());
        if let Some(resumer) = thread.resumer.get() {
            marker.shade_object(resumer);
        }
        if let Some(hook) = &*thread.hook.borrow() {
            marker.shade(hook.function);
        }
        // Its values and its frames are blocks of their own.
        let work = stack.values().len() + 2 * OBJECT_WORK;
        // A thread that runs is scanned again and again, and counts once.
        if self.collector.rescans == 0 {
            marker.live_bytes += size_of::<Thread>() + size_of_val(live);
        }

        stack.trim(self.heap.allocator());
        work
    }
}
