//! The one kind of collection that a deterministic VM's scripts can notice, and its timetable.
//!
//! There the ordinary cycles take weak tables for strong ones, and keep whatever has a finalizer. So
//! their timing, which depends on the machine, shows in nothing. A *census* falls due by the count of
//! steps, and then goes through its stages in a fixed number of *turns*. How much it does in a turn
//! depends on the machine, but what its [tally](crate::heap::Tally) has at the end of a stage does not.

use super::{Collection, GcSettings};
use crate::heap::ROUNDS;

/// The fewest steps from one census to the next, and so those between two looks at whether one is due.
pub const MIN_INTERVAL: u64 = 1 << 17;
/// The steps between two, for each value that a census goes through.
const STEPS_PER_VALUE: u64 = 4;
/// The steps from one turn to the next. Scripts and images depend on it, so it does not follow `SLICE`.
pub const TURN_STEPS: u64 = 4096;
/// The first round lasts this part of the time since the last one began, and each stage after the
/// rounds this part of that. But no turn of it is expected to take more than so many values.
const STAGE_SHARE: u64 = 4;
const MAX_TURN_VALUES: u64 = 1 << 16;
/// After a long time with none the heap may have any size, so that time counts up to this.
const LONG_PERIOD: u64 = 1 << 23;
/// A census of no more values than this takes one turn.
pub const SMALL_SIZE: u64 = 1 << 15;
/// What a weak entry or an object with a finalizer is taken to keep from the collector, in values.
const VALUES_PER_GROWTH: u64 = 16;
/// The least work of a turn, and the most that a step, a changed object or the heap is expected to make.
const MIN_WORK: usize = 4096;
const WORK_PER_STEP: u64 = 8;
const WORK_PER_CHANGE: usize = 32;
const BYTES_PER_WORK: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Round(u8),
    /// Finds the objects to finalize, and what they need.
    Keeping,
    /// Removes dead keys, while the finalizers run.
    Removing,
}

#[derive(Clone, Copy)]
pub struct Progress {
    pub stage: Stage,
    /// How many turns the stage has left, and how many the first round had.
    pub turns: (u32, u32),
    /// The work of each turn. Only this differs between machines.
    pub work: usize,
}

/// Nothing in this depends on the machine, or on the ordinary cycles.
#[derive(Clone, Copy)]
pub struct Census {
    /// How many values the scripts could reach at the last one.
    pub size: u64,
    /// The step at which that began.
    pub started: u64,
    /// The step of the last turn, of a census or of its finalizers, or of the last look at whether one is due.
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
    /// Of the one under way.
    pub progress: Option<Progress>,
}

impl Stage {
    /// Each round has less to do than the one before, and the last is so short that what follows it is quick.
    fn turns(self, of_first_round: u32) -> u32 {
        match self {
            Stage::Round(0) => of_first_round,
            Stage::Round(round) => {
                let [later, all] = [ROUNDS - 1 - round, ROUNDS - 1].map(u32::from);
                1 << (of_first_round.ilog2() * later / all)
            }
            Stage::Keeping | Stage::Removing => of_first_round.div_ceil(STAGE_SHARE as u32),
        }
    }

    /// The round of the tally.
    pub fn round(self) -> u8 {
        match self {
            Stage::Round(round) => round,
            Stage::Keeping | Stage::Removing => ROUNDS,
        }
    }
}

impl Census {
    pub const VALUE_BYTES: u64 = 16;
    pub const MAX_PATIENCE: u8 = 4;

    pub fn new(settings: GcSettings) -> Census {
        Census {
            size: 1024,
            started: 0,
            time: 0,
            patience: 0,
            credit: 0,
            expects_weak: false,
            exempt: 0,
            settings,
            progress: None,
        }
    }

    fn interval(&self) -> u64 {
        let interval = self.size.saturating_mul(STEPS_PER_VALUE).max(MIN_INTERVAL);
        interval.saturating_mul(1 << self.patience)
    }

    /// `growth` is that of the weak tables and of the objects with finalizers since the last one.
    pub fn is_due(&self, now: u64, growth: u64) -> bool {
        now.saturating_sub(self.started) >= self.interval()
            || growth.saturating_mul(VALUES_PER_GROWTH) >= self.size.max(SMALL_SIZE)
    }

    fn turns_of_first_round(&self, now: u64) -> u32 {
        let longest = self.interval().max(LONG_PERIOD);
        let period = (now.saturating_sub(self.started)).clamp(MIN_INTERVAL, longest);
        let turns = (period / STAGE_SHARE / TURN_STEPS).max(self.size / MAX_TURN_VALUES);
        turns.min(u32::MAX.into()) as u32
    }

    pub fn bytes(&self) -> usize {
        self.size
            .saturating_mul(Census::VALUE_BYTES)
            .min(i32::MAX as u64) as usize
    }

    pub fn stage(&self) -> Option<Stage> {
        self.progress.map(|progress| progress.stage)
    }

    fn note_result(&mut self, size: u64, has_found: bool) {
        self.patience = match has_found {
            true => 0,
            false => (self.patience + 1).min(Census::MAX_PATIENCE),
        };
        (self.size, self.credit) = (size, 0);
    }
}

impl Collection<'_> {
    /// Takes a turn of the census under way, if there is one.
    pub fn take_census_turn(&mut self) {
        let Some(progress) = &mut self.collector.census.progress else {
            return;
        };
        let (turns, work) = (progress.turns.0 as usize, progress.work.max(MIN_WORK));
        progress.turns.0 -= 1;
        if progress.stage == Stage::Removing {
            self.heap.remove_unreached_keys(turns);
        }
        match turns {
            1 => self.end_stage(),
            _ => _ = self.advance_census(work),
        }
    }

    /// Ends any census that is under way, at once.
    pub fn conclude_census(&mut self) {
        while let Some(progress) = &mut self.collector.census.progress {
            progress.turns.0 = 1;
            // With no script running in between, further rounds would find nothing.
            if let Stage::Round(round) = &mut progress.stage {
                *round = ROUNDS - 1;
            }
            self.take_census_turn();
        }
    }

    /// None is under way. A small one ends at once.
    pub fn start_census(&mut self, now: u64) {
        let turns = self.collector.census.turns_of_first_round(now);
        (self.collector.census.started, self.heap.weak_growth) = (now, 0);
        self.heap.start_tally(self.roots.registry());
        self.add_roots_to_tally();
        self.enter_stage(Stage::Round(0), turns, usize::MAX);
        let is_small = loop {
            let is_done = self.advance_census(MIN_WORK / 8);
            let tally = self.heap.tally.get_mut();
            if is_done || !tally.is_counting() || tally.count.values > SMALL_SIZE as i64 {
                break tally.count.values <= SMALL_SIZE as i64;
            }
        };
        if is_small {
            self.conclude_census();
        }
    }

    fn add_roots_to_tally(&mut self) {
        self.roots.add_to_tally(self.heap);
        let tally = self.heap.tally.get_mut();
        (self.collector.waiting()).for_each(|object| tally.add_root(object, true, None));
    }

    /// Paces it for `most_work`, or for the whole heap if that is less. Its last turn does any rest.
    fn enter_stage(&mut self, stage: Stage, turns_of_first_round: u32, most_work: usize) {
        let turns = stage.turns(turns_of_first_round);
        self.collector.census.progress = Some(Progress {
            stage,
            turns: (turns, turns_of_first_round),
            work: most_work.min(self.heap.pages.used() / BYTES_PER_WORK) / turns as usize,
        });
    }

    fn end_stage(&mut self) {
        let Some(Progress { stage, turns, .. }) = self.collector.census.progress else {
            return;
        };
        self.advance_census(usize::MAX);
        match stage {
            Stage::Round(round) => {
                self.heap.start_round(round + 1);
                self.add_roots_to_tally();
                if round + 1 == ROUNDS {
                    self.advance_census(usize::MAX);
                    self.heap.clear_unreached();
                    self.heap.tally.get_mut().start_keeping();
                    self.collector.finalizers.start_sorting();
                    return self.enter_stage(Stage::Keeping, turns.1, usize::MAX);
                }
                let made = u64::from(stage.turns(turns.1)) * TURN_STEPS * WORK_PER_STEP;
                let changed = self.heap.tally.get_mut().changes() * WORK_PER_CHANGE;
                let work =
                    usize::try_from(made).map_or(usize::MAX, |it| it.saturating_add(changed));
                self.enter_stage(Stage::Round(round + 1), turns.1, work);
            }
            Stage::Keeping => {
                let tally = self.heap.tally.get_mut();
                tally.end_keeping();
                let has_found =
                    tally.count.weakly_held > 0 || !self.collector.finalizers.queued.is_empty();
                (self.collector.census).note_result(tally.count.values.max(0) as u64, has_found);
                self.enter_stage(Stage::Removing, turns.1, 0);
            }
            Stage::Removing => self.collector.census.progress = None,
        }
    }

    /// Does about `work` of what no script can notice, and says whether the stage has no more of that.
    pub fn advance_census(&mut self, mut work: usize) -> bool {
        loop {
            let Some(left) = self.heap.tally.borrow_mut().advance(self.heap, work) else {
                return false;
            };
            let tally = self.heap.tally.get_mut();
            match self.collector.finalizers.sort_some(tally) {
                Some(done) => work = left.saturating_sub(done),
                None => break,
            }
        }
        // What only finalizers need may have weak tables too.
        if self.collector.census.stage() == Some(Stage::Keeping) {
            self.heap.clear_unreached();
        }
        true
    }
}
