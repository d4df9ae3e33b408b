//! Calls of library functions that run without a frame. They have the operands of a call, and the
//! function as their constant, which is the guard since scripts may replace the library.

use glam::Vec3A;
use perilune_bytecode::Int;

use super::calls::wanted;
use super::items::lacks;
use super::{CallAny, op};
use crate::api::builtins;
use crate::dispatch::{A, Cx, Exit, Op, Then};
use crate::raw::{Packed, Place, Wanted};
use crate::table::{Event, item_index};

/// What an inlined function gives.
pub enum Returned {
    Value(Packed),
    Vec3(Vec3A),
    Nothing,
}

/// The commonest case of a library function.
pub trait Inlined: 'static {
    /// `None`, with nothing changed, if the native must be called. Unless `wants_all`, results after
    /// the first may be left out.
    fn apply(cx: Cx, args: &[Place], wants_all: bool) -> Option<Returned>;

    #[inline(always)]
    fn is_callee(cx: Cx) -> bool {
        cx.get(A) == cx.constant()
    }
}

#[inline(always)]
fn arguments<'a, const OPEN: bool>(cx: Cx) -> &'a [Place] {
    &cx.places(A, 1 + cx.count::<OPEN>(1))[1..]
}

/// Gives a call `count` results, of which `result` makes each.
#[inline(always)]
fn give_results<K: Then, const OPEN: bool>(
    cx: Cx,
    count: usize,
    result: impl Fn(usize) -> Packed,
) -> Exit {
    let kept = wanted(cx).fixed().unwrap_or(count);
    let Some(places) = cx.stack_run(cx.address(A), kept) else {
        return cx.divert::<CallAny<OPEN>, K>();
    };
    Place::set_each(places, |index| {
        if index < count {
            result(index)
        } else {
            Packed::NIL
        }
    });
    cx.set_top(cx.address(A), kept);
    cx.spend(kept / 8).next::<K>()
}

op! {
    /// A call for no, one or all results, or if `TAIL` a tail call with nothing to close.
    CallInlined<F: Inlined>[OPEN, TAIL](cx, K) {
        if !F::is_callee(cx) {
            return cx.miss::<K>();
        }
        let wanted = if TAIL { cx.frame().wanted.get() } else { wanted(cx) };
        let wants_all = wanted.0 > 1;
        if TAIL && wants_all && wanted != Wanted::ALL {
            return cx.step::<K>();
        }
        let Some(returned) = F::apply(cx, arguments::<OPEN>(cx), wants_all) else {
            std::hint::cold_path();
            return if TAIL { cx.step::<K>() } else { cx.divert::<CallAny<OPEN>, K>() };
        };
        if wants_all {
            let count = usize::from(!matches!(returned, Returned::Nothing));
            cx.set_top(if TAIL { cx.result_address() } else { cx.address(A) }, count);
        }
        let place = if TAIL { &cx.result_places(1)[0] } else { cx.place(A) };
        match returned {
            Returned::Value(value) => place.set(value),
            Returned::Vec3(value) => place.set_vec3(value),
            Returned::Nothing => place.set(Packed::NIL),
        }
        if TAIL { cx.return_to_script::<K>() } else { cx.next::<K>() }
    }

    /// `pairs`, or if `INDEXED` `ipairs`, of a table.
    Pairs[OPEN, INDEXED](cx, K) {
        if cx.get(A) != cx.constant() {
            return cx.miss::<K>();
        }
        let table = arguments::<OPEN>(cx).first().and_then(|table| table.get().as_table());
        let Some(table) = table.filter(|table| INDEXED || cx.heap().metamethod(table.class.get(), Event::Pairs).is_none()) else {
            return cx.divert::<CallAny<OPEN>, K>();
        };
        let (iterator, start) = if INDEXED { (&builtins::IPAIRS_STEP, Packed::int(0)) } else { (&builtins::NEXT, Packed::NIL) };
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
            && let (Some(first), Some(Ok(last))) = (bound(1, 1), bound(2, table.items().len() as Int).map(usize::try_from))
            && let Some(items) = table.items().get(item_index(first)..last)
        {
            return give_results::<K, OPEN>(cx, items.len(), |index| items[index].get());
        }
        cx.divert::<CallAny<OPEN>, K>()
    }
}
