//! The operators of scripts, with their metamethods. Operands are on a stack.

use perilune_bytecode::{BinaryOp, CompareOp, UnaryOp};

use super::{Client, ForeignStack, Unrooted};
use crate::error::Result;
use crate::exec::{Origin, Outcome};
use crate::heap::{Event, is_text};
use crate::object::Packed;
use crate::state::State;

impl State {
    /// Replaces the values from `first` to the top, of which there is one at least, by their concatenation.
    fn concat_slots(&mut self, first: usize) -> Result<()> {
        let thread = self.thread;
        let stack = &thread.stack;
        while let end = stack.top.get()
            && end - first > 1
        {
            let is_text = |&index: &usize| is_text(stack.get(index));
            let run = (first..end).rev().take_while(is_text).count();
            let (lhs, rhs) = (stack.get(end - 2), stack.get(end - 1));
            let joined = if run >= 2 {
                let text = self.allocating(&[], |heap| heap.join(&stack.values()[end - run..end]));
                text?.map_or(Packed::NIL, Packed::from)
            } else {
                let culprit = if is_text(&(end - 2)) { rhs } else { lhs };
                self.resolve(|state| -> Result<Outcome> {
                    let call = state.binary_metamethod(Event::Concat, lhs, rhs);
                    call.ok_or_else(|| state.type_error("concatenate", culprit, Origin::Unknown))
                })?
            };
            let place = end - run.max(2);
            stack.set(place, joined);
            stack.top.set(place + 1);
        }
        Ok(())
    }
}

impl<C: Client> ForeignStack<C> {
    /// The result of an operation, after any metamethod.
    #[inline(never)]
    pub(super) fn operate(
        self,
        work: impl FnOnce(&mut State) -> Result<Outcome>,
    ) -> Result<Unrooted> {
        self.running(|vm| vm.resolve(work)).map(Unrooted)
    }

    pub fn binary(self, op: BinaryOp, lhs: Unrooted, rhs: Unrooted) -> Result<Unrooted> {
        self.operate(|vm| vm.binary(op, lhs.0, rhs.0, [Origin::Unknown; 2]))
    }

    pub fn unary(self, op: UnaryOp, operand: Unrooted) -> Result<Unrooted> {
        self.operate(|vm| match op {
            UnaryOp::Len => vm.length(operand.0, Origin::Unknown),
            _ => vm.unary(op, operand.0, Origin::Unknown),
        })
    }

    pub fn compare(self, op: CompareOp, lhs: Unrooted, rhs: Unrooted) -> Result<bool> {
        self.operate(|vm| vm.compare(op, lhs.0, rhs.0))
            .map(Unrooted::is_truthy)
    }

    /// Replaces the top `count` values, of which there is one at least, by their concatenation.
    pub fn concat(self, count: i32) -> Result<()> {
        let first = self.first_of(count)?;
        self.running(|vm| vm.concat_slots(first))?;
        self.collect_if_due();
        Ok(())
    }

    /// `&object[key]`.
    pub fn refer(self, object: Unrooted, key: Unrooted) -> Result<Unrooted> {
        self.running(|vm| vm.refer_to_element(object.0, key.0, Origin::Unknown))
            .map(Unrooted)
    }

    pub fn read_through(self, reference: Unrooted) -> Result<Unrooted> {
        self.operate(|vm| vm.read_through(reference.0, Origin::Unknown))
    }

    pub fn write_through(self, reference: Unrooted, value: Unrooted) -> Result<()> {
        self.operate(|vm| vm.write_through(reference.0, value.0, Origin::Unknown))
            .map(drop)
    }
}
