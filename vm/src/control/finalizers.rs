//! Finalizers. They run between instructions, never inside an allocation.

use crate::collector::Stage;
use crate::error::{Error, ErrorKind, Result};
use crate::heap::Event;
use crate::state::State;

/// More than the objects that a slice of steps can give finalizers to, so that the queue shrinks.
const TURN: usize = 1024;
/// A long queue gets this part of its length, since a host can fill it with few steps.
const TURN_SHARE: usize = 256;

impl State {
    /// Runs the queued finalizers. Their errors become warnings, unless they end the script.
    pub fn run_finalizers(&mut self) -> Result<()> {
        self.run_first_finalizers(usize::MAX)
    }

    /// The same for as many as make a short pause.
    pub fn run_turn_of_finalizers(&mut self) -> Result<()> {
        self.run_first_finalizers(TURN.max(self.collector.queued() / TURN_SHARE))
    }

    fn run_first_finalizers(&mut self, most: usize) -> Result<()> {
        // They wait for a reload to end, since its failure would undo what they did.
        if self.collector.queued() == 0
            || self.host.journal.is_some()
            || self.collector.in_finalizer
        {
            return Ok(());
        }
        let steps = self.collector.finalizer_steps;
        let outer = self.budget.narrow(steps);
        self.tenants.finalizers_end = self.budget.after(steps);
        let outcome = self.finalize_queued(most);
        let refund = std::mem::take(&mut self.tenants.refund);
        self.budget.widen(outer.saturating_add(refund));
        self.tenants.outer_limit = self
            .tenants
            .outer_limit
            .map(|limit| limit.saturating_add(refund));
        self.collector.count_listed();
        match outcome {
            // Running out of their own steps is no fault of the script that happens to be running.
            Err(error) if error.kind() == ErrorKind::StepLimit && !self.budget.is_spent() => {
                self.warn_of_finalizer(&error);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn warn_of_finalizer(&mut self, error: &Error) {
        self.warn(&[b"error in ", b"__gc", b" (", error.message(), b")"]);
    }

    fn finalize_queued(&mut self, most: usize) -> Result<()> {
        if self.collector.in_finalizer || !self.has_room_for_finalizer() {
            return Ok(());
        }
        // A finalizer may make more garbage to finalize, which then waits for the next turn.
        for _ in 0..self.collector.queued().min(most) {
            let Some(object) = self.collector.next_to_finalize() else {
                break;
            };

            let Some(finalizer) = self.metamethod(object, Event::Gc) else {
                continue;
            };
            self.budget.spend(crate::steps::FINALIZER);
            self.collector.in_finalizer = true;
            self.stop_pacing();
            let was_in_hook = self.thread.in_hook.replace(true);
            self.thread.refresh_hooked();
            let outcome = self.run_finalizer(finalizer, object);
            self.thread.in_hook.set(was_in_hook);
            self.thread.refresh_hooked();
            self.collector.in_finalizer = false;
            match outcome {
                Err(error) if !error.is_catchable() => return Err(error),
                Err(error) => self.warn_of_finalizer(&error),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Runs every finalizer, as the VM closes. Gives the first error that no script can catch.
    pub fn finalize_all(&mut self) -> Result<()> {
        if self.collector.census.stage() == Some(Stage::Keeping) {
            self.conclude_census();
        }
        self.collector.close();
        let steps = self.collector.finalizer_steps;
        self.budget.narrow(steps);
        let outcome = self.finalize_queued(usize::MAX);
        // One that exits or spends the step budget must not keep the others from closing files.
        while self.finalize_queued(usize::MAX).is_err() {}
        outcome
    }
}
