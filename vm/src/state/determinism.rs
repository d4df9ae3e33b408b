//! What a deterministic VM does in its own way, and when it takes a [census](Census).

use super::{SLICE, State};
use crate::collector::Census;
use crate::heap::Event;
use crate::maths::Maths;
use crate::object::ClassId;
use crate::steps::{self, Intrinsic};

/// What one `collectgarbage "step"` pays for, in values.
const STEP_VALUES: u64 = 4096;

impl State {
    /// For a VM that has run nothing yet.
    pub fn make_deterministic(&mut self) {
        self.heap.maths = Maths::Portable;
        self.heap.marker.ignores_weakness = true;
    }

    /// Says that the objects with finalizers so far are the libraries' own.
    pub fn exempt_finalizers(&mut self) {
        self.collector.census.exempt = self.collector.listed().len() as u64;
        self.plan_census();
    }

    /// The last step before the next is due, or the next turn of the finalizers that the last has
    /// queued. A program without weak tables and finalizers needs none.
    fn census_due(&self) -> Option<u64> {
        let census = &self.collector.census;
        let finalizable = self.collector.listed().len() + self.collector.queued();
        let is_needed = census.expects_weak || finalizable as u64 > census.exempt;
        let interval = match self.collector.queued() {
            0 => census.interval(),
            _ => SLICE,
        };
        (self.heap.is_deterministic() && is_needed && census.settings.running)
            .then(|| census.time.saturating_add(interval))
    }

    /// Sets when the run loop is next to call [`State::attend_to_census`].
    pub fn plan_census(&mut self) {
        let next_slice = (self.budget.now() + 1).next_multiple_of(SLICE);
        let lead = match self.collector.queued() {
            0 => self.collector.census.lead(),
            _ => 0,
        };
        let time = self.census_due().map_or(u64::MAX, |due| {
            due.saturating_sub(lead).max(next_slice).min(due)
        });
        if std::mem::replace(&mut self.budget.census_time, time) != time {
            self.budget.end_slice();
        }
    }

    /// Takes a census if one is due, and says whether finalizers have their turn. Shortly before a
    /// census it gets the ordinary cycle out of the way.
    pub fn attend_to_census(&mut self) -> bool {
        let is_due = self.census_due().is_some_and(|due| self.budget.now() > due);
        match (is_due, self.collector.queued()) {
            (true, 0) => self.take_census(),
            (true, _) => self.collector.census.time = self.budget.now(),
            (false, _) => self.collecting(|collection| collection.make_way_for_census()),
        }
        self.plan_census();
        is_due
    }

    /// A weak table may have been made, or else an object has been given a finalizer.
    pub fn expect_census(&mut self, is_weak: bool) {
        if self.heap.is_deterministic() {
            self.collector.census.expects_weak |= is_weak;
            self.collector.census.patience = 0;
            self.plan_census();
        }
    }

    /// What scripts may do is known from their code, since `setmetatable` does not always come here.
    pub(super) fn watch_for_weakness(&mut self, class: ClassId) {
        let native = self.thread.stack.frame().callee().value().as_native();
        if self.heap.metamethod(class, Event::Mode).is_some()
            && native.is_none_or(|it| it.intrinsic != Some(Intrinsic::SetMetatable))
        {
            self.expect_census(true);
        }
    }

    fn take_census(&mut self) {
        // A reload holds objects for its undoing, and no finalizer may run inside another.
        if self.host.journal.is_none() && !self.collector.in_finalizer {
            let (size, has_found) = self.collecting(|collection| collection.take_census());
            let census = &mut self.collector.census;
            census.patience = match has_found {
                true => 0,
                false => (census.patience + 1).min(Census::MAX_PATIENCE),
            };
            (census.size, census.credit) = (size, 0);
        }
        self.collector.census.time = self.budget.now();
        self.plan_census();
    }

    /// A full collection that a script or the host has asked for.
    pub fn collect_on_request(&mut self) {
        if !self.heap.is_deterministic() {
            return self.collect();
        }
        self.take_census();
        self.collecting(|collection| collection.finish_thoroughly());
        self.charge_script(steps::collection(self.collector.census.bytes()));
    }

    /// Pays towards a census, and takes one once that is paid for.
    pub(super) fn step_towards_census(&mut self, bytes: usize) -> bool {
        let census = &mut self.collector.census;
        let bytes = bytes.min(i32::MAX as usize) as u64;
        census.credit = census
            .credit
            .saturating_add(STEP_VALUES.max(bytes / Census::VALUE_BYTES));
        let is_paid = census.credit >= census.size;
        if is_paid {
            self.collect_on_request();
        }
        is_paid
    }
}
