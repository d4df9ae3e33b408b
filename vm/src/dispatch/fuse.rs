//! Fused handlers: one that runs two instructions in a row, with no dispatch between them.
//!
//! The second keeps its own handler and operands, so a jump can still land on it and either can fall
//! back alone. Where it reads the register that the first has just written, it is *fed* the value in
//! a machine register, with no load and no tag test.
//!
//! Every game that embeds us compiles each combination, so the lists hold only the kinds that the
//! profiler's counts of handlers show to be common in `bench` and in real programs.

use std::any::TypeId;
use std::marker::PhantomData;

use super::context::{Fastest, Produced, handler};
use super::gather::{MAX_GATHERED, gathered};
use super::ops::*;
use super::{A, B, C, Cx, Op, Then};
use crate::object::{Exit, Form, Handler, Operands};
use crate::state::Dispatch;

/// The most instructions that decide one handler.
pub const MAX_FUSED: usize = MAX_GATHERED + 4;

/// A linked instruction.
pub type Link = (&'static Form, Operands);

pub struct Fused<Second, const FED: u8, K = Fastest>(PhantomData<(Second, K)>);

impl<Second: Op, const FED: u8, K: Then> Then for Fused<Second, FED, K> {
    type Mode = Fastest;

    #[inline(always)]
    fn then(cx: &mut Cx, produced: Produced) -> Exit {
        Second::run::<K>(cx.with_previous(FED, produced))
    }
}

/// The first two instructions of a triple.
struct Both<First, Second, const FED: u8>(PhantomData<(First, Second)>);

impl<First: Op, Second: Op, const FED: u8> Op for Both<First, Second, FED> {
    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        First::run::<Fused<Second, FED, K>>(cx)
    }
}

/// The instruction that follows: its operation, and which of its fields name the first's result.
#[derive(Clone, Copy)]
struct Follower {
    op: TypeId,
    shared: u8,
}

impl Follower {
    #[inline(always)]
    fn is<O: Op>(self, fed: u8) -> bool {
        self.op == TypeId::of::<O>() && self.shared | fed == self.shared
    }
}

type Ints<O> = Arith<O, IntReg<B>, IntReg<C>>;
type IntAndConst<O> = Arith<O, IntReg<B>, IntConst>;
type Floats<O> = Arith<O, FloatReg<B>, FloatReg<C>>;
type FloatAndConst<O> = Arith<O, FloatReg<B>, FloatConst>;
type ConstAndFloat<O> = Arith<O, FloatConst, FloatReg<C>>;
type Vectors<O> = Arith<O, Vec3Reg<B>, Vec3Reg<C>>;
type Scaled = Arith<Mul, Vec3Reg<B>, SplatReg<C>>;
type ScaledByConst = Arith<Mul, Vec3Reg<B>, SplatConst>;
type Field = Get<InRegister, Slot, false>;
type Global = Get<InUpvalue, Slot, false>;
type SetGlobal = SetSlot<InUpvalue, false>;
type Method = Get<InRegister, FromClass, true>;
type SetField = SetSlot<InRegister, false>;

/// Declares lists of operations that can come second, each with the fields that it is fed through.
macro_rules! followers {
    ($($list:ident: $($fed:expr => [$($second:ty),* $(,)?])*;)*) => {$(
        fn $list<First: Op>(next: Follower) -> Option<Handler> {
            $($(
                if next.is::<$second>($fed) {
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
    loading:
        0 => [Move, LoadConst, GetUpvalue, Field, Global];
    passing:
        0 => [Move, LoadConst, Field, CallScript<false>];
    calling:
        0 => [CallScript<false>];
    counting:
        0 => [IntAndConst<Add>];
    checking: 0 => [CheckLike, CheckInstance];
    adding: 0 => [Ints<Add>];
    lessening: 0 => [IntAndConst<Sub>];
    indexing: 0 => [GetItem<false>];
    looping:
        0 => [ForByOne<true>];
    ending_pass:
        0 => [ForByOne<true>, ReturnFew<false, false>, Jump<false>, SetField];
    starting_loop:
        0 => [ForPrep, CallKnownRust<false, false>];
    repeating:
        A => [Branch<Truthy, true, true>, Branch<Order<IntReg<A>, IntReg<B>, false>, true, true>, Branch<Order<IntReg<A>, IntReg<B>, true>, true, true>];
    constructing:
        0 => [InitSlot<false>, InitSlot<true>];
    returning:
        A => [ReturnFew<true, false>];
    storing:
        A => [SetField, SetTyped<InRegister, false>];
    storing_elsewhere:
        A => [SetGlobal, SetUpvalue<false>, SetItem<false, false>];
    using_object:
        B => [Field, GetItem<false>, Length, Method];
    using_dictionary:
        B => [GetHinted, GetByString];
    stepping:
        B => [IntAndConst<Add>, IntAndConst<Sub>]
        C => [Ints<Add>, Ints<Sub>];
    using_int:
        B => [Ints<Add>, Ints<Sub>, IntAndConst<Mul>, IntAndConst<Mod>]
        C => [Ints<Mul>, Ints<Mod>, GetItem<false>, SetItem<false, false>];
    using_float:
        B => [Floats<Add>, Floats<Sub>, Floats<Mul>, FloatAndConst<Mul>]
        C => [Floats<Add>, Floats<Sub>, Floats<Mul>, Floats<Div>, ConstAndFloat<Sub>]
        0 => [Floats<Mul>];
    using_vector:
        B => [Vectors<Add>, Vectors<Sub>, Scaled, ScaledByConst]
        C => [Vectors<Add>, Vectors<Sub>, Scaled];
    summing:
        C => [Floats<Add>, Floats<Sub>];
    combining:
        C => [Ints<Add>, Floats<Add>, Floats<Sub>, Floats<Mul>, Vectors<Sub>];
}

branches! {
    testing_value:
        A => [Truthy, SameBits];
    testing_int:
        A => [Equal<IntReg<A>, IntConst>, Order<IntReg<A>, IntConst, false>, Order<IntReg<A>, IntConst, true>]
        B => [Equal<IntReg<A>, IntReg<B>>, Order<IntReg<A>, IntReg<B>, false>, Order<IntReg<A>, IntReg<B>, true>, Order<IntConst, IntReg<B>, false>];
    bounding: B => [Order<IntConst, IntReg<B>, false>];
    comparing: A => [Order<IntReg<A>, IntReg<B>, true>];
    testing_float: A => [Order<FloatReg<A>, FloatConst, false>]
        B => [Order<FloatReg<A>, FloatReg<B>, false>, Order<FloatConst, FloatReg<B>, false>, Order<FloatReg<A>, ExactFloat<B>, false>];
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
    [Field, GetUpvalue]
        then [using_object, using_dictionary, repeating, stepping, using_int, using_float, using_vector, storing, returning, testing_value, testing_int, testing_float, comparing, loading, calling, indexing]
    [GetItem<false>]
        then [using_object, stepping, using_float, storing_elsewhere, testing_value, testing_int, passing, adding, counting]
    [Global]
        then [using_object, stepping, loading, calling, indexing]
    [GetUsual<InRegister>] then [stepping, testing_value, loading, calling, adding]
    [GetItem<true>]
        then [using_object, stepping, calling]
    [GetHinted, GetAny<InRegister, false>, Get<InRegister, Missing, false>]
        then [testing_value, calling]
    [Method, GetAny<InRegister, true>, Get<InRegister, Slot, true>, Get<InRegister, FromType, true>]
        then [passing]
    [IntAndConst<Mod>, Length]
        then [stepping, using_int, storing_elsewhere, returning, testing_int, loading, calling]
    [Ints<Add>, IntAndConst<Add>, IntAndConst<Sub>]
        then [stepping, using_int, storing, storing_elsewhere, bounding, looping, loading, calling, counting, lessening]
    [Ints<Sub>] then [stepping, using_int, returning, passing, lessening]
    [IntAndConst<Mul>] then [stepping, using_int, returning, repeating]
    [Ints<Mul>, Ints<Mod>] then [stepping, using_int, returning]
    [Floats<Add>, Floats<Sub>, Floats<Mul>]
        then [using_float, storing, returning, looping, passing]
    [FloatAndConst<Mul>] then [using_float, storing, lessening]
    [Floats<Div>, ConstAndFloat<Sub>, ConstAndFloat<Mul>]
        then [using_float]
    [Vectors<Add>, Vectors<Sub>, Scaled, ScaledByConst]
        then [using_vector, storing, passing]
    [Move, LoadConst]
        then [starting_loop, returning, loading, calling, counting, indexing]
    [SetField, SetTyped<InRegister, false>, SetGlobal, SetUpvalue<false>, SetItem<false, false>, SetItem<false, true>]
        then [ending_pass, loading, counting]
    [CheckLike, CheckInstance] then [checking, loading]
    [NewTable<false>, InitSlot<false>] then [constructing, loading]
    [Branch<Truthy, false, false>, Branch<Truthy, true, false>, Branch<SameBits, false, false>, Branch<Equal<IntReg<A>, IntConst>, false, false>, Branch<Order<IntReg<A>, IntReg<B>, false>, false, false>]
        then [loading, counting]
}

/// Declares the pairs that a third instruction can follow, with the field that feeds the second.
macro_rules! triples {
    ($([$($first:ty, $fed:tt => $second:ty);*] then $lists:tt)*) => {
        fn triple(first: TypeId, second: Follower, next: Follower) -> Option<Handler> {
            $($(
                if first == TypeId::of::<$first>() && second.is::<$second>($fed)
                    && let Some(handler) = leaders!(@search Both<$first, $second, $fed>, next, $lists)
                {
                    return Some(handler);
                }
            )*)*
            None
        }
    };
}

triples! {
    [Field, C => Floats<Mul>; Floats<Mul>, 0 => Floats<Mul>]
        then [summing]
    [CheckInstance, 0 => Field] then [using_object, stepping, using_float, using_vector, testing_value, passing]
    [LoadConst, 0 => LoadConst] then [starting_loop]
    [GetUpvalue, B => GetItem<false>; Field, B => GetItem<false>]
        then [using_object, testing_value]
    [Field, 0 => Field; Global, 0 => Global]
        then [combining]
    [Field, B => IntAndConst<Add>; Field, B => IntAndConst<Sub>; Field, B => Floats<Add>; Field, B => Floats<Sub>; Field, B => Vectors<Add>; Floats<Mul>, C => Floats<Add>; Scaled, C => Vectors<Add>]
        then [storing]
    [Move, 0 => Move; GetUpvalue, 0 => Move; Global, 0 => Move; Method, 0 => Move; Field, 0 => Move]
        then [passing]
    [GetUpvalue, 0 => IntAndConst<Sub>; Method, 0 => LoadConst; Method, 0 => Field; Move, 0 => LoadConst]
        then [calling]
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
    // Taking the start of a gathered call would lose more than it gains.
    let free = |index: usize| {
        run.get(index)
            .copied()
            .filter(|_| gathered(&run[index..]).is_none())
    };
    gathered(run).or_else(|| {
        let (first, second) = (run[0], free(1)?);
        let next = follower(first, second);
        free(2)
            .and_then(|third| triple(first.0.op, next, follower(second, third)))
            .or_else(|| pair(first.0.op, next))
    })
}

impl Form {
    /// How many handlers before an instruction depend on it, given their forms, the nearest first.
    pub fn dependents(before: impl Iterator<Item = &'static Form>) -> usize {
        3 + before
            .take(MAX_GATHERED)
            .take_while(|form| form.op == TypeId::of::<Move>())
            .count()
    }

    /// The handler for the first instruction of a run.
    pub fn fuse(run: &[Link], dispatch: Dispatch) -> Handler {
        if cfg!(fused)
            && dispatch == Dispatch::fastest()
            && let Some(handler) = fused(run)
        {
            return handler;
        }
        run[0].0.handler(dispatch)
    }
}
