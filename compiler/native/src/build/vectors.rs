//! Vectors, in the order of operations that the VM's own functions have.

use perilune_bytecode::{BinaryOp, Reg};

use super::memory::at;
use super::path::Arg;
use super::values::Val;
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Bank, Cond, FloatOp, IntOp, UnaryOp, Value, Width};
use crate::kinds::LOWEST_TAG_LANE;
use crate::layout::TRANSFORM_LANES;
use crate::{Inline, Kind, Reason};

impl Builder<'_, '_> {
    /// The last lane of a `vec4` must not be one of the NaNs that are tags.
    pub fn vector(&mut self, kind: Kind, lanes: Value) -> Built<Val> {
        if kind == Kind::Vec4 {
            let high = self.unary(UnaryOp::HighBits, lanes, Bank::Int);
            let last = self.with_int(IntOp::Sar, high, 32);
            self.require(last, Cond::Below, LOWEST_TAG_LANE, Reason::Range)?;
        }
        Ok(Val::Typed(kind, lanes))
    }

    fn shuffle(&mut self, lanes: Value, from: [u8; 4]) -> Value {
        self.unary(UnaryOp::Shuffle(from), lanes, Bank::Vector)
    }

    /// A number as the first lane.
    pub fn number_as_lane(&mut self, value: Val) -> Built<Value> {
        let float = self.number_as_float(value)?;
        Ok(self.unary(UnaryOp::Narrow, float, Bank::Vector))
    }

    fn splat(&mut self, value: Val) -> Built<Value> {
        let lane = self.number_as_lane(value)?;
        Ok(self.shuffle(lane, [0; 4]))
    }

    pub fn first_lane(&mut self, lanes: Value) -> Val {
        Val::Typed(Kind::Float, self.unary(UnaryOp::Widen, lanes, Bank::Float))
    }

    /// The kind of the first operand that is likely to be one sort of vector.
    fn vector_kind(operands: &[Arg]) -> Built<Kind> {
        let kinds = operands.iter().filter_map(|it| it.likely.only());
        kinds
            .into_iter()
            .find(|kind| kind.lanes().is_some())
            .ok_or(Stop::Unsuited)
    }

    pub fn vector_arithmetic(&mut self, op: BinaryOp, dst: Reg, operands: [Arg; 2]) -> Built {
        let op = match op {
            BinaryOp::Add => FloatOp::Add,
            BinaryOp::Sub => FloatOp::Sub,
            BinaryOp::Mul => FloatOp::Mul,
            BinaryOp::Div => FloatOp::Div,
            _ => return Err(Stop::Unsuited),
        };
        let kind = Self::vector_kind(&operands)?;
        let mut lanes_of = |operand: Arg| match operand.likely == kind.into() {
            true => self.payload(operand.value, kind),
            false => self.splat(operand.value),
        };
        let (a, b) = (lanes_of(operands[0])?, lanes_of(operands[1])?);
        let result = self.on_lanes(op, a, b);
        let result = self.vector(kind, result)?;
        self.produce(dst, result)
    }

    pub fn read_lanes(&mut self, object: Arg, lanes: &[u8]) -> Built<Val> {
        let kind = Self::vector_kind(&[object])?;
        if lanes.iter().any(|&lane| Some(lane) >= kind.lanes()) {
            return Err(Stop::Unsuited);
        }
        let all = self.payload(object.value, kind)?;
        let from = std::array::from_fn(|index| lanes[index.min(lanes.len() - 1)]);
        let chosen = if lanes == [0] {
            all
        } else {
            self.shuffle(all, from)
        };
        match lanes.len() {
            1 => Ok(self.first_lane(chosen)),
            count => self.vector(Kind::of_vector(count as u8), chosen),
        }
    }

    /// In the first lane.
    fn dot(&mut self, kind: Kind, a: Value, b: Value) -> Value {
        let products = self.on_lanes(FloatOp::Mul, a, b);
        (1..kind.lanes().unwrap_or(0)).fold(products, |sum, lane| {
            let next = self.shuffle(products, [lane; 4]);
            self.on_lanes(FloatOp::Add, sum, next)
        })
    }

    /// In the first lane.
    fn vector_length(&mut self, kind: Kind, lanes: Value) -> Value {
        let square = self.dot(kind, lanes, lanes);
        self.unary(UnaryOp::LaneSqrt, square, Bank::Vector)
    }

    pub fn vector_function(
        &mut self,
        inline: Inline,
        args: &[Arg],
        finish: &dyn Fn(&mut Self, &[Val]) -> Built,
    ) -> Built {
        let count = match (inline, args) {
            (Inline::NewVector(size), _) => {
                let result = self.new_vector(size, args)?;
                return finish(self, &[result]);
            }
            (Inline::Transform3(is_point), &[matrix, vector]) => {
                let result = self.transform3(matrix.value, vector.value, is_point)?;
                return finish(self, &[result]);
            }
            (Inline::Length | Inline::LengthSquared | Inline::Normalize, [_]) => 1,
            (
                Inline::Dot
                | Inline::Cross
                | Inline::Distance
                | Inline::VectorMin
                | Inline::VectorMax,
                [_, _],
            ) => 2,
            (Inline::Lerp, [_, _, _]) => 2,
            _ => return Err(Stop::Unsuited),
        };
        let kind = Self::vector_kind(&args[..1])?;
        let (a, b) = (
            self.payload(args[0].value, kind)?,
            self.payload(args[count - 1].value, kind)?,
        );
        let one = self.lanes([1_f32.to_bits(); 4]);
        let lanes = match inline {
            Inline::Dot | Inline::LengthSquared => self.dot(kind, a, b),
            Inline::Length => self.vector_length(kind, a),
            Inline::Distance => {
                let difference = self.on_lanes(FloatOp::Sub, a, b);
                self.vector_length(kind, difference)
            }
            Inline::Cross if kind == Kind::Vec3 => {
                let [first, second] = [([1, 2, 0, 3], [2, 0, 1, 3]), ([2, 0, 1, 3], [1, 2, 0, 3])]
                    .map(|(left, right)| {
                        let (left, right) = (self.shuffle(a, left), self.shuffle(b, right));
                        self.on_lanes(FloatOp::Mul, left, right)
                    });
                self.on_lanes(FloatOp::Sub, first, second)
            }
            Inline::VectorMin => self.on_lanes(FloatOp::Min, a, b),
            Inline::VectorMax => self.on_lanes(FloatOp::Max, a, b),
            Inline::Lerp => {
                let weight = self.splat(args[2].value)?;
                let rest = self.on_lanes(FloatOp::Sub, one, weight);
                let (a, b) = (
                    self.on_lanes(FloatOp::Mul, a, rest),
                    self.on_lanes(FloatOp::Mul, b, weight),
                );
                self.on_lanes(FloatOp::Add, a, b)
            }
            Inline::Normalize => {
                let length = self.vector_length(kind, a);
                let length = self.shuffle(length, [0; 4]);
                let factor = self.on_lanes(FloatOp::Div, one, length);
                let bits = self.unary(UnaryOp::ToBits, factor, Bank::Int);
                let bits = self.with_int(IntOp::Shr, bits, 32);
                let bits = self.with_int(IntOp::Sub, bits, 1);
                let is_positive_and_finite = self.test(bits, Cond::Below, f32::MAX.to_bits());
                self.when(is_positive_and_finite, |this| {
                    let unit = this.on_lanes(FloatOp::Mul, a, factor);
                    let unit = this.vector(kind, unit)?;
                    finish(this, &[unit])
                })?;
                self.lanes([0; 4])
            }
            _ => return Err(Stop::Unsuited),
        };
        let result = match inline {
            Inline::Dot | Inline::LengthSquared | Inline::Length | Inline::Distance => {
                self.first_lane(lanes)
            }
            _ => self.vector(kind, lanes)?,
        };
        finish(self, &[result])
    }

    fn new_vector(&mut self, size: u8, args: &[Arg]) -> Built<Val> {
        let lanes = match args {
            [all] => self.splat(all.value)?,
            [first, rest @ ..] if args.len() == size.into() => {
                // The spare lanes get copies, which are never slower to work on than the first.
                let mut lanes = self.splat(first.value)?;
                for (arg, lane) in rest.iter().zip(1..) {
                    let next = self.number_as_lane(arg.value)?;
                    lanes = self.insert(lanes, lane, next);
                }
                lanes
            }
            _ => return Err(Stop::Unsuited),
        };
        self.vector(Kind::of_vector(size), lanes)
    }

    fn transform3(&mut self, matrix: Val, vector: Val, is_point: bool) -> Built<Val> {
        let (matrix, vector) = (
            self.payload(matrix, Kind::Mat4)?,
            self.payload(vector, Kind::Vec3)?,
        );
        let column = |index: u8| {
            at(
                matrix,
                TRANSFORM_LANES + 16 * i32::from(index),
                Width::Lanes4,
                Alias::FIXED,
            )
        };
        let [x, y, z] = [0, 1, 2].map(|lane| {
            let (axis, factor) = (self.load(column(lane)), self.shuffle(vector, [lane; 4]));
            self.on_lanes(FloatOp::Mul, axis, factor)
        });
        let translation = is_point.then(|| self.load(column(3)));
        let terms = [y, z].into_iter().chain(translation);
        Ok(Val::Typed(
            Kind::Vec3,
            terms.fold(x, |sum, term| self.on_lanes(FloatOp::Add, sum, term)),
        ))
    }
}
