//! The host's own types as script values: owned, lent, or inline as opaque handles.

use std::any::{Any, TypeId};
use std::cell::{Ref, RefMut};
use std::ops::{Deref, DerefMut};

use super::from_value::coerce_argument;
use super::value::Rooted;
use super::{
    FromValue, HandleVisitor, IntoValue, Rollback, Scope, Table, UserDataRegistry, Userdata, Value,
};
use crate::error::{Error, Result};
use crate::object::{Lent, Packed};
use crate::state::{HostType, lock};

/// A Rust type that scripts can hold and use. It converts to a script value by moving into a
/// userdata, which drops it when collected. It converts back as a [`UserDataRef`], as a
/// [`UserDataRefMut`], or by cloning.
pub trait UserData: Any + Sized {
    /// What errors and editors call the type.
    const NAME: &'static str;

    /// What editors say of the type.
    const DOC: &'static str = "";

    /// Makes the type an opaque handle: its values are 64 bits inside a script value, so they
    /// allocate nothing and are equal, also as keys, when their bits are.
    const INLINE: Option<Inline<Self>> = None;

    /// How its values take part in snapshots, checksums and images. By default those are an error
    /// while one is alive, unless the type is inline.
    const ROLLBACK: Rollback<Self> = Rollback::refused();

    /// Adds methods, fields and operators. This runs once for each VM.
    fn register(_registry: &mut UserDataRegistry<'_, Self>) {}

    /// Shows the collector the handles and callbacks that the value owns behind a pointer, as in a
    /// `Vec`, so that one which refers back to the userdata does not keep it alive for good. Those
    /// in the value's own fields are found without this.
    fn visit_handles(&self, _visitor: &mut HandleVisitor<'_>) {}
}

/// How an opaque handle turns into bits and back. See [`UserData::INLINE`].
pub struct Inline<T> {
    pub(super) to_bits: fn(&T) -> u64,
    pub(super) from_bits: fn(u64) -> T,
}

impl<T> Inline<T> {
    /// Scripts cannot make or alter a handle, so `from_bits` gets only what `to_bits` gave.
    pub const fn new(to_bits: fn(&T) -> u64, from_bits: fn(u64) -> T) -> Inline<T> {
        Inline { to_bits, from_bits }
    }
}

/// An opaque handle of any type. [`FromValue`] gives the Rust value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opaque<'s>(pub(crate) Rooted<'s, Packed>);

impl<'s> Scope<'s> {
    /// Runs [`UserData::register`] now, rather than for the first value of the type.
    pub fn register_userdata_type<T: UserData>(&self) -> Result<()> {
        self.host_type::<T>().map(drop)
    }

    #[inline]
    fn host_type<T: UserData>(&self) -> Result<u32> {
        let known = self
            .state()
            .host
            .types
            .indices
            .get(&TypeId::of::<T>())
            .copied();
        known.map_or_else(|| self.nested(|cx| cx.add_host_type::<T>()), Ok)
    }

    #[cold]
    fn add_host_type<T: UserData>(&self) -> Result<u32> {
        self.add_type_rule::<T>();
        let (id, metatable) = (TypeId::of::<T>(), self.table()?);
        let index = {
            let mut state = self.state();
            let class =
                state.allocating(&[], |heap| heap.indexes.classes.define(metatable.0.raw))?;
            let types = &mut state.host.types;
            let index = types.all.len() as u32;
            // Listed first, since registering may make values of the type.
            types.all.push(HostType { id, class });
            types.indices.insert(id, index);
            state.host.names.is_stale = true;
            index
        };
        let outcome = UserDataRegistry::<T>::fill(self, metatable)
            .and_then(|()| self.name_type(T::NAME, index));
        if outcome.is_err() {
            self.state().host.types.indices.remove(&id);
        }
        outcome.map(|()| index)
    }

    /// Lets annotations name a type, as a record with no fields whose instances are its values.
    fn name_type(&self, name: &'static str, index: u32) -> Result<()> {
        let text = self.str(name)?;
        let known = self.state().host_type_record(text.0.raw);
        let record = match known {
            Some(record) => record,
            None => {
                let record = self.table()?;
                self.state()
                    .declare_for_host(record.0.raw, text.0.raw, None, &[])?;
                let handle = self.keep(record.into());
                let types = &mut self.state().host.types;
                types.records.push(handle);
                // A restore leaves the names as they are.
                let mut names = lock(&types.names);
                if !names.contains(&name) {
                    names.push(name);
                }
                record.0.raw
            }
        };
        let mut state = self.state();
        let class = state.host.types.all[index as usize].class;
        state.allocating(&[], |heap| heap.add_host_type(record, class, index))
    }

    /// A table of a type's functions, methods and constants, such as `new`, to make a global or a module of.
    pub fn create_proxy<T: UserData>(&self) -> Result<Table<'s>> {
        let (metatable, proxy) = (self.host_metatable(self.host_type::<T>()?), self.table()?);
        let members = metatable
            .map(|it| it.field::<Table>(self, "__members"))
            .transpose()?;
        for pair in members.into_iter().flat_map(|members| members.pairs(self)) {
            let (name, member): (&[u8], Value) = pair?;
            if !member.as_function().is_some_and(|it| it.is_getter()) {
                proxy.set_field(self, name, member)?;
            }
        }
        Ok(proxy)
    }

    /// A userdata of the type, which is still to get its value.
    pub(super) fn unfilled<T: UserData>(&self) -> Result<Userdata<'s>> {
        self.empty_userdata::<T>(self.host_metatable(self.host_type::<T>()?), 0)
    }

    fn host_metatable(&self, index: u32) -> Option<Table<'s>> {
        let state = self.state();
        let metatable = state
            .heap
            .indexes
            .classes
            .metatable(state.host.types.all[index as usize].class);
        drop(state);
        Table::from_value(self.root(metatable?.into()), self).ok()
    }

    /// A userdata that owns `data`, and with it any handles in that.
    #[inline]
    fn own<T: UserData + Send>(
        &self,
        data: T,
        metatable: Option<Table<'s>>,
    ) -> Result<Userdata<'s>> {
        let userdata = self.userdata(data, metatable, 0)?;
        if T::ROLLBACK.needs_name() {
            self.state().expect_name(userdata.0.raw.into());
        }
        if std::mem::needs_drop::<T>() {
            let raw = userdata.0.raw;
            raw.visit_handles.set(Some(|data, visitor| {
                if let Some(data) = data.downcast_ref::<T>() {
                    data.visit_handles(visitor);
                }
            }));
            self.state().host.handles.trace(raw, |_| {});
        }
        Ok(userdata)
    }

    /// The metatables of the registered types, oldest first.
    pub(crate) fn host_metatables(&self) -> Vec<Table<'s>> {
        let mut indices: Vec<u32> = self.state().host.types.indices.values().copied().collect();
        indices.sort_unstable();
        indices
            .into_iter()
            .filter_map(|index| self.host_metatable(index))
            .collect()
    }

    /// Gives `body` a userdata that stands for `data`, which scripts can read but not change.
    /// Afterwards any use of that userdata is an error. `body` runs in a [nested](Scope::nested) scope.
    pub fn lend<T: UserData, R>(
        &self,
        data: &T,
        body: impl for<'n> FnOnce(&Scope<'n>, Userdata<'n>) -> Result<R>,
    ) -> Result<R> {
        self.lend_as(Lent::Shared(data), body)
    }

    /// Like [`Scope::lend`], and scripts can change the data.
    pub fn lend_mut<T: UserData, R>(
        &self,
        data: &mut T,
        body: impl for<'n> FnOnce(&Scope<'n>, Userdata<'n>) -> Result<R>,
    ) -> Result<R> {
        self.lend_as(Lent::Exclusive(data), body)
    }

    fn lend_as<T: UserData, R>(
        &self,
        data: Lent<'_, T>,
        body: impl for<'n> FnOnce(&Scope<'n>, Userdata<'n>) -> Result<R>,
    ) -> Result<R> {
        // No borrow of the userdata can leave the nested scope, so none outlasts the loan.
        self.nested(|cx| {
            let userdata = cx.unfilled::<T>()?;
            userdata
                .0
                .raw
                .lend(data, || cx.nested(|cx| body(cx, userdata)))
        })
    }

    #[inline(always)]
    pub(crate) fn decode<T: UserData>(&self, value: Packed) -> Option<T> {
        let (inline, (bits, index)) = (T::INLINE?, value.as_opaque()?);
        let is_of_type = self.state().host.types.all.get(index as usize)?.id == TypeId::of::<T>();
        is_of_type.then(|| (inline.from_bits)(bits))
    }

    pub(crate) fn holds<T: UserData>(&self, value: Value<'s>) -> bool {
        match value {
            Value::Userdata(userdata) => userdata.is::<T>(),
            _ => value
                .within(self)
                .is_ok_and(|value| self.decode::<T>(value).is_some()),
        }
    }

    /// Why a value could not be borrowed as a `T`.
    #[cold]
    fn borrow_error<T: UserData>(&self, value: Value<'s>) -> Error {
        let reason = match value {
            Value::Userdata(userdata) if userdata.is::<T>() => {
                let holder = self.stood_for::<T>(userdata).unwrap_or(userdata);
                holder.0.raw.refusal()
            }
            _ if self.holds::<T>(value) => "is read-only",
            _ => return self.conversion_error(T::NAME, value),
        };
        Error::conversion(format!("{} {reason}", T::NAME))
    }

    /// The userdata at a position, without the cost of looking at every other type.
    #[inline(always)]
    fn userdata_arg(&self, position: usize) -> Option<Userdata<'s>> {
        let userdata = self.packed_arg(position).as_userdata()?;
        self.state().host.roots.push(userdata.into());
        Some(Userdata(Rooted::new(userdata, self.owner())))
    }
}

impl<'s, T: UserData + Send> IntoValue<'s> for T {
    #[inline]
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        let index = cx.host_type::<T>()?;
        Ok(match T::INLINE {
            Some(inline) => Value::Opaque(Opaque(Rooted::new(
                Packed::opaque((inline.to_bits)(&self), index),
                cx.owner(),
            ))),
            None => cx.own(self, cx.host_metatable(index))?.into(),
        })
    }

    fn annotation() -> String {
        T::NAME.into()
    }
}

/// A shared borrow of the `T` in a userdata, or the value of an opaque handle.
pub struct UserDataRef<'s, T>(Shared<'s, T>);

enum Shared<'s, T> {
    Borrowed(Ref<'s, T>),
    Decoded(T),
}

/// An exclusive borrow of the `T` in a userdata. While it lasts, other uses of that are errors.
pub struct UserDataRefMut<'s, T>(RefMut<'s, T>);

impl<T> Deref for UserDataRef<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        match &self.0 {
            Shared::Borrowed(data) => data,
            Shared::Decoded(data) => data,
        }
    }
}

impl<T> Deref for UserDataRefMut<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for UserDataRefMut<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

fn may_hold<T: UserData>(value: Value<'_>) -> bool {
    match value {
        Value::Userdata(userdata) => userdata.is::<T>(),
        Value::Opaque(_) => T::INLINE.is_some(),
        _ => false,
    }
}

impl<'s, T: UserData> FromValue<'s> for UserDataRef<'s, T> {
    #[inline]
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
        let shared = match value {
            Value::Userdata(userdata) => {
                let stood_for = || cx.stood_for::<T>(userdata)?.borrow();
                userdata.borrow().or_else(stood_for).map(Shared::Borrowed)
            }
            _ => cx.decode(value.within(cx)?).map(Shared::Decoded),
        };
        shared
            .map(UserDataRef)
            .ok_or_else(|| cx.borrow_error::<T>(value))
    }

    fn annotation() -> String {
        T::NAME.into()
    }

    fn is_natural(value: Value<'s>) -> bool {
        may_hold::<T>(value)
    }

    #[inline(always)]
    fn from_position(cx: &Scope<'s>, position: usize) -> Result<Self> {
        let shared = if T::INLINE.is_some() {
            cx.decode(cx.packed_arg(position)).map(Shared::Decoded)
        } else {
            cx.userdata_arg(position)
                .and_then(Userdata::borrow)
                .map(Shared::Borrowed)
        };
        shared.map_or_else(
            || coerce_argument(cx, position),
            |shared| Ok(UserDataRef(shared)),
        )
    }
}

impl<'s, T: UserData> FromValue<'s> for UserDataRefMut<'s, T> {
    #[inline]
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
        let borrowed = if let Value::Userdata(userdata) = value {
            let stood_for = || cx.stood_for::<T>(userdata)?.borrow_mut();
            userdata.borrow_mut().or_else(stood_for)
        } else {
            None
        };
        borrowed
            .map(UserDataRefMut)
            .ok_or_else(|| cx.borrow_error::<T>(value))
    }

    fn annotation() -> String {
        T::NAME.into()
    }

    fn is_natural(value: Value<'s>) -> bool {
        may_hold::<T>(value)
    }

    #[inline(always)]
    fn from_position(cx: &Scope<'s>, position: usize) -> Result<Self> {
        let borrowed = cx.userdata_arg(position).and_then(Userdata::borrow_mut);
        borrowed.map_or_else(
            || coerce_argument(cx, position),
            |data| Ok(UserDataRefMut(data)),
        )
    }
}

impl<'s, T: UserData + Clone> FromValue<'s> for T {
    #[inline]
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<T> {
        UserDataRef::<T>::from_value(value, cx).map(|data| T::clone(&data))
    }

    fn annotation() -> String {
        T::NAME.into()
    }

    fn is_natural(value: Value<'s>) -> bool {
        may_hold::<T>(value)
    }

    #[inline(always)]
    fn from_position(cx: &Scope<'s>, position: usize) -> Result<T> {
        UserDataRef::<T>::from_position(cx, position).map(|data| T::clone(&data))
    }
}
