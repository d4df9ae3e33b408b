//! Concatenation, from the right, joining each run of strings and numbers at once.

use perilune_bytecode::{Reg, Src, number};

use super::{Next, Origin, Outcome, STEP_LENGTH};
use crate::error::Result;
use crate::heap::Heap;
use crate::raw::{Gc, OutOfMemory, Packed, Place, Str, Wanted};
use crate::state::State;
use crate::table::Event;

/// The longest text of a number.
pub const NUMBER_BYTES: usize = 32;
/// A scratch buffer that has grown past this is not kept.
const MAX_KEPT_SCRATCH: usize = 1 << 16;

#[inline(always)]
pub(super) fn is_text(value: Packed) -> bool {
    value.as_str().is_some() || value.as_number().is_some()
}

impl Heap {
    /// [`Heap::join`], for a handler.
    #[inline(never)]
    pub fn try_join(&mut self, parts: &[Place]) -> Option<Gc<Str>> {
        self.join(parts).ok().flatten()
    }

    /// Joins strings and numbers; `None` if there is anything else.
    #[inline]
    pub fn join(&mut self, parts: &[Place]) -> Result<Option<Gc<Str>>, OutOfMemory> {
        let mut size = 0_usize;
        for part in parts.iter().map(Place::get) {
            if !is_text(part) {
                return Ok(None);
            }
            size = size.saturating_add(
                part.as_str()
                    .map_or(NUMBER_BYTES, |string| string.bytes().len()),
            );
        }
        // The scratch and the string are both there at once.
        if size > MAX_KEPT_SCRATCH && size > self.allocator().headroom() / 2 {
            return Err(OutOfMemory);
        }
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        text.try_reserve(size)?;
        for part in parts.iter().map(Place::get) {
            if let Some(string) = part.as_str() {
                text.extend_from_slice(string.bytes());
            } else if let Some(value) = part.as_number() {
                self.note_scanned(number::writing_steps(value) * STEP_LENGTH);
                number::write(value, &mut text);
            }
        }
        let joined = self.intern(&text);
        if size <= MAX_KEPT_SCRATCH {
            self.scratch = text;
        }
        joined.map(Some)
    }
}

impl State {
    /// Joins the values at `first..end` into the register `dst`. A metamethod is called in the
    /// place of its operands, so its result lands there and tells how far this had got.
    pub(super) fn concat(&mut self, dst: Reg, first: usize, mut end: usize) -> Result<Next> {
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
            self.budget
                .spend_bytes(joined.map_or(0, |string| string.bytes().len()));
            end -= run - 1;
            stack.set(end - 1, joined.map_or(Packed::NIL, Packed::from));
        }
        stack.set(base + usize::from(dst.0), stack.get(first));
        stack.frame().advance();
        Ok(Next::Script)
    }
}
