//! The code and upvalues of functions.

use std::sync::Arc;

use easy_ext::ext;
use perilune_bytecode::Verified;

use crate::api::{Function, Scope, Value};

#[ext(FunctionParts)]
pub impl<'s> Function<'s> {
    /// The module of a script function, and its index there.
    #[inline(always)]
    fn code(self) -> Option<(Arc<Verified>, u32)> {
        self.code()
    }

    /// Links it and all functions inside it now, not each at its first call.
    fn link_all(self, cx: &Scope<'s>) -> crate::Result<()> {
        let closure = self.0.within(cx)?.as_closure();
        closure.map_or(Ok(()), |closure| cx.state().link_all(closure.proto))
    }

    /// How many upvalues it has.
    fn upvalue_count(self) -> usize {
        let of_native = || {
            self.0
                .raw
                .as_native_closure()
                .map_or(0, |closure| closure.upvalues().len())
        };
        self.0
            .raw
            .as_closure()
            .map_or_else(of_native, |closure| closure.upvalues().len())
    }

    /// An upvalue, counting from 0.
    #[inline(always)]
    fn upvalue(self, cx: &Scope<'s>, index: usize) -> Option<Value<'s>> {
        self.upvalue(cx, index)
    }

    /// False if there is no such upvalue.
    #[inline(always)]
    fn set_upvalue(self, cx: &Scope<'s>, index: usize, value: Value<'s>) -> bool {
        self.set_upvalue(cx, index, value)
    }

    /// A number that is the same for all functions that share this upvalue.
    #[inline(always)]
    fn upvalue_id(self, index: usize) -> Option<usize> {
        self.upvalue_id(index)
    }

    /// Makes an upvalue share another function's. False unless both are script functions that have them.
    fn join_upvalue(
        self,
        cx: &Scope<'s>,
        index: usize,
        other: Function<'s>,
        other_index: usize,
    ) -> bool {
        let closure_of = |function: Function<'s>| function.0.within(cx).ok()?.as_closure();
        let (Some(closure), Some(upvalue)) = (
            closure_of(self),
            closure_of(other).and_then(|other| other.upvalue(other_index)),
        ) else {
            return false;
        };

        for changed in closure.upvalue(index).into_iter().chain([upvalue]) {
            cx.state().distrust_upvalue(changed);
        }
        cx.state().heap.before_change(closure);
        let marker = &mut cx.state().heap.marker;
        if marker.has_reached(closure) {
            marker.shade_object(upvalue);
        }
        closure
            .upvalues()
            .get(index)
            .map(|slot| slot.set(Some(upvalue)))
            .is_some()
    }
}
