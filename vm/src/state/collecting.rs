//! Allocating with the collector's help, and the roots.

use super::{Host, Schedule, State};
use crate::collector::{Collection, Roots};
use crate::error::{Error, Result};
use crate::heap::{Classes, Heap};
use crate::object::{ClassId, Gc, OutOfMemory, Packed, Table, Thread, Userdata};
use crate::steps;

/// What a machine and its host refer to.
struct VmRoots<'a> {
    running: Gc<Thread>,
    main_thread: Gc<Thread>,
    registry: Gc<Table>,
    fixed: [Packed; 3],
    type_classes: &'a [ClassId],
    schedule: &'a Schedule,
    host: &'a mut Host,
}

impl VmRoots<'_> {
    fn each_of_scripts(&self, classes: &Classes, mut visit: impl FnMut(Packed)) {
        let own = [
            self.running.into(),
            self.main_thread.into(),
            self.registry.into(),
        ];
        own.into_iter().chain(self.fixed).for_each(&mut visit);
        self.schedule.trace(&mut visit);
        let metatables = self
            .type_classes
            .iter()
            .filter_map(|&it| classes.metatable(it));
        metatables.map(Packed::from).for_each(visit);
    }

    /// All but the handles.
    fn each_of_host(&self, classes: &Classes, visit: impl FnMut(Packed)) {
        let host = &*self.host;
        let journalled = host.journal.iter().flat_map(|journal| &journal.roots);
        let metatables = host
            .types
            .all
            .iter()
            .filter_map(|it| classes.metatable(it.class));
        (host.foreign.roots().chain(host.names.roots()))
            .chain(host.roots.iter().chain(journalled).copied())
            .chain(metatables.map(Packed::from))
            .for_each(visit);
    }
}

impl Roots for VmRoots<'_> {
    fn mark(&mut self, heap: &mut Heap) {
        self.host.jit.mark(heap);
        let (marker, classes) = (&mut heap.marker, &heap.indexes.classes);
        self.each_of_scripts(classes, |root| marker.shade(root));
        marker.touch(self.running);
        self.each_of_host(classes, |root| marker.shade(root));
        let colour = marker.current;
        self.host.handles.trace_roots(
            |holder| !holder.erase().has_colour(colour),
            |value, holder| marker.shade(holder.map_or(value, |_| Packed::NIL)),
        );
    }

    fn add_to_tally(&mut self, heap: &mut Heap) {
        let (tally, classes) = (heap.tally.get_mut(), &heap.indexes.classes);
        self.each_of_scripts(classes, |root| tally.add_root(root, false, None));
        self.each_of_host(classes, |root| tally.add_root(root, true, None));
        // The host's data changes with no barrier, so each round looks at once.
        self.host.handles.trace_roots(
            |_| true,
            |value, holder| tally.add_root(value, true, holder.map(Gc::erase)),
        );
        heap.before_change(self.running);
        heap.before_change(self.main_thread);
    }

    fn registry(&self) -> Gc<Table> {
        self.registry
    }

    fn count(&self) -> Option<usize> {
        let (host, schedule) = (&*self.host, self.schedule);
        let lists = host.handles.count()
            + host.names.named.len()
            + host.names.unnamed.len()
            + schedule.scripts.len()
            + schedule.signals.len();
        let notes_births = host.profiler.as_ref().is_some_and(|it| it.notes_births());
        (!notes_births).then_some(lists)
    }

    fn mark_held(&mut self, heap: &mut Heap, userdata: Gc<Userdata>) {
        let handles = &mut self.host.handles;
        match handles.finds_no_holders {
            true => handles.search(userdata, |_, value| heap.marker.shade(value)),
            false => handles.trace(userdata, |value| heap.marker.shade(value)),
        }
    }

    fn release_holders(&mut self, heap: &mut Heap) {
        let (handles, marker) = (&mut self.host.handles, &mut heap.marker);
        handles.release_holders(marker.current, |value| marker.shade(value));
    }

    fn marking_has_ended(&mut self, heap: &Heap, mark: u8, is_young: bool) {
        self.host.jit.forget_dead(heap, mark, self.host.dispatch);
        self.host.names.sweep(mark);
        if let Some(profiler) = &mut self.host.profiler {
            profiler.note_marked(heap, mark, is_young);
        }
    }
}

impl State {
    /// Lets `work` use the collector, without telling the profiler.
    pub fn with_collection<R>(&mut self, work: impl FnOnce(&mut Collection) -> R) -> R {
        let machine = &mut self.machine;
        let mut roots = VmRoots {
            running: machine.thread,
            main_thread: machine.main_thread,
            registry: machine.registry,
            fixed: [
                machine.globals.into(),
                machine.prescribed.into(),
                machine.memory_message.into(),
            ],
            type_classes: &machine.type_classes,
            schedule: &machine.schedule,
            host: &mut self.host,
        };
        let queued = machine.collector.queued();
        let payer = machine.heap.allocator().bills().set_payer(None);
        let result = work(&mut Collection {
            collector: &mut machine.collector,
            heap: &mut machine.heap,
            roots: &mut roots,
        });
        machine.heap.allocator().bills().set_payer(payer);
        if machine.collector.queued() > queued {
            machine.budget.end_slice();
        }
        result
    }

    /// Runs the collector for one pause.
    pub fn collecting<R>(&mut self, work: impl FnOnce(&mut Collection) -> R) -> R {
        self.as_pause(|state| state.with_collection(work))
    }

    /// Frees everything that is unreachable now. A script that has asked for it, or has run out of
    /// memory, pays.
    pub fn collect(&mut self) {
        self.collecting(|collection| collection.collect());
        // In a deterministic VM only one that is all but out of memory may tell.
        let used = self.heap.pages.used();
        if !self.heap.is_deterministic() || self.heap.allocator().headroom() < used / 8 {
            self.charge_script(steps::collection(used));
        }
    }

    /// What the host does between calls is no script's doing.
    pub fn charge_script(&mut self, steps: usize) {
        if self.host.call_depth > 0 {
            self.budget.spend(steps);
        }
    }

    /// Charges for what the heap has done since it was last asked.
    #[inline(always)]
    pub fn pay_heap(&mut self) {
        if self.heap.owed.get() != 0 {
            self.machine.budget.spend(self.machine.heap.owed.take());
        }
    }

    fn pay_for_allocation(&mut self) {
        self.collecting(|collection| collection.pay_for_allocation());
    }

    /// For the end of a slice: a program that allocates little must not pay for the barrier for ever.
    #[inline(always)]
    pub fn end_idle_young_cycle(&mut self) {
        if self.collector.has_outworn_young(super::SLICE) {
            self.collect_young();
        }
    }

    #[cold]
    #[inline(never)]
    fn collect_young(&mut self) {
        self.collecting(|collection| collection.collect_young());
    }

    #[inline(always)]
    pub fn collection_is_due(&self) -> bool {
        self.collector.is_due(&self.heap)
    }

    /// Runs an operation that allocates. The collector may run first, and runs in full if the
    /// operation fails, which is then tried again. `operands` stay alive meanwhile.
    #[inline(always)]
    pub fn allocating<T>(
        &mut self,
        operands: &[Packed],
        mut operation: impl FnMut(&mut Heap) -> Result<T, OutOfMemory>,
    ) -> Result<T> {
        if self.collection_is_due() {
            self.with_roots(operands, State::pay_for_allocation);
        }
        let mut is_last_try = false;
        loop {
            match operation(&mut self.heap) {
                Ok(result) => {
                    self.pay_heap();
                    return Ok(result);
                }
                Err(OutOfMemory) if is_last_try => return Err(Error::memory()),
                Err(OutOfMemory) => self.with_roots(operands, State::collect),
            }
            is_last_try = true;
        }
    }

    /// Collects in full, unless the limit has room for `bytes` more as it is.
    pub fn make_room(&mut self, bytes: usize) {
        let allocator = self.heap.allocator();
        if bytes <= allocator.own_limit()
            && (bytes > allocator.headroom() || allocator.is_overdrawn())
        {
            self.with_roots(&[], State::collect);
        }
    }

    #[cold]
    #[inline(never)]
    fn with_roots(&mut self, values: &[Packed], work: fn(&mut State)) {
        let mark = self.host.roots.len();
        self.host.roots.extend_from_slice(values);
        work(self);
        self.host.roots.truncate(mark);
    }
}
