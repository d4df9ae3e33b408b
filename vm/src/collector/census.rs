//! The one kind of collection that a deterministic VM's scripts can notice.
//!
//! There the ordinary cycles take weak tables for strong ones, and keep whatever has a finalizer. So
//! their timing, which depends on the machine, shows in nothing. A *census* marks in one go, which
//! makes its result a matter of the program alone, and it falls due by the count of steps.

use super::trace::WEAK_SHARE;
use super::{Collection, GcSettings, MIN_GROWTH, Phase, STEP_WORK};
use crate::heap::Weakness;
use crate::object::{Gc, Table};

/// The fewest steps from one census to the next.
const MIN_INTERVAL: u64 = 1 << 17;
/// The steps between two, for each value that a census goes through.
const STEPS_PER_VALUE: u64 = 4;
/// What an object counts for, beside its values.
pub(super) const OBJECT_VALUES: u64 = 3;

/// Nothing in this depends on the machine, or on the ordinary cycles.
#[derive(Clone, Copy)]
pub struct Census {
    /// How many values the scripts could reach at the last one.
    pub size: u64,
    /// The step at which that was, or the last turn of its finalizers.
    pub time: u64,
    /// How often the interval has doubled, since they have found nothing to remove.
    pub patience: u8,
    /// How many values `collectgarbage "step"` has paid for since.
    pub credit: u64,
    /// Some code that has been loaded can make a weak table.
    pub expects_weak: bool,
    /// How many objects of the libraries' own have finalizers, and are never lost.
    pub exempt: u64,
    /// What scripts take the collector's settings to be.
    pub settings: GcSettings,
}

impl Census {
    pub const VALUE_BYTES: u64 = 16;
    pub const MAX_PATIENCE: u8 = 4;

    pub fn new(settings: GcSettings) -> Census {
        Census {
            size: 1024,
            time: 0,
            patience: 0,
            credit: 0,
            expects_weak: false,
            exempt: 0,
            settings,
        }
    }

    pub fn interval(&self) -> u64 {
        let interval = self.size.saturating_mul(STEPS_PER_VALUE).max(MIN_INTERVAL);
        interval.saturating_mul(1 << self.patience)
    }

    /// How many steps before one is due the ordinary cycle is hurried to its end.
    pub fn lead(&self) -> u64 {
        self.size / 2
    }

    pub fn bytes(&self) -> usize {
        self.size
            .saturating_mul(Census::VALUE_BYTES)
            .min(i32::MAX as u64) as usize
    }
}

impl Collection<'_> {
    /// What a table counts for.
    pub(super) fn values_in(&self, table: Gc<Table>) -> u64 {
        let entries = table.hash().map_or(0, |hash| hash.borrow().live_count());
        let names = self.heap.layouts.names(table.layout()).len();
        let values = names + table.used_items() + 2 * entries;
        let share = Weakness::of(self.heap, table).map_or(1, |_| WEAK_SHARE);
        OBJECT_VALUES + (values / share) as u64
    }

    /// For each slice just before a census, whose pause would otherwise include the rest of a cycle.
    pub fn make_way_for_census(&mut self) {
        const WORK: usize = 6 * STEP_WORK;
        if self.collector.phase != Phase::Idle {
            self.work(WORK);
        }
        if self.collector.phase == Phase::Idle && !self.collector.stress {
            let respite = MIN_GROWTH.min(self.heap.allocator().headroom() / 4);
            let threshold = &mut self.collector.threshold;
            *threshold = self
                .heap
                .pages
                .used()
                .saturating_add(respite)
                .max(*threshold);
        }
    }

    /// Clears the weak entries and queues the finalizers of all that is unreachable now, and leaves
    /// the sweep to the ordinary steps. Gives the size, and whether it has found anything.
    pub fn take_census(&mut self) -> (u64, bool) {
        self.finish_cycle();
        let queued = self.collector.queued();
        (self.collector.is_thorough, self.collector.counted) = (true, Some(0));
        (self.heap.marker.ignores_weakness, self.heap.marker.removals) = (false, 0);
        self.start_marking();
        // What only the host holds differs from peer to peer, and so does its part of the registry.
        let registry = self.roots.mark_for_scripts(self.heap);
        self.propagate(usize::MAX);
        let size = self.collector.counted.take().unwrap_or(0) - self.values_in(registry);
        self.mark_roots();
        self.mark(usize::MAX);
        self.collector.is_thorough = false;
        self.schedule();
        (
            size,
            self.heap.marker.removals > 0 || self.collector.queued() > queued,
        )
    }

    /// Ends the part of a census that scripts can notice, and then marks what only caches refer to.
    pub(super) fn conclude_census(&mut self) {
        self.heap.remove_dead_keys(usize::MAX);
        self.heap.marker.ignores_weakness = true;
        self.roots.mark(self.heap);
        for proto in std::mem::take(&mut self.collector.cached) {
            proto.trace_sites(&mut self.heap.marker, &self.heap.layouts);
        }
        self.propagate(usize::MAX);
    }
}
