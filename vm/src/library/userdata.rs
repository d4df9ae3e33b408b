//! The script values that go with a userdata.

use easy_ext::ext;

use crate::api::{Scope, UserData, Userdata, Value};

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

#[ext(TypeRules)]
pub impl<'s> Scope<'s> {
    /// Like [`Scope::name_for_images`], but the name does not keep it alive.
    fn name_weakly(&self, name: &str, userdata: Userdata<'s>) -> crate::Result<()> {
        self.add_name(name, userdata.into(), true)
    }

    /// Has snapshots and images follow [`UserData::ROLLBACK`] for a type of the libraries.
    fn add_type_rule<T: UserData>(&self) {
        self.add_type_rule::<T>();
    }
}
