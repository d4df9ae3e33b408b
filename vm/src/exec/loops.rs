//! Numeric and generic `for` loops.
//!
//! A numeric loop keeps its counter, limit and step as three integers or three floats. A generic
//! loop over `next` keeps a cursor where its closing value would be, and so never looks a key up.

use perilune_bytecode::number::Number;
use perilune_bytecode::{Float, Int, number};

use crate::error::Result;
use crate::heap::Cursor;
use crate::object::{Native, Packed, Place};
use crate::state::State;

/// The next value of a numeric loop's counter, if the loop goes on.
#[inline(always)]
pub fn next_count(counter: Packed, limit: Packed, step: Packed) -> Option<Packed> {
    if let (Some(counter), Some(limit), Some(step)) =
        (counter.as_int(), limit.as_int(), step.as_int())
    {
        let next = counter.checked_add(step)?;
        return (if step > 0 {
            next <= limit
        } else {
            next >= limit
        })
        .then_some(Packed::int(next));
    }
    let (limit, step) = (limit.as_float()?, step.as_float()?);
    let next = counter.as_float()? + step;
    (if step > 0.0 {
        next <= limit
    } else {
        next >= limit
    })
    .then_some(Packed::float(next))
}

/// The last integer that a loop may reach, if there is one.
fn integer_limit(limit: Number, step: Int) -> Option<Int> {
    let Number::Float(limit) = limit else {
        return limit.to_int();
    };
    number::float_to_int(if step > 0 {
        limit.floor()
    } else {
        limit.ceil()
    })
    .or(match (limit > 0.0, step > 0) {
        (true, true) => Some(Int::MAX),
        (false, false) => Some(Int::MIN),
        _ => None,
    })
}

/// Gives a loop over `next` its cursor, and says whether it did.
#[inline(always)]
pub fn start_cursor(
    [function, table, control, closing]: &[Place; 4],
    next: &'static Native,
) -> bool {
    let is_plain = function.get() == Packed::native(next)
        && table.get().as_table().is_some()
        && control.get().is_nil()
        && closing.get().is_nil();
    if is_plain {
        closing.set(Packed::light(Cursor::START.0));
    }
    is_plain
}

impl State {
    fn loop_number(&self, value: Packed, role: &str) -> Result<Number> {
        if let Some(text) = value.as_str() {
            self.heap.owe(number::reading_steps(text.bytes()));
        }
        value
            .as_number()
            .or_else(|| number::parse(value.as_str()?.bytes()))
            .ok_or_else(|| {
                let detail = [
                    format!("bad 'for' {role} (number expected, got ").as_bytes(),
                    &self.type_name(value),
                    b")",
                ]
                .concat();
                self.runtime_error(detail)
            })
    }

    /// Sets a numeric loop up, and says whether it runs at all.
    pub fn start_count(&self, [counter, limit, step, variable]: &[Place; 4]) -> Result<bool> {
        let zero_step = || Err(self.runtime_error("'for' step is zero"));
        let runs = if let (Some(first), Some(by)) = (counter.get().as_int(), step.get().as_int()) {
            if by == 0 {
                return zero_step();
            }
            let Some(last) = integer_limit(self.loop_number(limit.get(), "limit")?, by) else {
                return Ok(false);
            };
            limit.set(Packed::int(last));
            if by > 0 { first <= last } else { first >= last }
        } else {
            let convert = |place: &Place, role: &str| -> Result<Float> {
                let value = self.loop_number(place.get(), role)?.to_float();
                place.set(Packed::float(value));
                Ok(value)
            };
            let (last, by, first) = (
                convert(limit, "limit")?,
                convert(step, "step")?,
                convert(counter, "initial value")?,
            );
            if by == 0.0 {
                return zero_step();
            }
            // A NaN fails both tests, so the loop runs once.
            let is_past = if by > 0.0 { last < first } else { first < last };
            !is_past
        };
        variable.set(counter.get());
        Ok(runs)
    }

    /// Steps a loop that has a cursor, and says whether it did. `places` starts at the loop's base.
    pub fn step_cursor(&self, places: &[Place], variables: usize) -> bool {
        let Some(cursor) = places[3].get().as_light() else {
            return false;
        };
        let is_plain =
            places[0].get() == Packed::native(self.builtins.next) && !self.thread.hooked.get();
        let Some(table) = places[1].get().as_table().filter(|_| is_plain) else {
            places[3].set(Packed::NIL);
            return false;
        };
        places[4..4 + variables]
            .iter()
            .for_each(|variable| variable.set(Packed::NIL));
        if let Some((key, value, Cursor(next))) = self.heap.advance(table, Cursor(cursor)) {
            places[3].set(Packed::light(next));
            places[4].set(key);
            places[5].set(value);
        }
        true
    }
}
