//! Calls to Rust code: library functions, the host's closures, and the getters of its types.

use super::calls::wanted;
use super::{CallScript, FromType, Guess, Holder, op};
use crate::dispatch::{A, Cx, Exit, Holds, Op, Then};
use crate::exec::{After, rust_body};
use crate::raw::{FrameKind, Packed};

#[inline(always)]
fn go_on<K: Then>(cx: Cx, after: After) -> Exit {
    match after {
        After::Next => cx.reload_next::<K>(),
        After::Current => {
            std::hint::cold_path();
            cx.reload::<K>()
        }
        After::Leave => {
            std::hint::cold_path();
            Exit::Leave
        }
    }
}

op! {
    /// Calls Rust code, with the operands of any call.
    CallRust[OPEN](cx, K) {
        match rust_body(cx.get(A)) {
            Some((callee, body)) if cx.push_native(FrameKind::Native, callee, cx.count::<OPEN>(1), wanted(cx)) => {
                go_on::<K>(cx, cx.state().run_rust(body))
            }
            _ => {
                std::hint::cold_path();
                cx.divert::<CallScript<OPEN>, K>()
            }
        }
    }

    /// Reads a field by calling the getter that [`FromType`] finds.
    CallGetter<H: Holder>(cx, K) holds Epoch finds Cached {
        let object = H::get(cx);
        let Some(getter) = FromType::find(cx, object).and_then(Packed::as_getter) else { return cx.miss::<K>() };
        cx.save();
        let target = cx.stack().index_of(cx.address(A));
        go_on::<K>(cx, cx.state().run_getter(getter, object, target))
    }
}
