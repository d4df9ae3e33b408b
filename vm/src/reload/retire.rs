//! Ending what a load of a mod has registered, and freeing what an unloaded mod held.

use crate::control::RETIRED;
use crate::object::{Gc, Header, Packed, Tenant, View};
use crate::state::State;

impl State {
    /// Looks at every handle to a function or thread whose load has been retired.
    pub fn retire_handles(&mut self) {
        self.tenants.close_editions();
        let due = self
            .host
            .handles
            .iter_mut()
            .filter(|(handle, _)| handle.is_due());
        let due: Vec<_> = due.map(|(handle, _)| handle.clone()).collect();
        for handle in due {
            let Some(value) = self.host.handles.get(&handle) else {
                continue;
            };
            let (replacement, is_retired) = match (value.as_thread(), value.as_closure()) {
                (Some(thread), _) => {
                    self.retire_thread(thread);
                    // One that is paused in a task is the task's to end.
                    (value, true)
                }
                (_, Some(closure)) if !handle.is_registered() => {
                    let current = self.successor(closure).unwrap_or(closure);
                    match current.proto.edition.get() {
                        Some(edition)
                            if edition.is_void()
                                || edition.load.is_retired()
                                    && !edition.tenant.is_unsettled.get() =>
                        {
                            (Packed::native(&RETIRED), true)
                        }
                        _ => (current.into(), false),
                    }
                }
                _ => (Packed::native(&RETIRED), true),
            };
            if self.heap.marker.is_marking() {
                self.heap.marker.shade(replacement);
            }
            self.host.handles.replace(&handle, replacement, is_retired);
        }
    }

    /// The objects in a mod's pages, without those that the collector has found dead.
    pub(super) fn objects_of(&self, tenant: &Tenant) -> Vec<Gc<Header>> {
        let is_dead = |object: &Gc<Header>| {
            object.is_freed() || self.collector.has_condemned(&self.heap, *object)
        };
        self.heap
            .pages
            .cells_of(&tenant.payer)
            .filter(|object| !is_dead(object))
            .collect()
    }

    /// Ends the coroutines of a mod that is being unloaded, whoever holds them.
    pub fn retire_coroutines(&mut self, tenant: &Tenant) {
        self.conclude_census();
        // Scripts see which are closed, and in what order. That must not depend on addresses or on the collector.
        let objects = match self.heap.is_deterministic() {
            true => self.reachable().iter().map(|node| node.object).collect(),
            false => self.objects_of(tenant),
        };
        let threads = objects
            .into_iter()
            .filter_map(|object| match object.view() {
                View::Thread(thread) if thread.is_retired() => Some(thread),
                _ => None,
            });
        let (threads, roots): (Vec<_>, _) = (threads.collect(), self.host.roots.len());
        self.host
            .roots
            .extend(threads.iter().map(|&thread| Packed::from(thread)));
        threads
            .into_iter()
            .for_each(|thread| self.retire_thread(thread));
        self.host.roots.truncate(roots);
    }

    /// Takes the variables from the closures of an unloaded mod, so that one which is still held
    /// keeps nothing else alive.
    pub fn empty_closures(&mut self, tenant: &Tenant) {
        self.conclude_census();
        let Ok(nothing) = self.heap.new_upvalue(Packed::NIL) else {
            return;
        };
        for object in self.objects_of(tenant) {
            if let View::Closure(closure) = object.view()
                && closure
                    .proto
                    .edition
                    .get()
                    .is_some_and(|edition| edition.is_void())
            {
                if self.heap.marker.has_reached(closure) {
                    self.heap.marker.shade_object(nothing);
                }
                closure
                    .upvalues()
                    .iter()
                    .for_each(|upvalue| upvalue.set(Some(nothing)));
            }
        }
    }
}
