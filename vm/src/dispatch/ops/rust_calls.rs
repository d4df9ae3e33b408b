//! Calls to Rust code: library functions, the host's closures, and the getters of its types.

use std::hint::cold_path;
use std::ptr::NonNull;

use super::calls::wanted;
use super::closing::close_from;
use super::fields::of_type;
use super::{CallAdjusted, Holder, Return, op};
use crate::control::{RustBody, rust_body};
use crate::dispatch::{A, Cx, Op, Then};
use crate::object::{After, Exit, FrameKind, NativeBody, Packed, Place, Wanted};

#[inline(always)]
fn go_on<K: Then>(cx: &mut Cx, after: After, then: impl FnOnce(&mut Cx) -> Exit) -> Exit {
    match after {
        After::Returned => then(cx.reloaded()),
        After::Current => {
            cold_path();
            cx.reload::<K>()
        }
        After::Leave => {
            cold_path();
            Exit::Leave
        }
    }
}

/// Calls `function` from `func` and goes on with `then`, if it is Rust code and a frame is spare.
#[inline(always)]
pub(super) fn call_rust<K: Then>(
    cx: &mut Cx,
    (function, func): (Packed, NonNull<Place>),
    args: usize,
    wanted: Wanted,
    then: impl FnOnce(&mut Cx) -> Exit,
    otherwise: impl FnOnce(&mut Cx) -> Exit,
) -> Exit {
    let Some((callee, body)) = rust_body(function) else {
        cold_path();
        return otherwise(cx);
    };
    if !cx.push_native(FrameKind::Native, callee, func, args, wanted) {
        cold_path();
        return otherwise(cx);
    }
    let after = match body {
        RustBody::Function(function) => cx.state_mut().run_function(function),
        RustBody::Boxed(function) => cx.state_mut().run_boxed(function),
        RustBody::Foreign(short_way, native) => cx.state_mut().run_foreign(short_way, native),
    };
    go_on::<K>(cx, after, then)
}

op! {
    /// Calls Rust code, with the operands of any call.
    CallRust[OPEN](cx, K) {
        call_rust::<K>(
            cx,
            (cx.get(A), cx.address(A)),
            cx.count::<OPEN>(1),
            wanted(cx),
            #[inline(always)] |cx| cx.skip(1).dispatch::<K>(),
            #[inline(always)] |cx| cx.divert::<CallAdjusted<OPEN>, K>(),
        )
    }

    /// Calls one of the host's closures if `BOXED`, or else a native that has no upvalues.
    CallKnownRust[OPEN, BOXED](cx, K) {
        let function = cx.get(A);
        let is_boxed = || function.as_native_closure().is_some_and(|closure| matches!(closure.body, NativeBody::Boxed(_)));
        if !(if BOXED { is_boxed() } else { function.as_native().is_some() }) {
            cold_path();
            return cx.divert::<CallRust<OPEN>, K>();
        }
        CallRust::<OPEN>::run::<K>(cx)
    }

    /// Calls Rust code, and returns its results.
    TailCallRust[OPEN, CLOSE](cx, K) {
        if CLOSE && (rust_body(cx.get(A)).is_none() || !close_from(cx, cx.base())) {
            return cx.step::<K>();
        }
        call_rust::<K>(
            cx,
            (cx.get(A), cx.address(A)),
            cx.count::<OPEN>(1),
            Wanted::RETURN,
            #[inline(always)] |cx| cx.divert::<Return<true, false>, K>(),
            #[inline(always)] |cx| cx.step::<K>(),
        )
    }

    /// Reads a field by calling the getter at the address `y`, if the class has the stamp `x`.
    CallGetter<H: Holder>(cx, K)  finds Cached {
        let object = H::get(cx);
        let Some(getter) = of_type(cx, object).and_then(Packed::as_getter).filter(|_| object.as_vector().is_none() && object.as_transform().is_none()) else { return cx.miss::<K>() };
        let func = cx.live_end();
        let Some([function, argument]) = cx.stack_run(func, 2) else { return cx.step::<K>() };
        function.set(getter.into());
        argument.set(object);
        call_rust::<K>(
            cx,
            (getter.into(), func),
            1,
            cx.wanted_in_place(),
            #[inline(always)] |cx| cx.skip(1).dispatch::<K>(),
            #[inline(always)] |cx| cx.step::<K>(),
        )
    }
}
