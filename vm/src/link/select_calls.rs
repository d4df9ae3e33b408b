//! Forms for calls, returns and generic loops.

use perilune_bytecode::{Count, Instr, Reg};

use super::select::{Choice, Selector, choose, with_flag};
use crate::api::Intrinsic;
use crate::control::{RustBody, rust_body};
use crate::dispatch::ops;
use crate::dispatch::ops::{Inlined, inline};
use crate::heap::Event;
use crate::object::{Body, Callee, Closure, Control, Gc, NativeBody, Operands, Packed, Wanted};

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
}

fn needs_adjusting(closure: Gc<Closure>, args: Count) -> bool {
    closure.proto.is_vararg || matches!(args, Count::Fixed(args) if args != closure.proto.params)
}

impl Selector<'_> {
    /// A run of registers: its start in `a`, and its length in `b` unless it is open.
    pub fn run(first: Reg, count: Count) -> Operands {
        Operands {
            b: if let Count::Fixed(count) = count {
                count
            } else {
                0
            },
            ..Operands::of(first)
        }
    }

    pub fn call(&self, func: Reg, args: Count, results: Count) -> Choice {
        let (function, is_open) = (self.frame.get(func), args == Count::Open);
        let operands = Operands {
            c: Wanted::of(results).0.into(),
            ..Self::run(func, args)
        };
        let takes_one_result = matches!(results, Count::Fixed(0 | 1) | Count::Open);
        let inlined = self.inlined(
            function,
            InlinedCall {
                operands,
                is_open,
                is_tail: false,
            },
        );
        with_flag!(OPEN = is_open => {
            let special = self.special::<OPEN>(function, operands).or(inlined.filter(|_| takes_one_result));
            special.unwrap_or_else(|| match function.as_closure() {
                Some(closure) if needs_adjusting(closure, args) => choose::<ops::CallAdjusted<OPEN>>(operands),
                Some(_) => choose::<ops::CallScript<OPEN>>(operands),
                None if let Some(body) = rust_body(function) => match body {
                    (_, RustBody::Boxed(_)) => choose::<ops::CallKnownRust<OPEN, true>>(operands),
                    (Callee::Native(_), _) => choose::<ops::CallKnownRust<OPEN, false>>(operands),
                    _ => choose::<ops::CallRust<OPEN>>(operands),
                },
                None if function.as_table().is_some() => choose::<ops::CallTable<OPEN>>(operands),
                None => choose::<ops::CallScript<OPEN>>(operands),
            })
        })
    }

    pub fn tail_call(&self, func: Reg, args: Count, close: bool) -> Choice {
        let (operands, is_open) = (Self::run(func, args), args == Count::Open);
        let function = self.frame.get(func);
        let inlined = self.inlined(
            function,
            InlinedCall {
                operands,
                is_open,
                is_tail: true,
            },
        );
        inlined.filter(|_| !close).unwrap_or_else(|| {
            with_flag!(OPEN = is_open => with_flag!(CLOSE = close => match function.as_closure() {
                Some(closure) if needs_adjusting(closure, args) => choose::<ops::TailCallAdjusted<OPEN, CLOSE>>(operands),
                _ => choose::<ops::TailCall<OPEN, CLOSE>>(operands),
            }))
        })
    }

    /// The library functions that move control or give several results.
    fn special<const OPEN: bool>(&self, function: Packed, operands: Operands) -> Option<Choice> {
        if self.is_settled {
            return None;
        }
        if let Some(closure) = function.as_native_closure() {
            let is_wrapped = matches!(closure.body, NativeBody::Static(native) if matches!(native.body, Body::Control(Control::Wrapped)));
            return is_wrapped.then(|| choose::<ops::Resume<OPEN, true>>(operands));
        }
        let (native, operands) = (
            function.as_native()?,
            Self::with_constant(operands, function),
        );
        Some(match (native.body, native.intrinsic) {
            (Body::Control(Control::Resume), _) => choose::<ops::Resume<OPEN, false>>(operands),
            (Body::Control(Control::Yield), _) => choose::<ops::Yield<OPEN>>(operands),
            (Body::Control(Control::Pcall), _) => {
                choose::<ops::CallProtected<OPEN, false>>(operands)
            }
            (Body::Control(Control::Xpcall), _) => {
                choose::<ops::CallProtected<OPEN, true>>(operands)
            }
            _ if std::ptr::eq(native, self.state.builtins.next) => {
                choose::<ops::NextPair<OPEN>>(operands)
            }
            (_, Some(Intrinsic::Pairs)) => choose::<ops::Pairs<OPEN, false>>(operands),
            (_, Some(Intrinsic::Ipairs)) => choose::<ops::Pairs<OPEN, true>>(operands),
            (_, Some(Intrinsic::TableUnpack)) => choose::<ops::Unpack<OPEN>>(operands),
            _ => return None,
        })
    }

    fn inlined(&self, function: Packed, mut call: InlinedCall) -> Option<Choice> {
        // A vector constructor is a table, whose `__call` is the native.
        let native = function.as_table().map_or(Some(function), |_| {
            self.state.metamethod(function, Event::Call)
        })?;
        let intrinsic = native.as_native()?.intrinsic.filter(|_| !self.is_settled)?;
        let constructs = matches!(
            intrinsic,
            Intrinsic::NewVec2 | Intrinsic::NewVec3 | Intrinsic::NewVec4
        );
        if constructs != function.as_table().is_some() {
            return None;
        }
        call.operands = Self::with_constant(call.operands, native);
        Some(match intrinsic {
            Intrinsic::Floor => call.of::<inline::Round<false>>(),
            Intrinsic::Ceil => call.of::<inline::Round<true>>(),
            Intrinsic::Abs => call.of::<inline::Abs>(),
            Intrinsic::Sqrt => call.of::<inline::Sqrt>(),
            Intrinsic::Sin => call.of::<inline::Sin>(),
            Intrinsic::Cos => call.of::<inline::Cos>(),
            Intrinsic::Exp => call.of::<inline::Exp>(),
            Intrinsic::Atan => call.of::<inline::Atan>(),
            Intrinsic::Fmod => call.of::<inline::Fmod>(),
            Intrinsic::RawSet => call.of::<inline::RawSet>(),
            Intrinsic::Min => call.of::<inline::Extreme<false>>(),
            Intrinsic::Max => call.of::<inline::Extreme<true>>(),
            Intrinsic::Type => call.of::<inline::Type>(),
            Intrinsic::Select => call.of::<inline::Select>(),
            Intrinsic::Assert => call.of::<inline::Assert>(),
            Intrinsic::SetMetatable => call.of::<inline::SetMetatable>(),
            Intrinsic::GetMetatable => call.of::<inline::GetMetatable>(),
            Intrinsic::RawGet => call.of::<inline::RawGet>(),
            Intrinsic::RawEqual => call.of::<inline::RawEqual>(),
            Intrinsic::StringByte => call.of::<inline::Byte>(),
            Intrinsic::StringSub => call.of::<inline::Substring>(),
            Intrinsic::StringLen => call.of::<inline::Len>(),
            Intrinsic::StringChar => call.of::<inline::Char>(),
            Intrinsic::TableInsert => call.of::<inline::Insert>(),
            Intrinsic::TableRemove => call.of::<inline::Remove>(),
            Intrinsic::CoroutineStatus => call.of::<inline::Status>(),
            Intrinsic::NewVec2 => call.of::<inline::NewVector<2>>(),
            Intrinsic::NewVec3 => call.of::<inline::NewVector<3>>(),
            Intrinsic::NewVec4 => call.of::<inline::NewVector<4>>(),
            Intrinsic::Dot => call.of::<inline::Dot>(),
            Intrinsic::Cross => call.of::<inline::Cross>(),
            Intrinsic::Length => call.of::<inline::Length>(),
            Intrinsic::LengthSquared => call.of::<inline::LengthSquared>(),
            Intrinsic::Distance => call.of::<inline::Distance>(),
            Intrinsic::Normalize => call.of::<inline::Normalize>(),
            Intrinsic::Lerp => call.of::<inline::Lerp>(),
            Intrinsic::VectorMin => call.of::<inline::VectorMin>(),
            Intrinsic::VectorMax => call.of::<inline::VectorMax>(),
            Intrinsic::QuatIdentity => call.of::<ops::QuatIdentity>(),
            Intrinsic::QuatFromAxisAngle => call.of::<ops::QuatFromAxisAngle>(),
            Intrinsic::QuatInverse => call.of::<ops::QuatInverse>(),
            Intrinsic::QuatSlerp => call.of::<ops::QuatSlerp>(),
            Intrinsic::Mat4Identity => call.of::<ops::Mat4Identity>(),
            Intrinsic::Mat4FromTranslation => call.of::<ops::Mat4FromTranslation>(),
            Intrinsic::Mat4FromRotationTranslation => call.of::<ops::Mat4FromRotationTranslation>(),
            Intrinsic::Mat4FromScaleRotationTranslation => {
                call.of::<ops::Mat4FromScaleRotationTranslation>()
            }
            Intrinsic::Mat4Inverse => call.of::<ops::Mat4Inverse>(),
            Intrinsic::TransformPoint3 => call.of::<ops::Transform3<true>>(),
            Intrinsic::TransformVector3 => call.of::<ops::Transform3<false>>(),
            Intrinsic::ArrayPush => call.of::<ops::Push>(),
            Intrinsic::Pairs | Intrinsic::Ipairs | Intrinsic::TableUnpack => return None,
        })
    }

    pub fn returning(&self, first: Reg, count: Count, close: bool) -> Choice {
        let operands = Self::run(first, count);
        with_flag!(CLOSE = close => match count {
            Count::Fixed(0) => choose::<ops::ReturnFew<false, CLOSE>>(operands),
            Count::Fixed(1) => choose::<ops::ReturnFew<true, CLOSE>>(operands),
            _ => with_flag!(OPEN = count == Count::Open => choose::<ops::Return<OPEN, CLOSE>>(operands)),
        })
    }

    pub fn vararg(&self, dst: Reg, count: Count) -> Choice {
        let operands = Operands {
            c: u32::from(self.frame.closure.proto.params) + 1,
            ..Self::run(dst, count)
        };
        with_flag!(OPEN = count == Count::Open => choose::<ops::Vararg<OPEN>>(operands))
    }

    pub fn iterate(&self, base: Reg, vars: u16) -> Choice {
        let function = self.frame.get(base);
        let operands = Operands {
            b: vars,
            ..Operands::of(base)
        };
        match self.frame.closure.proto.function().code[self.frame.pc + 1] {
            Instr::IterLoop { body, .. } if vars <= 2 && self.jump(body).1 && !self.is_settled => {
                let looping = Self::with_constant(
                    Operands {
                        c: self.jump(body).0,
                        ..operands
                    },
                    function,
                );
                let is_array = self.frame.get(Reg(base.0 + 1)).as_array().is_some();
                if function == Packed::native(self.state.builtins.ipairs_step) {
                    let choice = if is_array {
                        choose::<ops::IterElements<true>>
                    } else {
                        choose::<ops::IterItems>
                    };
                    return choice(looping);
                } else if function == Packed::native(self.state.builtins.next) {
                    let choice = if is_array {
                        choose::<ops::IterElements<false>>
                    } else {
                        choose::<ops::IterPairs>
                    };
                    return choice(looping);
                }
            }
            _ => {}
        }
        choose::<ops::IterCall>(operands)
    }
}
