//! Fused handlers: one that runs two instructions in a row, with no dispatch between them.
//!
//! The second keeps its own handler and operands, so a jump can still land on it and either can fall
//! back alone. Where it reads the register that the first has just written, it is *fed* the value in
//! a machine register, with no load and no tag test.

use std::any::TypeId;
use std::marker::PhantomData;

use super::context::{Produced, Threaded, handler};
use super::ops::*;
use super::{A, B, C, Cx, Exit, Form, Handler, Op, Then};
use crate::api::Dispatch;
use crate::link::Operands;

/// The most instructions that one handler runs.
pub const MAX_FUSED: usize = 2;

struct Fused<Second, const FED: u8>(PhantomData<Second>);

impl<Second: Op, const FED: u8> Then for Fused<Second, FED> {
    type Mode = Threaded;

    #[inline(always)]
    fn then(cx: Cx, produced: Produced) -> Exit {
        Second::run::<Threaded>(cx.with_previous(FED, produced))
    }
}

/// The instruction that follows: its operation, and which of its fields name the first's result.
#[derive(Clone, Copy)]
struct Follower {
    op: TypeId,
    shared: u8,
}

type Ints<O> = Arith<O, IntReg<B>, IntReg<C>>;
type IntAndConst<O> = Arith<O, IntReg<B>, IntConst>;
type Floats<O> = Arith<O, FloatReg<B>, FloatReg<C>>;
type FloatAndConst<O> = Arith<O, FloatReg<B>, FloatConst>;
type Vectors<O> = Arith<O, Vec3Reg<B>, Vec3Reg<C>>;
type Scaled = Arith<Mul, Vec3Reg<B>, SplatReg<C>>;
type ScaledByConst = Arith<Mul, Vec3Reg<B>, SplatConst>;
type Field = Get<InRegister, Slot, false>;
type Global = Get<InUpvalue, Slot, false>;
type Method = Get<InRegister, FromClass, true>;
type SetField = SetSlot<InRegister, false>;

/// Declares lists of operations that can come second, each with the fields that it is fed through.
macro_rules! followers {
    ($($list:ident: $($fed:expr => [$($second:ty),* $(,)?])*;)*) => {$(
        fn $list<First: Op>(next: Follower) -> Option<Handler> {
            $($(
                if next.op == TypeId::of::<$second>() && next.shared | $fed == next.shared {
                    return Some(handler::<First, Fused<$second, { $fed }>>);
                }
            )*)*
            None
        }
    )*};
}

/// Declares a list of the forward jumps on some tests.
macro_rules! branches {
    ($($list:ident: $($fed:expr => [$($test:ty),* $(,)?])*;)*) => {
        followers! {$(
            $list: $($fed => [$(Branch<$test, true, false>, Branch<$test, false, false>),*])*;
        )*}
    };
}

followers! {
    fresh_start:
        0 => [Move, LoadConst, GetUpvalue, Field, GetStatic<InRegister>, Global, GetItem<false>, CallScript<false>, ForUp, IntAndConst<Add>, IntAndConst<Sub>];
    using_value:
        A => [SetField, SetStatic<InRegister, false>, InitSlot<false>, SetItem<false, false>, ReturnFew<true, false>];
    using_object:
        B => [Field, GetItem<false>, Length, Method];
    using_int:
        B => [Ints<Add>, Ints<Sub>, IntAndConst<Add>, IntAndConst<Sub>, IntAndConst<Mul>, IntAndConst<Mod>]
        C => [Ints<Add>, Ints<Sub>, Ints<Mul>, Ints<Mod>, GetItem<false>, SetItem<false, false>];
    using_float:
        B => [Floats<Add>, Floats<Sub>, Floats<Mul>, FloatAndConst<Add>, FloatAndConst<Mul>]
        C => [Floats<Add>, Floats<Sub>, Floats<Mul>, Floats<Div>]
        0 => [Floats<Mul>];
    using_vector:
        B => [Vectors<Add>, Vectors<Sub>, Scaled, ScaledByConst]
        C => [Vectors<Add>, Vectors<Sub>];
}

branches! {
    testing_value:
        A => [Truthy, SameBits];
    testing_int:
        A => [Equal<IntReg<A>, IntConst>, Order<IntReg<A>, IntConst, false>, Order<IntReg<A>, IntConst, true>]
        B => [Equal<IntReg<A>, IntReg<B>>, Order<IntReg<A>, IntReg<B>, false>, Order<IntReg<A>, IntReg<B>, true>, Order<IntConst, IntReg<B>, false>];
    testing_float:
        A => [Order<FloatReg<A>, FloatConst, false>]
        B => [Order<FloatReg<A>, FloatReg<B>, false>, Order<FloatConst, FloatReg<B>, false>];
}

/// Declares the operations that can come first, with the lists that can follow them, best first.
macro_rules! leaders {
    ($([$($first:ty),* $(,)?] then $lists:tt)*) => {
        fn pair(first: TypeId, next: Follower) -> Option<Handler> {
            $($(
                if first == TypeId::of::<$first>() {
                    return leaders!(@search $first, next, $lists);
                }
            )*)*
            None
        }
    };
    (@search $first:ty, $next:ident, [$($list:ident),*]) => {
        None$(.or_else(|| $list::<$first>($next)))*
    };
}

leaders! {
    [Field, GetUpvalue, GetItem<false>, GetStatic<InRegister>]
        then [using_object, using_int, using_float, using_vector, using_value, testing_value, testing_int, testing_float, fresh_start]
    [Global, GetItem<true>]
        then [using_object, using_int, using_value, testing_value, fresh_start]
    [Ints<Add>, Ints<Sub>, Ints<Mul>, Ints<Mod>, IntAndConst<Add>, IntAndConst<Sub>, IntAndConst<Mul>, IntAndConst<Mod>, Length]
        then [using_int, using_value, testing_int, fresh_start]
    [Floats<Add>, Floats<Sub>, Floats<Mul>, Floats<Div>, FloatAndConst<Add>, FloatAndConst<Sub>, FloatAndConst<Mul>]
        then [using_float, using_value, testing_float, fresh_start]
    [Vectors<Add>, Vectors<Sub>, Scaled, ScaledByConst]
        then [using_vector, using_value, fresh_start]
    [Move, LoadConst, Method, SetField, InitSlot<false>, SetItem<false, false>, SetUpvalue<false>]
        then [fresh_start]
}

impl Form {
    /// The handler for the first instruction of a run.
    pub fn fuse(
        mut run: impl Iterator<Item = (&'static Form, Operands)>,
        dispatch: Dispatch,
    ) -> Handler {
        let Some((first, Operands { a: result, .. })) = run.next() else {
            unreachable!("a run has an instruction")
        };
        if cfg!(threaded)
            && dispatch == Dispatch::Threaded
            && let Some((second, Operands { a, b, c, .. })) = run.next()
        {
            let fields = [(A, a.into()), (B, b.into()), (C, c)];
            let shared = fields
                .iter()
                .filter(|&&(_, offset)| offset == u32::from(result))
                .map(|&(field, _)| field)
                .sum();
            if let Some(fused) = pair(
                first.op,
                Follower {
                    op: second.op,
                    shared,
                },
            ) {
                return fused;
            }
        }
        first.handler(dispatch)
    }
}
