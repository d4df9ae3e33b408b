//! `perilune.reflect` and `table.clone`, which see the layout of a table.

use perilune_vm::library::*;
use perilune_vm::{Int, Native, Record, Result, Scope, Str, Table, Value, native};

pub(crate) static FUNCTIONS: &[Native] = &[
    native!("reflect.describe", describe),
    native!("reflect.fields", fields),
    native!("reflect.is", is),
    native!("reflect.name", name),
    native!("reflect.slot", slot),
];

pub(crate) static LOADER: Native = native!("perilune.reflect", open);
pub(crate) static CLONE: Native = native!("table.clone", clone);

fn open<'s>(cx: &Scope<'s>, (): ()) -> Result<Table<'s>> {
    cx.library(FUNCTIONS)
}

fn fields<'s>(cx: &Scope<'s>, table: Table<'s>) -> Result<Table<'s>> {
    let declared = table.record(cx).map_or(0, |record| record.fields(cx).len());
    let names = cx.table()?;
    for (slot, name) in table.slot_names(cx).into_iter().enumerate() {
        cx.charge(1)?;
        if slot < declared || !table.get(cx, name)?.is_nil() {
            names.set(cx, names.raw_len() + 1, name)?;
        }
    }
    Ok(names)
}

fn record_arg<'s>(cx: &Scope<'s>, position: usize) -> Result<Record<'s>> {
    let record = match cx.arg(position) {
        Value::Table(table) => table.as_record(cx),
        _ => None,
    };
    record.ok_or_else(|| cx.type_error(position, "record"))
}

fn describe<'s>(cx: &Scope<'s>, (): ()) -> Result<Table<'s>> {
    let (record, fields) = (record_arg(cx, 1)?, cx.table()?);
    for (field, spelling) in record.fields(cx).into_iter().zip(record.field_types(cx)) {
        cx.charge(4)?;
        let described = cx.table()?;
        described.set_field(cx, "name", field.name)?;
        described.set_field(cx, "type", &spelling[..])?;
        described.set_field(cx, "transient", field.is_transient.then_some(true))?;
        fields.set(cx, fields.raw_len() + 1, described)?;
    }
    let description = cx.table()?;
    description.set_field(cx, "name", record.name(cx))?;
    description.set_field(cx, "parent", record.parent(cx).map(Record::table))?;
    description.set_field(cx, "fields", fields)?;
    Ok(description)
}

fn is<'s>(cx: &Scope<'s>, value: Value<'s>) -> Result<bool> {
    Ok(record_arg(cx, 2)?.is_instance(cx, value))
}

fn name<'s>(cx: &Scope<'s>, (table, slot): (Table<'s>, Int)) -> Result<Option<Str<'s>>> {
    let Ok(slot @ 1..) = usize::try_from(slot) else {
        return Ok(None);
    };
    Ok(table.slot_at(cx, slot - 1)?.map(|(name, _)| name))
}

fn slot<'s>(cx: &Scope<'s>, (table, name): (Table<'s>, Str<'s>)) -> Result<Option<usize>> {
    Ok(table.slot_of(cx, name)?.map(|slot| slot + 1))
}

fn clone<'s>(cx: &Scope<'s>, (): ()) -> Result<Value<'s>> {
    if let Value::Array(array) = cx.arg(1) {
        cx.charge(array.len())?;
        return Ok(array.duplicate(cx)?.into());
    }
    Ok(cx.check::<Table>(1)?.shallow_clone(cx)?.into())
}
