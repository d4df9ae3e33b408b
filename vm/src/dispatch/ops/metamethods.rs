//! Metamethods that are script functions, called in the same frames as `step` would give them.

use super::{Holder, Operand, Operator, call_script, op};
use crate::dispatch::{A, B, Cx, Op, Then};
use crate::heap::Event;
use crate::object::{Exit, Gc, Packed, Place, Table, Wanted};

#[inline(always)]
fn metamethod(cx: Cx, value: Packed, event: Event) -> Option<Packed> {
    cx.heap().metamethod(value.as_table()?.class.get(), event)
}

/// Calls `handler` above the live registers if it is a script function, or else runs the stored
/// instruction.
#[inline(always)]
fn call<K: Then, const ARGS: usize>(
    cx: Cx,
    handler: Option<Packed>,
    args: [Packed; ARGS],
    wanted: Wanted,
) -> Exit {
    let func = cx.live_end();
    if let Some(closure) = handler.and_then(Packed::as_closure)
        && let Some(places) = cx.stack_run(func, 1 + ARGS)
        && !closure.proto.is_vararg
        && let Some(entry) = call_script(cx, closure, func, ARGS)
    {
        places[0].set(closure.into());
        Place::set_all(&places[1..], args);
        return cx.call::<K>(closure, entry.code, func, 0, wanted);
    }
    cx.step::<K>()
}

/// Calls the `event` of the first of two operands that has it.
#[inline(always)]
fn call_binary<K: Then>(cx: Cx, event: Event, [lhs, rhs]: [Packed; 2], wanted: Wanted) -> Exit {
    let owner = if lhs.as_table().is_none() && cx.state().class_of(lhs).is_none() {
        rhs
    } else {
        lhs
    };
    call::<K, 2>(cx, metamethod(cx, owner, event), [lhs, rhs], wanted)
}

/// `R[a]` = what the `__index` of `table` gives for a key that the table lacks.
#[inline(always)]
pub(super) fn call_index<K: Then>(cx: Cx, table: Gc<Table>, key: Packed) -> Exit {
    let handler = metamethod(cx, table.into(), Event::Index);
    call::<K, 2>(cx, handler, [table.into(), key], cx.wanted_in_place())
}

/// Calls the `__newindex` of `table`, if that lacks the key.
#[inline(always)]
pub(super) fn call_new_index<K: Then>(
    cx: Cx,
    table: Gc<Table>,
    key: Packed,
    value: Packed,
) -> Exit {
    let handler = metamethod(cx, table.into(), Event::NewIndex)
        .filter(|_| cx.heap().get(table, key).is_nil());
    call::<K, 3>(cx, handler, [table.into(), key, value], Wanted(0))
}

op! {
    /// `R[a] = L op R`, by a metamethod.
    ArithByMetamethod<O: Operator, L: Operand<Value = Packed>, R: Operand<Value = Packed>>(cx, K) {
        let (Some(lhs), Some(rhs)) = (L::read(cx), R::read(cx)) else { return cx.step::<K>() };
        call_binary::<K>(cx, Event::of_operator(O::OP), [lhs, rhs], cx.wanted_in_place())
    }

    /// `R[a] = #R[b]` if `LENGTH`, or else `-R[b]`, by a metamethod.
    UnaryByMetamethod[LENGTH](cx, K) {
        let event = if LENGTH { Event::Len } else { Event::Neg };
        call_binary::<K>(cx, event, [cx.get(B); 2], cx.wanted_in_place())
    }

    /// Compares `R[a]` with `R[b]` by a metamethod, whose return finishes the instruction.
    CompareByMetamethod[ORDERS, OR_EQUAL](cx, K) {
        let event = if !ORDERS { Event::Eq } else if OR_EQUAL { Event::Le } else { Event::Lt };
        call_binary::<K>(cx, event, [cx.get(A), cx.get(B)], Wanted::FINISH)
    }

    /// Reads the field `x` of a table that lacks it, by a metamethod.
    GetByMetamethod<H: Holder>(cx, K) {
        let Some(table) = H::get(cx).as_table() else { return cx.step::<K>() };
        call_index::<K>(cx, table, cx.name().into())
    }
}
