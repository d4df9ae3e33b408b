//! The operations for arithmetic and comparison, by the types that the operands have.

use glam::{Mat3A, Mat4, Quat};
use perilune_bytecode::{BinaryOp, CompareOp, Reg, Src, Target};

use super::{Choice, Encoder, choose, with_constant, with_flag};
use crate::dispatch::ops::{
    AnyValue, Arith, Constant, ExactFloat, FloatConst, FloatReg, IntAsFloat, IntConst, IntReg,
    Operator, Order, SplatConst, SplatReg, Test, Vec3Reg,
};
use crate::dispatch::{A, B, C, ops};
use crate::object::{Operands, Packed, Plan, Product, Seen};

/// A conditional jumps to a target, or else stores its truth in a register.
type Consumer = Result<Target, Reg>;

impl Encoder {
    /// The offsets of two operands, and the constant among them; `None` if both are constants.
    fn pair(&self, lhs: Src, rhs: Src) -> Option<(u16, u16, Packed)> {
        match (lhs, rhs) {
            (Src::Reg(lhs), Src::Reg(rhs)) => {
                Some((Operands::offset(lhs), Operands::offset(rhs), Packed::NIL))
            }
            (Src::Reg(lhs), _) => Some((Operands::offset(lhs), 0, self.constant(rhs))),
            (_, Src::Reg(rhs)) => Some((0, Operands::offset(rhs), self.constant(lhs))),
            _ => None,
        }
    }

    pub(super) fn binary(
        &self,
        plan: Plan,
        op: BinaryOp,
        dst: Reg,
        [lhs, rhs]: [Src; 2],
    ) -> Option<Choice> {
        let (b, c, constant) = self.pair(lhs, rhs)?;
        let operands = Operands {
            b,
            c: c.into(),
            ..Operands::of(dst)
        };
        let seen = match (plan, op, lhs, rhs) {
            (Plan::Product(product), BinaryOp::Mul, Src::Reg(_), Src::Reg(_)) => {
                return Some(multiply(product, operands));
            }
            (Plan::Operands(left, right), ..) => (left, right),
            _ => return None,
        };
        let select = match op {
            BinaryOp::Add => arith::<ops::Add>,
            BinaryOp::Sub => arith::<ops::Sub>,
            BinaryOp::Mul => arith::<ops::Mul>,
            BinaryOp::Mod => arith::<ops::Mod>,
            BinaryOp::Pow => arith::<ops::Pow>,
            BinaryOp::Div => arith::<ops::Div>,
            BinaryOp::FloorDiv => arith::<ops::FloorDiv>,
            BinaryOp::BitAnd => arith::<ops::BitAnd>,
            BinaryOp::BitOr => arith::<ops::BitOr>,
            BinaryOp::BitXor => arith::<ops::BitXor>,
            BinaryOp::Shl => arith::<ops::Shl>,
            BinaryOp::Shr => arith::<ops::Shr>,
        };
        Some(select(seen, operands, constant))
    }

    pub(super) fn compare(
        &self,
        op: CompareOp,
        [lhs, rhs]: [Src; 2],
        seen: (Seen, Seen),
        when: bool,
        consumer: Consumer,
    ) -> Option<Choice> {
        match op {
            CompareOp::Eq if matches!(lhs, Src::Const(_)) => {
                self.equality([rhs, lhs], (seen.1, seen.0), when, consumer)
            }
            CompareOp::Eq => self.equality([lhs, rhs], seen, when, consumer),
            CompareOp::Lt => self.order::<false>([lhs, rhs], seen, when, consumer),
            CompareOp::Le => self.order::<true>([lhs, rhs], seen, when, consumer),
        }
    }

    fn equality(
        &self,
        [lhs, rhs]: [Src; 2],
        seen: (Seen, Seen),
        when: bool,
        consumer: Consumer,
    ) -> Option<Choice> {
        let (a, b, constant) = self.pair(lhs, rhs)?;
        let operands = with_constant(
            Operands {
                a,
                b,
                ..Operands::default()
            },
            constant,
        );
        let select = match seen {
            (_, Seen::OtherConstant) if constant.is_compared_by_bits() => {
                Self::conditional::<ops::SameBits>
            }
            (Seen::Int, Seen::IntConstant) => Self::conditional::<ops::Equal<IntReg<A>, IntConst>>,
            (Seen::Int, Seen::Int) => Self::conditional::<ops::Equal<IntReg<A>, IntReg<B>>>,
            (_, Seen::IntConstant | Seen::FloatConstant | Seen::OtherConstant) => {
                Self::conditional::<ops::EqualAny<Constant>>
            }
            _ => Self::conditional::<ops::EqualAny<AnyValue<B>>>,
        };
        select(self, operands, when, consumer)
    }

    fn order<const OR_EQUAL: bool>(
        &self,
        [lhs, rhs]: [Src; 2],
        seen: (Seen, Seen),
        when: bool,
        consumer: Consumer,
    ) -> Option<Choice> {
        use Seen::*;
        let (a, b, constant) = self.pair(lhs, rhs)?;
        let is_exact = constant.as_int().is_none_or(ops::is_exact);
        let as_float = constant.to_float().map_or(constant, Packed::float);
        type Select = fn(&Encoder, Operands, bool, Consumer) -> Option<Choice>;
        let (select, constant): (Select, _) = match seen {
            (Int, Int) => (
                Self::conditional::<Order<IntReg<A>, IntReg<B>, OR_EQUAL>>,
                constant,
            ),
            (Int, IntConstant) => (
                Self::conditional::<Order<IntReg<A>, IntConst, OR_EQUAL>>,
                constant,
            ),
            (IntConstant, Int) => (
                Self::conditional::<Order<IntConst, IntReg<B>, OR_EQUAL>>,
                constant,
            ),
            (Float, Float) => (
                Self::conditional::<Order<FloatReg<A>, FloatReg<B>, OR_EQUAL>>,
                constant,
            ),
            (Float, Int) => (
                Self::conditional::<Order<FloatReg<A>, ExactFloat<B>, OR_EQUAL>>,
                constant,
            ),
            (Int, Float) => (
                Self::conditional::<Order<ExactFloat<A>, FloatReg<B>, OR_EQUAL>>,
                constant,
            ),
            (Float, IntConstant | FloatConstant) if is_exact => (
                Self::conditional::<Order<FloatReg<A>, FloatConst, OR_EQUAL>>,
                as_float,
            ),
            (IntConstant | FloatConstant, Float) if is_exact => (
                Self::conditional::<Order<FloatConst, FloatReg<B>, OR_EQUAL>>,
                as_float,
            ),
            (_, IntConstant | FloatConstant | OtherConstant) => (
                Self::conditional::<Order<AnyValue<A>, Constant, OR_EQUAL>>,
                constant,
            ),
            (IntConstant | FloatConstant | OtherConstant, _) => (
                Self::conditional::<Order<Constant, AnyValue<B>, OR_EQUAL>>,
                constant,
            ),
            _ => (
                Self::conditional::<Order<AnyValue<A>, AnyValue<B>, OR_EQUAL>>,
                constant,
            ),
        };
        select(
            self,
            with_constant(
                Operands {
                    a,
                    b,
                    ..Operands::default()
                },
                constant,
            ),
            when,
            consumer,
        )
    }

    pub(super) fn conditional<T: Test>(
        &self,
        operands: Operands,
        when: bool,
        consumer: Consumer,
    ) -> Option<Choice> {
        Some(with_flag!(WHEN = when => match consumer {
            Ok(target) => {
                let (c, is_backward) = self.jump(target)?;
                with_flag!(BACK = is_backward => choose::<ops::Branch<T, WHEN, BACK>>(Operands { c, ..operands }))
            }
            Err(dst) => choose::<ops::StoreTruth<T, WHEN>>(Operands { c: Operands::offset(dst).into(), ..operands }),
        }))
    }
}

/// The conditions on `O` are constants, so only the forms that an operator has are compiled.
fn arith<O: Operator>(seen: (Seen, Seen), operands: Operands, constant: Packed) -> Choice {
    use Seen::*;
    let as_float = with_constant(
        operands,
        constant.to_float().map_or(constant, Packed::float),
    );
    let operands = with_constant(operands, constant);
    if O::ON_INTS {
        match seen {
            (Int, Int) => return choose::<Arith<O, IntReg<B>, IntReg<C>>>(operands),
            (Int, IntConstant) => return choose::<Arith<O, IntReg<B>, IntConst>>(operands),
            (IntConstant, Int) => return choose::<Arith<O, IntConst, IntReg<C>>>(operands),
            _ => {}
        }
    } else if seen == (Int, Int) {
        return choose::<Arith<O, IntAsFloat<B>, IntAsFloat<C>>>(operands);
    }
    if O::ON_FLOATS {
        match seen {
            (Float, Float) => return choose::<Arith<O, FloatReg<B>, FloatReg<C>>>(operands),
            (Float, Int) => return choose::<Arith<O, FloatReg<B>, IntAsFloat<C>>>(operands),
            (Int, Float) => return choose::<Arith<O, IntAsFloat<B>, FloatReg<C>>>(operands),
            (Float, IntConstant | FloatConstant) => {
                return choose::<Arith<O, FloatReg<B>, FloatConst>>(as_float);
            }
            (IntConstant | FloatConstant, Float) => {
                return choose::<Arith<O, FloatConst, FloatReg<C>>>(as_float);
            }
            (Int, IntConstant | FloatConstant) => {
                return choose::<Arith<O, IntAsFloat<B>, FloatConst>>(as_float);
            }
            (IntConstant | FloatConstant, Int) => {
                return choose::<Arith<O, FloatConst, IntAsFloat<C>>>(as_float);
            }
            _ => {}
        }
    }
    if O::ON_VECTORS {
        match seen {
            (Vec3, Vec3) => return choose::<Arith<O, Vec3Reg<B>, Vec3Reg<C>>>(operands),
            (Vec3, Int | Float) => return choose::<Arith<O, Vec3Reg<B>, SplatReg<C>>>(operands),
            (Int | Float, Vec3) => return choose::<Arith<O, SplatReg<B>, Vec3Reg<C>>>(operands),
            (Vec3, IntConstant | FloatConstant) => {
                return choose::<Arith<O, Vec3Reg<B>, SplatConst>>(as_float);
            }
            (IntConstant | FloatConstant, Vec3) => {
                return choose::<Arith<O, SplatConst, Vec3Reg<C>>>(as_float);
            }
            _ => {}
        }
    }
    match seen {
        (_, IntConstant | FloatConstant | OtherConstant) => {
            choose::<ops::ArithAny<O, AnyValue<B>, Constant>>(operands)
        }
        (IntConstant | FloatConstant | OtherConstant, _) => {
            choose::<ops::ArithAny<O, Constant, AnyValue<C>>>(operands)
        }
        _ => choose::<ops::ArithAny<O, AnyValue<B>, AnyValue<C>>>(operands),
    }
}

fn multiply(product: Product, operands: Operands) -> Choice {
    match product {
        Product::Quats => choose::<ops::Compose<Quat>>(operands),
        Product::Mat3s => choose::<ops::Compose<Mat3A>>(operands),
        Product::Mat4s => choose::<ops::Compose<Mat4>>(operands),
        Product::QuatAndVec3 => choose::<ops::ApplyToVec3<Quat>>(operands),
        Product::Mat3AndVec3 => choose::<ops::ApplyToVec3<Mat3A>>(operands),
        Product::Mat4AndVec4 => choose::<ops::ApplyToVec4>(operands),
    }
}
