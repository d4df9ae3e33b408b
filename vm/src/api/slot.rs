//! Records as a host uses them: declared from Rust, and reached by slot.

use std::fmt;
use std::marker::PhantomData;

use perilune_bytecode::{Type, TypeKind};

use super::value::Rooted;
use super::{FromValue, Handle, IntoValue, Record, Scope, Str, Table, Value};
use crate::error::{Error, Result};
use crate::heap::{Field, Initial, Spelling};
use crate::object;
use crate::object::{Gc, Packed, ValueType};

/// A field for [`Table::declare_record`].
#[doc(hidden)]
pub struct DeclaredField<'s> {
    pub name: Str<'s>,
    pub ty: Type,
    /// For the kind `Record`. It need not be declared yet.
    pub record: Option<Table<'s>>,
    pub default: Option<Value<'s>>,
}

impl<'s> Table<'s> {
    /// Makes an empty table a record.
    #[doc(hidden)]
    pub fn declare_record(
        self,
        cx: &Scope<'s>,
        name: Str<'s>,
        parent: Option<Table<'s>>,
        own_fields: &[DeclaredField<'s>],
    ) -> Result<Record<'s>> {
        let unwrap = |table: Option<Table<'s>>| table.map(|table| table.0.within(cx)).transpose();
        let fields = own_fields.iter().map(|field| {
            let default = field.default.map(|value| value.within(cx)).transpose()?;
            Ok(Field {
                name: field.name.0.within(cx)?,
                ty: ValueType {
                    ty: field.ty,
                    record: unwrap(field.record)?.filter(|_| field.ty.kind == TypeKind::Record),
                },
                initial: default.map_or(Initial::Zero, Initial::Value),
                is_transient: false,
            })
        });
        let (fields, parent) = (fields.collect::<Result<Vec<_>>>()?, unwrap(parent)?);
        let (record, name) = (self.0.within(cx)?, name.0.within(cx)?);
        cx.state()
            .declare_for_host(record, name, parent, &fields)
            .map(|()| Record(self))
    }
}

impl<'s> Scope<'s> {
    /// The prescribed record of this name, whatever scripts have done to its global.
    pub fn record(&self, name: &str) -> Result<Record<'s>> {
        match self.prescribed().get(self, name)? {
            Value::Table(record) => Ok(Record(record)),
            _ => Err(Error::runtime(format!("record '{name}' is not prescribed"))),
        }
    }

    /// The prescribed records by name.
    #[doc(hidden)]
    pub fn prescribed(&self) -> Table<'s> {
        Table(Rooted::new(self.state().prescribed, self.owner()))
    }
}

impl<'s> Record<'s> {
    /// Looks a declared field up, once and for all.
    pub fn slot<T>(self, cx: &Scope<'s>, name: &str) -> Result<Slot<T>> {
        let index = self
            .fields(cx)
            .iter()
            .position(|field| *field.name == *name.as_bytes());
        let missing = || {
            Error::runtime(
                [
                    b"record '",
                    &self.name(cx)[..],
                    b"' has no field '",
                    name.as_bytes(),
                    b"'",
                ]
                .concat(),
            )
        };
        let is_prescribed = cx.prescribed().get(cx, self.name(cx))? == self.table().into();
        Ok(Slot {
            index: index.ok_or_else(missing)?,
            name: if is_prescribed {
                None
            } else {
                Some(cx.keep(cx.str(name)?.into()))
            },
            record: cx.keep(self.table().into()),
            holds: PhantomData,
        })
    }

    /// The record that it inherits from.
    pub fn parent(self, cx: &Scope<'s>) -> Option<Record<'s>> {
        let record = self.table().0.within(cx).ok()?;
        let parent = cx.state().heap.declaration(record)?.parent?;
        Some(Record(Table(self.table().0.sibling(parent))))
    }

    /// The types of the fields as scripts spell them, in slot order.
    #[doc(hidden)]
    pub fn field_types(self, cx: &Scope<'s>) -> Vec<Vec<u8>> {
        self.declared_fields(cx)
            .map(|field| cx.state().heap.type_text(field.ty))
            .collect()
    }
}

/// A declared field of a record, which is read and written as a `T` with no name lookup. It works
/// on the record's instances and its children's, in any scope of the VM that made it.
pub struct Slot<T> {
    record: Handle,
    index: usize,
    /// For a record that is not prescribed, whose fields a reload may move, the name to go by.
    name: Option<Handle>,
    holds: PhantomData<fn(T) -> T>,
}

impl<T> Slot<T> {
    /// The table and its record, if it is an instance.
    #[inline]
    fn check<'s>(
        &self,
        cx: &Scope<'s>,
        instance: Table<'s>,
    ) -> Result<(Gc<object::Table>, Gc<object::Table>)> {
        let (table, record) = (instance.0.within(cx)?, self.record.packed(cx)?);
        let checked = record
            .as_table()
            .filter(|&record| cx.state().heap.is_instance(table.into(), record));
        checked
            .map(|record| (table, record))
            .ok_or_else(|| no_instance(cx, record, instance))
    }

    /// The field's value.
    #[inline]
    pub fn get<'s>(&self, cx: &Scope<'s>, instance: Table<'s>) -> Result<T>
    where
        T: FromValue<'s>,
    {
        let (table, _) = self.check(cx, instance)?;
        if let Some(name) = &self.name {
            return T::from_value(instance.get(cx, name.get(cx)?)?, cx);
        }
        T::from_value(cx.root(table.slots()[self.index].get()), cx)
    }

    /// Stores a value, which is checked against the field's type as a script's would be.
    #[inline]
    pub fn set<'s>(&self, cx: &Scope<'s>, instance: Table<'s>, value: T) -> Result<()>
    where
        T: IntoValue<'s>,
    {
        let value = value.into_value(cx)?.within(cx)?;
        let (table, record) = self.check(cx, instance)?;
        if let Some(name) = &self.name {
            let name = name.packed(cx)?;
            return cx.state().raw_set(table, name, value, Spelling::Name);
        }
        let mut state = cx.state();
        let place = &table.slots()[self.index];
        if !table.is_observed() && table.can_replace(place.get(), value) {
            state.heap.marker.barrier(table, value);
            place.set(value);
            return Ok(());
        }
        let name = state
            .heap
            .declaration(record)
            .map_or(Packed::NIL, |it| it.fields[self.index].name.into());
        state.raw_set(table, name, value, Spelling::Name)
    }
}

#[cold]
fn no_instance<'s>(cx: &Scope<'s>, record: Packed, given: Table<'s>) -> Error {
    let name = record
        .as_table()
        .map(|record| String::from_utf8_lossy(cx.state().heap.record_name(record)).into_owned());
    cx.conversion_error(&name.unwrap_or_default(), given.into())
}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        Slot {
            record: self.record.clone(),
            name: self.name.clone(),
            ..*self
        }
    }
}

impl<T> fmt::Debug for Slot<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Slot").field(&self.index).finish()
    }
}
