//! Records as a host uses them: declared from Rust, and reached by slot.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};

use perilune_bytecode::{Type, TypeKind};

use super::value::Rooted;
use super::{FromValue, Handle, IntoValue, Record, Scope, Str, Table, Value};
use crate::error::{Error, Result};
use crate::heap::{Field, Initial, Spelling};
use crate::object;
use crate::object::{Gc, Packed, ValueType};

/// A field for `Table::declare_record`.
pub struct DeclaredField<'s> {
    pub name: Str<'s>,
    pub ty: Type,
    /// For the kind `Record`. It need not be declared yet.
    pub record: Option<Table<'s>>,
    pub default: Option<Value<'s>>,
}

impl<'s> Table<'s> {
    /// Makes an empty table a record.
    pub(crate) fn declare_record(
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
                overridden_at: 0,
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
    pub(crate) fn prescribed(&self) -> Table<'s> {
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
        Ok(Slot {
            index: AtomicUsize::new(index.ok_or_else(missing)?),
            name: cx.keep(cx.str(name)?.into()),
            record: cx.keep(self.table().into()),
            holds: PhantomData,
        })
    }

    /// The record that it inherits from.
    pub fn parent(self, cx: &Scope<'s>) -> Option<Record<'s>> {
        let record = self.table().0.within(cx).ok()?;
        let parent = cx.state().heap.declaration(record)?.parent?;
        Some(Record(Table(cx.root_object(parent))))
    }
}

/// A declared field of a record, which is read and written as a `T` with no name lookup. It works
/// on the record's instances and its children's, in any scope of the VM that made it.
///
/// It follows its field when a reload moves that. If the field is gone, it goes by the name.
pub struct Slot<T> {
    record: Handle,
    /// Where the field was last found.
    index: AtomicUsize,
    name: Handle,
    holds: PhantomData<fn(T) -> T>,
}

impl<T> Slot<T> {
    /// The table if it is an instance, the field's name, and its slot if it still has one.
    #[inline(always)]
    fn locate<'s>(
        &self,
        cx: &Scope<'s>,
        instance: Table<'s>,
    ) -> Result<(Gc<object::Table>, Packed, Option<usize>)> {
        let (table, record) = (instance.0.within(cx)?, self.record.packed(cx)?);
        let (name, state) = (self.name.packed(cx)?, cx.state());
        let heap = &state.heap;
        let is_instance = |&record: &_| heap.is_instance(table.into(), record);
        let Some(owner) = record.as_table().filter(is_instance) else {
            drop(state);
            return Err(no_instance(cx, record, instance));
        };
        let (fields, index) = (heap.fields(owner), self.index.load(Ordering::Relaxed));
        let is_own = |field: &Field| Some(field.name) == name.as_str();
        if fields.get(index).is_some_and(is_own) {
            return Ok((table, name, Some(index)));
        }
        std::hint::cold_path();
        let moved = fields.iter().position(is_own);
        self.index.store(moved.unwrap_or(0), Ordering::Relaxed);
        Ok((table, name, moved))
    }

    /// The field's value.
    #[inline]
    pub fn get<'s>(&self, cx: &Scope<'s>, instance: Table<'s>) -> Result<T>
    where
        T: FromValue<'s>,
    {
        let value = match self.locate(cx, instance)? {
            (table, _, Some(index)) => table.slots()[index].get(),
            (table, name, None) => cx.state().heap.get(table, name),
        };
        T::from_value(cx.root(value), cx)
    }

    /// Stores a value, which is checked against the field's type as a script's would be.
    #[inline]
    pub fn set<'s>(&self, cx: &Scope<'s>, instance: Table<'s>, value: T) -> Result<()>
    where
        T: IntoValue<'s>,
    {
        let value = value.into_value(cx)?.within(cx)?;
        let (table, name, index) = self.locate(cx, instance)?;
        let mut state = cx.state();
        if let Some(place) = index.map(|index| &table.slots()[index])
            && !table.is_observed()
            && state.host.journal.is_none()
            && table.can_replace(place.get(), value)
        {
            state.heap.barrier(table, place, value);
            place.set(value);
            return Ok(());
        }
        // A `Vec` comes as a plain list, which an array field takes as it does in a constructor.
        if let (Some(&field), Some(_)) = (state.heap.declared_field(table, name), value.as_table())
        {
            drop(state);
            return super::record::initialise(cx, table, field, value);
        }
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
            index: AtomicUsize::new(self.index.load(Ordering::Relaxed)),
            name: self.name.clone(),
            holds: PhantomData,
        }
    }
}

impl<T> fmt::Debug for Slot<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Slot").field(&self.index).finish()
    }
}
