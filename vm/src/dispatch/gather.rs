//! Gathered calls: one handler for an inlined library call and the copies that set it up.
//!
//! The copies are not made, since the call would leave their registers dead. The function reads each
//! argument where it is. If it gives up, the copies and the call run one by one.

use std::any::TypeId;
use std::marker::PhantomData;

use super::context::{Fastest, handler};
use super::fuse::{Fused, Link};
use super::ops::{
    CallInlined, FromType, Get, GetUpvalue, InRegister, InUpvalue, Inlined, Move, Slot, give,
    wanted,
};
use super::{A, Cx, Op, Then};
use crate::object::{Exit, Handler, REGISTER_BYTES, SetUp};

/// The most arguments that a gathered call has.
pub const MAX_GATHERED: usize = 3;

/// `COPIES` moves to the last arguments of a call of `F`, and that call.
pub struct Gathered<F, const COPIES: usize>(PhantomData<F>);

impl<F: Inlined, const COPIES: usize> Op for Gathered<F, COPIES> {
    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        cx.skip(COPIES as isize);
        let argument = |index: usize| match (index.min(F::ARITY - 1) + COPIES).checked_sub(F::ARITY)
        {
            Some(copy) => cx.source_of_move(copy as isize - COPIES as isize),
            None => &cx.places(A, 1 + F::ARITY)[1 + index.min(F::ARITY - 1)],
        };
        let args: [_; MAX_GATHERED] = [argument(0), argument(1), argument(2)];
        if F::is_callee(cx)
            && let Some(returned) = F::apply(cx, &args[..F::ARITY], wanted(cx).0 > 1)
        {
            return give::<F, K>(cx, returned);
        }
        cx.skip(-(COPIES as isize));
        std::hint::cold_path();
        if COPIES == 0 {
            cx.divert::<CallInlined<F, false>, K>()
        } else {
            cx.divert::<Move, K>()
        }
    }
}

fn loaded_by<Loader: Op, Call: Op>(loader: TypeId) -> Option<Handler> {
    (loader == TypeId::of::<Loader>()).then_some(handler::<Loader, Fused<Call, A>>)
}

/// The conditions on `F` are constants, so only the handlers that can occur are compiled.
fn with_copies<F: Inlined, const COPIES: usize>(loader: TypeId) -> Option<Handler> {
    match loader != TypeId::of::<()>() {
        false if const { 0 < COPIES && COPIES <= F::ARITY } => {
            Some(handler::<Gathered<F, COPIES>, Fastest>)
        }
        true if const { COPIES == F::ARITY } => {
            loaded_by::<GetUpvalue, Gathered<F, COPIES>>(loader)
                .or_else(|| loaded_by::<Move, Gathered<F, COPIES>>(loader))
                .or_else(|| loaded_by::<Get<InUpvalue, Slot, false>, Gathered<F, COPIES>>(loader))
        }
        true if const { COPIES + 1 == F::ARITY } => {
            loaded_by::<Get<InRegister, FromType, true>, Gathered<F, COPIES>>(loader)
        }
        _ => None,
    }
}

pub fn gather<F: Inlined>(set_up: SetUp) -> Option<Handler> {
    let choices = [
        with_copies::<F, 0>,
        with_copies::<F, 1>,
        with_copies::<F, 2>,
        with_copies::<F, 3>,
    ];
    choices
        .get(set_up.copies)
        .filter(|_| set_up.args == F::ARITY)?(set_up.loader)
}

fn find(loader: Option<Link>, run: &[Link]) -> Option<Handler> {
    let copies = run
        .iter()
        .take_while(|(form, _)| form.op == TypeId::of::<Move>())
        .count();
    let &(form, call) = run.get(copies)?;
    let args = usize::from(call.b);
    let first = usize::from(call.a) + (1 + args.checked_sub(copies)?) * REGISTER_BYTES;
    let fills_arguments = run[..copies]
        .iter()
        .zip((first..).step_by(REGISTER_BYTES))
        .all(|((_, copy), place)| usize::from(copy.a) == place && usize::from(copy.b) < first);
    if !fills_arguments || loader.is_some_and(|(_, loader)| loader.a != call.a) {
        return None;
    }
    form.gather?(SetUp {
        loader: loader.map_or(TypeId::of::<()>(), |(form, _)| form.op),
        copies,
        args,
    })
}

/// The handler for a run that starts with a call's set-up.
pub fn gathered(run: &[Link]) -> Option<Handler> {
    let (&first, rest) = run.split_first()?;
    find(Some(first), rest).or_else(|| find(None, run))
}
