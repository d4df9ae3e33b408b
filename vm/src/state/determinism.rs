//! What a deterministic VM does in its own way, and when it takes a [census](crate::collector::Census).

use super::State;
use crate::collector::{MIN_INTERVAL, TURN_STEPS};
use crate::heap::Event;
use crate::maths::Maths;
use crate::object::ClassId;
use crate::steps::{self, Intrinsic};

impl State {
    /// For a VM that has run nothing yet.
    pub fn make_deterministic(&mut self) {
        self.heap.maths = Maths::Portable;
        self.host.handles.finds_no_holders = true;
    }

    /// Says that the objects with finalizers so far are the libraries' own.
    pub fn exempt_finalizers(&mut self) {
        self.collector.census.exempt = self.collector.listed().len() as u64;
        self.plan_census();
    }

    /// The last step before the next turn is due, of a census or of the finalizers that it has queued, or
    /// else the next look at whether to start one. A program without weak tables and finalizers needs none.
    fn census_due(&self) -> Option<u64> {
        let census = &self.collector.census;
        let is_busy = census.progress.is_some() || self.collector.queued() > 0;
        let is_needed = census.expects_weak || self.collector.listed().len() as u64 > census.exempt;
        let interval = if is_busy { TURN_STEPS } else { MIN_INTERVAL };
        (self.heap.is_deterministic() && (is_busy || is_needed) && census.settings.running)
            .then(|| census.time.saturating_add(interval))
    }

    /// Sets when the run loop is to stop for the next turn.
    pub fn plan_census(&mut self) {
        let time = self.census_due().unwrap_or(u64::MAX);
        if std::mem::replace(&mut self.budget.census_time, time) != time {
            self.budget.end_slice();
        }
    }

    /// A weak table may have been made, or else an object has been given a finalizer.
    pub fn expect_census(&mut self, is_weak: bool) {
        if self.heap.is_deterministic() {
            self.collector.census.expects_weak |= is_weak;
            self.collector.census.patience = 0;
            self.heap.weak_growth = self.heap.weak_growth.saturating_add(1);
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

    /// A reload holds objects for its undoing, and no finalizer may run inside another.
    pub fn may_take_census(&self) -> bool {
        self.host.journal.is_none() && !self.collector.in_finalizer
    }

    /// Ends any census that is under way, for changes that it could not follow.
    pub fn conclude_census(&mut self) {
        if self.collector.census.progress.is_some() {
            self.collecting(|collection| collection.conclude_census());
            self.plan_census();
        }
    }

    /// Does all of the current stage that no script can notice.
    pub fn catch_up_with_census(&mut self) {
        self.with_collection(|collection| collection.advance_census(usize::MAX));
    }

    /// A full collection that a script or the host has asked for.
    pub fn collect_on_request(&mut self) {
        if !self.heap.is_deterministic() {
            return self.collect();
        }
        let (may_take_census, now) = (self.may_take_census(), self.budget.now());
        self.collecting(|collection| {
            if may_take_census {
                collection.conclude_census();
                collection.start_census(now);
                collection.conclude_census();
            }
            collection.finish_cycle();
        });
        self.host.handles.finds_no_holders = false;
        self.collecting(|collection| collection.collect());
        self.host.handles.finds_no_holders = true;
        self.collector.census.time = self.budget.now();
        self.plan_census();
        self.charge_script(steps::collection(self.collector.census.bytes()));
    }
}
