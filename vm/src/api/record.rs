//! Records and their instances, and references.

use super::value::Rooted;
use super::{Array, Scope, Str, Table, Value};
use crate::error::Result;
use crate::heap;
use crate::heap::{Cursor, Initial, Spelling};
use crate::object::{self, Gc, Packed, stride};

/// A reference to a variable, field or element, as `&` makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ref<'s>(pub(crate) Rooted<'s, Packed>);

/// A record: the declaration of a kind of table, and the metatable of its instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'s>(pub(crate) Table<'s>);

/// A declared field of a record.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Field<'s> {
    /// The name that it was declared with.
    pub name: Str<'s>,
    /// Saving leaves it out.
    pub is_transient: bool,
}

impl<'s> Table<'s> {
    /// This table as a record, if it is one.
    pub fn as_record(self, cx: &Scope<'s>) -> Option<Record<'s>> {
        let table = self.0.within(cx).ok()?;
        cx.state().heap.is_record(table).then_some(Record(self))
    }

    /// The record that this table is an instance of.
    pub fn record(self, cx: &Scope<'s>) -> Option<Record<'s>> {
        let table = self.0.within(cx).ok()?;
        let record = cx.state().heap.record_of(table.into())?;
        Some(Record(Table(cx.root_object(record))))
    }

    /// The names that have slots, in slot order, also those whose value is nil.
    pub fn slot_names(self, cx: &Scope<'s>) -> Vec<Str<'s>> {
        let Ok(table) = self.0.within(cx) else {
            return Vec::new();
        };
        let names = cx.state().heap.layouts.names(table.layout()).to_vec();
        let root = |name| Str(cx.root_object(name));
        names.into_iter().map(root).collect()
    }

    /// A copy with the same layout and metatable. The array fields of an instance are copied too.
    pub fn shallow_clone(self, cx: &Scope<'s>) -> Result<Table<'s>> {
        let table = self.0.within(cx)?;
        let copy = cx.rooted(|state| {
            let copy = state.allocating(&[], |heap| heap.clone_table(table))?;
            let entries = table.hash().map_or(0, |hash| hash.borrow().entries().len());
            let names = state.heap.layouts.names(table.layout()).len();
            let arrays = copy
                .slots()
                .iter()
                .filter_map(|slot| slot.get().as_array())
                .filter(|_| copy.is_instance());
            let elements: usize = arrays
                .map(|array| array.len() * stride(array.element.ty))
                .sum();
            state
                .budget
                .spend(names + table.span() + entries + elements / 64);
            if table.has_metatable() {
                state.set_class(copy.into(), table.class.get());
            }
            Ok(copy)
        })?;
        Ok(Table(Rooted::new(copy, cx.owner())))
    }
}

impl<'s> Record<'s> {
    /// The table that holds its methods.
    pub fn table(self) -> Table<'s> {
        self.0
    }

    /// What the field refers to lives until a reload, which any call may start.
    pub(crate) fn field(self, cx: &Scope<'s>, index: usize) -> Option<heap::Field> {
        let record = self.0.0.within(cx).ok()?;
        cx.state()
            .heap
            .declaration(record)?
            .fields
            .get(index)
            .copied()
    }

    pub(crate) fn declared_fields(self, cx: &Scope<'s>) -> impl Iterator<Item = heap::Field> {
        (0..).map_while(move |index| self.field(cx, index))
    }

    /// The name that it was declared with.
    pub fn name(self, cx: &Scope<'s>) -> Str<'s> {
        let (record, state) = (self.0.0.within(cx).ok(), cx.state());
        let declared = record
            .and_then(|record| state.heap.declaration(record))
            .map(|declaration| declaration.name);
        let name = declared.unwrap_or(state.type_names[Packed::NIL.type_index()]);
        drop(state);
        Str(cx.root_object(name))
    }

    /// In slot order, the parent's first.
    pub fn fields(self, cx: &Scope<'s>) -> Vec<Field<'s>> {
        let public = |field: heap::Field| Field {
            name: Str(cx.root_object(field.name)),
            is_transient: field.is_transient,
        };
        self.declared_fields(cx).map(public).collect()
    }

    /// Whether the value is an instance of this record, or of one descended from it.
    pub fn is_instance(self, cx: &Scope<'s>, value: Value<'s>) -> bool {
        matches!((self.0.0.within(cx), value.within(cx)), (Ok(record), Ok(value)) if cx.state().heap.is_instance(value, record))
    }

    /// An instance whose fields are all still to be set.
    pub(crate) fn blank(self, cx: &Scope<'s>) -> Result<Table<'s>> {
        let record = self.0.0.within(cx)?;
        let instance = cx.rooted(|state| {
            let instance = state.allocating(&[], |heap| heap.new_instance(record))?;
            let fields = state.heap.layouts.names(instance.layout()).len();
            state.budget.spend(fields / 4);
            state.set_class(instance.into(), record.own_class());
            Ok(instance)
        })?;
        Ok(Table(Rooted::new(instance, cx.owner())))
    }

    /// Gives its default to each field whose index, counting from 0, is not given.
    pub(crate) fn fill_defaults(
        self,
        cx: &Scope<'s>,
        instance: Table<'s>,
        is_given: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let instance = instance.0.within(cx)?;
        for (_, field) in self
            .declared_fields(cx)
            .enumerate()
            .filter(|&(index, _)| !is_given(index))
        {
            cx.state().budget.spend(1);
            let value = match field.initial {
                Initial::Zero => cx.state().allocating(&[], |heap| heap.zero(field.ty))?,
                Initial::Value(value) => value,
                Initial::Computed(function) => {
                    root_field(cx, field);
                    cx.call_one(cx.root(function), ())?.within(cx)?
                }
            };
            initialise(cx, instance, field, value)?;
        }
        Ok(())
    }

    /// What `Record(from)` gives a script.
    pub fn construct(self, cx: &Scope<'s>, from: Option<Table<'s>>) -> Result<Table<'s>> {
        let instance = self.blank(cx)?;
        let raw = instance.0.raw;
        if let Some(from) = from {
            copy_keys(cx, from.0.within(cx)?, raw)?;
        }
        self.fill_defaults(cx, instance, |index| {
            let slot = raw.slots().get(index);
            slot.is_some_and(|slot| !slot.get().is_nil())
        })?;
        Ok(instance)
    }
}

fn copy_keys(cx: &Scope<'_>, from: Gc<object::Table>, instance: Gc<object::Table>) -> Result<()> {
    let mut cursor = Cursor::START;
    loop {
        let mut state = cx.state();
        let found = state.heap.advance(from, cursor);
        state.pay_heap();
        let Some((key, value, next)) = found else {
            return Ok(());
        };
        cursor = next;
        state.budget.spend(1);
        if let Some(&field) = state.heap.declared_field(instance, key) {
            drop(state);
            initialise(cx, instance, field, value)?;
        } else {
            let has_slot = key
                .as_str()
                .is_some_and(|name| state.heap.layouts.slot(from.layout(), name).is_some());
            state.raw_set(
                instance,
                key,
                value,
                if has_slot {
                    Spelling::Name
                } else {
                    Spelling::Computed
                },
            )?;
        }
    }
}

/// Keeps what a field refers to alive for the rest of the scope, though a reload may drop the field.
pub(crate) fn root_field(cx: &Scope<'_>, field: heap::Field) {
    let roots = &mut cx.state().host.roots;
    roots.push(field.name.into());
    roots.extend(field.ty.record.map(Packed::from));
    if let Initial::Value(value) | Initial::Computed(value) = field.initial {
        roots.push(value);
    }
}

/// Stores a field's first value. For an array field that may be a plain sequence.
pub(crate) fn initialise(
    cx: &Scope<'_>,
    instance: Gc<object::Table>,
    field: heap::Field,
    value: Packed,
) -> Result<()> {
    let value = converted(cx, instance, &field, &mut Vec::new(), value)?;
    cx.state()
        .raw_set(instance, field.name.into(), value, Spelling::Name)
}

/// The value, as an array if it is a sequence and the field has an array at the indices of `path`.
fn converted(
    cx: &Scope<'_>,
    instance: Gc<object::Table>,
    field: &heap::Field,
    path: &mut Vec<usize>,
    value: Packed,
) -> Result<Packed> {
    let Some(list) = value
        .as_table()
        .filter(|_| path.len() < field.ty.ty.depth.into())
    else {
        return Ok(value);
    };
    cx.root(value);
    let element = path.iter().fold(field.ty, |ty, _| ty.element()).element();
    let array = cx.rooted(|state| state.allocating(&[], |heap| heap.new_array(element, 0)))?;
    cx.charge(1 + list.span())?;
    for index in 0..list.used_items() {
        let item = list
            .items()
            .get(index)
            .map_or(Packed::NIL, |item| item.get());
        path.push(index);
        cx.nested(|cx| {
            let item = converted(cx, instance, field, path, item)?;
            cx.state()
                .check_initial_element(instance, field, path, item)?;
            Array(Rooted::new(array, cx.owner())).push(cx, cx.root(item))
        })?;
        path.pop();
    }
    Ok(array.into())
}

impl<'s> Scope<'s> {
    /// Makes a record a global, and a type for every script that is compiled against it.
    pub fn prescribe(&self, record: Record<'s>) -> Result<()> {
        let (name, prescribed) = (record.name(self), self.prescribed());
        // Linked code holds on to a prescribed record, so none can be replaced.
        if !prescribed.get(self, name)?.is_nil() {
            return Err(self.error([b"record '", &name[..], b"' is already prescribed"].concat()));
        }
        prescribed.set(self, name, record.table())?;
        self.globals().set_field(self, &*name, record.table())
    }
}
