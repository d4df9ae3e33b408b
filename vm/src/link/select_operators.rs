//! Forms for arithmetic and comparison, by the types that the operands have.

use perilune_bytecode::{BinaryOp, CompareOp, Reg, Src, Target, UnaryOp};

use super::select::{Choice, Selector, choose, with_flag};
use crate::dispatch::ops::{
    AnyValue, Arith, Constant, ExactFloat, FloatConst, FloatReg, IntAsFloat, IntConst, IntReg,
    Operator, Order, SplatConst, SplatReg, Test, Vec3Reg,
};
use crate::dispatch::{A, B, C, ops};
use crate::object::{Operands, Packed};

/// What an operand is at the moment.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seen {
    Int,
    Float,
    Vec3,
    Other,
    IntConstant,
    FloatConstant,
    OtherConstant,
}

/// A conditional jumps to a target, or else stores its truth in a register.
type Consumer = Result<Target, Reg>;

impl Selector<'_> {
    fn seen(&self, src: Src) -> Seen {
        let value = self.frame.read(src);
        match src {
            Src::Const(_) if value.as_int().is_some() => Seen::IntConstant,
            Src::Const(_) if value.as_float().is_some() => Seen::FloatConstant,
            Src::Const(_) => Seen::OtherConstant,
            Src::Reg(_) if self.is_settled => Seen::Other,
            Src::Reg(_) if value.as_int().is_some() => Seen::Int,
            Src::Reg(_) if value.as_float().is_some() => Seen::Float,
            Src::Reg(_) if value.as_vec3().is_some() => Seen::Vec3,
            Src::Reg(_) => Seen::Other,
        }
    }

    /// The offsets of two operands, and the constant among them; `None` if both are constants.
    fn pair(&self, lhs: Src, rhs: Src) -> Option<(u16, u16, Packed)> {
        match (lhs, rhs) {
            (Src::Reg(lhs), Src::Reg(rhs)) => {
                Some((Operands::offset(lhs), Operands::offset(rhs), Packed::NIL))
            }
            (Src::Reg(lhs), _) => Some((Operands::offset(lhs), 0, self.frame.read(rhs))),
            (_, Src::Reg(rhs)) => Some((0, Operands::offset(rhs), self.frame.read(lhs))),
            _ => None,
        }
    }

    pub fn binary(&self, op: BinaryOp, dst: Reg, lhs: Src, rhs: Src) -> Choice {
        let Some((b, c, constant)) = self.pair(lhs, rhs) else {
            return self.generic();
        };
        let operands = Operands {
            b,
            c: c.into(),
            ..Operands::of(dst)
        };
        if let (BinaryOp::Mul, Some(product)) = (op, self.product(lhs, rhs, operands)) {
            return product;
        }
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
        select((self.seen(lhs), self.seen(rhs)), operands, constant)
    }

    pub fn unary(&self, op: UnaryOp, operands: Operands) -> Choice {
        match op {
            UnaryOp::Neg => choose::<ops::Negate>(operands),
            UnaryOp::BitNot => choose::<ops::BitNot>(operands),
            UnaryOp::Not => choose::<ops::Not>(operands),
            UnaryOp::Len => choose::<ops::Length>(operands),
        }
    }

    pub fn compare(
        &self,
        op: CompareOp,
        lhs: Src,
        rhs: Src,
        when: bool,
        consumer: Consumer,
    ) -> Choice {
        match op {
            CompareOp::Eq if matches!(lhs, Src::Const(_)) => {
                self.equality(rhs, lhs, when, consumer)
            }
            CompareOp::Eq => self.equality(lhs, rhs, when, consumer),
            CompareOp::Lt => self.order::<false>(lhs, rhs, when, consumer),
            CompareOp::Le => self.order::<true>(lhs, rhs, when, consumer),
        }
    }

    fn equality(&self, lhs: Src, rhs: Src, when: bool, consumer: Consumer) -> Choice {
        let Some((a, b, constant)) = self.pair(lhs, rhs) else {
            return self.generic();
        };
        let operands = Self::with_constant(
            Operands {
                a,
                b,
                ..Operands::default()
            },
            constant,
        );
        let select = match (self.seen(lhs), self.seen(rhs)) {
            (_, Seen::OtherConstant) => Self::conditional::<ops::SameBits>,
            (Seen::Int, Seen::IntConstant) => Self::conditional::<ops::Equal<IntReg<A>, IntConst>>,
            (Seen::Int, Seen::Int) => Self::conditional::<ops::Equal<IntReg<A>, IntReg<B>>>,
            (_, Seen::IntConstant | Seen::FloatConstant) => {
                Self::conditional::<ops::EqualAny<Constant>>
            }
            _ => Self::conditional::<ops::EqualAny<AnyValue<B>>>,
        };
        select(self, operands, when, consumer)
    }

    fn order<const OR_EQUAL: bool>(
        &self,
        lhs: Src,
        rhs: Src,
        when: bool,
        consumer: Consumer,
    ) -> Choice {
        use Seen::*;
        let Some((a, b, constant)) = self.pair(lhs, rhs) else {
            return self.generic();
        };
        let is_exact = constant.as_int().is_none_or(ops::is_exact);
        let as_float = constant.to_float().map_or(constant, Packed::float);
        type Select<'a> = fn(&Selector<'a>, Operands, bool, Consumer) -> Choice;
        let (select, constant): (Select<'_>, _) = match (self.seen(lhs), self.seen(rhs)) {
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
            Self::with_constant(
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

    pub fn conditional<T: Test>(
        &self,
        operands: Operands,
        when: bool,
        consumer: Consumer,
    ) -> Choice {
        with_flag!(WHEN = when => match consumer.map(|target| self.jump(target)) {
            Ok((c, is_backward)) => with_flag!(BACK = is_backward => choose::<ops::Branch<T, WHEN, BACK>>(Operands { c, ..operands })),
            Err(dst) => choose::<ops::StoreTruth<T, WHEN>>(Operands { c: Operands::offset(dst).into(), ..operands }),
        })
    }
}

/// The conditions on `O` are constants, so only the forms that an operator has are compiled.
fn arith<O: Operator>(seen: (Seen, Seen), operands: Operands, constant: Packed) -> Choice {
    use Seen::*;
    let as_float = Selector::with_constant(
        operands,
        constant.to_float().map_or(constant, Packed::float),
    );
    let operands = Selector::with_constant(operands, constant);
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
