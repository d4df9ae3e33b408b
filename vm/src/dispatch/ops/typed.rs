//! Slots that the compiler has proved, checks of declared types, and references.

use super::{Holder, SetByName, Test, op};
use crate::dispatch::{A, B, C, Cx, Op, Then};
use crate::heap::{Spelling, Target};
use crate::object::Packed;

/// Whether `R[a]` is an instance of `R[b]`.
pub struct IsInstance;

impl Test for IsInstance {
    #[inline(always)]
    fn test(cx: Cx) -> Option<bool> {
        Some(cx.heap().is_instance(cx.get(A), cx.get(B).as_table()?))
    }
}

op! {
    /// Reads slot `c`, whose name is `x`. No layout and no name is compared.
    GetStatic<H: Holder>(cx, K) finds Static {
        if let Some(table) = H::get(cx).as_table()
            && let Some(slot) = table.slots().get(cx.op().c as usize)
            && !slot.get().is_nil()
        {
            return cx.produce_from::<K>(slot.get(), slot);
        }
        std::hint::cold_path();
        cx.divert::<FallThrough<H>, K>()
    }

    /// Reads the field `x`, whose slot `c` is nil. What a chain could go on from takes the full path.
    FallThrough<H: Holder>(cx, K) finds Static {
        if let Some(table) = H::get(cx).as_table()
            && (cx.op().c as usize) < table.slots().len()
            && let Some(value) = cx.heap().fall_through(table.class.get(), cx.name()).get()
            && !(table.is_instance() && value.as_container().is_some())
        {
            return cx.produce::<K>(value);
        }
        cx.step::<K>()
    }

    /// Stores in slot `c`, whose name is `x`. No layout and no name is compared.
    SetStatic<H: Holder>[CONSTANT](cx, K) finds Static {
        let value = cx.source::<CONSTANT>();
        if let Some(table) = H::get(cx).as_table()
            && let Some(slot) = table.slots().get(cx.op().c as usize)
            && table.can_replace(slot.get(), value)
            && cx.may_store(table, value)
        {
            cx.store(slot, value);
            return cx.next::<K>();
        }
        std::hint::cold_path();
        cx.divert::<SetChecked<H, CONSTANT>, K>()
    }

    /// Stores in slot `c`, whose name is `x`, where that takes a check of the type or a barrier.
    SetChecked<H: Holder>[CONSTANT](cx, K) finds Static {
        match H::get(cx).as_table() {
            Some(table) if cx.heap().store_in_slot(table, cx.op().c as usize, cx.source::<CONSTANT>()) => cx.next::<K>(),
            _ => cx.divert::<SetByName<H, CONSTANT>, K>(),
        }
    }

    /// Checks that `R[a]` has the type of the constant, which has passed the full check.
    CheckLike(cx, K) {
        if cx.get(A).has_type_of(cx.constant()) { cx.next::<K>() } else { cx.step::<K>() }
    }

    /// Checks that `R[a]` is an instance of `R[b]`.
    CheckInstance(cx, K) {
        if IsInstance::test(cx) == Some(true) { cx.next::<K>() } else { cx.step::<K>() }
    }

    /// `R[a] = &R[b][key]`, where the key is `R[c]`, or with `KEY` the constant.
    RefElement[KEY](cx, K) {
        let (key, heap) = (if KEY { cx.constant() } else { cx.get(C) }, cx.heap());
        if let (Some(object), Some(key), false) = (cx.get(B).as_container(), key.to_key(), cx.state().collection_is_due())
            && let Ok(selector) = heap.selectors.of_key(key, heap.pages.new_mark)
        {
            return cx.produce::<K>(Packed::reference(object, selector));
        }
        cx.step::<K>()
    }

    /// `R[a] = R[b][]`
    GetRef(cx, K) {
        let value = match cx.heap().selectors.target(cx.get(B)) {
            Some(Target::Variable(upvalue, _)) => Some(upvalue.place().get()),
            Some(Target::Element { object, key }) => object.as_table().map(|table| cx.heap().get(table, key)),
            None => None,
        };
        match value {
            Some(value) if !value.is_nil() => cx.produce::<K>(value),
            _ => cx.step::<K>(),
        }
    }

    /// `R[b][]` = the source.
    SetRef[CONSTANT](cx, K) {
        let value = cx.source::<CONSTANT>();
        let is_done = match cx.heap().selectors.target(cx.get(B)) {
            Some(Target::Variable(upvalue, None)) if !cx.heap().marker.needs_barrier(upvalue, value) => {
                upvalue.place().set(value);
                true
            }
            Some(Target::Element { object, key }) => match (object.as_table(), key.to_key()) {
                (Some(table), Some(key)) => cx.state().try_set(table, key, value, Spelling::Name),
                _ => false,
            },
            _ => false,
        };
        if is_done { cx.next::<K>() } else { cx.step::<K>() }
    }
}
