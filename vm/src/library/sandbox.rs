//! What a sandbox needs of the VM.

use std::marker::PhantomData;

use easy_ext::ext;

use crate::api::{Reservation, Scope, Value};
use crate::error::Result;
use crate::object::Loan;

#[ext(Sandboxing)]
pub impl<'s> Scope<'s> {
    /// For testing: after `successes` more requests for memory, `failures` are refused.
    /// Returns how many refusals were left of the plan before.
    fn fail_allocations(&self, successes: usize, failures: usize) -> usize {
        self.state()
            .heap
            .allocator()
            .plan_failures(successes, failures)
    }

    /// Limits the steps of the finalizers that run at one time, whatever is running then.
    fn set_finalizer_budget(&self, steps: u64) {
        self.state().collector.finalizer_steps = steps;
    }

    /// Counts `bytes` of working memory against the limit, until the result is dropped.
    fn reserve_memory(&self, bytes: usize) -> Result<Reservation<'s>> {
        let loan = Loan::new(self.state().heap.allocator());
        let mut reservation = Reservation(loan, PhantomData);
        reservation.add(self, bytes).map(|()| reservation)
    }

    /// The value, once it has been paid for that a string may be read as a number.
    #[inline(always)]
    fn charged(&self, value: Value<'s>) -> Result<Value<'s>> {
        self.charged(value)
    }

    /// The metatables that whole types share, such as that of strings.
    fn type_metatables(&self) -> Vec<Value<'s>> {
        let classes = self.state().type_classes;
        let metatable = |class| self.state().heap.indexes.classes.metatable(class);
        classes
            .into_iter()
            .filter_map(metatable)
            .map(|table| self.root(table.into()))
            .collect()
    }
}
