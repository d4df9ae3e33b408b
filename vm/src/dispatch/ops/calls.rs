//! Calls and returns. `R[a]` is the function or the first result, `b` counts the arguments or the
//! results unless `OPEN`, and `c` is what the caller wants.

use std::ptr::NonNull;

use perilune_bytecode::MAX_REGISTERS;

use super::data::close_from;
use super::op;
use crate::dispatch::{A, Cx, Exit, Op, Then};
use crate::exec::Next;
use crate::link::{Code, REGISTER_BYTES};
use crate::raw::{Closure, Gc, Packed, Place, Wanted};

#[inline(always)]
pub(super) fn wanted(cx: Cx) -> Wanted {
    Wanted(cx.op().c as u16)
}

/// An open run can be as long as the number that stands for no arity; a fixed one cannot.
#[inline(always)]
fn direct_entry<const OPEN: bool>(closure: Gc<Closure>, args: usize) -> Option<*const Code> {
    if OPEN && args > MAX_REGISTERS {
        None
    } else {
        closure.direct_entry(args)
    }
}

/// How to start a script function.
pub(super) struct Start {
    pub code: *const Code,
    pub shift: usize,
}

/// Fits `args` arguments to the parameters of the function at `func`, if it is linked and has room.
#[inline(always)]
pub(super) fn call_script(
    cx: Cx,
    closure: Gc<Closure>,
    func: NonNull<Place>,
    args: usize,
) -> Option<Start> {
    let (code, params) = (closure.entry()?, usize::from(closure.proto.params));
    let shift = if closure.proto.is_vararg && args > params {
        args + 1
    } else {
        0
    };
    let values = cx
        .stack_run(func, 1 + shift + params)
        .filter(|_| cx.can_call(closure, func, shift))?
        .get(1..)?;
    if shift > 0 {
        Place::copy(values.get(shift..)?, values);
    } else {
        Place::copy(values.get(args..).unwrap_or_default(), &[]);
    }
    Some(Start { code, shift })
}

/// Returns `values`, which lie above the place of the results, unless the caller needs more done.
#[inline(always)]
fn return_values<K: Then>(cx: Cx, values: &[Place]) -> Exit {
    let wanted = cx.frame().wanted.get();
    let is_host = wanted == Wanted::NATIVE && cx.caller().kind().is_called_from_rust();
    if wanted == Wanted::ALL || is_host {
        Place::copy(cx.result_places(values.len()), values);
        cx.set_top(cx.result_address(), values.len());
        let cx = cx.spend(values.len() / 8);
        return if is_host {
            cx.return_to_host()
        } else {
            cx.return_to_script::<K>()
        };
    }
    let Some(count) = wanted.fixed() else {
        return cx.step::<K>();
    };
    Place::copy(cx.result_places(count), values);
    cx.return_to_script::<K>()
}

op! {
    /// Calls a script function that takes exactly these arguments.
    CallScript[OPEN](cx, K) {
        let Some(closure) = cx.get(A).as_closure() else {
            std::hint::cold_path();
            return cx.divert::<CallAny<OPEN>, K>();
        };
        match direct_entry::<OPEN>(closure, cx.count::<OPEN>(1)) {
            Some(entry) if cx.can_call(closure, cx.address(A), 0) => cx.call::<K>(closure, entry, cx.address(A), 0, wanted(cx)),
            _ => {
                std::hint::cold_path();
                cx.divert::<CallAdjusted<OPEN>, K>()
            }
        }
    }

    /// Calls a script function with any arguments.
    CallAdjusted[OPEN](cx, K) {
        if let Some(closure) = cx.get(A).as_closure()
            && let Some(entry) = call_script(cx, closure, cx.address(A), cx.count::<OPEN>(1))
        {
            return cx.call::<K>(closure, entry.code, cx.address(A), entry.shift, wanted(cx));
        }
        cx.divert::<CallAny<OPEN>, K>()
    }

    /// Calls anything.
    CallAny[OPEN](cx, K) {
        let (func, wanted) = (cx.stack().index_of(cx.address(A)), wanted(cx));
        if !OPEN {
            cx.set_top(cx.address(A), 1 + cx.count::<OPEN>(1));
        }
        cx.slow::<K>(move |state| state.settle(Next::call(func, wanted)))
    }

    TailCall[OPEN, CLOSE](cx, K) {
        let args = cx.count::<OPEN>(1);
        if let Some(closure) = cx.get(A).as_closure()
            && let Some(entry) = direct_entry::<OPEN>(closure, args)
            && cx.fits(cx.result_address(), REGISTER_BYTES + closure.frame_bytes())
            && (!CLOSE || close_from(cx, cx.base()))
        {
            Place::copy(cx.result_places(1 + args), cx.places(A, 1 + args));
            return cx.tail_call::<K>(closure, entry);
        }
        cx.step::<K>()
    }

    /// Returns `R[a]` if `ONE`, or else nothing.
    ReturnFew[ONE, CLOSE](cx, K) {
        if CLOSE && !close_from(cx, cx.base()) {
            return cx.step::<K>();
        }
        let wanted = cx.frame().wanted.get();
        if wanted.0 > 1 {
            if !ONE || wanted != Wanted::ALL {
                return cx.divert::<Return<false, false>, K>();
            }
            cx.set_top(cx.result_address(), 1);
        }
        // The function's own place is there even if no result is wanted.
        cx.result_places(1)[0].set(if ONE { cx.get(A) } else { Packed::NIL });
        cx.return_to_script::<K>()
    }

    Return[OPEN, CLOSE](cx, K) {
        if CLOSE && !close_from(cx, cx.base()) {
            return cx.step::<K>();
        }
        return_values::<K>(cx, cx.places(A, cx.count::<OPEN>(0)))
    }
}
