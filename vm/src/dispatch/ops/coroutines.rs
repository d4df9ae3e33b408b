//! Switching between two scripts' call instructions, with the operands of a call. These leave the
//! same frames as the full `resume` and `yield`, so either can finish what the other began.

use super::calls::wanted;
use super::{CallAny, op};
use crate::control::wrapped_coroutine;
use crate::dispatch::{A, Cx, Op, Then};
use crate::object::{
    Body, Callee, Control, Exit, FrameKind, NativeBody, Packed, Place, Stack, ThreadStatus, Wanted,
};
use crate::steps;

/// The places for the `count` results of the native in the top frame, if a script called it.
#[inline(always)]
fn result_places(stack: &Stack, count: usize) -> Option<&[Place]> {
    let wanted = stack.frame().wanted.get();
    let count = if wanted == Wanted::ALL {
        count
    } else {
        wanted.fixed()?
    };
    stack
        .values()
        .get(stack.base().wrapping_sub(1)..)?
        .get(..count)
}

/// Fills `results` from `values`, and returns to the script below the top frame.
#[inline(always)]
fn give_results(stack: &Stack, results: &[Place], first: Option<Packed>, values: &[Place]) {
    match (first, results.split_first()) {
        (Some(first), Some((place, rest))) => {
            place.set(first);
            Place::copy(rest, values);
        }
        _ => Place::copy(results, values),
    }
    stack.top.set(stack.base() - 1 + results.len());
    stack.pop_frame();
    stack.frame().advance();
}

/// Whether a switch that passes these values stays within the slice, with nothing to charge for them.
#[inline(always)]
fn costs_only_the_call(cx: &Cx, values: &[Place]) -> bool {
    steps::values(values.len() + 1) == 0 && cx.can_afford(steps::NATIVE_CALL.into())
}

op! {
    /// `coroutine.resume`, which is the constant, or if `WRAPPED` a function from `coroutine.wrap`.
    Resume[OPEN, WRAPPED](cx, K) {
        let args = &cx.places(A, 1 + cx.count::<OPEN>(1))[1..];
        let (kind, callee, coroutine, values) = if WRAPPED {
            let is_wrapped = |body: &NativeBody| matches!(body, NativeBody::Static(native) if matches!(native.body, Body::Control(Control::Wrapped)));
            let Some(closure) = cx.get(A).as_native_closure().filter(|closure| is_wrapped(&closure.body)) else { return cx.miss::<K>() };
            let callee = Callee::NativeClosure(closure);
            (FrameKind::Wrap, callee, wrapped_coroutine(callee), args)
        } else {
            let (Some(native), Some((first, rest)), true) = (cx.get(A).as_native(), args.split_first(), cx.get(A) == cx.constant()) else {
                return cx.miss::<K>();
            };
            (FrameKind::Resume, Callee::Native(native), first.get().as_thread(), rest)
        };
        if let Some(coroutine) = coroutine
            && cx.state().can_resume(coroutine)
            && !coroutine.hooked.get()
            && !cx.heap().marker.is_watching(coroutine)
            && costs_only_the_call(cx, values)
            && let Some(results) = result_places(&coroutine.stack, values.len())
            && cx.push_native(kind, callee, cx.address(A), args.len(), wanted(cx))
        {
            give_results(&coroutine.stack, results, None, values);
            cx.state_mut().switch_into(coroutine);
            return cx.reload::<K>();
        }
        cx.divert::<CallAny<OPEN>, K>()
    }

    /// `coroutine.yield`, which is the constant.
    Yield[OPEN](cx, K) {
        let Some(native) = cx.get(A).as_native().filter(|_| cx.get(A) == cx.constant()) else { return cx.miss::<K>() };
        let (thread, values) = (cx.state().thread, &cx.places(A, 1 + cx.count::<OPEN>(1))[1..]);
        if let Some(resumer) = thread.resumer.get()
            && thread.host_calls.get() == 0
            && !resumer.hooked.get()
            && costs_only_the_call(cx, values)
            && let status = (resumer.stack.frame().kind() == FrameKind::Resume).then_some(Packed::bool(true))
            && let Some(results) = result_places(&resumer.stack, values.len() + usize::from(status.is_some()))
            && cx.push_native(FrameKind::Native, Callee::Native(native), cx.address(A), 0, wanted(cx))
        {
            give_results(&resumer.stack, results, status, values);
            cx.state_mut().switch_back(ThreadStatus::Suspended);
            return cx.reload::<K>();
        } else if thread.resumer.get().is_some_and(|resumer| resumer.stack.frame().kind().is_hidden())
            && costs_only_the_call(cx, values)
            && cx.push_native(FrameKind::Native, Callee::Native(native), cx.address(A), values.len(), wanted(cx))
        {
            cx.state_mut().leave_yielding();
            return Exit::Leave;
        }
        cx.divert::<CallAny<OPEN>, K>()
    }
}
