//! `for` loops. `R[a]` is the loop's base, and `c` its jump.

use super::items::lacks;
use super::rust_calls::call_rust;
use super::{Generic, call_script, op};
use crate::dispatch::{A, Cx, Op, Then};
use crate::exec::{next_count, start_cursor};
use crate::heap::{Cursor, Event};
use crate::object::{Exit, Packed, Wanted};
use crate::state::Next;

/// Sets a generic loop's variables, and goes round. This does the work of the `iterloop` too.
#[inline(always)]
pub(super) fn go_round<K: Then>(cx: &mut Cx, key: Packed, value: Packed) -> Exit {
    let [_, _, control, _, first, second] = cx.window(A);
    control.set(key);
    first.set(key);
    second.set(value);
    cx.jump::<K, true>()
}

op! {
    ForPrep(cx, K) {
        let [counter, limit, step, variable] = cx.window(A);
        let (Some(first), Some(last), Some(by @ (..=-1 | 1..))) = (counter.get().as_int(), limit.get().as_int(), step.get().as_int()) else {
            return cx.step::<K>();
        };
        if if by > 0 { first > last } else { first < last } {
            return cx.jump::<K, false>();
        }
        variable.set(Packed::int(first));
        cx.next::<K>()
    }

    /// An integer loop with a step of 1 if `UP`, or else -1.
    ForByOne[UP](cx, K) {
        let ([counter, limit, step, variable], by) = (cx.window(A), if UP { 1 } else { -1 });
        let (Some(count), true) = (counter.get().as_int(), step.get().assume_int() == by) else {
            std::hint::cold_path();
            return cx.divert::<ForLoop, K>();
        };
        if if UP { count >= limit.get().assume_int() } else { count <= limit.get().assume_int() } {
            std::hint::cold_path();
            return cx.next::<K>();
        }
        counter.set(Packed::int(count + by));
        variable.set(Packed::int(count + by));
        cx.jump::<K, true>()
    }

    ForLoop(cx, K) {
        let [counter, limit, step, variable] = cx.window(A);
        let Some(next) = next_count(counter.get(), limit.get(), step.get()) else { return cx.next::<K>() };
        counter.set(next);
        variable.set(next);
        cx.jump::<K, true>()
    }

    IterPrep(cx, K) {
        let places = cx.window(A);
        if !start_cursor(places, cx.state().builtins.next) && places[3].get().is_truthy() {
            return cx.step::<K>();
        }
        cx.jump::<K, false>()
    }

    /// A loop over `ipairs`, whose iterator is the constant.
    IterItems(cx, K) {
        let [function, table, control] = cx.window(A);
        if function.get() != cx.constant() {
            return cx.miss::<K>();
        }
        let Some(table) = table.get().as_table() else { return cx.miss::<K>() };
        let Some(index) = control.get().as_int() else { return cx.miss::<K>() };
        let Ok(position) = usize::try_from(index) else { return cx.step::<K>() };
        match table.items().get(position) {
            Some(item) if !item.get().is_nil() => go_round::<K>(cx, Packed::int(index + 1), item.get()),
            _ if position <= table.items().len() && lacks(cx, table, Event::Index) => cx.skip(2).dispatch::<K>(),
            _ => cx.step::<K>(),
        }
    }

    /// A loop over `next`, which is the constant.
    IterPairs(cx, K) {
        let [function, table, _, cursor] = cx.window(A);
        if function.get() != cx.constant() {
            return cx.miss::<K>();
        }
        let Some(table) = table.get().as_table() else { return cx.miss::<K>() };
        let Some(at) = cursor.get().as_light() else { return cx.miss::<K>() };
        if !cx.is_careful {
            let Some((key, value, Cursor(next))) = cx.heap().advance_nearby(table, Cursor(at)) else {
                return cx.take_care::<Self, Generic, K>();
            };
            cursor.set(Packed::light(next));
            return go_round::<K>(cx, key, value);
        }
        let found = cx.heap().advance(table, Cursor(at));
        let steps = cx.take_owed();
        let Some((key, value, Cursor(next))) = found else { return cx.skip(2).dispatch_fuelled::<K>(steps) };
        cursor.set(Packed::light(next));
        go_round::<K>(cx.spend(steps), key, value)
    }

    /// Calls any iterator for `b` results.
    IterCall(cx, K) {
        let [function, state, control, cursor, callee, first, second] = cx.window(A);
        if cursor.get().as_light().is_some() {
            return cx.step::<K>();
        }
        for (to, from) in [(callee, function), (first, state), (second, control)] {
            to.set(from.get());
        }
        let (func, wanted) = (cx.address_after(A, 4), Wanted(cx.op().b));
        if let Some(closure) = function.get().as_closure()
            && let Some(entry) = call_script(cx, closure, func, 2)
        {
            return cx.call::<K>(closure, entry.code, func, entry.shift, wanted);
        }
        call_rust::<K>(
            cx,
            (function.get(), func),
            2,
            wanted,
            #[inline(always)] |cx| cx.skip(1).dispatch::<K>(),
            #[inline(always)] |cx| {
                cx.set_top(func, 3);
                let func = cx.stack().index_of(func);
                cx.slow::<K>(move |state| state.settle(Next::call(func, wanted)))
            },
        )
    }

    IterLoop(cx, K) {
        let [_, _, control, _, first] = cx.window(A);
        if first.get().is_nil() {
            return cx.next::<K>();
        }
        control.set(first.get());
        cx.jump::<K, true>()
    }
}
