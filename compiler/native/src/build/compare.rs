//! Equality and order.

use perilune_bytecode::{CompareOp, Reg, Src, Target};

use super::arithmetic::cases_of;
use super::guards::Test;
use super::memory::at;
use super::path::Arg;
use super::values::Val;
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Aliases, Cond, IntOp, Value, Width};
use crate::layout::string;
use crate::{Cases, Event, Guess, Kind, Kinds, Reason};

/// What an instruction does if a condition has a truth.
#[derive(Clone, Copy)]
pub enum Consumer {
    Jump(Target, bool),
    Store(Reg, bool),
}

/// Values of these kinds are equal only if their bits are.
const BY_IDENTITY: Kinds = Kinds::of(&[
    Kind::Light,
    Kind::Native,
    Kind::Closure,
    Kind::NativeClosure,
    Kind::Thread,
    Kind::Array,
]);

impl Builder<'_, '_> {
    pub fn conclude(&mut self, consumer: Consumer, test: Test) -> Built {
        match consumer {
            Consumer::Jump(target, when) => {
                self.branch(test.is(when), [target.0, self.frame().pc + 1], |_| {})
            }
            Consumer::Store(dst, when) => {
                let value = self.boolean(test.is(when));
                self.produce(dst, value)
            }
        }
    }

    pub fn conclude_with(&mut self, consumer: Consumer, truth: bool) -> Built {
        let test = self.certainly(truth);
        self.conclude(consumer, test)
    }

    pub fn compare(&mut self, op: CompareOp, sources: [Src; 2], consumer: Consumer) -> Built {
        if op == CompareOp::Eq
            && let Some(test) = self.compare_with_bare(sources)
        {
            return self.conclude(consumer, test);
        }
        let operands = sources.map(|src| self.source(src));
        if let Guess::Metamethod(method) = self.site().guess {
            return self.call_comparison(method, op, operands, consumer);
        }
        let cases = match op {
            CompareOp::Eq
                if operands
                    .iter()
                    .any(|it| !matches!(it.value, Val::Boxed { .. })) =>
            {
                Cases::USUAL
            }
            CompareOp::Eq => Cases(Cases::USUAL.0 | Cases::UNUSUAL.0),
            _ => cases_of(&operands, Kinds::NUMBERS, Kind::Str.into()),
        };
        self.in_ways(
            cases,
            |this| match op {
                CompareOp::Eq => this.equality(operands, consumer),
                _ => this.compare_numbers(op, operands, consumer),
            },
            |this| {
                let operands = sources.map(|src| this.source(src).value);
                let [[a, b], [c, d]] = operands.map(|it| this.halves(it));
                let operands = [a, b, c, d, this.int(op as i64)];
                let truth =
                    this.call_for_value(this.runtime.helpers.compare, &operands, Aliases::NONE)?;
                this.owe_for_helper();
                let truth = this.truth(truth);
                this.conclude(consumer, truth)
            },
        )
    }

    /// Equality with the constant nil, true or false, which needs no guess.
    fn compare_with_bare(&mut self, sources: [Src; 2]) -> Option<Test> {
        let ([Src::Reg(register), Src::Const(constant)]
        | [Src::Const(constant), Src::Reg(register)]) = sources
        else {
            return None;
        };
        let kind = Kind::of(self.function().constants[constant.0 as usize].tag);
        Kinds::BARE.has(kind).then(|| {
            let value = self.unguarded(register);
            self.has_kind(value, kind)
        })
    }

    fn compare_numbers(&mut self, op: CompareOp, operands: [Arg; 2], consumer: Consumer) -> Built {
        let (on_ints, on_floats) = match op {
            CompareOp::Eq => (Cond::Eq, Cond::FloatEq),
            CompareOp::Lt => (Cond::Lt, Cond::FloatLt),
            CompareOp::Le => (Cond::Le, Cond::FloatLe),
        };
        self.when_ints(operands, |this, [a, b]| {
            this.conclude(consumer, Test(on_ints, a, b))
        })?;
        let (a, b) = (
            self.exact_float(operands[0].value)?,
            self.exact_float(operands[1].value)?,
        );
        self.conclude(consumer, Test(on_floats, a, b))
    }

    /// Guards that a value is a number which a float holds exactly, and gives that.
    pub fn exact_float(&mut self, value: Val) -> Built<Value> {
        if value.kinds().has(Kind::Int) {
            let (is_int, [bits, _], zero) = (
                self.has_kind(value, Kind::Int),
                self.halves(value),
                self.int(0),
            );
            let int = self.select(is_int, bits, zero);
            let shifted = self.with_int(IntOp::Add, int, 1_i64 << 53);
            self.require(shifted, Cond::NotAbove, 1_i64 << 54, Reason::Range)?;
        }
        self.number_as_float(value)
    }

    fn equality(&mut self, mut operands: [Arg; 2], consumer: Consumer) -> Built {
        let rank = |it: &Arg| {
            (
                it.value.kinds().only().is_none(),
                self.text_of(it.value).is_none(),
            )
        };
        operands.sort_by_key(rank);
        let [first, second] = operands;
        let Some(kind) = first.value.kinds().only() else {
            if operands
                .iter()
                .all(|it| it.likely.is_within(Kinds::NUMBERS))
            {
                return self.compare_numbers(CompareOp::Eq, operands, consumer);
            }
            return self.equality_of_any(operands.map(|it| it.value), consumer);
        };
        if Kinds::NUMBERS.has(kind) {
            if !second.value.kinds().meets(Kinds::NUMBERS) {
                return self.conclude_with(consumer, false);
            } else if !second.likely.is_within(Kinds::NUMBERS) {
                let [_, tag] = self.halves(second.value);
                let offset = self.with_int(IntOp::Sub, tag, Kind::Float.tag().unwrap_or(0));
                let is_other = self.test(offset, Cond::NotBelow, 2);
                self.when(is_other, |this| this.conclude_with(consumer, false))?;
            }
            return self.compare_numbers(CompareOp::Eq, operands, consumer);
        }
        let is_alike = self.has_kind(second.value, kind);
        if Kinds::BARE.has(kind) {
            return self.conclude(consumer, is_alike);
        } else if !(BY_IDENTITY | Kind::Str | Kind::Table).has(kind) {
            return Err(Stop::Unsuited);
        }
        self.when(is_alike.not(), |this| this.conclude_with(consumer, false))?;
        let (a, b) = (
            self.payload(first.value, kind)?,
            self.payload(second.value, kind)?,
        );
        match kind {
            Kind::Str if [a, b].iter().any(|it| self.short_strings.contains(it)) => {}
            Kind::Str
                if self
                    .text_of(first.value)
                    .is_none_or(|it| it.len() > string::MAX_SHORT) =>
            {
                let length = at(a, string::LENGTH, Width::I64, Alias::FIXED);
                self.require_of(
                    length,
                    Cond::NotAbove,
                    string::MAX_SHORT as i64,
                    Reason::Range,
                )?;
            }
            Kind::Table => [a, b]
                .into_iter()
                .try_for_each(|it| self.require_lacks(it, Event::Eq))?,
            _ => {}
        }
        self.conclude(consumer, Test(Cond::Eq, a, b))
    }

    /// The cases that the bits settle.
    fn equality_of_any(&mut self, values: [Val; 2], consumer: Consumer) -> Built {
        let [[a, a_tag], [b, b_tag]] = values.map(|value| self.halves(value));
        // The tags of nil, the booleans and integers come last.
        let last = Kind::Int.tag().unwrap_or(0);
        self.require(a_tag, Cond::NotBelow, last, Reason::Type)?;
        self.require(b_tag, Cond::Ne, last - 1, Reason::Type)?;
        let [bits, tags] = [(a, b), (a_tag, b_tag)].map(|(a, b)| self.on_ints(IntOp::Xor, a, b));
        let difference = self.on_ints(IntOp::Or, bits, tags);
        let test = self.test(difference, Cond::Eq, 0);
        self.conclude(consumer, test)
    }
}
