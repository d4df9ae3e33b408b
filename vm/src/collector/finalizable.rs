//! The objects that have finalizers, and the queue of those that have been lost.

use std::collections::VecDeque;

use super::Collector;
use crate::heap::Marker;
use crate::object::Packed;

/// Sets whether the object is listed as finalizable, and returns whether it was.
fn replace_listed(object: Packed, listed: bool) -> bool {
    match (object.as_table(), object.as_userdata()) {
        (Some(table), _) => table.replace_finalizable(listed),
        (_, Some(userdata)) => userdata.finalizable.replace(listed),
        _ => true,
    }
}

/// All that a collector has on the global allocator between its steps.
#[derive(Clone, Default)]
pub struct FinalizerLists {
    pub listed: Vec<Packed>,
    pub queued: VecDeque<Packed>,
}

impl Collector {
    /// The lists count against no limit until [`Collector::count_listed`].
    pub fn swap_lists(&mut self, lists: &mut FinalizerLists) {
        std::mem::swap(&mut self.finalizable, &mut lists.listed);
        std::mem::swap(&mut self.to_finalize, &mut lists.queued);
        _ = self.listing.resize(0);
    }

    /// Whether it is one of the libraries' own objects with a finalizer.
    pub fn is_exempt(&self, object: Packed) -> bool {
        self.finalizable
            .iter()
            .take(self.census.exempt as usize)
            .any(|&it| it == object)
    }

    /// Lists an object that has been given a metatable with `__gc`.
    pub fn register_finalizer(&mut self, object: Packed) {
        if !self.is_closing && !replace_listed(object, true) {
            self.finalizable.push(object);
            self.count_listed();
        }
    }

    /// Listing cannot fail, so it takes what room there is, and the next allocation fails instead.
    pub fn count_listed(&mut self) {
        let listed = self.finalizable.len() + self.to_finalize.len();
        if listed * 4 < self.finalizable.capacity() + self.to_finalize.capacity() {
            self.finalizable.shrink_to(self.finalizable.len() * 2);
            self.to_finalize.shrink_to(self.to_finalize.len() * 2);
        }
        let bytes = (listed * 2 * size_of::<Packed>()).min(self.listing.ceiling());
        _ = self.listing.resize(bytes);
    }

    /// The objects that have finalizers, oldest first.
    pub fn listed(&self) -> &[Packed] {
        &self.finalizable
    }

    /// The objects that wait for their finalizers, in order.
    pub fn waiting(&self) -> impl Iterator<Item = Packed> {
        self.to_finalize.iter().copied()
    }

    /// No object is in them twice, and no cycle is under way.
    pub fn replace_lists(&mut self, mut lists: FinalizerLists) {
        self.swap_lists(&mut lists);
        lists
            .listed
            .into_iter()
            .chain(lists.queued)
            .for_each(|old| _ = replace_listed(old, false));
        self.finalizable
            .iter()
            .chain(&self.to_finalize)
            .for_each(|&new| _ = replace_listed(new, true));
        self.count_listed();
    }

    /// How many objects wait for their finalizers.
    pub fn queued(&self) -> usize {
        self.to_finalize.len()
    }

    pub fn next_to_finalize(&mut self) -> Option<Packed> {
        let object = self.to_finalize.pop_front()?;
        replace_listed(object, false);
        Some(object)
    }

    /// Queues every object that has a finalizer, and lists no more.
    pub fn close(&mut self) {
        self.is_closing = true;
        self.to_finalize.extend(self.finalizable.drain(..).rev());
    }

    /// Queues the unreachable objects that have finalizers, newest first, and resurrects them.
    pub(super) fn find_finalizable(&mut self, marker: &mut Marker) {
        let lost: Vec<Packed> = self
            .finalizable
            .extract_if(.., |object| marker.is_unmarked(*object))
            .collect();
        for &object in lost.iter().rev() {
            marker.shade(object);
            self.to_finalize.push_back(object);
        }
    }
}
