//! Indexing, arithmetic, comparison and length, up to the point where a metamethod must be called.

use glam::{Quat, Vec4};
use perilune_bytecode::number::{ArithError, Number};
use perilune_bytecode::{BinaryOp, CompareOp, Float, Int, UnaryOp, number};

use super::{Origin, element_index};
use crate::error::{Error, Result};
use crate::heap::{Event, Spelling};
use crate::maths::Maths;
use crate::object::{Gc, OutOfMemory, Packed, Place, Str, Table};
use crate::state::State;
use crate::steps;

const MAX_INDEX_CHAIN: usize = 2500;

/// How far an operation got.
pub enum Outcome {
    Value(Packed),
    /// The result is that of this function of two arguments, or of three for `__newindex`.
    Call(Packed, [Packed; 2], Option<Packed>),
    /// The result is the opposite of this function's.
    CallNegated(Packed, [Packed; 2]),
}

/// The lane that a name selects.
#[inline(always)]
pub fn lane_index(name: Gc<Str>) -> Option<usize> {
    let &[letter] = name.bytes() else { return None };
    b"xyzw".iter().position(|&lane| lane == letter)
}

/// The lanes that a name such as `zyx` selects: two bits for each, and their number above those.
pub fn swizzle_code(name: Gc<Str>) -> Option<u16> {
    let letters = Some(name.bytes()).filter(|letters| (2..=4).contains(&letters.len()))?;
    let lanes = letters.iter().rev().try_fold(0, |code, letter| {
        Some(code << 2 | b"xyzw".iter().position(|lane| lane == letter)?)
    })?;
    Some((letters.len() << 8 | lanes) as u16)
}

/// The vector of the lanes that a [code](swizzle_code) selects, if `vector` has them.
#[inline(always)]
pub fn swizzle(vector: Packed, code: u16) -> Option<Packed> {
    let ((lanes, size), code) = (vector.as_vector()?, usize::from(code));
    let (indices, count) = ([0, 2, 4, 6].map(|shift| code >> shift & 3), code >> 8);
    let chosen = std::array::from_fn(|at| if at < count { lanes[indices[at]] } else { 0.0 });
    indices
        .iter()
        .all(|&index| index < size)
        .then(|| Packed::vector(Vec4::from_array(chosen), count))
}

/// The lanes that have names, which are a vector's or a quaternion's, and how many there are.
#[inline(always)]
pub fn named_lanes(value: Packed) -> Option<(Vec4, usize)> {
    let of_quat = || {
        std::hint::cold_path();
        value.as_transform_of::<Quat>().map(|quat| (quat.into(), 4))
    };
    value.as_vector().or_else(of_quat)
}

fn has_lanes(value: Packed) -> bool {
    value.as_vector().is_some() || value.as_transform().is_some()
}

/// Arithmetic on numbers and vectors, where it succeeds.
#[inline(always)]
pub fn arithmetic(maths: Maths, op: BinaryOp, lhs: Packed, rhs: Packed) -> Option<Packed> {
    if let (Some(a), Some(b)) = (lhs.as_number(), rhs.as_number()) {
        return maths.binary(op, a, b).ok().map(Packed::number);
    }
    let (a, b, size) = lanes_of_both(lhs, rhs)?;
    let lanes = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        _ => return None,
    };
    Some(Packed::vector(lanes, size))
}

/// Two vectors of one size, or a vector and a number that stands for every lane.
#[inline(always)]
fn lanes_of_both(lhs: Packed, rhs: Packed) -> Option<(Vec4, Vec4, usize)> {
    let splat = |value: Packed| value.to_lane().map(Vec4::splat);
    Some(match (lhs.as_vector(), rhs.as_vector()) {
        (Some((a, size)), Some((b, other_size))) if size == other_size => (a, b, size),
        (Some((a, size)), None) => (a, splat(rhs)?, size),
        (None, Some((b, size))) => (splat(lhs)?, b, size),
        _ => return None,
    })
}

/// `//` and `%` on vectors. A script's own metamethod for those comes first.
fn floor_division(op: BinaryOp, lhs: Packed, rhs: Packed) -> Option<Packed> {
    let divide = match op {
        BinaryOp::FloorDiv => number::float_floor_div,
        BinaryOp::Mod => number::float_mod,
        _ => return None,
    };
    let (a, b, size) = lanes_of_both(lhs, rhs)?;
    let lane = |index: usize| number::float_to_lane(divide(a[index] as Float, b[index] as Float));
    let lanes = std::array::from_fn(|index| if index < size { lane(index) } else { 0.0 });
    Some(Packed::vector(Vec4::from_array(lanes), size))
}

/// `lhs < rhs` or `lhs <= rhs`, for two numbers.
#[inline(always)]
pub fn order(op: CompareOp, lhs: Packed, rhs: Packed) -> Option<bool> {
    let (a, b) = (lhs.as_number()?, rhs.as_number()?);
    Some(if op == CompareOp::Lt {
        number::less_than(a, b)
    } else {
        number::less_equal(a, b)
    })
}

fn is_bitwise(op: BinaryOp) -> bool {
    matches!(
        op,
        BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor | BinaryOp::Shl | BinaryOp::Shr
    )
}

impl State {
    /// A native may index without end, so a long chain looks at the limits itself.
    #[inline(always)]
    fn pay_for_chain(&mut self, hops: usize) -> Result<()> {
        if steps::chain(hops) == 0 {
            return Ok(());
        }
        self.budget.spend(steps::chain(hops));
        if self.thread.stack.frame().kind().is_script() {
            Ok(())
        } else {
            self.check_fuel()
        }
    }

    pub fn index(
        &mut self,
        mut object: Packed,
        key: Packed,
        mut origin: Origin,
    ) -> Result<Outcome> {
        let receiver = object;
        for hops in 0..MAX_INDEX_CHAIN {
            if let (Some(array), None) = (object.as_array(), key.as_str()) {
                return self
                    .get_element(array, element_index(key))
                    .map(Outcome::Value);
            }
            let own = match (object.as_table(), named_lanes(object)) {
                (Some(table), _) => self.heap.get(table, key),
                (_, Some((lanes, size))) => {
                    let lane = key
                        .as_str()
                        .and_then(lane_index)
                        .filter(|&lane| lane < size);
                    lane.map_or(Packed::NIL, |lane| Packed::float(lanes[lane] as Float))
                }
                _ => Packed::NIL,
            };
            match own.is_nil().then(|| self.metamethod(object, Event::Index)) {
                Some(None) if object.as_table().is_none() => {
                    return Err(self.type_error("index", object, origin));
                }
                Some(Some(handler)) if handler.is_function() => {
                    self.pay_for_chain(hops)?;
                    return Ok(Outcome::Call(handler, [object, key], None));
                }
                Some(Some(next)) => (object, origin) = (next, Origin::Unknown),
                _ if own.as_getter().is_some() && receiver.as_table().is_none() => {
                    return Ok(Outcome::Call(own, [receiver, key], None));
                }
                _ => {
                    self.pay_for_chain(hops)?;
                    // What a script has put in the vector's library comes first.
                    let swizzled = key
                        .as_str()
                        .filter(|_| own.is_nil())
                        .and_then(|name| swizzle(receiver, swizzle_code(name)?));
                    return Ok(Outcome::Value(swizzled.unwrap_or(own)));
                }
            }
        }
        self.pay_for_chain(MAX_INDEX_CHAIN)?;
        Err(self.runtime_error("'__index' chain too long; possible loop"))
    }

    pub fn new_index(
        &mut self,
        mut object: Packed,
        key: Packed,
        value: Packed,
        spelling: Spelling,
        mut origin: Origin,
    ) -> Result<Outcome> {
        for hops in 0..MAX_INDEX_CHAIN {
            if let Some(array) = object.as_array() {
                return self
                    .store_element(array, key, value)
                    .map(|()| Outcome::Value(value));
            }
            let handler = self.metamethod(object, Event::NewIndex);
            match (object.as_table(), handler) {
                (Some(table), _) if handler.is_none() || !self.heap.get(table, key).is_nil() => {
                    self.pay_for_chain(hops)?;
                    return self
                        .raw_set(table, key, value, spelling)
                        .map(|()| Outcome::Value(value));
                }
                (_, Some(handler)) if handler.is_function() => {
                    self.pay_for_chain(hops)?;
                    return Ok(Outcome::Call(handler, [object, key], Some(value)));
                }
                (_, Some(next)) => (object, origin) = (next, Origin::Unknown),
                _ if has_lanes(object) => {
                    return Err(self.immutable_error(object, key, origin));
                }
                _ => return Err(self.type_error("index", object, origin)),
            }
        }
        self.pay_for_chain(MAX_INDEX_CHAIN)?;
        Err(self.runtime_error("'__newindex' chain too long; possible loop"))
    }

    #[inline]
    pub fn raw_set(
        &mut self,
        table: Gc<Table>,
        key: Packed,
        value: Packed,
        spelling: Spelling,
    ) -> Result<()> {
        self.check_writable(table, key)?;
        let Some(key) = key.to_key() else {
            return match self.allocating(&[table.into(), key, value], |heap| heap.make_key(key))? {
                Some(key) => self.raw_set(table, key, value, spelling),
                None if key.is_nil() => Err(self.runtime_error("table index is nil")),
                None => Err(self.runtime_error("table index is NaN")),
            };
        };
        let value = self
            .heap
            .admit_field(table, key, value)
            .ok_or_else(|| self.field_error(table, key, value))?;
        self.before_store(table, key, value)?;
        self.allocating(&[table.into(), key, value], |heap| {
            heap.set(table, key, value, spelling)
        })
    }

    /// A store that needs no metamethod and no collection, for a handler. `key` is in the form
    /// that tables keep. It may owe steps.
    #[inline(never)]
    pub fn try_set(
        &mut self,
        table: Gc<Table>,
        key: Packed,
        value: Packed,
        spelling: Spelling,
    ) -> bool {
        let is_plain = self
            .heap
            .indexes
            .classes
            .lacks(table.class.get(), Event::NewIndex);
        let Some(value) = self.heap.admit_field(table, key, value) else {
            return false;
        };
        is_plain && !self.collection_is_due() && self.heap.set(table, key, value, spelling).is_ok()
    }

    /// Like [`State::try_set`], whatever the metatable says.
    #[inline(never)]
    pub fn try_raw_set(&mut self, table: Gc<Table>, key: Packed, value: Packed) -> bool {
        let is_plain = !table.is_read_only() && !table.is_instance() && !self.collection_is_due();
        is_plain && self.heap.set(table, key, value, Spelling::Computed).is_ok()
    }

    /// Stores a constructor's values, for a handler, unless that needs a collection or an error.
    #[inline(never)]
    pub fn try_init_items(&mut self, table: Gc<Table>, offset: usize, values: &[Place]) -> bool {
        !table.is_read_only()
            && !self.collection_is_due()
            && self.heap.init_items(table, offset, values).is_ok()
    }

    /// The call of the first operand's metamethod, or else the second's.
    pub fn binary_metamethod(&self, event: Event, lhs: Packed, rhs: Packed) -> Option<Outcome> {
        let handler = self
            .metamethod(lhs, event)
            .or_else(|| self.metamethod(rhs, event))?;
        Some(Outcome::Call(handler, [lhs, rhs], None))
    }

    pub fn binary(
        &mut self,
        op: BinaryOp,
        lhs: Packed,
        rhs: Packed,
        origins: [Origin; 2],
    ) -> Result<Outcome> {
        if let Some(result) = arithmetic(self.heap.maths, op, lhs, rhs) {
            if let (BinaryOp::Mod, Some(a), Some(b), Some(_)) =
                (op, lhs.to_float(), rhs.to_float(), result.as_float())
            {
                self.budget.spend(steps::remainder(a, b));
            }
            return Ok(Outcome::Value(result));
        }
        if let (Some(a), Some(b)) = (lhs.as_number(), rhs.as_number()) {
            match self.heap.maths.binary(op, a, b) {
                Err(ArithError::DivideByZero) => {
                    return Err(self.runtime_error("attempt to divide by zero"));
                }
                Err(ArithError::ModuloByZero) => {
                    return Err(self.runtime_error("attempt to perform 'n%0'"));
                }
                _ => {}
            }
        }
        if (lhs.as_transform().is_some() || rhs.as_transform().is_some())
            && let Some(result) =
                self.allocating(&[lhs, rhs], |heap| heap.transform_arithmetic(op, lhs, rhs))?
        {
            let lanes = lhs
                .as_transform()
                .or(rhs.as_transform())
                .map_or(0, |it| it.lanes().len());
            self.budget.spend(steps::transform(lanes));
            return Ok(Outcome::Value(result));
        }
        self.binary_metamethod(Event::of_operator(op), lhs, rhs)
            .or_else(|| {
                self.budget.spend(steps::LANE_REMAINDERS);
                floor_division(op, lhs, rhs).map(Outcome::Value)
            })
            .ok_or_else(|| self.operand_error(is_bitwise(op), [lhs, rhs], origins))
    }

    #[cold]
    fn operand_error(
        &self,
        is_bitwise: bool,
        operands: [Packed; 2],
        origins: [Origin; 2],
    ) -> Error {
        let [lhs, rhs] = operands;
        if let (Some(a), Some(_)) = (lhs.as_number(), rhs.as_number()) {
            let origin = self.describe(origins[usize::from(a.to_int().is_some())]);
            return self.runtime_error(
                [b"number", &origin[..], b" has no integer representation"].concat(),
            );
        }
        if has_lanes(lhs) && has_lanes(rhs) && lhs.type_index() != rhs.type_index() {
            let (first, second) = (lhs.type_name(), rhs.type_name());
            return self.runtime_error(format!(
                "attempt to perform arithmetic on a {first} and a {second}"
            ));
        }
        let second_is_worse = has_lanes(lhs) && rhs.as_number().is_none();
        let culprit = usize::from(lhs.as_number().is_some() || second_is_worse);
        let action = if is_bitwise {
            "perform bitwise operation on"
        } else {
            "perform arithmetic on"
        };
        self.type_error(action, operands[culprit], origins[culprit])
    }

    pub fn unary(&mut self, op: UnaryOp, operand: Packed, origin: Origin) -> Result<Outcome> {
        let (plain, event) = match op {
            UnaryOp::Not => return Ok(Outcome::Value(Packed::bool(!operand.is_truthy()))),
            UnaryOp::Len => return self.length(operand, origin),
            UnaryOp::Neg if operand.as_transform().is_some() => {
                return self.binary(BinaryOp::Mul, operand, Packed::int(-1), [origin; 2]);
            }
            UnaryOp::Neg => match operand.as_number() {
                Some(Number::Int(value)) => (Some(Packed::int(value.wrapping_neg())), Event::Neg),
                Some(Number::Float(value)) => (Some(Packed::float(-value)), Event::Neg),
                None => (
                    operand
                        .as_vector()
                        .map(|(lanes, size)| Packed::vector(-lanes, size)),
                    Event::Neg,
                ),
            },
            UnaryOp::BitNot => (
                operand
                    .as_number()
                    .and_then(Number::to_int)
                    .map(|bits| Packed::int(!bits)),
                Event::BitNot,
            ),
        };
        let outcome = plain
            .map(Outcome::Value)
            .or_else(|| self.binary_metamethod(event, operand, operand));
        outcome.ok_or_else(|| self.operand_error(op == UnaryOp::BitNot, [operand; 2], [origin; 2]))
    }

    #[inline]
    pub fn length(&mut self, operand: Packed, origin: Origin) -> Result<Outcome> {
        if let Some(array) = operand.as_array() {
            return Ok(Outcome::Value(Packed::int(array.len() as Int)));
        }
        let length = match (
            operand.as_str(),
            self.metamethod(operand, Event::Len),
            operand.as_table(),
        ) {
            (Some(string), ..) => string.bytes().len(),
            (_, Some(handler), _) => return Ok(Outcome::Call(handler, [operand; 2], None)),
            (_, _, Some(table)) => table.length(),
            _ => return Err(self.type_error("get length of", operand, origin)),
        };
        Ok(Outcome::Value(Packed::int(length as Int)))
    }

    /// Only the truth of the outcome matters.
    pub fn compare(&mut self, op: CompareOp, lhs: Packed, rhs: Packed) -> Result<Outcome> {
        let truth = if op == CompareOp::Eq {
            let may_have_eq =
                lhs.has_tag_of(rhs) && (lhs.as_table().is_some() || lhs.as_userdata().is_some());
            if let Some(call) = (may_have_eq && lhs != rhs)
                .then(|| self.binary_metamethod(Event::Eq, lhs, rhs))
                .flatten()
            {
                return Ok(call);
            }
            match (lhs.as_str(), rhs.as_str()) {
                (Some(a), Some(b)) if a.is_long() => self.allocating(&[lhs, rhs], |heap| {
                    heap.equal_strings(a, b).ok_or(OutOfMemory)
                })?,
                _ => lhs.raw_equal(rhs),
            }
        } else if let Some(truth) = order(op, lhs, rhs) {
            truth
        } else if let (Some(a), Some(b)) = (lhs.as_str(), rhs.as_str()) {
            self.budget
                .spend(steps::comparison(a.bytes().len().min(b.bytes().len())));
            if op == CompareOp::Lt {
                a.bytes() < b.bytes()
            } else {
                a.bytes() <= b.bytes()
            }
        } else {
            return self.order_metamethod(op, lhs, rhs);
        };
        Ok(Outcome::Value(Packed::bool(truth)))
    }

    fn order_metamethod(&self, op: CompareOp, lhs: Packed, rhs: Packed) -> Result<Outcome> {
        let event = if op == CompareOp::Lt {
            Event::Lt
        } else {
            Event::Le
        };
        // As in stock builds of Lua, `a <= b` falls back on `not (b < a)`.
        let by_less = || match self.binary_metamethod(Event::Lt, rhs, lhs)? {
            Outcome::Call(handler, args, _) if op == CompareOp::Le => {
                Some(Outcome::CallNegated(handler, args))
            }
            _ => None,
        };
        self.binary_metamethod(event, lhs, rhs)
            .or_else(by_less)
            .ok_or_else(|| self.order_error(lhs, rhs))
    }
}
