//! The script values that go with a userdata.

use easy_ext::ext;

use crate::api::{Scope, Userdata, Value};

#[ext(UserValues)]
pub impl<'s> Userdata<'s> {
    /// One of the script values that go with it, counting from 0.
    #[inline(always)]
    fn user_value(self, cx: &Scope<'s>, index: usize) -> Option<Value<'s>> {
        self.user_value(cx, index)
    }

    /// False if it has no such value.
    #[inline(always)]
    fn set_user_value(self, cx: &Scope<'s>, index: usize, value: Value<'s>) -> bool {
        self.set_user_value(cx, index, value)
    }
}
