//! Upvalues and variables that are to be closed.

use std::ptr::NonNull;

use super::{call_script, op};
use crate::dispatch::{A, Cx, Op, Then};
use crate::heap::Event;
use crate::object::{Packed, Place, Wanted};

/// Closes the upvalues from an address up, and says whether that was all there was to do.
#[inline(always)]
pub(super) fn close_from(cx: &Cx, from: NonNull<Place>) -> bool {
    let stack = cx.stack();
    if stack.has_open_upvalue(from) {
        let marker = &cx.heap().marker;
        if marker.is_marking() && stack.upvalues_from(from).any(|it| marker.has_reached(it)) {
            return false;
        }
        stack.close_upvalues(from, |_| {});
    }
    stack.next_to_close(stack.index_of(from)).is_none()
}

op! {
    /// Lists `R[a]` as to be closed.
    MarkClose(cx, K) {
        let (value, stack) = (cx.get(A), cx.stack());
        let index = stack.index_of(cx.address(A));
        if !value.is_truthy() || cx.state().metamethod(value, Event::Close).is_some() && stack.try_list_closable(index) {
            return cx.next::<K>();
        }
        cx.step::<K>()
    }

    /// Closes `R[a]` and above.
    Close(cx, K) {
        if close_from(cx, cx.address(A)) { cx.next::<K>() } else { cx.divert::<CallCloser<false>, K>() }
    }

    /// Calls the script function that closes the last variable from `R[a]` up, or with `ALL` of the
    /// frame. The instruction, which has no open run, then runs again.
    CallCloser[ALL](cx, K) {
        let (stack, func) = (cx.stack(), cx.live_end());
        let from = if ALL { cx.base() } else { cx.address(A) };
        if !stack.has_open_upvalue(from)
            && let Some(index) = stack.next_to_close(stack.index_of(from))
            && let Some(value) = stack.values().get(index).map(Place::get)
            && let Some(closure) = cx.state().metamethod(value, Event::Close).and_then(Packed::as_closure)
            && !closure.proto.is_vararg
            && let Some(places) = cx.stack_run(func, 3)
            && let Some(entry) = call_script(cx, closure, func, 2)
        {
            stack.closing.borrow_mut().pop();
            Place::set_all(places, [closure.into(), value, Packed::NIL]);
            return cx.call::<K>(closure, entry.code, func, 0, Wanted::AGAIN);
        }
        cx.step::<K>()
    }
}
