//! The operations for calls, returns and generic loops.

use perilune_bytecode::{Count, Instr, Reg};

use super::{Choice, Encoder, choose, run, with_constant, with_flag};
use crate::dispatch::ops;
use crate::dispatch::ops::{Inlined, inline};
use crate::object::{Body, CallPlan, Control, Native, Operands, Packed, Plan, Wanted};
use crate::steps::Intrinsic;

pub(super) fn call(plan: CallPlan, func: Reg, args: Count, results: Count) -> Choice {
    let operands = Operands {
        c: Wanted::of(results).0.into(),
        ..run(func, args)
    };
    let is_open = args == Count::Open;
    with_flag!(OPEN = is_open => match plan {
        CallPlan::Script { adjusts: true } => choose::<ops::CallAdjusted<OPEN>>(operands),
        CallPlan::Script { adjusts: false } => choose::<ops::CallScript<OPEN>>(operands),
        CallPlan::Wrapped => choose::<ops::Resume<OPEN, true>>(operands),
        CallPlan::Native => choose::<ops::CallKnownRust<OPEN, false>>(operands),
        CallPlan::Boxed => choose::<ops::CallKnownRust<OPEN, true>>(operands),
        CallPlan::NativeClosure => choose::<ops::CallRust<OPEN>>(operands),
        CallPlan::Table => choose::<ops::CallTable<OPEN>>(operands),
        CallPlan::Known(native) => {
            let operands = with_constant(operands, Packed::native(native));
            let takes_one_result = matches!(results, Count::Fixed(0 | 1) | Count::Open);
            let inlined = || InlinedCall { operands, is_open, is_tail: false }.choose(native).filter(|_| takes_one_result);
            special::<OPEN>(native, operands).or_else(inlined).unwrap_or(choose::<ops::CallKnownRust<OPEN, false>>(operands))
        }
    })
}

pub(super) fn tail_call(plan: CallPlan, func: Reg, args: Count, close: bool) -> Choice {
    let (operands, is_open) = (run(func, args), args == Count::Open);
    if let (CallPlan::Known(native), false) = (plan, close)
        && let operands = with_constant(operands, Packed::native(native))
        && let Some(inlined) = (InlinedCall {
            operands,
            is_open,
            is_tail: true,
        })
        .choose(native)
    {
        return inlined;
    }
    with_flag!(OPEN = is_open => with_flag!(CLOSE = close => match plan {
        CallPlan::Script { adjusts: true } => choose::<ops::TailCallAdjusted<OPEN, CLOSE>>(operands),
        _ => choose::<ops::TailCall<OPEN, CLOSE>>(operands),
    }))
}

pub(super) fn returning(first: Reg, count: Count, close: bool) -> Choice {
    let operands = run(first, count);
    with_flag!(CLOSE = close => match count {
        Count::Fixed(0) => choose::<ops::ReturnFew<false, CLOSE>>(operands),
        Count::Fixed(1) => choose::<ops::ReturnFew<true, CLOSE>>(operands),
        _ => with_flag!(OPEN = count == Count::Open => choose::<ops::Return<OPEN, CLOSE>>(operands)),
    })
}

/// The library functions that move control or give several results.
fn special<const OPEN: bool>(native: &Native, operands: Operands) -> Option<Choice> {
    Some(match (native.body, native.intrinsic) {
        (Body::Control(Control::Resume), _) => choose::<ops::Resume<OPEN, false>>(operands),
        (Body::Control(Control::Yield), _) => choose::<ops::Yield<OPEN>>(operands),
        (Body::Control(Control::Pcall), _) => choose::<ops::CallProtected<OPEN, false>>(operands),
        (Body::Control(Control::Xpcall), _) => choose::<ops::CallProtected<OPEN, true>>(operands),
        (_, Some(Intrinsic::Next)) => choose::<ops::NextPair<OPEN>>(operands),
        (_, Some(Intrinsic::Pairs)) => choose::<ops::Pairs<OPEN, false>>(operands),
        (_, Some(Intrinsic::Ipairs)) => choose::<ops::Pairs<OPEN, true>>(operands),
        (_, Some(Intrinsic::TableUnpack)) => choose::<ops::Unpack<OPEN>>(operands),
        _ => return None,
    })
}

/// How an inlined library function is called.
#[derive(Clone, Copy)]
struct InlinedCall {
    operands: Operands,
    is_open: bool,
    is_tail: bool,
}

/// Something to make of the type that runs a library function inline.
pub trait ForInlined {
    type Output;

    fn of<F: Inlined>(self) -> Self::Output;
}

impl ForInlined for InlinedCall {
    type Output = Choice;

    fn of<F: Inlined>(self) -> Choice {
        with_flag!(OPEN = self.is_open => {
            if self.is_tail { choose::<ops::TailCallInlined<F, OPEN>>(self.operands) } else { choose::<ops::CallInlined<F, OPEN>>(self.operands) }
        })
    }
}

impl InlinedCall {
    fn choose(self, native: &Native) -> Option<Choice> {
        with_inlined(native.intrinsic?, self)
    }
}

pub fn with_inlined<U: ForInlined>(intrinsic: Intrinsic, user: U) -> Option<U::Output> {
    Some(match intrinsic {
        Intrinsic::Floor => user.of::<inline::Round<false>>(),
        Intrinsic::Ceil => user.of::<inline::Round<true>>(),
        Intrinsic::Abs => user.of::<inline::Abs>(),
        Intrinsic::Sqrt => user.of::<inline::Sqrt>(),
        Intrinsic::Sin => user.of::<inline::Sin>(),
        Intrinsic::Cos => user.of::<inline::Cos>(),
        Intrinsic::Exp => user.of::<inline::Exp>(),
        Intrinsic::Atan => user.of::<inline::Atan>(),
        Intrinsic::Fmod => user.of::<inline::Fmod>(),
        Intrinsic::RawSet => user.of::<inline::RawSet>(),
        Intrinsic::Min => user.of::<inline::Extreme<false>>(),
        Intrinsic::Max => user.of::<inline::Extreme<true>>(),
        Intrinsic::Type => user.of::<inline::Type>(),
        Intrinsic::Select => user.of::<inline::Select>(),
        Intrinsic::Assert => user.of::<inline::Assert>(),
        Intrinsic::SetMetatable => user.of::<inline::SetMetatable>(),
        Intrinsic::GetMetatable => user.of::<inline::GetMetatable>(),
        Intrinsic::RawGet => user.of::<inline::RawGet>(),
        Intrinsic::RawEqual => user.of::<inline::RawEqual>(),
        Intrinsic::StringByte => user.of::<inline::Byte>(),
        Intrinsic::StringSub => user.of::<inline::Substring>(),
        Intrinsic::StringLen => user.of::<inline::Len>(),
        Intrinsic::StringChar => user.of::<inline::Char>(),
        Intrinsic::TableInsert => user.of::<inline::Insert>(),
        Intrinsic::TableRemove => user.of::<inline::Remove>(),
        Intrinsic::CoroutineStatus => user.of::<inline::Status>(),
        Intrinsic::NewVec2 => user.of::<inline::NewVector<2>>(),
        Intrinsic::NewVec3 => user.of::<inline::NewVector<3>>(),
        Intrinsic::NewVec4 => user.of::<inline::NewVector<4>>(),
        Intrinsic::Dot => user.of::<inline::Dot>(),
        Intrinsic::Cross => user.of::<inline::Cross>(),
        Intrinsic::Length => user.of::<inline::Length>(),
        Intrinsic::LengthSquared => user.of::<inline::LengthSquared>(),
        Intrinsic::Distance => user.of::<inline::Distance>(),
        Intrinsic::Normalize => user.of::<inline::Normalize>(),
        Intrinsic::Lerp => user.of::<inline::Lerp>(),
        Intrinsic::VectorMin => user.of::<inline::VectorMin>(),
        Intrinsic::VectorMax => user.of::<inline::VectorMax>(),
        Intrinsic::QuatIdentity => user.of::<ops::QuatIdentity>(),
        Intrinsic::QuatFromAxisAngle => user.of::<ops::QuatFromAxisAngle>(),
        Intrinsic::QuatInverse => user.of::<ops::QuatInverse>(),
        Intrinsic::QuatSlerp => user.of::<ops::QuatSlerp>(),
        Intrinsic::Mat4Identity => user.of::<ops::Mat4Identity>(),
        Intrinsic::Mat4FromTranslation => user.of::<ops::Mat4FromTranslation>(),
        Intrinsic::Mat4FromRotationTranslation => user.of::<ops::Mat4FromRotationTranslation>(),
        Intrinsic::Mat4FromScaleRotationTranslation => {
            user.of::<ops::Mat4FromScaleRotationTranslation>()
        }
        Intrinsic::Mat4Inverse => user.of::<ops::Mat4Inverse>(),
        Intrinsic::TransformPoint3 => user.of::<ops::Transform3<true>>(),
        Intrinsic::TransformVector3 => user.of::<ops::Transform3<false>>(),
        Intrinsic::ArrayPush => user.of::<ops::Push>(),

        Intrinsic::Next
        | Intrinsic::Pairs
        | Intrinsic::Ipairs
        | Intrinsic::IpairsStep
        | Intrinsic::TableUnpack => return None,
    })
}

impl Encoder {
    pub(super) fn iterate(&self, plan: Plan, base: Reg, vars: u16) -> Choice {
        let operands = Operands {
            b: vars,
            ..Operands::of(base)
        };
        if let Plan::Traverse { iterator, is_array } = plan
            && let Instr::IterLoop { body, .. } = self.proto.function().code[self.pc + 1]
            && let Some((c, true)) = self.jump_paid_from(self.pc + 1, body).filter(|_| vars <= 2)
        {
            let choice = match (iterator.intrinsic == Some(Intrinsic::IpairsStep), is_array) {
                (true, true) => choose::<ops::IterElements<true>>,
                (true, false) => choose::<ops::IterItems>,
                (false, true) => choose::<ops::IterElements<false>>,
                (false, false) => choose::<ops::IterPairs>,
            };
            return choice(with_constant(
                Operands { c, ..operands },
                Packed::native(iterator),
            ));
        }
        choose::<ops::IterCall>(operands)
    }
}
