//! Functions, and what the debug library can do with their upvalues.

use std::sync::Arc;

use perilune_bytecode::Verified;

use super::value::Rooted;
use super::{Scope, Value};
use crate::object::{Gc, Header, Packed, Place};

/// A script function or a native one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function<'s>(pub(crate) Rooted<'s, Packed>);

/// Applies `action` to an upvalue's place and the object that owns it.
fn with_upvalue<R>(
    function: Packed,
    index: usize,
    action: impl FnOnce(Gc<Header>, &Place) -> R,
) -> Option<R> {
    if let Some(closure) = function.as_closure() {
        return closure
            .upvalue(index)
            .map(|upvalue| action(upvalue.erase(), upvalue.place()));
    }
    let closure = function.as_native_closure()?;
    closure
        .upvalues()
        .get(index)
        .map(|place| action(closure.erase(), place))
}

impl<'s> Function<'s> {
    /// The module of a script function, and its index there.
    #[doc(hidden)]
    pub fn code(self) -> Option<(Arc<Verified>, u32)> {
        self.0
            .raw
            .as_closure()
            .map(|closure| (closure.proto.module.clone(), closure.proto.index))
    }

    /// Links it and all functions inside it now, not each at its first call.
    #[doc(hidden)]
    pub fn link_all(self, cx: &Scope<'s>) -> crate::Result<()> {
        let closure = self.0.within(cx)?.as_closure();
        closure.map_or(Ok(()), |closure| cx.state().link_all(closure.proto))
    }

    /// How many upvalues it has.
    #[doc(hidden)]
    pub fn upvalue_count(self) -> usize {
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
    #[doc(hidden)]
    pub fn upvalue(self, cx: &Scope<'s>, index: usize) -> Option<Value<'s>> {
        with_upvalue(self.0.within(cx).ok()?, index, |_, place| {
            cx.root(place.get())
        })
    }

    /// False if there is no such upvalue.
    #[doc(hidden)]
    pub fn set_upvalue(self, cx: &Scope<'s>, index: usize, value: Value<'s>) -> bool {
        let stored = self.0.within(cx).ok().and_then(|function| {
            with_upvalue(function, index, |owner, place| {
                cx.store(owner, place, value)
            })
        });
        stored.unwrap_or(false)
    }

    /// A number that is the same for all functions that share this upvalue.
    #[doc(hidden)]
    pub fn upvalue_id(self, index: usize) -> Option<usize> {
        let offset = if self.0.raw.as_closure().is_some() {
            0
        } else {
            index
        };
        with_upvalue(self.0.raw, index, |owner, _| owner.address() + offset)
    }

    /// Makes an upvalue share another function's. False unless both are script functions that have them.
    #[doc(hidden)]
    pub fn join_upvalue(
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
