//! Copying reflected values into tables. Those are read-only, so that no store is silently lost.

use bevy_reflect::enums::VariantType;
use bevy_reflect::{PartialReflect, ReflectRef, TypeInfo};
use perilune::{Error, IntoValue, Result, Scope, Table, Value};

use crate::catalog::{Catalog, positional_name};

pub fn is_option(info: &TypeInfo) -> bool {
    let paths = info.type_path_table();
    paths.module_path() == Some("core::option") && paths.ident() == Some("Option")
}

pub fn to_value<'s>(
    cx: &Scope<'s>,
    catalog: &Catalog,
    from: &dyn PartialReflect,
) -> Result<Value<'s>> {
    let info = from.get_represented_type_info();
    if let Some(leaf) = info.and_then(|info| catalog.leaves.get(&info.type_id())) {
        return (leaf.read)(cx, from);
    }
    let convert = |part: &dyn PartialReflect| cx.descend(|| to_value(cx, catalog, part));
    let list = |items: &mut dyn Iterator<Item = &dyn PartialReflect>| -> Result<Table<'s>> {
        cx.convert(items.map(convert).collect::<Result<Vec<_>>>()?)
    };
    let table = match from.reflect_ref() {
        ReflectRef::Struct(it) => {
            let table = cx.table()?;
            for (name, field) in
                (0..it.field_len()).filter_map(|index| it.name_at(index).zip(it.field_at(index)))
            {
                table.set_field(cx, name, convert(field)?)?;
            }
            table
        }
        ReflectRef::TupleStruct(it) => {
            let table = cx.table()?;
            for (index, field) in it.iter_fields().enumerate() {
                table.set_field(cx, positional_name(index, it.field_len()), convert(field)?)?;
            }
            table
        }
        ReflectRef::Tuple(it) => list(&mut it.iter_fields())?,
        ReflectRef::List(it) => list(&mut it.iter())?,
        ReflectRef::Array(it) => list(&mut it.iter())?,
        ReflectRef::Set(it) => list(&mut it.iter())?,
        ReflectRef::Map(it) => {
            let pairs = it
                .iter()
                .map(|(key, value)| Ok((convert(key)?, convert(value)?)));
            cx.create_table_from(pairs.collect::<Result<Vec<_>>>()?)?
        }
        ReflectRef::Enum(it) if info.is_some_and(is_option) => {
            return it.field_at(0).map_or(Ok(Value::Nil), convert);
        }
        ReflectRef::Enum(it) if it.variant_type() == VariantType::Unit => {
            return it.variant_name().into_value(cx);
        }
        ReflectRef::Enum(it) => {
            let table = cx.table()?;
            table.set_field(cx, "type", it.variant_name())?;
            for (index, field) in it.iter_fields().enumerate() {
                match field.name() {
                    Some(name) => table.set_field(cx, name, convert(field.value())?)?,
                    None => table.set(cx, index + 1, convert(field.value())?)?,
                }
            }
            table
        }
        _ => {
            return Err(Error::runtime(format!(
                "scripts cannot read a {}",
                from.reflect_short_type_path()
            )));
        }
    };
    table.set_read_only(cx, true).map(|()| table.into())
}
