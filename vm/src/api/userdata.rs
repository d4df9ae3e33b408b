//! Userdata.

use std::any::{Any, TypeId};
use std::cell::{Ref, RefMut};

use super::value::Rooted;
use super::{Scope, Value};
use crate::object::{self, Gc};

/// A Rust value that scripts can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Userdata<'s>(pub(crate) Rooted<'s, Gc<object::Userdata>>);

impl<'s> Userdata<'s> {
    /// Whether it holds a `T`.
    #[inline]
    pub fn is<T: Any>(self) -> bool {
        self.0.raw.type_id == TypeId::of::<T>()
    }

    /// `None` if it holds another type, is borrowed mutably, or its loan has ended.
    #[inline]
    pub fn borrow<T: Any>(self) -> Option<Ref<'s, T>> {
        self.0.raw.borrow_data()
    }

    /// Like [`Userdata::borrow`], and also `None` if it is borrowed at all or is read-only.
    #[inline]
    pub fn borrow_mut<T: Any>(self) -> Option<RefMut<'s, T>> {
        self.0.raw.borrow_data_mut()
    }

    /// Moves the value out, after which scripts get an error from any use. `None` as for
    /// [`Userdata::borrow_mut`], and if the value is only lent.
    pub fn take<T: Any>(self) -> Option<T> {
        self.0.raw.take_data()
    }

    /// One of the script values that go with it, counting from 0.
    pub(crate) fn user_value(self, cx: &Scope<'s>, index: usize) -> Option<Value<'s>> {
        Some(cx.root(self.0.within(cx).ok()?.user_values().get(index)?.get()))
    }

    /// False if it has no such value.
    pub(crate) fn set_user_value(self, cx: &Scope<'s>, index: usize, value: Value<'s>) -> bool {
        self.0.within(cx).is_ok_and(|userdata| {
            userdata
                .user_values()
                .get(index)
                .is_some_and(|place| cx.store(userdata, place, value))
        })
    }
}
