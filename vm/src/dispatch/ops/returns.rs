//! Returns. `R[a]` is the first result, and `b` counts the results unless `OPEN`.

use std::hint::cold_path;

use super::closing::close_from;
use super::{CallCloser, op};
use crate::dispatch::{A, Cx, Op, Then};
use crate::object::{Exit, Packed, Place, Wanted};
use crate::state::Next;
use crate::steps;

/// Returns `values` to `pcall` or `xpcall`, and from there to its caller, which wants `wanted`.
#[inline(always)]
fn return_protected<K: Then>(cx: &mut Cx, values: &[Place], wanted: Wanted) -> Exit {
    cx.as_calling_native();
    let count = wanted.fixed().unwrap_or(values.len() + 1);
    if let Some((status, results)) = cx.places_of_function(count).split_first() {
        status.set(Packed::bool(true));
        Place::copy(results, values);
    }
    cx.stack()
        .top
        .set(cx.stack().index_of(cx.base()) - 1 + count);
    cx.state().thread.protected_calls.update(|depth| depth - 1);
    cx.pop_to_script(1)
        .dispatch_fuelled::<K>(steps::values(values.len()) + steps::values(values.len() + 1))
}

op! {
    /// Returns `R[a]` if `ONE`, or else nothing.
    ReturnFew[ONE, CLOSE](cx, K) {
        if CLOSE && !close_from(cx, cx.base()) {
            return cx.divert::<CallCloser<true>, K>();
        }
        let wanted = cx.frame().wanted.get();
        if wanted.0 > 1 {
            if !ONE || wanted != Wanted::ALL {
                if wanted == Wanted::NATIVE && cx.caller().kind().is_called_from_rust() {
                    cx.result_places(1)[0].set(if ONE { cx.get(A) } else { Packed::NIL });
                    cx.set_top(cx.result_address(), ONE.into());
                    return cx.return_to_host();
                }
                return cx.divert::<Return<false, false>, K>();
            }
            cx.set_top(cx.result_address(), 1);
        }
        // The function's own place is there even if no result is wanted.
        cx.result_places(1)[0].set(if ONE { cx.get(A) } else { Packed::NIL });
        cx.pop_to_script(1).dispatch::<K>()
    }

    /// Returns any number of results to any caller.
    Return[OPEN, CLOSE](cx, K) {
        if CLOSE && !close_from(cx, cx.base()) {
            return if OPEN { cx.step::<K>() } else { cx.divert::<CallCloser<true>, K>() };
        }
        let (values, wanted) = (cx.places(A, cx.count::<OPEN>(0)), cx.frame().wanted.get());
        let steps = steps::values(values.len());
        if let Some(count) = wanted.fixed() {
            Place::copy(cx.result_places(count), values);
            return cx.pop_to_script(1).dispatch_fuelled::<K>(steps);
        } else if let Some(place) = cx.awaiting_register() {
            place.set(values.first().map_or(Packed::NIL, Place::get));
            return cx.pop_to_script(1).dispatch_fuelled::<K>(steps);
        }
        let is_host = wanted == Wanted::NATIVE && cx.caller().kind().is_called_from_rust();
        if wanted == Wanted::ALL || is_host {
            Place::copy(cx.result_places(values.len()), values);
            cx.set_top(cx.result_address(), values.len());
            return if is_host { cx.spend(steps).return_to_host() } else { cx.pop_to_script(1).dispatch_fuelled::<K>(steps) };
        } else if wanted == Wanted::AGAIN {
            return cx.pop_to_script(0).dispatch_fuelled::<K>(steps);
        }
        let outer = cx.caller().wanted.get();
        if wanted == Wanted::NATIVE && cx.caller().kind().is_protecting() && (outer.fixed().is_some() || outer == Wanted::ALL) {
            return return_protected::<K>(cx, values, outer);
        }
        cold_path();
        cx.set_top(cx.address(A), values.len());
        cx.divert::<ReturnInFull, K>()
    }

    /// Returns the values from `R[a]` to the top, to a caller that needs more done.
    ReturnInFull(cx, K) {
        let first = cx.stack().index_of(cx.address(A));
        cx.slow::<K>(move |state| state.settle(Next::returning(first)))
    }
}
