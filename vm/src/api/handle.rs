//! Reaching the value of a handle.

use super::Value;
use super::value::foreign_value;
use crate::error::Result;
use crate::object::{Handle, Packed};
use crate::state::Scope;

impl Handle {
    /// The value, or an error if `cx` belongs to another VM.
    pub fn get<'s>(&self, cx: &Scope<'s>) -> Result<Value<'s>> {
        self.packed(cx).map(|value| cx.root(value))
    }

    #[inline]
    pub(crate) fn packed(&self, cx: &Scope<'_>) -> Result<Packed> {
        cx.state().host.handles.get(self).ok_or_else(foreign_value)
    }
}
