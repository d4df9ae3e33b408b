//! Checks of declared types, and references.

use super::{Test, op};
use crate::dispatch::{A, B, C, Cx, Op, Then};
use crate::heap::{Spelling, Target};
use crate::object::Packed;

/// Whether `R[a]` is an instance of `R[b]`.
pub struct IsInstance;

impl Test for IsInstance {
    #[inline(always)]
    fn test(cx: &mut Cx) -> Option<bool> {
        Some(cx.heap().is_instance(cx.get(A), cx.get(B).as_table()?))
    }
}

op! {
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
        let (key, mark) = (if KEY { cx.constant() } else { cx.get(C) }, cx.heap().pages.new_mark);
        if let (Some(object), Some(key), false) = (cx.get(B).as_container(), key.to_key(), cx.state().collection_is_due())
            && let Ok(selector) = cx.heap_mut().selectors.of_key(key, mark)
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
                (Some(table), Some(key)) => cx.state_mut().try_set(table, key, value, Spelling::Name),
                _ => false,
            },
            _ => false,
        };
        if is_done { cx.next_owing::<K>() } else { cx.step::<K>() }
    }
}
