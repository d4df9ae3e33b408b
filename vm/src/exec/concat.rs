//! Concatenation, from the right, joining each run of strings and numbers at once.

use perilune_bytecode::{Reg, Src};

use super::{Origin, Outcome};
use crate::error::Result;
use crate::heap::{Event, is_text};
use crate::object::{Packed, Wanted};
use crate::state::{Next, State};

impl State {
    /// Joins the values at `first..end` into the register `dst`. A metamethod is called in the
    /// place of its operands, so its result lands there and tells how far this had got.
    pub fn concat(&mut self, dst: Reg, first: usize, mut end: usize) -> Result<Next> {
        let thread = self.thread;
        let (stack, base) = (&thread.stack, thread.stack.base());
        while end - first > 1 {
            let run = (first..end)
                .rev()
                .take_while(|&index| is_text(stack.get(index)))
                .count();
            if run < 2 {
                let (lhs, rhs) = (stack.get(end - 2), stack.get(end - 1));
                let Some(Outcome::Call(handler, args, _)) =
                    self.binary_metamethod(Event::Concat, lhs, rhs)
                else {
                    let culprit = if is_text(lhs) { end - 1 } else { end - 2 };
                    let origin = Origin::Operand(Src::Reg(Reg((culprit - base) as u16)));
                    return Err(self.type_error("concatenate", stack.get(culprit), origin));
                };
                return Ok(Next::call(
                    self.place_call(end - 2, handler, &args)?,
                    Wanted::FINISH,
                ));
            }
            let joined = self.allocating(&[], |heap| heap.join(&stack.values()[end - run..end]))?;

            end -= run - 1;
            stack.set(end - 1, joined.map_or(Packed::NIL, Packed::from));
        }
        stack.set(base + usize::from(dst.0), stack.get(first));
        stack.frame().advance();
        Ok(Next::Script)
    }
}
