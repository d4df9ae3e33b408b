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

impl InlinedCall {
    fn of<F: Inlined>(self) -> Choice {
        with_flag!(OPEN = self.is_open => {
            if self.is_tail { choose::<ops::TailCallInlined<F, OPEN>>(self.operands) } else { choose::<ops::CallInlined<F, OPEN>>(self.operands) }
        })
    }

    fn choose(self, native: &Native) -> Option<Choice> {
        Some(match native.intrinsic? {
            Intrinsic::Floor => self.of::<inline::Round<false>>(),
            Intrinsic::Ceil => self.of::<inline::Round<true>>(),
            Intrinsic::Abs => self.of::<inline::Abs>(),
            Intrinsic::Sqrt => self.of::<inline::Sqrt>(),
            Intrinsic::Sin => self.of::<inline::Sin>(),
            Intrinsic::Cos => self.of::<inline::Cos>(),
            Intrinsic::Exp => self.of::<inline::Exp>(),
            Intrinsic::Atan => self.of::<inline::Atan>(),
            Intrinsic::Fmod => self.of::<inline::Fmod>(),
            Intrinsic::RawSet => self.of::<inline::RawSet>(),
            Intrinsic::Min => self.of::<inline::Extreme<false>>(),
            Intrinsic::Max => self.of::<inline::Extreme<true>>(),
            Intrinsic::Type => self.of::<inline::Type>(),
            Intrinsic::Select => self.of::<inline::Select>(),
            Intrinsic::Assert => self.of::<inline::Assert>(),
            Intrinsic::SetMetatable => self.of::<inline::SetMetatable>(),
            Intrinsic::GetMetatable => self.of::<inline::GetMetatable>(),
            Intrinsic::RawGet => self.of::<inline::RawGet>(),
            Intrinsic::RawEqual => self.of::<inline::RawEqual>(),
            Intrinsic::StringByte => self.of::<inline::Byte>(),
            Intrinsic::StringSub => self.of::<inline::Substring>(),
            Intrinsic::StringLen => self.of::<inline::Len>(),
            Intrinsic::StringChar => self.of::<inline::Char>(),
            Intrinsic::TableInsert => self.of::<inline::Insert>(),
            Intrinsic::TableRemove => self.of::<inline::Remove>(),
            Intrinsic::CoroutineStatus => self.of::<inline::Status>(),
            Intrinsic::NewVec2 => self.of::<inline::NewVector<2>>(),
            Intrinsic::NewVec3 => self.of::<inline::NewVector<3>>(),
            Intrinsic::NewVec4 => self.of::<inline::NewVector<4>>(),
            Intrinsic::Dot => self.of::<inline::Dot>(),
            Intrinsic::Cross => self.of::<inline::Cross>(),
            Intrinsic::Length => self.of::<inline::Length>(),
            Intrinsic::LengthSquared => self.of::<inline::LengthSquared>(),
            Intrinsic::Distance => self.of::<inline::Distance>(),
            Intrinsic::Normalize => self.of::<inline::Normalize>(),
            Intrinsic::Lerp => self.of::<inline::Lerp>(),
            Intrinsic::VectorMin => self.of::<inline::VectorMin>(),
            Intrinsic::VectorMax => self.of::<inline::VectorMax>(),
            Intrinsic::QuatIdentity => self.of::<ops::QuatIdentity>(),
            Intrinsic::QuatFromAxisAngle => self.of::<ops::QuatFromAxisAngle>(),
            Intrinsic::QuatInverse => self.of::<ops::QuatInverse>(),
            Intrinsic::QuatSlerp => self.of::<ops::QuatSlerp>(),
            Intrinsic::Mat4Identity => self.of::<ops::Mat4Identity>(),
            Intrinsic::Mat4FromTranslation => self.of::<ops::Mat4FromTranslation>(),
            Intrinsic::Mat4FromRotationTranslation => self.of::<ops::Mat4FromRotationTranslation>(),
            Intrinsic::Mat4FromScaleRotationTranslation => {
                self.of::<ops::Mat4FromScaleRotationTranslation>()
            }
            Intrinsic::Mat4Inverse => self.of::<ops::Mat4Inverse>(),
            Intrinsic::TransformPoint3 => self.of::<ops::Transform3<true>>(),
            Intrinsic::TransformVector3 => self.of::<ops::Transform3<false>>(),
            Intrinsic::ArrayPush => self.of::<ops::Push>(),

            Intrinsic::Next
            | Intrinsic::Pairs
            | Intrinsic::Ipairs
            | Intrinsic::IpairsStep
            | Intrinsic::TableUnpack => return None,
        })
    }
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
