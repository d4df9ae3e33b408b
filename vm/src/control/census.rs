//! The turns of a census, and the steps of collection that a script or the host asks for.

use crate::collector::{Census, SMALL_SIZE, Stage};
use crate::state::State;

/// What one `collectgarbage "step"` pays for, in values.
const STEP_VALUES: u64 = 4096;

impl State {
    /// For the run loop, once the time that has been planned has come.
    pub fn attend_to_census(&mut self) {
        let census = &self.collector.census;
        self.take_census_turn(census.is_due(self.budget.now(), self.heap.weak_growth));
    }

    /// Says whether that has ended a census. None starts while finalizers wait.
    fn take_census_turn(&mut self, may_start: bool) -> bool {
        let (is_under_way, now) = (self.collector.census.progress.is_some(), self.budget.now());
        let starts = may_start && !is_under_way && self.collector.queued() == 0;
        let has_turn = (is_under_way || starts) && self.may_take_census();
        if has_turn {
            self.collecting(|collection| match starts {
                true => collection.start_census(now),
                false => collection.take_census_turn(),
            });
        }
        self.collector.census.time = self.budget.now();
        self.plan_census();
        let stage = self.collector.census.stage();
        if matches!(stage, Some(Stage::Round(_))) {
            self.watch_machine_code();
        }
        has_turn && stage.is_none()
    }

    /// Collects as much as allocating `bytes` would, and says whether a cycle ended.
    pub fn collect_step(&mut self, bytes: usize) -> bool {
        if self.heap.is_deterministic() {
            return self.step_towards_census(bytes);
        }
        let (ended, work) = self.collecting(|collection| collection.step(bytes));
        self.charge_script(work / 4);
        ended
    }

    /// Pays towards a census of a small heap, or takes turns of a large one. Says whether one has ended.
    fn step_towards_census(&mut self, bytes: usize) -> bool {
        let asked = bytes.min(i32::MAX as usize) as u64 / Census::VALUE_BYTES;
        let (values, census) = (asked.max(STEP_VALUES), &mut self.collector.census);
        census.credit = census.credit.saturating_add(values);
        let is_small = census.size <= SMALL_SIZE && census.progress.is_none();
        if asked >= census.size {
            self.collect_on_request();
            return true;
        } else if is_small && census.credit < census.size {
            return false;
        }
        self.charge_script(values as usize);
        (0..values / STEP_VALUES).any(|_| self.take_census_turn(true))
    }
}
