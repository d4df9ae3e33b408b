//! Calls of library functions that run without a frame. They have the operands of a call, and the
//! function as their constant, which is the guard since scripts may replace the library.

use std::borrow::Borrow;
use std::marker::PhantomData;

use glam::Vec3A;
use perilune_bytecode::Int;

use super::calls::wanted;
use super::items::lacks;
use super::{CallRust, Return, TailCallRust, op};
use crate::dispatch::{A, Cx, Op, Then, gather};
use crate::heap::{Event, item_index};
use crate::object::{Exit, Gather, Packed, Place};
use crate::steps;

/// What an inlined function gives.
#[derive(Clone, Copy)]
pub enum Returned {
    Value(Packed),
    Vec3(Vec3A),
    Nothing,
}

impl Returned {
    #[inline(always)]
    fn count(self) -> usize {
        usize::from(!matches!(self, Returned::Nothing))
    }

    #[inline(always)]
    fn store(self, place: &Place) {
        match self {
            Returned::Value(value) => place.set(value),
            Returned::Vec3(value) => place.set_vec3(value),
            Returned::Nothing => place.set(Packed::NIL),
        }
    }
}

/// The commonest case of a library function.
pub trait Inlined: 'static {
    /// The number of arguments for which calls may be gathered, or 0.
    const ARITY: usize = 0;
    /// What a call of the native costs.
    const STEPS: usize = 0;
    /// Whether it may owe further steps.
    const OWES: bool = false;

    /// `None`, with nothing changed, if the native must be called. Unless `wants_all`, results after
    /// the first may be left out.
    fn apply(cx: &mut Cx, args: &[impl Argument], wants_all: bool) -> Option<Returned>;

    #[inline(always)]
    fn is_callee(cx: &Cx) -> bool {
        cx.get(A) == cx.constant()
    }
}

/// A register of a run, or one that is anywhere.
pub trait Argument {
    fn place(&self) -> &Place;

    #[inline(always)]
    fn get(&self) -> Packed {
        self.place().get()
    }

    #[inline(always)]
    fn get_vec3(&self) -> Option<Vec3A> {
        self.place().get_vec3()
    }
}

impl<T: Borrow<Place>> Argument for T {
    #[inline(always)]
    fn place(&self) -> &Place {
        self.borrow()
    }
}

/// Ends a call of `F` that is no tail call.
#[inline(always)]
pub fn give<F: Inlined, K: Then>(cx: &mut Cx, returned: Returned) -> Exit {
    if wanted(cx).0 > 1 {
        cx.set_top(cx.address(A), returned.count());
    }
    returned.store(cx.place(A));
    match (F::STEPS, F::OWES) {
        (0, false) => cx.next::<K>(),
        (0, true) => cx.next_owing::<K>(),
        _ => cx.next_paying::<K>(cost::<F>(cx)),
    }
}

#[inline(always)]
fn cost<F: Inlined>(cx: &Cx) -> usize {
    F::STEPS + if F::OWES { cx.take_owed() } else { 0 }
}

#[inline(always)]
fn arguments<'a, const OPEN: bool>(cx: &Cx) -> &'a [Place] {
    &cx.places(A, 1 + cx.count::<OPEN>(1))[1..]
}

/// Gives a call `count` results, of which `result` makes each.
#[inline(always)]
fn give_results<K: Then, const OPEN: bool>(
    cx: &mut Cx,
    count: usize,
    result: impl Fn(usize) -> Packed,
) -> Exit {
    let kept = wanted(cx).fixed().unwrap_or(count);
    let Some(places) = cx.stack_run(cx.address(A), kept) else {
        // The native will do it all again.
        cx.take_owed();
        return cx.divert::<CallRust<OPEN>, K>();
    };
    Place::set_each(places, |index| {
        if index < count {
            result(index)
        } else {
            Packed::NIL
        }
    });
    cx.set_top(cx.address(A), kept);
    cx.next_paying::<K>(steps::values(count) + cx.take_owed())
}

/// A call for no, one or all results.
pub struct CallInlined<F, const OPEN: bool>(PhantomData<F>);

impl<F: Inlined, const OPEN: bool> Op for CallInlined<F, OPEN> {
    const GATHER: Option<Gather> = if OPEN || F::ARITY == 0 {
        None
    } else {
        Some(gather::<F>)
    };

    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        if !F::is_callee(cx) {
            return cx.miss::<K>();
        }
        match F::apply(cx, arguments::<OPEN>(cx), wanted(cx).0 > 1) {
            Some(returned) => give::<F, K>(cx, returned),
            None => {
                std::hint::cold_path();
                cx.divert::<CallRust<OPEN>, K>()
            }
        }
    }
}

op! {
    /// A tail call with nothing to close.
    TailCallInlined<F: Inlined>[OPEN](cx, K) {
        if !F::is_callee(cx) {
            return cx.miss::<K>();
        }
        let wants_all = cx.frame().wanted.get().0 > 1;
        let args = arguments::<OPEN>(cx);
        // Many results would cost steps as they pass this frame.
        let Some(returned) = (if steps::values(args.len()) == 0 { F::apply(cx, args, wants_all) } else { None }) else {
            std::hint::cold_path();
            return cx.divert::<TailCallRust<OPEN, false>, K>();
        };
        let steps = cost::<F>(cx);
        returned.store(if wants_all { cx.place(A) } else { &cx.result_places(1)[0] });
        if !wants_all {
            return cx.pop_to_script(1).dispatch_fuelled::<K>(steps);
        }
        cx.set_top(cx.address(A), returned.count());
        cx.spend(steps).divert::<Return<true, false>, K>()
    }

    /// `next` of a table.
    NextPair[OPEN](cx, K) {
        if cx.get(A) != cx.constant() {
            return cx.miss::<K>();
        }
        let args = arguments::<OPEN>(cx);
        let (table, key) = (args.first().and_then(|table| table.get().as_table()), args.get(1).map_or(Packed::NIL, Place::get));
        let Some((table, cursor)) = table.and_then(|table| Some((table, cx.heap().cursor_after(table, key)?))) else {
            return cx.divert::<CallRust<OPEN>, K>();
        };
        let (key, value, count) = match cx.heap().advance(table, cursor) {
            Some((key, value, _)) => (key, value, 2),
            None => (Packed::NIL, Packed::NIL, 1),
        };
        give_results::<K, OPEN>(cx, count, |index| if index == 0 { key } else { value })
    }

    /// `pairs`, or if `INDEXED` `ipairs`, of a table.
    Pairs[OPEN, INDEXED](cx, K) {
        if cx.get(A) != cx.constant() {
            return cx.miss::<K>();
        }
        let table = arguments::<OPEN>(cx).first().and_then(|table| table.get().as_table());
        let Some(table) = table.filter(|table| INDEXED || cx.heap().metamethod(table.class.get(), Event::Pairs).is_none()) else {
            return cx.divert::<CallRust<OPEN>, K>();
        };
        let (iterator, start) = if INDEXED { (cx.state().builtins.ipairs_step, Packed::int(0)) } else { (cx.state().builtins.next, Packed::NIL) };
        give_results::<K, OPEN>(cx, 3, |index| match index {
            0 => Packed::native(iterator),
            1 => table.into(),
            _ => start,
        })
    }

    /// `table.unpack` of items.
    Unpack[OPEN](cx, K) {
        if cx.get(A) != cx.constant() {
            return cx.miss::<K>();
        }
        let args = arguments::<OPEN>(cx);
        let bound = |position: usize, default: Int| args.get(position).map_or(Some(default), |bound| bound.get().as_int());
        if let Some(table) = args.first().and_then(|table| table.get().as_table())
            && lacks(cx, table, Event::Index)
            && lacks(cx, table, Event::Len)
            && let (Some(first), Some(Ok(last))) = (bound(1, 1), bound(2, if args.len() > 2 { 0 } else { table.length() as Int }).map(usize::try_from))
            && let Some(items) = table.items().get(item_index(first)..last)
        {
            return give_results::<K, OPEN>(cx, items.len(), |index| items[index].get());
        }
        cx.divert::<CallRust<OPEN>, K>()
    }
}
