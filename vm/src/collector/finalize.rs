//! Finalizers. They run between instructions, never inside an allocation.

use crate::error::{Error, ErrorKind, Result};
use crate::raw::{FrameKind, Packed};
use crate::state::State;
use crate::table::Event;

/// What listing, resurrecting and calling cost for one object.
const FINALIZER_STEPS: usize = 16;

/// Sets whether the object is listed as finalizable, and returns whether it was.
fn replace_listed(object: Packed, listed: bool) -> bool {
    match (object.as_table(), object.as_userdata()) {
        (Some(table), _) => table.replace_finalizable(listed),
        (_, Some(userdata)) => userdata.finalizable.replace(listed),
        _ => true,
    }
}

impl State {
    /// Lists an object that has been given a metatable with `__gc`.
    pub fn register_finalizer(&mut self, object: Packed) {
        if !self.collector.is_closing && !replace_listed(object, true) {
            self.collector.finalizable.push(object);
            self.count_listed();
        }
    }

    /// Listing cannot fail, so it takes what room there is, and the next allocation fails instead.
    fn count_listed(&mut self) {
        let collector = &mut self.collector;
        let listed = collector.finalizable.len() + collector.to_finalize.len();
        let bytes = (listed * 2 * size_of::<Packed>()).min(collector.listing.ceiling());
        _ = collector.listing.resize(bytes);
    }

    /// Queues the unreachable objects that have finalizers, newest first, and resurrects them.
    pub(super) fn find_finalizable(&mut self) {
        let marker = &mut self.heap.marker;
        let lost: Vec<Packed> = self
            .collector
            .finalizable
            .extract_if(.., |object| marker.is_unmarked(*object))
            .collect();
        for &object in lost.iter().rev() {
            marker.shade(object);
            self.collector.to_finalize.push_back(object);
        }
        if !self.collector.to_finalize.is_empty() {
            self.budget.end_slice();
        }
    }

    /// Runs the queued finalizers. Their errors become warnings, unless they end the script.
    pub fn run_finalizers(&mut self) -> Result<()> {
        if self.collector.to_finalize.is_empty() {
            return Ok(());
        }
        let outer = self.budget.narrow(self.collector.finalizer_steps);
        let outcome = self.finalize_queued();
        self.budget.widen(outer);
        self.count_listed();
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
        self.warn(&[b"error in __gc (", error.message(), b")"].concat());
    }

    fn finalize_queued(&mut self) -> Result<()> {
        if self.collector.in_finalizer || !self.has_room_for_finalizer() {
            return Ok(());
        }
        // A finalizer may make more garbage to finalize, which then waits for the next turn.
        for _ in 0..self.collector.to_finalize.len() {
            let Some(object) = self.collector.to_finalize.pop_front() else {
                break;
            };
            replace_listed(object, false);
            let Some(finalizer) = self.metamethod(object, Event::Gc) else {
                continue;
            };
            self.budget.spend(FINALIZER_STEPS);
            self.collector.in_finalizer = true;
            let was_in_hook = self.thread.in_hook.replace(true);
            self.thread.refresh_hooked();
            let outcome = self.call_from_host(FrameKind::Finalizer, finalizer, &[object], |_| ());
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
        self.collector.is_closing = true;
        self.collector
            .to_finalize
            .extend(self.collector.finalizable.drain(..).rev());
        self.budget.narrow(self.collector.finalizer_steps);
        let outcome = self.finalize_queued();
        // One that exits or spends the step budget must not keep the others from closing files.
        while self.finalize_queued().is_err() {}
        outcome
    }
}
