//! Moves, upvalues, closures and varargs.

use super::{Generic, op};
use crate::dispatch::{A, B, Cx, Op, Then};
use crate::object::Place;
use crate::steps;

op! {
    /// `R[a] = R[b]`
    Move(cx, K) {
        cx.produce::<K>(cx.get(B))
    }

    /// `R[a]` = the constant in `x` and `y`.
    LoadConst(cx, K) {
        cx.produce::<K>(cx.constant())
    }

    /// Clears `b` registers from `R[a]`.
    LoadNil(cx, K) {
        Place::copy(cx.places(A, cx.op().b.into()), &[]);
        cx.next::<K>()
    }

    /// `R[a] = U[b]`
    GetUpvalue(cx, K) {
        let upvalue = cx.upvalue();
        cx.produce_from::<K>(upvalue.place().get(), upvalue.place())
    }

    /// `U[b]` = the source.
    SetUpvalue[CONSTANT](cx, K) {
        let (upvalue, value) = (cx.upvalue(), cx.source::<CONSTANT>());
        if !cx.may_store(upvalue, upvalue.place(), value) {
            return cx.take_care::<Self, Generic, K>();
        }
        cx.store(upvalue.place(), value);
        cx.next::<K>()
    }

    /// `R[a]` = a closure of the child in `x`.
    NewClosure(cx, K) {
        if cx.state().collection_is_due() {
            return cx.step::<K>();
        }
        let (thread, base) = (cx.state().thread, cx.stack().index_of(cx.base()));
        let (child, parent) = (cx.child(), cx.closure());
        match cx.heap_mut().instantiate_child(child, parent, thread, base) {
            Ok(closure) => cx.produce::<K>(closure.into()),
            Err(_) => cx.step::<K>(),
        }
    }

    /// `R[a]` = the `c` registers from `R[b]`, joined.
    Concat(cx, K) {
        if cx.state().collection_is_due() {
            return cx.step::<K>();
        }
        let parts = cx.places(B, cx.op().c as usize);
        match cx.heap_mut().try_join(parts) {
            Some(string) => cx.produce_owing::<K>(string.into()),
            None => cx.step::<K>(),
        }
    }

    /// Copies `b` extra arguments, or all, to the registers from `R[a]`.
    Vararg[OPEN](cx, K) {
        let varargs = cx.varargs();
        let count = if OPEN { varargs.len() } else { cx.op().b.into() };
        let Some(places) = cx.stack_run(cx.address(A), count) else { return cx.step::<K>() };
        Place::copy(places, varargs);
        if OPEN {
            cx.set_top(cx.address(A), count);
        }
        cx.next_paying::<K>(steps::values(count))
    }


}
