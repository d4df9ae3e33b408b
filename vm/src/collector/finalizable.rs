//! The objects that have finalizers, and the queue of those that have been lost.

use std::collections::VecDeque;

use super::{Collector, Stage};
use crate::heap::{Marker, Tally};
use crate::object::Packed;

/// How many objects a census sorts without a break.
const GROUP: usize = 64;

/// Sets whether the object is listed as finalizable, and returns whether it was.
fn replace_listed(object: Packed, listed: bool) -> bool {
    match (object.as_table(), object.as_userdata()) {
        (Some(table), _) => table.replace_finalizable(listed),
        (_, Some(userdata)) => userdata.finalizable.replace(listed),
        _ => true,
    }
}

/// How far a census has sorted the listed objects. There are nils between those that stay and the rest.
#[derive(Clone, Default)]
struct Sorting {
    staying: usize,
    sorted: usize,
    lost: Vec<Packed>,
}

/// All that a collector has on the global allocator between its steps.
#[derive(Clone, Default)]
pub struct FinalizerLists {
    /// Oldest first.
    listed: Vec<Packed>,
    pub(super) queued: VecDeque<Packed>,
    sorting: Option<Sorting>,
    /// How many of each list the collector's cycle has marked.
    shaded: (usize, usize),
}

impl FinalizerLists {
    pub fn new(listed: Vec<Packed>, queued: VecDeque<Packed>) -> FinalizerLists {
        FinalizerLists {
            listed,
            queued,
            ..FinalizerLists::default()
        }
    }

    /// For the start of a whole cycle.
    pub(super) fn forget_shading(&mut self) {
        self.shaded = (0, 0);
    }

    /// The listed objects are roots only if the collector `keeps_listed`.
    pub(super) fn are_shaded(&self, keeps_listed: bool) -> bool {
        self.shaded.1 == self.queued.len() && (self.shaded.0 == self.listed.len() || !keeps_listed)
    }

    /// Marks up to `most` of each list, and gives how many.
    pub(super) fn shade(&mut self, marker: &mut Marker, keeps_listed: bool, most: usize) -> usize {
        let listed = self.listed[self.shaded.0..].iter();
        let listed = listed.take(if keeps_listed { most } else { 0 });
        let queued = self.queued.range(self.shaded.1..).take(most);
        let counts = (listed.len(), queued.len());
        listed.chain(queued).for_each(|&it| marker.shade_soon(it));
        self.shaded = (self.shaded.0 + counts.0, self.shaded.1 + counts.1);
        counts.0 + counts.1
    }

    pub(super) fn start_sorting(&mut self) {
        self.sorting = Some(Sorting::default());
    }

    /// Does a little of queueing the objects that a census has not reached, newest first, which it then
    /// keeps. Gives the work; `None` if none is left.
    pub(super) fn sort_some(&mut self, tally: &mut Tally) -> Option<usize> {
        let sorting = self.sorting.as_mut()?;
        let (verdict, end) = (tally.verdict(false), self.listed.len());
        if sorting.sorted < end {
            self.shaded.0 = self.shaded.0.min(sorting.staying);
            for at in sorting.sorted..end.min(sorting.sorted + GROUP) {
                let object = std::mem::replace(&mut self.listed[at], Packed::NIL);
                if verdict.spares(object) {
                    self.listed[sorting.staying] = object;
                    sorting.staying += 1;
                } else {
                    tally.keep(object);
                    sorting.lost.push(object);
                }
                sorting.sorted += 1;
            }
        } else if sorting.lost.is_empty() {
            self.listed.truncate(sorting.staying);
            self.shaded.0 = self.shaded.0.min(sorting.staying);
            self.sorting = None;
        } else {
            let rest = sorting.lost.len().saturating_sub(GROUP);
            self.queued.extend(sorting.lost.drain(rest..).rev());
        }
        Some(2 * GROUP)
    }
}

impl Collector {
    /// The lists count against no limit until [`Collector::count_listed`].
    pub fn swap_lists(&mut self, lists: &mut FinalizerLists) {
        std::mem::swap(&mut self.finalizers, lists);
        _ = self.listing.resize(0);
    }

    /// Whether it is one of the libraries' own objects with a finalizer.
    pub fn is_exempt(&self, object: Packed) -> bool {
        let mut own = self.listed().iter().take(self.census.exempt as usize);
        own.any(|&it| it == object)
    }

    /// Lists an object that has been given a metatable with `__gc`.
    pub fn register_finalizer(&mut self, object: Packed) {
        if !self.is_closing && !replace_listed(object, true) {
            self.finalizers.listed.push(object);
            self.count_listed();
        }
    }

    /// Listing cannot fail, so it takes what room there is, and the next allocation fails instead.
    pub fn count_listed(&mut self) {
        let FinalizerLists { listed, queued, .. } = &mut self.finalizers;
        let count = listed.len() + queued.len();
        if count * 4 < listed.capacity() + queued.capacity() {
            listed.shrink_to(listed.len() * 2);
            queued.shrink_to(queued.len() * 2);
        }
        let bytes = (count * 2 * size_of::<Packed>()).min(self.listing.ceiling());
        _ = self.listing.resize(bytes);
    }

    /// The objects that have finalizers, oldest first. It has gaps while a census sorts them.
    pub fn listed(&self) -> &[Packed] {
        &self.finalizers.listed
    }

    /// The objects that wait for their finalizers, in order.
    pub fn waiting(&self) -> impl Iterator<Item = Packed> {
        self.finalizers.queued.iter().copied()
    }

    /// No object is in them twice, and no cycle or census is under way.
    pub fn replace_lists(&mut self, mut lists: FinalizerLists) {
        self.swap_lists(&mut lists);
        let old = lists.listed.into_iter().chain(lists.queued);
        old.for_each(|old| _ = replace_listed(old, false));
        let new = self.listed().iter().copied().chain(self.waiting());
        new.for_each(|new| _ = replace_listed(new, true));
        self.count_listed();
    }

    /// How many finalizers are ready to run. None is while a census fills the queue.
    pub fn queued(&self) -> usize {
        match self.census.stage() {
            Some(Stage::Keeping) => 0,
            _ => self.finalizers.queued.len(),
        }
    }

    pub fn next_to_finalize(&mut self) -> Option<Packed> {
        let lists = &mut self.finalizers;
        let object = lists.queued.pop_front()?;
        lists.shaded.1 = lists.shaded.1.saturating_sub(1);
        replace_listed(object, false);
        Some(object)
    }

    /// Queues every object that has a finalizer, and lists no more.
    pub fn close(&mut self) {
        self.is_closing = true;
        let lists = &mut self.finalizers;
        lists.queued.extend(lists.listed.drain(..).rev());
        lists.shaded.0 = 0;
    }

    /// Queues the unreachable objects that have finalizers, newest first. That makes them roots.
    pub(super) fn find_finalizable(&mut self, marker: &Marker) {
        let FinalizerLists { listed, queued, .. } = &mut self.finalizers;
        let lost = listed.extract_if(.., |object| marker.is_unmarked(*object));
        queued.extend(lost.collect::<Vec<_>>().into_iter().rev());
    }
}
