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
    pub(crate) fn code(self) -> Option<(Arc<Verified>, u32)> {
        self.0
            .raw
            .as_closure()
            .map(|closure| (closure.proto.module.clone(), closure.proto.index))
    }

    /// An upvalue, counting from 0.
    pub(crate) fn upvalue(self, cx: &Scope<'s>, index: usize) -> Option<Value<'s>> {
        with_upvalue(self.0.within(cx).ok()?, index, |_, place| {
            cx.root(place.get())
        })
    }

    /// False if there is no such upvalue.
    pub(crate) fn set_upvalue(self, cx: &Scope<'s>, index: usize, value: Value<'s>) -> bool {
        let stored = self.0.within(cx).ok().and_then(|function| {
            if let Some(upvalue) = function.as_closure().and_then(|it| it.upvalue(index)) {
                cx.state().before_upvalue_is_set(upvalue);
            }

            with_upvalue(function, index, |owner, place| {
                cx.store(owner, place, value)
            })
        });
        stored.unwrap_or(false)
    }

    /// A number that is the same for all functions that share this upvalue.
    pub(crate) fn upvalue_id(self, index: usize) -> Option<usize> {
        let offset = if self.0.raw.as_closure().is_some() {
            0
        } else {
            index
        };
        with_upvalue(self.0.raw, index, |owner, _| owner.address() + offset)
    }
}
