//! Fused handlers: one that runs two instructions in a row, with no dispatch between them.
//!
//! The second keeps its own handler and operands, so a jump can still land on it and either can fall
//! back alone. Where it reads the register that the first has just written, it is *fed* the value in
//! a machine register, with no load and no tag test.

use std::any::TypeId;
use std::marker::PhantomData;

use super::context::{Produced, Threaded, handler};
use super::gather::{MAX_GATHERED, gathered};
use super::ops::*;
use super::{A, B, C, Cx, Exit, Form, Handler, Op, Then};
use crate::api::Dispatch;
use crate::link::Operands;

/// The most instructions that decide one handler.
pub const MAX_FUSED: usize = MAX_GATHERED + 3;

/// A linked instruction.
pub type Link = (&'static Form, Operands);

pub struct Fused<Second, const FED: u8>(PhantomData<Second>);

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
        0 => [Move, LoadConst, GetUpvalue, Field, GetStatic<InRegister>, Global, GetItem<false>, CallScript<false>, ForByOne<true>, IntAndConst<Add>, IntAndConst<Sub>];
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

fn follower(
    (_, Operands { a: result, .. }): Link,
    (form, Operands { a, b, c, .. }): Link,
) -> Follower {
    let fields = [(A, a.into()), (B, b.into()), (C, c)];
    let shared = fields
        .iter()
        .filter(|&&(_, offset)| offset == u32::from(result));
    Follower {
        op: form.op,
        shared: shared.map(|&(field, _)| field).sum(),
    }
}

fn fused(run: &[Link]) -> Option<Handler> {
    gathered(run).or_else(|| match *run {
        // Taking the start of a gathered call would lose more than a pair gains.
        [first, second, ..] if gathered(&run[1..]).is_none() => {
            pair(first.0.op, follower(first, second))
        }
        _ => None,
    })
}

impl Form {
    /// How many handlers before an instruction depend on it, given their forms, the nearest first.
    pub fn dependents(before: impl Iterator<Item = &'static Form>) -> usize {
        2 + before
            .take(MAX_GATHERED)
            .take_while(|form| form.op == TypeId::of::<Move>())
            .count()
    }

    /// The handler for the first instruction of a run.
    pub fn fuse(run: &[Link], dispatch: Dispatch) -> Handler {
        if cfg!(threaded)
            && dispatch == Dispatch::Threaded
            && let Some(handler) = fused(run)
        {
            return handler;
        }
        run[0].0.handler(dispatch)
    }
}
