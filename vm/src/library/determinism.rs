//! What the libraries need in order to give the same results on every machine.

use easy_ext::ext;

use crate::api::{Function, Scope, Value};
use crate::error::Result;
use crate::maths::Maths;

#[ext(Determinism)]
pub impl<'s> Scope<'s> {
    #[inline(always)]
    fn is_deterministic(&self) -> bool {
        self.state().heap.is_deterministic()
    }

    #[inline(always)]
    fn maths(&self) -> Maths {
        self.state().heap.maths
    }

    /// The time that the host has given a deterministic VM.
    fn given_time(&self) -> Option<i64> {
        let time = self.state().host.time;
        self.is_deterministic().then_some(time)
    }

    /// What `%p` prints.
    fn shown_address(&self, value: Value<'s>) -> Result<Option<u64>> {
        let value = value.within(self)?;
        self.state()
            .allocating(&[], |heap| heap.shown_address(value))
    }

    /// A number that is the same for all functions that share this upvalue.
    fn shown_upvalue_id(&self, function: Function<'s>, index: usize) -> Result<Option<usize>> {
        let (raw, id) = (function.0.within(self)?, function.upvalue_id(index));
        let (holder, offset) = match raw.as_closure() {
            Some(closure) => (closure.upvalue(index).map(|upvalue| upvalue.erase()), 0),
            None => (raw.as_object(), index),
        };
        match holder.filter(|_| id.is_some() && self.is_deterministic()) {
            Some(holder) => {
                let address = self
                    .state()
                    .allocating(&[], |heap| heap.addresses.of(holder))?;
                Ok(Some((address as usize).wrapping_add(offset)))
            }
            None => Ok(id),
        }
    }

    /// The bytes that scripts are told are in use.
    fn shown_memory(&self) -> usize {
        match self.is_deterministic() {
            true => self.state().collector.census.bytes(),
            false => self.memory_used(),
        }
    }
}
