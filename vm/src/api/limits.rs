//! Budgets for one call, and what a sandbox needs of the VM.

use std::marker::PhantomData;

use perilune_bytecode::number;

use super::{Scope, Value};
use crate::error::Result;
use crate::object::{Loan, OutOfMemory};

/// Lifts a call's budget, also when the call panics.
struct Narrowed<'a, 's> {
    cx: &'a Scope<'s>,
    outer: u64,
}

impl Drop for Narrowed<'_, '_> {
    fn drop(&mut self) {
        self.cx.state().budget.widen(self.outer);
    }
}

/// Working memory that counts against the limit until this is dropped.
pub struct Reservation<'s>(pub(crate) Loan, pub(crate) PhantomData<&'s ()>);

impl Reservation<'_> {
    /// Counts `bytes` more, after a collection if it takes one to make room.
    pub fn add(&mut self, cx: &Scope, bytes: usize) -> Result<()> {
        cx.state().make_room(bytes);
        let total = self.0.bytes().checked_add(bytes).ok_or(OutOfMemory)?;
        Ok(self.0.resize(total)?)
    }
}

impl<'s> Scope<'s> {
    /// Lets the scripts that `body` calls take `steps` steps in all. After that they fail with
    /// [`ErrorKind::StepLimit`](crate::ErrorKind::StepLimit). The VM's limit, and any enclosing
    /// budget, still apply.
    pub fn with_step_budget<R>(&self, steps: u64, body: impl FnOnce() -> R) -> R {
        let outer = self.state().budget.narrow(steps);
        let _narrowed = Narrowed { cx: self, outer };
        let _patronage = self.patronise(|patron| patron.steps = patron.steps.min(steps));
        body()
    }

    /// How many steps the VM has taken since it was made.
    pub fn steps_taken(&self) -> u64 {
        self.state().budget.now()
    }

    /// The value, once it has been paid for that a string may be read as a number.
    #[inline]
    pub(crate) fn charged(&self, value: Value<'s>) -> Result<Value<'s>> {
        if let Value::Str(text) = value {
            self.charge(number::reading_steps(&text))?;
        }
        Ok(value)
    }
}
