//! The host's data that its functions reach through any scope: one value of each type.
//!
//! Each value sits in a userdata that no script or host ever gets, so a borrow of it comes only
//! from the innermost scope, and cannot outlast a lending.

use std::any::{Any, TypeId, type_name};
use std::cell::{Ref, RefMut};

use super::value::Rooted;
use super::{Scope, UserData, Userdata};
use crate::error::{Error, Result};
use crate::object::{self, Gc, Lent, Packed};
use crate::state::AppData;

/// Puts back what was lent before, also when the host's code panics.
struct Lending<'a, 's> {
    cx: &'a Scope<'s>,
    id: TypeId,
    outer: Option<Gc<object::Userdata>>,
}

impl Drop for Lending<'_, '_> {
    fn drop(&mut self) {
        self.cx
            .with_app_data(self.id, |entry| entry.lent = self.outer);
    }
}

#[cold]
fn unavailable<T>(userdata: Option<Userdata<'_>>) -> Error {
    let reason = userdata.map_or("is not set or lent now", |it| it.0.raw.refusal());
    Error::runtime(format!("the host's {} {reason}", type_name::<T>()))
}

impl<'s> Scope<'s> {
    fn with_app_data<R>(&self, id: TypeId, change: impl FnOnce(&mut AppData) -> R) -> R {
        let all = &mut self.state().host.app_data;
        let at = all
            .iter()
            .position(|entry| entry.id == id)
            .unwrap_or_else(|| {
                all.push(AppData {
                    id,
                    owned: None,
                    lent: None,
                    stand_in: None,
                });
                all.len() - 1
            });
        change(&mut all[at])
    }

    /// The userdata that has the current `T`.
    #[inline]
    fn app_userdata<T: Any>(&self) -> Option<Userdata<'s>> {
        let state = self.state();
        let entry = state
            .host
            .app_data
            .iter()
            .find(|entry| entry.id == TypeId::of::<T>())?;
        if let Some(lent) = entry.lent {
            // The scope that lends it is outside this one, and roots it.
            return Some(Userdata(Rooted::new(lent, self.owner())));
        }
        let owned = state
            .host
            .handles
            .get(entry.owned.as_ref()?)?
            .as_userdata()?;
        drop(state);
        Some(Userdata(self.root_object(owned)))
    }

    /// What `userdata` stands for now, if it came from [`Scope::app_data_value`].
    #[inline]
    pub(super) fn stood_for<T: Any>(&self, userdata: Userdata<'s>) -> Option<Userdata<'s>> {
        let (raw, state) = (userdata.0.within(self).ok()?, self.state());
        let entry = state
            .host
            .app_data
            .iter()
            .find(|entry| entry.id == TypeId::of::<T>())?;
        let stand_in = state.host.handles.get(entry.stand_in.as_ref()?);
        drop(state);
        self.app_userdata::<T>()
            .filter(|_| stand_in == Some(raw.into()))
    }

    /// Gives the VM a `T` to keep, in place of any other.
    pub fn set_app_data<T: Any + Send>(&self, data: T) -> Result<()> {
        let handle = self.keep(self.userdata(data, None, 0)?.into());
        let old = self.with_app_data(TypeId::of::<T>(), |entry| entry.owned.replace(handle));
        if let Some(old) = old
            .map(|old| old.packed(self))
            .transpose()?
            .and_then(Packed::as_userdata)
        {
            old.drop_data();
        }
        Ok(())
    }

    /// Takes back the `T` that was set. `None` if there is none, or it is borrowed.
    pub fn remove_app_data<T: Any>(&self) -> Option<T> {
        let handle = self.with_app_data(TypeId::of::<T>(), |entry| entry.owned.clone())?;
        let data = handle.packed(self).ok()?.as_userdata()?.take_data()?;
        self.with_app_data(TypeId::of::<T>(), |entry| entry.owned = None);
        Some(data)
    }

    /// The `T` that is lent now, or else the one that was set. Fails if it is borrowed mutably.
    #[inline]
    pub fn app_data_ref<T: Any>(&self) -> Result<Ref<'s, T>> {
        let userdata = self.app_userdata::<T>();
        userdata
            .and_then(Userdata::borrow)
            .ok_or_else(|| unavailable::<T>(userdata))
    }

    /// Like [`Scope::app_data_ref`], and fails if it is borrowed at all or is lent read-only.
    #[inline]
    pub fn app_data_mut<T: Any>(&self) -> Result<RefMut<'s, T>> {
        let userdata = self.app_userdata::<T>();
        userdata
            .and_then(Userdata::borrow_mut)
            .ok_or_else(|| unavailable::<T>(userdata))
    }

    /// A userdata that always stands for the current `T`, so a script can keep it from one lending to
    /// the next. Using it in between is an error.
    pub fn app_data_value<T: UserData>(&self) -> Result<Userdata<'s>> {
        let known = self.with_app_data(TypeId::of::<T>(), |entry| entry.stand_in.clone());
        if let Some(known) = known
            .map(|it| it.packed(self))
            .transpose()?
            .and_then(Packed::as_userdata)
        {
            return Ok(Userdata(self.root_object(known)));
        }
        let stand_in = self.unfilled::<T>()?;
        // An ended lending is what it looks like to all that do not ask what it stands for.
        stand_in.0.raw.mark_as_lent();
        self.name_for_images(&format!("the host's {}", T::NAME), stand_in)?;
        let handle = self.keep(stand_in.into());
        self.with_app_data(TypeId::of::<T>(), |entry| entry.stand_in = Some(handle));
        Ok(stand_in)
    }

    /// Makes `data` the current `T`, read-only, while `body` runs in a [nested](Scope::nested) scope.
    pub fn lend_app_data<T: Any, R>(
        &self,
        data: &T,
        body: impl for<'n> FnOnce(&Scope<'n>) -> Result<R>,
    ) -> Result<R> {
        self.lend_app_data_as(Lent::Shared(data), body)
    }

    /// Like [`Scope::lend_app_data`], and it can be changed. A function that has borrowed the current
    /// `T` can lend it on in this way to the scripts that it calls.
    pub fn lend_app_data_mut<T: Any, R>(
        &self,
        data: &mut T,
        body: impl for<'n> FnOnce(&Scope<'n>) -> Result<R>,
    ) -> Result<R> {
        self.lend_app_data_as(Lent::Exclusive(data), body)
    }

    fn lend_app_data_as<T: Any, R>(
        &self,
        data: Lent<'_, T>,
        body: impl for<'n> FnOnce(&Scope<'n>) -> Result<R>,
    ) -> Result<R> {
        self.nested(|cx| {
            let (id, userdata) = (TypeId::of::<T>(), cx.empty_userdata::<T>(None, 0)?.0.raw);
            let outer = cx.with_app_data(id, |entry| entry.lent.replace(userdata));
            let _lending = Lending { cx, id, outer };
            userdata.lend(data, || cx.nested(body))
        })
    }
}
