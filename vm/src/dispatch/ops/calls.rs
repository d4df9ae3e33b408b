//! Calls and returns. `R[a]` is the function or the first result, `b` counts the arguments or the
//! results unless `OPEN`, and `c` is what the caller wants.

use std::ptr::NonNull;

use perilune_bytecode::MAX_REGISTERS;

use super::data::close_from;
use super::op;
use crate::dispatch::{A, Cx, Exit, Op, Then};
use crate::exec::Next;
use crate::link::{Code, REGISTER_BYTES};
use crate::raw::{Closure, FrameKind, Gc, Packed, Place, Wanted};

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
        values
            .get(shift..)?
            .iter()
            .zip(values)
            .for_each(|(to, from)| to.set(from.get()));
    } else {
        values
            .iter()
            .skip(args)
            .for_each(|missing| missing.set(Packed::NIL));
    }
    Some(Start { code, shift })
}

/// Returns `values`, which lie above the place of the results, unless the caller needs more done.
#[inline(always)]
fn return_values<K: Then>(cx: Cx, values: &[Place]) -> Exit {
    let wanted = cx.frame().wanted.get();
    let is_host = wanted == Wanted::NATIVE && cx.caller().kind() == FrameKind::Host;
    if wanted == Wanted::ALL || is_host {
        cx.result_places(values.len())
            .iter()
            .zip(values)
            .for_each(|(to, from)| to.set(from.get()));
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
    for (index, place) in cx.result_places(count).iter().enumerate() {
        place.set(values.get(index).map_or(Packed::NIL, Place::get));
    }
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
            cx.result_places(1 + args).iter().zip(cx.places(A, 1 + args)).for_each(|(to, from)| to.set(from.get()));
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
