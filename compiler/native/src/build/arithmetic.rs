//! Arithmetic on numbers.

use perilune_bytecode::{BinaryOp, Reg, Src, UnaryOp as Prefix};

use super::fold::Known;
use super::guards::Test;
use super::path::Arg;
use super::values::Val;
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Aliases, Bank, Block, Cond, FloatOp, IntOp, Op, Operands, UnaryOp, Value};
use crate::{Cases, Guess, Helper, Kind, Kinds, Reason};

/// The sum of two whole floats below this is exact.
const EXACT: f64 = (1_u64 << 52) as f64;
const INT_TAG: i64 = -4;
const FLOAT_TAG: i64 = -5;
const _: () = assert!(matches!(
    (Kind::Int.tag(), Kind::Float.tag()),
    (Some(INT_TAG), Some(FLOAT_TAG))
));

/// The cases of an operator that is inline for operands of the kinds `quick`, and has a helper for `slow`.
pub fn cases_of(operands: &[Arg], quick: Kinds, slow: Kinds) -> Cases {
    let mut cases = Cases::default();
    let is_unknown = |operand: &Arg| operand.likely == Kinds::ANY;
    if operands.iter().all(|it| it.likely.meets(quick)) {
        cases.add(Cases::USUAL);
    }
    if !operands.iter().all(|it| it.likely.is_within(quick)) {
        cases.add(Cases::UNUSUAL);
    }
    if !operands
        .iter()
        .all(|it| is_unknown(it) || it.likely.is_within(quick | slow))
    {
        cases.add(Cases::HARD);
    }
    cases
}

impl Builder<'_, '_> {
    pub fn binary(&mut self, op: BinaryOp, dst: Reg, sources: [Src; 2]) -> Built {
        let operands = sources.map(|src| self.source(src));
        if let Guess::Metamethod(method) = self.site().guess {
            return self.call_operator(method, operands, dst);
        }
        let quick = Kinds::NUMBERS | Kinds::VECTORS;
        let mut cases = cases_of(&operands, quick, Kinds::TRANSFORMS);
        cases.add(Cases(self.site().seen.cases.0 & Cases::UNUSUAL.0));
        let has_vector = operands
            .iter()
            .any(|it| it.likely.is_within(Kinds::VECTORS));
        let is_mixed = |it: &Arg| it.likely.meets(Kinds::VECTORS) && it.likely.only().is_none();
        if operands.iter().any(is_mixed) {
            cases.add(Cases::UNUSUAL);
        }
        self.in_ways(
            cases,
            |this| match has_vector {
                true => this.vector_arithmetic(op, dst, operands),
                false => this.number_arithmetic(op, dst, operands),
            },
            |this| {
                let operands = sources.map(|src| this.source(src).value);
                let [[a, b], [c, d]] = operands.map(|it| this.halves(it));
                let operands = [a, b, c, d, this.int(op as i64)];
                let helper = this.runtime.helpers.arithmetic;
                let value = this.call_for_value(helper, &operands, Aliases::NONE)?;
                this.owe_for_helper();
                this.produce(dst, value)
            },
        )
    }

    /// Has `arm` finish the instruction where all operands are integers, if that is likely at all.
    pub fn when_ints<const COUNT: usize>(
        &mut self,
        operands: [Arg; COUNT],
        arm: impl FnOnce(&mut Self, [Value; COUNT]) -> Built,
    ) -> Built {
        if !operands.iter().all(|it| it.value.kinds().has(Kind::Int)) {
            return Ok(());
        }
        let (mut difference, mut bits) = (self.int(0), [self.int(0); COUNT]);
        for (operand, bits) in operands.iter().zip(&mut bits) {
            let tag;
            [*bits, tag] = self.halves(operand.value);
            let own = self.with_int(IntOp::Xor, tag, INT_TAG);
            difference = self.on_ints(IntOp::Or, difference, own);
        }
        let are_ints = self.test(difference, Cond::Eq, 0);
        if !operands.iter().all(|it| it.likely.has(Kind::Int)) {
            return self.guard(are_ints.not(), Reason::Type).map(drop);
        }
        self.when(are_ints, |this| {
            for (operand, &bits) in operands.iter().zip(&bits) {
                this.replace(operand.value, Val::Typed(Kind::Int, bits));
            }
            arm(this, bits)
        })
    }

    /// Guards that a value is a number, and gives it as a float.
    pub fn number_as_float(&mut self, value: Val) -> Built<Value> {
        match value {
            _ if value.kinds().is_within(Kinds::NUMBERS) => {}
            Val::Boxed { tag, bits, .. } => {
                let offset = self.with_int(IntOp::Sub, tag, FLOAT_TAG);
                self.require(offset, Cond::Below, 2, Reason::Type)?;
                let kinds = Kinds::NUMBERS;
                self.replace(value, Val::Boxed { tag, bits, kinds });
            }
            _ => return Err(self.fail(Reason::Type)),
        }
        Ok(self.proven_float(value))
    }

    /// A value that is known to be a number, as a float.
    pub fn proven_float(&mut self, value: Val) -> Value {
        match value {
            Val::Typed(Kind::Int, int) => self.unary(UnaryOp::IntToFloat, int, Bank::Float),
            Val::Typed(_, float) => float,
            _ => {
                let [bits, tag] = self.halves(value);
                self.pure(Op::ToFloat, &[tag, bits], Bank::Float)
            }
        }
    }

    /// Says what the number with these halves is as a float, from a block on. A sum that starts as the
    /// integer 0 then stays in a float register.
    pub fn note_float(&mut self, [bits, tag]: [Value; 2], value: Value, block: Block) {
        let key = (
            Op::ToFloat,
            Operands::new(&[tag, bits]),
            self.version(Alias::FIXED),
        );
        self.known.insert(
            key,
            Known {
                value,
                proof: None,
                block,
            },
        );
    }

    fn number_arithmetic(&mut self, op: BinaryOp, dst: Reg, operands: [Arg; 2]) -> Built {
        if !matches!(op, BinaryOp::Div | BinaryOp::Pow) {
            self.when_ints(operands, |this, [a, b]| {
                let result = this.int_arithmetic(op, a, b)?;
                this.produce(dst, Val::Typed(Kind::Int, result))
            })?;
        }
        let plain = match op {
            BinaryOp::Add => FloatOp::Add,
            BinaryOp::Sub => FloatOp::Sub,
            BinaryOp::Mul | BinaryOp::Mod | BinaryOp::Pow => FloatOp::Mul,
            BinaryOp::Div | BinaryOp::FloorDiv => FloatOp::Div,
            _ => return Err(Stop::Unsuited),
        };
        let (a, b) = (
            self.number_as_float(operands[0].value)?,
            self.number_as_float(operands[1].value)?,
        );
        let result = match op {
            BinaryOp::Pow if self.float_constant(b) == Some(2.0) => self.on_floats(plain, a, a),
            BinaryOp::Pow => self.call_on_floats(self.runtime.helpers.power, &[a, b]),
            BinaryOp::Mod
                if self
                    .float_constant(b)
                    .is_some_and(|it| it.fract() == 0.0 && (1.0..EXACT).contains(&it))
                    && self.site().seen.distrust == 0 =>
            {
                return self.whole_modulo(dst, a, b);
            }
            BinaryOp::Mod => {
                // It gives NaN where that would cost steps, and the interpreter can see to any NaN.
                let result = self.call_on_floats(self.runtime.helpers.modulo, &[a, b]);
                self.guard(Test(Cond::FloatEq, result, result), Reason::Range)?;
                result
            }
            BinaryOp::FloorDiv => {
                let quotient = self.on_floats(plain, a, b);
                self.unary(UnaryOp::Floor, quotient, Bank::Float)
            }
            _ => self.on_floats(plain, a, b),
        };
        self.produce(dst, Val::Typed(Kind::Float, result))
    }

    /// By a whole divisor, whose multiples are exact. A quotient that has been rounded up fails the last guard.
    fn whole_modulo(&mut self, dst: Reg, a: Value, b: Value) -> Built {
        let (magnitude, end, zero) = (self.magnitude(a), self.float(EXACT), self.float(0.0));
        self.guard(Test(Cond::FloatLt, magnitude, end), Reason::Range)?;
        let quotient = self.on_floats(FloatOp::Div, a, b);
        let quotient = self.unary(UnaryOp::Floor, quotient, Bank::Float);
        let multiple = self.on_floats(FloatOp::Mul, quotient, b);
        let rest = self.on_floats(FloatOp::Sub, a, multiple);
        self.when(Test(Cond::FloatLt, zero, rest), |this| {
            this.produce(dst, Val::Typed(Kind::Float, rest))
        })?;
        self.guard(Test(Cond::FloatEq, rest, zero), Reason::Range)?;
        let signed_zero = self.on_floats(FloatOp::Mul, a, zero);
        self.produce(dst, Val::Typed(Kind::Float, signed_zero))
    }

    pub fn call_on_floats(&mut self, helper: Helper, operands: &[Value]) -> Value {
        let operands = [&[self.pinned(crate::ir::Pinned::State)], operands].concat();
        self.pure(Op::call(helper), &operands, Bank::Float)
    }

    fn int_arithmetic(&mut self, op: BinaryOp, a: Value, b: Value) -> Built<Value> {
        let plain = match op {
            BinaryOp::Add => IntOp::Add,
            BinaryOp::Sub => IntOp::Sub,
            BinaryOp::Mul => IntOp::Mul,
            BinaryOp::BitAnd => IntOp::And,
            BinaryOp::BitOr => IntOp::Or,
            BinaryOp::BitXor => IntOp::Xor,
            BinaryOp::Shl | BinaryOp::Shr => {
                self.require(b, Cond::Below, 64, Reason::Range)?;
                if op == BinaryOp::Shl {
                    IntOp::Shl
                } else {
                    IntOp::Shr
                }
            }
            BinaryOp::FloorDiv => return self.floor_divide(a, b),
            BinaryOp::Mod => {
                if let Some(power @ 1..) = self.graph.constant(b).filter(|it| it.count_ones() == 1)
                {
                    return Ok(self.with_int(IntOp::And, a, power - 1));
                }
                let quotient = self.floor_divide(a, b)?;
                let whole = self.on_ints(IntOp::Mul, quotient, b);
                return Ok(self.on_ints(IntOp::Sub, a, whole));
            }
            BinaryOp::Div | BinaryOp::Pow => return Err(Stop::Unsuited),
        };
        Ok(self.on_ints(plain, a, b))
    }

    /// By a positive divisor. Flipping the bits of a negative dividend, and of the quotient, turns
    /// that into an unsigned division.
    fn floor_divide(&mut self, a: Value, b: Value) -> Built<Value> {
        let proof = self.require(b, Cond::Gt, 0, Reason::Range)?;
        let constant = self.graph.constant(b).map(i64::unsigned_abs);
        if let Some(power) = constant.filter(|it| it.is_power_of_two()) {
            return Ok(self.with_int(IntOp::Sar, a, power.ilog2()));
        }
        let sign = self.with_int(IntOp::Sar, a, 63);
        let magnitude = self.on_ints(IntOp::Xor, a, sign);
        let quotient = if let Some(divisor) = constant {
            // The magnitude has 63 bits, so a reciprocal of 64 bits is exact enough.
            let shift = divisor.ilog2();
            let reciprocal = (1_u128 << (64 + shift)).div_ceil(divisor.into());
            let high = self.with_int(IntOp::MulHigh, magnitude, reciprocal as i64);
            self.with_int(IntOp::Shr, high, shift)
        } else {
            let divisor = self.checked(b, proof);
            self.on_ints(IntOp::Div, magnitude, divisor)
        };
        Ok(self.on_ints(IntOp::Xor, quotient, sign))
    }

    pub fn negate(&mut self, op: Prefix, dst: Reg, src: Reg) -> Built {
        let operand = self.register(src);
        if let Guess::Metamethod(method) = self.site().guess {
            return self.call_operator(method, [operand; 2], dst);
        }
        let cases = cases_of(&[operand], Kinds::NUMBERS | Kinds::VECTORS, Kinds::NONE);
        let quick = |this: &mut Self| {
            this.when_ints([operand], |this, [int]| {
                let flipped = this.with_int(IntOp::Xor, int, -1);
                let result = this.with_int(IntOp::Add, flipped, op == Prefix::Neg);
                this.produce(dst, Val::Typed(Kind::Int, result))
            })?;
            let value = match operand.value {
                _ if op != Prefix::Neg => return Err(Stop::Unsuited),
                Val::Typed(kind, lanes) if kind.lanes().is_some() => {
                    let signs = this.lanes([1 << 31; 4]);
                    let negated = this.on_lanes(FloatOp::Xor, lanes, signs);
                    this.vector(kind, negated)?
                }
                value => {
                    let (float, sign) = (this.payload(value, Kind::Float)?, this.float(-0.0));
                    Val::Typed(Kind::Float, this.on_floats(FloatOp::Xor, float, sign))
                }
            };
            this.produce(dst, value)
        };
        self.in_ways(cases, quick, |_| Err(Stop::HandOver))
    }
}
