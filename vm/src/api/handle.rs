//! Reaching the value of a handle, and the handles inside the host's types.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Mutex;

use super::Value;

use crate::error::{Error, Result};
use crate::object::{Handle, HandleVisitor, Packed};
use crate::state::Scope;

#[cold]
fn unknown_handle() -> Error {
    Error::runtime(
        "value belongs to another VM, or to a state that a snapshot or an image has replaced",
    )
}

impl Handle {
    /// The value, or an error if `cx` belongs to another VM, or has gone back to before the handle was made.
    pub fn get<'s>(&self, cx: &Scope<'s>) -> Result<Value<'s>> {
        self.packed(cx).map(|value| cx.root(value))
    }

    #[inline]
    pub(crate) fn packed(&self, cx: &Scope<'_>) -> Result<Packed> {
        cx.state().host.handles.get(self).ok_or_else(unknown_handle)
    }
}

impl<'s> Scope<'s> {
    /// A handle that keeps the value beyond this scope. For another VM's value it holds nil.
    pub fn keep(&self, value: Value<'s>) -> Handle {
        let value = value.within(self).unwrap_or(Packed::NIL);
        let mut state = self.state();
        // A method is likely to store it in its object. Finding that out by tracing takes a cycle.
        if let Some(object) = state.arg(1).and_then(Packed::as_userdata) {
            state.host.handles.suspect(object);
        }
        state.host.handles.keep(value)
    }
}

/// A type that owns handles or callbacks, for [`UserData::visit_handles`](crate::UserData::visit_handles).
/// `Arc` is left out, since its contents have other owners.
pub trait HoldsHandles {
    /// Shows `visitor` each of them once.
    fn show(&self, visitor: &mut HandleVisitor<'_>);
}

impl HandleVisitor<'_> {
    /// Takes note of the handles in `part`.
    pub fn visit(&mut self, part: &(impl HoldsHandles + ?Sized)) {
        part.show(self);
    }
}

impl HoldsHandles for Handle {
    fn show(&self, visitor: &mut HandleVisitor<'_>) {
        visitor.visit_handle(self);
    }
}

macro_rules! containers {
    ($([$($parameter:tt)*] $type:ty => |$it:ident| $parts:expr;)*) => {$(
        impl<T: HoldsHandles, $($parameter)*> HoldsHandles for $type {
            fn show(&self, visitor: &mut HandleVisitor<'_>) {
                let $it = self;
                $parts.into_iter().for_each(|part| T::show(&part, visitor));
            }
        }
    )*};
}

containers! {
    [] Option<T> => |it| it;
    [] Box<T> => |it| [it];
    [] [T] => |it| it;
    [] Box<[T]> => |it| it;
    [const N: usize] [T; N] => |it| it;
    [] Vec<T> => |it| it;
    [] VecDeque<T> => |it| it;
    [K, S] HashMap<K, T, S> => |it| it.values();
    [K] BTreeMap<K, T> => |it| it.values();
    [K] (K, T) => |it| [&it.1];
    [] RefCell<T> => |it| it.try_borrow();
    [] Mutex<T> => |it| it.try_lock();
}
