//! Metamethods that are functions, called in the same frames as `step` would give them.

use std::ptr::NonNull;

use super::fields::deliver;
use super::rust_calls::call_rust;
use super::{GetAny, Holder, Operand, Operator, SetAny, call_script, op};
use crate::dispatch::{A, B, Cx, Op, Then};
use crate::heap::Event;
use crate::object::{Exit, Packed, Place, Wanted};

/// Calls `handler` at `func` if it is a function, or else runs the stored instruction.
#[inline(always)]
fn call<K: Then, const ARGS: usize>(
    cx: &mut Cx,
    handler: Option<Packed>,
    func: NonNull<Place>,
    args: [Packed; ARGS],
    wanted: Wanted,
) -> Exit {
    let (Some(handler), Some(places)) = (handler, cx.stack_run(func, 1 + ARGS)) else {
        return cx.step::<K>();
    };
    places[0].set(handler);
    Place::set_all(&places[1..], args);
    if let Some(closure) = handler.as_closure()
        && let Some(entry) = call_script(cx, closure, func, ARGS)
    {
        return cx.call::<K>(closure, entry.code, func, entry.shift, wanted);
    } else if wanted == Wanted::FINISH {
        return cx.step::<K>();
    }
    call_rust::<K>(
        cx,
        (handler, func),
        ARGS,
        wanted,
        #[inline(always)]
        |cx| cx.skip(1).dispatch::<K>(),
        #[inline(always)]
        |cx| cx.step::<K>(),
    )
}

/// Calls the `event` of the first of two operands that has it.
#[inline(always)]
fn call_binary<K: Then>(
    cx: &mut Cx,
    event: Event,
    [lhs, rhs]: [Packed; 2],
    wanted: Wanted,
) -> Exit {
    let owner = if lhs.as_table().is_none() && cx.state().class_of(lhs).is_none() {
        rhs
    } else {
        lhs
    };
    // What the VM itself does with other types comes before their metamethods.
    let handler = if is_object(owner) {
        cx.state().metamethod(owner, event)
    } else {
        None
    };
    call::<K, 2>(cx, handler, cx.live_end(), [lhs, rhs], wanted)
}

/// Whether only metamethods give it any operators or, unless it is a table, fields.
#[inline(always)]
pub(super) fn is_object(value: Packed) -> bool {
    value.as_table().is_some() || value.as_userdata().is_some() || value.as_opaque().is_some()
}

/// `R[a]` = what the `__index` of `object` gives for a key that it lacks. For a method, the object
/// goes after that.
#[inline(always)]
pub(super) fn call_index<K: Then, const METHOD: bool>(
    cx: &mut Cx,
    object: Packed,
    key: Packed,
) -> Exit {
    let mut holder = object;
    if let Some(table) = object.as_table()
        && cx
            .heap()
            .metamethod(table.class.get(), Event::Index)
            .is_none_or(|it| it.as_table().is_some())
    {
        let Some(end) = cx.heap().end_of_chain(table, key) else {
            return cx.step::<K>();
        };
        let value = cx.heap().get(end, key);
        if !value.is_nil()
            || cx
                .heap()
                .metamethod(end.class.get(), Event::Index)
                .is_none()
        {
            return deliver::<K, METHOD>(cx, object, value);
        }
        holder = end.into();
    }
    match cx.state().metamethod(holder, Event::Index) {
        Some(handler) if handler.is_function() && is_object(holder) => {
            call_index_with::<K, METHOD>(cx, cx.live_end(), handler, object, [holder, key])
        }
        _ => cx.step::<K>(),
    }
}

#[inline(always)]
fn call_index_with<K: Then, const METHOD: bool>(
    cx: &mut Cx,
    mut func: NonNull<Place>,
    handler: Packed,
    object: Packed,
    args: [Packed; 2],
) -> Exit {
    if METHOD {
        // The stored instruction would store the same there, should it have to run after all.
        cx.window::<2>(A)[1].set(object);
        func = func.max(cx.address_after(A, 2));
    }
    call::<K, 2>(cx, Some(handler), func, args, cx.wanted_in_place())
}

/// Calls the `__newindex` of `object`, which lacks the key.
#[inline(always)]
pub(super) fn call_new_index<K: Then>(
    cx: &mut Cx,
    object: Packed,
    key: Packed,
    value: Packed,
) -> Exit {
    let handler = if is_object(object) {
        cx.state().metamethod(object, Event::NewIndex)
    } else {
        None
    };
    call::<K, 3>(cx, handler, cx.live_end(), [object, key, value], Wanted(0))
}

/// Whether the caches know that the object has no value for the name `x`.
#[inline(always)]
fn lacks_name(cx: &Cx, object: Packed) -> bool {
    object.as_table().is_none_or(|table| {
        let Some(slot) = cx.heap().layouts.known_slot(table.layout(), cx.name()) else {
            return false;
        };
        table
            .slots()
            .get(slot)
            .map_or(table.hash().is_none(), |slot| slot.get().is_nil())
    })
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

    /// Reads the field `x` of an object that is likely to lack it, and to have a function for that.
    /// `c` is the number of live registers.
    GetByMetamethod<H: Holder>[METHOD](cx, K) {
        let object = H::get(cx);
        match cx.state().metamethod(object, Event::Index) {
            Some(handler) if handler.is_function() && is_object(object) && lacks_name(cx, object) => {
                call_index_with::<K, METHOD>(cx, cx.noted_live_end(), handler, object, [object, cx.name().into()])
            }
            Some(parent) if parent.as_table().is_some() && object.as_table().is_some() => call_index::<K, METHOD>(cx, object, cx.name().into()),
            _ => cx.divert::<GetAny<H, METHOD>, K>(),
        }
    }

    /// The same for a store.
    SetByMetamethod<H: Holder>[CONSTANT](cx, K) {
        let object = H::get(cx);
        match cx.state().metamethod(object, Event::NewIndex) {
            handler @ Some(_) if is_object(object) && lacks_name(cx, object) => {
                call::<K, 3>(cx, handler, cx.noted_live_end(), [object, cx.name().into(), cx.source::<CONSTANT>()], Wanted(0))
            }
            _ => cx.divert::<SetAny<H, CONSTANT>, K>(),
        }
    }
}
