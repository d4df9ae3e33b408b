//! `perilune.reflect` and `table.clone`, which see the layout of a table.

use perilune_vm::library::*;
use perilune_vm::{Int, Native, Result, Scope, Str, Table, Value, native};

static FUNCTIONS: &[Native] = &[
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

fn is<'s>(cx: &Scope<'s>, value: Value<'s>) -> Result<bool> {
    let record = match cx.arg(2) {
        Value::Table(table) => table.as_record(cx),
        _ => None,
    };
    let record = record.ok_or_else(|| cx.type_error(2, "record"))?;
    Ok(record.is_instance(cx, value))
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
