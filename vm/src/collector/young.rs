//! Young cycles, which free what has died soon without going through the rest of a large heap.
//!
//! Between whole cycles every object is marked. A young cycle turns the barrier on and leaves the
//! marks as they are, so it starts as if marking had reached all that exists. Once a nursery's worth
//! has been allocated it ends like any other, but sweeps only the pages that have been allocated from.
//! What survives stays marked until the next whole cycle.

use super::{Collection, Collector, Phase, STEP_WORK};

/// Small enough to stay in a processor's cache.
const NURSERY: usize = 512 << 10;
/// A nursery has this much for each of the roots and other things that every cycle goes through.
const BYTES_PER_ROOT: usize = 128;
/// A heap has young cycles only if it may grow by so many nurseries.
const MIN_NURSERIES: usize = 4;
/// One has paid if no more than this part of the nursery has survived,
const SURVIVING_SHARE: usize = 4;
/// and marking took no more than one unit of work for so many of its bytes.
const BYTES_PER_WORK: usize = 32;
/// The barrier costs the interpreter more than a cycle saves if a byte takes more steps than this.
const STEPS_PER_BYTE: u64 = 4;
/// Each that does not pay doubles the allocation until the next try, up to this.
const MAX_REST: usize = 16 * NURSERY;
/// Old objects die too, so what is freed young counts towards the next whole cycle. Once the heap
/// has settled only this part does. Until then, what has been built may be about to be dropped.
const FREED_SHARE: usize = 8;
/// A heap is being built if the rest has grown to this.
const BUILDING_REST: usize = 4 * NURSERY;

#[derive(Clone, Copy)]
pub(super) struct YoungCycle {
    /// The bytes in use at its start, and when marking began.
    used: (usize, usize),
    nursery: usize,
    /// The steps that the interpreter may still run before it is ended.
    steps_left: u64,
    pub work: usize,
}

impl YoungCycle {
    /// What is in use once it is half full.
    pub fn midway(&self) -> usize {
        self.used.0 + self.nursery / 2
    }
}

impl Collector {
    /// For what a whole cycle has found reachable.
    pub(super) fn note_live(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.live_bytes, bytes);
        self.has_settled = self.young_rest == 0 && bytes >= before - before / 4;
    }

    /// Notes steps of the interpreter, and says whether a young cycle has lasted too long.
    #[inline(always)]
    pub fn has_outworn_young(&mut self, steps: u64) -> bool {
        self.young.as_mut().is_some_and(|young| {
            young.steps_left = young.steps_left.saturating_sub(steps);
            young.steps_left == 0 && self.settings.running
        })
    }
}

impl Collection<'_> {
    /// The size of a nursery, if young cycles are worth a try.
    fn nursery(&self) -> Option<usize> {
        let roots =
            self.roots.count()? + self.collector.listed().len() + self.heap.addresses.listed();
        let nursery = roots.saturating_mul(BYTES_PER_ROOT).max(NURSERY);
        (nursery <= self.collector.growth / MIN_NURSERIES).then_some(nursery)
    }

    /// Has the collector called when a whole cycle needs it, or sooner to try a young one.
    pub(super) fn plan_next_step(&mut self) {
        let collector = &mut *self.collector;
        let young = match (collector.phase, collector.growth / MIN_NURSERIES) {
            (Phase::Idle, NURSERY..) => self.heap.pages.used() + collector.young_rest,
            _ => usize::MAX,
        };
        collector.wake_at(collector.due_at.min(young));
    }

    /// While no cycle is under way, starts a young one or puts that off.
    pub(super) fn try_young(&mut self) {
        match self.nursery() {
            Some(nursery) => self.start_young(nursery),
            None => {
                let next_try = self.heap.pages.paced_use().saturating_add(MAX_REST);
                self.collector.wake_at(next_try.min(self.collector.due_at));
            }
        }
    }

    pub(super) fn start_young(&mut self, nursery: usize) {
        let (used, pages) = (self.heap.pages.used(), &mut self.heap.pages);
        self.collector
            .hasten(std::mem::take(&mut pages.pace_offset));
        pages.start_young(self.heap.marker.start_young());
        self.collector.phase = Phase::Young;
        self.collector.young = Some(YoungCycle {
            used: (used, used),
            nursery,
            steps_left: nursery as u64 * STEPS_PER_BYTE,
            work: 0,
        });
        self.collector.wake_at(used + nursery);
    }

    pub(super) fn start_marking_young(&mut self) {
        if let Some(young) = &mut self.collector.young {
            young.used.1 = self.heap.pages.used();
        }
        (self.collector.phase, self.collector.rescans) = (Phase::Mark, 0);
        self.heap.marker.shade_remembered();
    }

    /// Ends a young cycle in one go if it pays, and otherwise goes on in steps.
    pub fn collect_young(&mut self) {
        let Some(young) = self.collector.young else {
            return;
        };
        if self.collector.phase == Phase::Young {
            self.start_marking_young();
            self.mark(young.nursery / BYTES_PER_WORK);
        }
        // What is allocated during a sweep would count as old.
        self.work(match self.collector.phase {
            Phase::Mark => STEP_WORK,
            _ => NURSERY / 8,
        });
        if self.collector.phase == Phase::Idle
            && self.collector.young_rest == 0
            && self.heap.pages.paced_use() < self.collector.due_at
        {
            self.try_young();
        }
    }

    /// For the end of its sweep.
    pub(super) fn end_young(&mut self, young: YoungCycle) {
        let (pages, collector) = (&mut self.heap.pages, &mut *self.collector);
        let ((before, full), used) = (young.used, pages.used());
        let (survived, freed) = (used.saturating_sub(before), full.saturating_sub(used));
        let has_paid = survived <= full.saturating_sub(before) / SURVIVING_SHARE
            && young.work <= young.nursery / BYTES_PER_WORK
            && young.steps_left > 0;
        collector.young_rest = match has_paid {
            true => 0,
            false => (collector.young_rest * 2).clamp(NURSERY, MAX_REST),
        };
        collector.has_settled &= collector.young_rest < BUILDING_REST;
        let counted = match collector.has_settled {
            true => freed / FREED_SHARE,
            false => freed,
        };
        // Tables that have been freed will not fill their room.
        let offset = std::mem::take(&mut pages.pace_offset);
        let unfilled = offset.min(0).unsigned_abs().saturating_sub(freed);
        collector.hasten(offset.max(0) + counted as isize - unfilled as isize);
        let latest = used.saturating_add(self.bounded_growth(usize::MAX));
        self.collector.due_at = self.collector.due_at.min(latest);
        self.plan_next_step();
    }
}
