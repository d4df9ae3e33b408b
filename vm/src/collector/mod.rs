//! The incremental mark-and-sweep collector: its phases and its pace.
//!
//! A cycle flips the meaning of the mark, which unmarks everything at once. It then marks in steps,
//! finishes marking in one go, and removes dead weak keys and sweeps in steps. Steps are paid for by
//! allocation. A large heap has [young] cycles in between.

mod census;
mod finalizable;
mod trace;
mod young;

pub use self::census::{Census, MIN_INTERVAL, Progress, SMALL_SIZE, Stage, TURN_STEPS};
pub use self::finalizable::FinalizerLists;
use self::young::YoungCycle;
use crate::heap::Heap;
use crate::object::{Allocator, Gc, Loan, Table, Userdata};

/// How much allocation one step pays for.
const STEP_BYTES: usize = 16 << 10;
/// The work, in values visited or cells swept, of one step at the default multiplier.
const STEP_WORK: usize = 6 << 10;
/// How many parts a step is cut into when the host gives a time budget.
const SMALL_STEPS: usize = 8;
/// A large allocation pays at this lower rate, which keeps its pause short and still ends a cycle
/// before the heap has doubled.
const BULK_BYTES_PER_STEP: usize = 8 * STEP_BYTES;
/// Small heaps grow by at least this much between cycles.
const MIN_GROWTH: usize = 256 << 10;
/// A heap grows by at least this part between cycles, whatever the settings and the memory limit.
/// That bounds the collector's work for each byte that is allocated.
const MIN_GROWTH_SHARE: usize = 8;
/// How often the last marking step may find too much to do, and go back to stepping.
const MAX_RESCANS: u32 = 16;
/// Spare blocks are given back once in so many cycles, since what one leaves over the next may need.
const CYCLES_FOR_SPARE_BLOCKS: u64 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    /// A young cycle waits for its nursery to fill.
    Young,
    Mark,
    /// Dead objects are still there, so that weak tables can tell which of their keys are.
    Clear,
    Sweep,
}

pub struct Collector {
    /// A step is due when more than this is in use.
    threshold: usize,
    /// A host's spare time starts the next cycle once this much is in use.
    early_start: usize,
    phase: Phase,
    settings: GcSettings,
    stress: bool,
    rescans: u32,
    cycles: usize,
    /// The cycle is a full collection.
    is_thorough: bool,
    /// About the bytes that the last cycle found reachable, without what only finalizers need.
    live_bytes: usize,
    /// When the next step of a whole cycle is due, also while the collector is stopped.
    due_at: usize,
    /// What may be allocated from one whole cycle to the next.
    growth: usize,
    /// The cycle under way, if it is a young one.
    young: Option<YoungCycle>,
    /// What is allocated from the end of a cycle until a young one starts.
    young_rest: usize,
    /// At the last whole cycle young ones were paying and the heap had not shrunk, nor has it been
    /// built up since.
    has_settled: bool,

    finalizers: FinalizerLists,
    /// Counts those lists against the limit, since they can be half the size of the heap.
    listing: Loan,
    pub in_finalizer: bool,
    /// The steps that the finalizers of one turn share.
    pub finalizer_steps: u64,
    is_closing: bool,
    pub census: Census,
}

impl Collector {
    pub fn new(allocator: &Allocator) -> Collector {
        let settings = GcSettings {
            running: true,
            generational: false,
            pause: 200,
            step_multiplier: 100,
        };
        Collector {
            threshold: MIN_GROWTH,
            early_start: MIN_GROWTH / 2,
            phase: Phase::Idle,
            settings,
            stress: false,
            rescans: 0,
            cycles: 0,
            is_thorough: false,
            live_bytes: 0,
            due_at: MIN_GROWTH,
            growth: MIN_GROWTH,
            young: None,
            young_rest: 0,
            has_settled: false,
            finalizers: FinalizerLists::default(),
            listing: Loan::new(allocator),
            in_finalizer: false,
            finalizer_steps: u64::MAX,
            is_closing: false,
            census: Census::new(settings),
        }
    }

    #[inline(always)]
    pub fn is_due(&self, heap: &Heap) -> bool {
        heap.pages.paced_use() > self.threshold
    }

    /// Has allocation call the collector once more than this is in use, unless it is stopped.
    fn wake_at(&mut self, used: usize) {
        self.threshold = match (self.settings.running, self.stress) {
            (false, _) => usize::MAX,
            (true, true) => 0,
            (true, false) => used,
        };
    }

    /// Brings the next whole cycle nearer, as if so much had been allocated.
    fn hasten(&mut self, bytes: isize) {
        self.due_at = self.due_at.saturating_add_signed(-bytes);
        self.early_start = self.early_start.saturating_add_signed(-bytes);
    }

    /// Whether marking has found the object dead, so that what it refers to may be gone.
    pub fn has_condemned(
        &self,
        heap: &Heap,
        object: crate::object::Gc<crate::object::Header>,
    ) -> bool {
        matches!(self.phase, Phase::Clear | Phase::Sweep) && !object.has_colour(heap.marker.current)
    }

    pub fn settings(&self) -> GcSettings {
        self.settings
    }

    /// Has the host's settings outlast a restore.
    pub fn keep_settings(&mut self, settings: GcSettings) {
        if std::mem::replace(&mut self.settings, settings).running != settings.running {
            self.threshold = if settings.running {
                self.due_at
            } else {
                usize::MAX
            };
        }
    }
}

/// The settings that `collectgarbage` changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GcSettings {
    pub running: bool,
    /// Only remembered: the collector chooses its own kind of cycle.
    pub generational: bool,
    /// A cycle starts when the heap is this many percent of what the last one left.
    pub pause: u32,
    /// The work of a step, in percent of the default.
    pub step_multiplier: u32,
}

/// What refers to objects from outside the heap.
pub trait Roots {
    fn mark(&mut self, heap: &mut Heap);
    /// About how many things each cycle goes through for them. `None` if that is the whole heap.
    fn count(&self) -> Option<usize>;
    /// Gives a round of a census its roots.
    fn add_to_tally(&mut self, heap: &mut Heap);
    fn registry(&self) -> Gc<Table>;

    /// Marks what the host's data in a userdata refers to.
    fn mark_held(&mut self, heap: &mut Heap, userdata: Gc<Userdata>);

    /// Drops the host's data in unmarked userdata, and marks what outlives it.
    fn release_holders(&mut self, heap: &mut Heap);

    /// All that is alive has `mark`, and the rest has yet to be freed. After a young cycle old
    /// garbage has it too.
    fn marking_has_ended(&mut self, heap: &Heap, mark: u8, is_young: bool);
}

/// The collector at work.
pub struct Collection<'a> {
    pub collector: &'a mut Collector,
    pub heap: &'a mut Heap,
    pub roots: &'a mut dyn Roots,
}

impl Collection<'_> {
    /// Works as if `bytes` more had been allocated, or without any does at least one step. That also pays
    /// for all allocation while it was stopped. Says whether a cycle ended, and how much work it did at most.
    pub fn step(&mut self, bytes: usize) -> (bool, usize) {
        let (pages, collector) = (&self.heap.pages, &mut *self.collector);
        let (used, most) = (pages.paced_use().saturating_add(bytes), pages.used() / 4);
        if bytes > 0 && used <= collector.due_at && !collector.stress {
            collector.due_at -= bytes;
            if collector.settings.running {
                collector.threshold = collector.threshold.min(collector.due_at);
            }
            return (false, 0);
        }
        let work = self.step_work(used.saturating_sub(self.collector.due_at) / STEP_BYTES + 1);
        if self.collector.young.is_some() {
            self.work(work);
        }
        let ended = self.collector.young.is_none() && self.work(work);
        (ended, work.min(most))
    }

    pub fn pay_for_allocation(&mut self) {
        if self.collector.stress {
            // Leaving the next cycle marked but unfinished also puts every barrier to the test.
            self.finish_cycle();
            self.work(usize::MAX);
            // No loop keeps in step with this choice.
            if self.collector.cycles.count_ones().is_multiple_of(2) {
                return self.start_young(STEP_BYTES);
            }
            self.start_cycle();
            self.propagate(usize::MAX);
            return;
        }
        match self.collector.phase {
            Phase::Idle if self.heap.pages.paced_use() < self.collector.due_at => {
                return self.try_young();
            }
            Phase::Young => return self.collect_young(),
            _ => {}
        }

        let debt = self
            .heap
            .pages
            .paced_use()
            .min(self.heap.pages.used())
            .saturating_sub(self.collector.threshold);
        // A cycle has to end before the memory limit is reached.
        let urgency = self.collector.live_bytes / 2 / self.heap.allocator().headroom().max(1);
        // Marking has to gain on the threads that keep running.
        let haste = if self.collector.phase == Phase::Mark {
            self.collector.rescans as usize / 4
        } else {
            0
        };
        self.work(
            self.step_work(debt / BULK_BYTES_PER_STEP + 1 + haste + urgency.min(MIN_GROWTH_SHARE)),
        );
    }

    fn step_work(&self, steps: usize) -> usize {
        let multiplier = self.collector.settings.step_multiplier.max(10) as usize;
        (STEP_WORK / 100)
            .saturating_mul(multiplier)
            .saturating_mul(steps)
    }

    /// Works in small steps while `has_time` allows and there is work worth doing, and says whether
    /// a cycle ended. The work is credited, so that allocation soon after pays for less.
    pub fn collect_while(&mut self, mut has_time: impl FnMut() -> bool) -> bool {
        while self.collector.census.progress.is_some()
            && has_time()
            && !self.advance_census(STEP_WORK / SMALL_STEPS)
        {}
        let unspent = match self.is_between_cycles() {
            true => 0,
            false => (self.collector.threshold).saturating_sub(self.heap.pages.used()),
        };
        let (mut steps, mut ended) = (0, false);
        while !ended && self.is_worth_spare_time() && has_time() {
            ended = self.work(STEP_WORK / SMALL_STEPS);
            steps += 1;
        }
        if steps > 0 && !self.is_between_cycles() {
            let credit = (steps * STEP_BYTES / SMALL_STEPS)
                .saturating_add(unspent.saturating_sub(STEP_BYTES));
            let credit = credit
                .min(self.heap.pages.used() / 2)
                .min(self.heap.allocator().headroom() / 2);
            self.collector.threshold = self.collector.threshold.saturating_add(credit);
        }
        ended
    }

    fn is_between_cycles(&self) -> bool {
        matches!(self.collector.phase, Phase::Idle | Phase::Young)
    }

    fn is_worth_spare_time(&self) -> bool {
        let midway = self.collector.young.map_or(usize::MAX, |it| it.midway());
        !self.is_between_cycles()
            || self.heap.pages.used() >= self.collector.early_start.min(midway)
    }

    /// Frees everything that is unreachable now.
    pub fn collect(&mut self) {
        self.finish_cycle();
        self.collector.is_thorough = true;
        self.work(usize::MAX);
        self.collector.is_thorough = false;
        self.finish_thoroughly();
    }

    /// Ends the cycle, and gives back all the memory that it can.
    pub fn finish_thoroughly(&mut self) {
        self.finish_cycle();
        self.heap.indexes.strings.shrink_all();
        self.heap.pages.release_spare(0, usize::MAX);
        self.heap.allocator().release_spare();

        self.schedule();
    }

    pub fn finish_cycle(&mut self) {
        if self.collector.phase != Phase::Idle {
            self.work(usize::MAX);
        }
    }

    /// Does about `work`, but stops at the end of a cycle, and says whether a whole one has ended.
    fn work(&mut self, mut work: usize) -> bool {
        match self.collector.phase {
            Phase::Idle => self.start_cycle(),
            Phase::Young => self.start_marking_young(),
            _ => {}
        }
        work = self.mark(work);
        if self.collector.phase == Phase::Clear
            && let Some(left) = self.heap.remove_dead_keys(work)
            && let Some(left) = self.heap.marker.forget_removed_keys(left)
        {
            self.heap.pages.start_sweep(self.heap.marker.current);
            (self.collector.phase, work) = (Phase::Sweep, left);
        }
        let ended = self.collector.phase == Phase::Sweep
            && self.heap.pages.sweep(work, &mut self.heap.indexes);
        if ended {
            self.collector.phase = Phase::Idle;
            debug_assert!(
                !self.collector.stress || self.heap.pages.is_all_swept(),
                "a young object is in an old page"
            );
            if let Some(young) = self.collector.young.take() {
                self.end_young(young);
                return false;
            }
            self.collector.cycles += 1;
            self.heap.indexes.strings.shrink_some(self.collector.cycles);
            self.heap.indexes.classes.shrink();
        }
        self.schedule();
        // Pages that the next cycle will fill again are worth keeping.
        self.heap
            .pages
            .release_spare(self.heap.pages.used().max(MIN_GROWTH * 2), 64);
        ended
    }

    /// Marks until that has ended or `work` is done, and returns what is left of it.
    fn mark(&mut self, budget: usize) -> usize {
        let mut work = budget;
        while self.collector.phase == Phase::Mark && work > 0 {
            work = self.propagate(work);
            if work > 0 {
                self.rescan();
                self.collector.rescans += 1;
                work = self
                    .propagate(if self.collector.rescans > MAX_RESCANS {
                        usize::MAX
                    } else {
                        work
                    })
                    .min(work);
                if !self.heap.marker.has_work() && self.has_shaded_lists() {
                    self.finish_marking();
                }
            }
        }
        self.note_young_work(budget - work);
        work
    }

    fn note_young_work(&mut self, work: usize) {
        if let Some(young) = &mut self.collector.young {
            young.work = young.work.saturating_add(work);
        }
    }

    fn start_cycle(&mut self) {
        (self.collector.phase, self.collector.rescans) = (Phase::Mark, 0);
        self.heap.marker.start();
        self.heap.tally.get_mut().forget_shading();
        self.collector.finalizers.forget_shading();
        self.mark_roots();
    }

    /// Runs once everything strongly reachable is marked, with no script running since.
    fn finish_marking(&mut self) {
        // Values are cleared before finalizers resurrect anything, and keys after.
        let mut cleared = self.heap.marker.clear_weak_values();
        let is_young = self.collector.young.is_some();
        if !is_young {
            self.collector.note_live(self.heap.marker.live_bytes);
        }
        if !self.heap.is_deterministic() {
            self.collector.find_finalizable(&self.heap.marker);
        }
        self.propagate(usize::MAX);
        self.roots.release_holders(self.heap);
        self.propagate(usize::MAX);
        cleared.append(&mut self.heap.marker.clear_weak_values());
        self.heap.marker.condemn_weak_keys();
        let mark = self.heap.marker.finish();
        self.heap.markings += 1;
        self.heap.inherited.clear();
        if self.heap.markings.is_multiple_of(CYCLES_FOR_SPARE_BLOCKS) {
            self.heap.allocator().release_spare();
        }
        let swept =
            self.heap.layouts.sweep(mark, is_young) + self.heap.selectors.sweep(mark, is_young);
        self.note_young_work(swept);
        self.heap.addresses.sweep(mark);
        for table in cleared {
            self.heap.after_clearing(table, self.collector.is_thorough);
        }
        self.heap.pages.set_new_mark(mark);
        self.roots.marking_has_ended(self.heap, mark, is_young);
        self.collector.phase = Phase::Clear;
    }

    /// Near the memory limit, cycles come sooner rather than as emergencies.
    fn bounded_growth(&self, wanted: usize) -> usize {
        let allowed = (self.heap.allocator().headroom() / 2).max(STEP_BYTES);
        (wanted.min(allowed)).max(self.heap.pages.used() / MIN_GROWTH_SHARE)
    }

    /// Sets when the next step is due.
    pub fn schedule(&mut self) {
        let (used, collector) = (self.heap.pages.used(), &mut *self.collector);
        if collector.young.is_some() {
            return collector.wake_at(self.heap.pages.paced_use().saturating_add(STEP_BYTES));
        }
        let wanted = (collector.live_bytes / 100)
            .saturating_mul(collector.settings.pause.clamp(100, 1000) as usize - 100);
        let mut growth = STEP_BYTES;
        if collector.phase == Phase::Idle {
            growth = self.bounded_growth(wanted.max(MIN_GROWTH));
            self.collector.growth = growth;
        }
        let collector = &mut *self.collector;
        collector.due_at = used.saturating_add(growth);
        collector.early_start = used.saturating_add(growth / 2);
        self.heap.pages.pace_offset = 0;
        self.plan_next_step();
    }

    pub fn set_settings(&mut self, settings: GcSettings) {
        let was_running = std::mem::replace(&mut self.collector.settings, settings).running;
        if was_running != settings.running {
            self.schedule();
        }
    }

    pub fn set_stress(&mut self, on: bool) {
        (self.collector.stress, self.heap.pages.one_at_a_time) = (on, on);
        if on {
            self.collect();
        }
    }
}
