//! Making reflected values of script values.

use bevy_reflect::array::DynamicArray;
use bevy_reflect::enums::{DynamicEnum, DynamicVariant, EnumInfo, VariantInfo};
use bevy_reflect::list::DynamicList;
use bevy_reflect::map::DynamicMap;
use bevy_reflect::set::DynamicSet;
use bevy_reflect::std_traits::ReflectDefault;
use bevy_reflect::structs::DynamicStruct;
use bevy_reflect::tuple::DynamicTuple;
use bevy_reflect::tuple_struct::DynamicTupleStruct;
use bevy_reflect::{PartialReflect, ReflectFromReflect, TypeInfo, TypeRegistry, UnnamedField};
use perilune::derive::{suggestion, variant};
use perilune::{Error, ErrorKind, FromValue, Result, Scope, Table, Value};

use crate::catalog::{Catalog, fields_of};
use crate::fields::{Fields, field};
use crate::read::is_option;

type Made = Box<dyn PartialReflect>;
type Info = Option<&'static TypeInfo>;

fn failure(message: String) -> Error {
    Error::new(ErrorKind::Conversion, message)
}

/// A value of the type `info`. A struct takes the fields that it is not given from its default.
pub fn from_value<'s>(
    cx: &Scope<'s>,
    catalog: &Catalog,
    info: &'static TypeInfo,
    value: Value<'s>,
) -> Result<Made> {
    let registry = catalog.registry.read();
    Maker {
        cx,
        catalog,
        registry: &registry,
    }
    .make(Some(info), value)
}

/// Makes `target` equal to `made`, which has its type.
pub fn assign(target: &mut dyn PartialReflect, made: Made) -> Result<()> {
    // Applying a list keeps the target's further items, so that is the last resort.
    let made = match (made.try_into_reflect(), target.try_as_reflect_mut()) {
        (Ok(concrete), Some(target)) => {
            return target
                .set(concrete)
                .map_err(|_| Error::runtime("the types differ"));
        }
        (Ok(concrete), None) => concrete.into_partial_reflect(),
        (Err(dynamic), _) => dynamic,
    };
    target.try_apply(&*made).map_err(Error::external)
}

struct Maker<'a, 's> {
    cx: &'a Scope<'s>,
    catalog: &'a Catalog,
    registry: &'a TypeRegistry,
}

impl<'s> Maker<'_, 's> {
    fn make(&self, info: Info, mut value: Value<'s>) -> Result<Made> {
        let (cx, info) = (
            self.cx,
            info.ok_or_else(|| Error::runtime("scripts cannot make a dynamic type"))?,
        );
        if let Some(leaf) = self.catalog.leaves.get(&info.type_id()) {
            return (leaf.make)(cx, value);
        } else if let (Value::Opaque(_), Ok(fields)) = (value, Fields::from_value(value, cx)) {
            value = fields.copy(cx, self.catalog)?;
        }
        let dynamic = cx.descend(|| self.make_dynamic(info, value))?;
        let Some(concrete) = self
            .registry
            .get_type_data::<ReflectFromReflect>(info.type_id())
        else {
            return Ok(dynamic);
        };
        let made = concrete
            .from_reflect(&*dynamic)
            .map(|made| made.into_partial_reflect());
        made.ok_or_else(|| {
            failure(format!(
                "that makes no {}",
                info.type_path_table().short_path()
            ))
        })
    }

    fn make_dynamic(&self, info: &'static TypeInfo, value: Value<'s>) -> Result<Made> {
        let (cx, name) = (self.cx, info.type_path_table().short_path());
        Ok(match info {
            TypeInfo::Struct(_) => Box::new(dynamic_struct(self.fields(
                info,
                fields_of(info).unwrap_or_default(),
                value,
            )?)),
            TypeInfo::TupleStruct(_) => {
                let fields = self.fields(info, fields_of(info).unwrap_or_default(), value)?;
                Box::new(DynamicTupleStruct::from_iter(
                    fields.into_iter().map(|(_, made)| made),
                ))
            }
            TypeInfo::Tuple(info) => Box::new(self.tuple(info.iter(), value)?),
            TypeInfo::List(info) => {
                Box::new(DynamicList::from_iter(self.items(info.item_info(), value)?))
            }
            TypeInfo::Array(info) => match self.items(info.item_info(), value)? {
                items if items.len() == info.capacity() => Box::new(DynamicArray::from_iter(items)),
                items => {
                    return Err(failure(format!(
                        "list of {} expected, got list of {}",
                        info.capacity(),
                        items.len()
                    )));
                }
            },
            TypeInfo::Set(info) => {
                let member = self.registry.get_type_info(info.value_ty().id());
                Box::new(DynamicSet::from_iter(self.items(member, value)?))
            }
            TypeInfo::Map(info) => {
                let pair = |pair: Result<_>| {
                    let (key, value) = pair?;
                    Ok((
                        self.make(info.key_info(), key)?,
                        self.make(info.value_info(), value)?,
                    ))
                };
                Box::new(
                    Table::from_value(value, cx)?
                        .pairs(cx)
                        .map(pair)
                        .collect::<Result<DynamicMap>>()?,
                )
            }
            TypeInfo::Enum(variants) => Box::new(self.variant(info, variants, value)?),
            TypeInfo::Opaque(_) => {
                return Err(Error::runtime(format!("scripts cannot make a {name}")));
            }
        })
    }

    fn items(&self, info: Info, list: Value<'s>) -> Result<Vec<Made>> {
        let items = Vec::<Value>::from_value(list, self.cx)?
            .into_iter()
            .zip(1..);
        items
            .map(|(item, key)| {
                self.make(info, item)
                    .map_err(|error| error.about(format_args!("item {key}")))
            })
            .collect()
    }

    fn tuple<'i>(
        &self,
        fields: impl Iterator<Item = &'i UnnamedField>,
        list: Value<'s>,
    ) -> Result<DynamicTuple> {
        let table = Table::from_value(list, self.cx)?;
        let item = |field: &UnnamedField| {
            let made = self.make(field.type_info(), table.get(self.cx, field.index() + 1)?);
            made.map_err(|error| error.about(format_args!("item {}", field.index() + 1)))
        };
        fields.map(item).collect()
    }

    /// The fields of a struct or of a variant of the type `of`.
    fn fields(
        &self,
        of: &TypeInfo,
        fields: Vec<(String, Info)>,
        value: Value<'s>,
    ) -> Result<Vec<(String, Made)>> {
        let (cx, is_variant) = (self.cx, matches!(of, TypeInfo::Enum(_)));
        let table = match (value, &fields[..]) {
            (Value::Table(table), _) => table,
            // `Health = 10` is short for `Health = { value = 10 }`.
            (_, [(only, _)]) if !is_variant && !value.is_nil() => {
                cx.create_table_from([(&**only, value)])?
            }
            _ => return Err(cx.conversion_error("table", value)),
        };
        for pair in table.pairs::<&str, Value>(cx) {
            let (key, known) = (pair?.0, fields.iter().map(|(name, _)| &**name));
            if !(known.clone().any(|name| name == key) || is_variant && key == "type") {
                let of = of.type_path_table().short_path();
                return Err(failure(format!(
                    "{of} has no field '{key}'{}",
                    suggestion(key, known)
                )));
            }
        }
        let default = self
            .registry
            .get_type_data::<ReflectDefault>(of.type_id())
            .filter(|_| !is_variant);
        let default = default.map(ReflectDefault::default);
        let make = |(index, (name, info)): (usize, (String, Info))| {
            let made = match (
                table.get(cx, &*name)?,
                default
                    .as_ref()
                    .and_then(|it| field(it.as_partial_reflect(), index)),
            ) {
                (Value::Nil, Some(default)) => default.to_dynamic(),
                (value, _) => self
                    .make(info, value)
                    .map_err(|error| error.about(format_args!("field '{name}'")))?,
            };
            Ok((name, made))
        };
        fields.into_iter().enumerate().map(make).collect()
    }

    fn variant(
        &self,
        info: &TypeInfo,
        variants: &EnumInfo,
        value: Value<'s>,
    ) -> Result<DynamicEnum> {
        let (cx, names) = (self.cx, variants.variant_names());
        let (index, contents) = match is_option(info) {
            true => (
                usize::from(!value.is_nil()),
                cx.create_sequence_from([value])?.into(),
            ),
            false => (
                variant(
                    cx,
                    value,
                    info.type_path_table().short_path(),
                    "type",
                    names,
                )?,
                value,
            ),
        };
        let contents = match variants.variant_at(index) {
            Some(VariantInfo::Tuple(fields)) => {
                DynamicVariant::Tuple(self.tuple(fields.iter(), contents)?)
            }
            Some(VariantInfo::Struct(fields)) => {
                let fields = fields
                    .iter()
                    .map(|field| (field.name().into(), field.type_info()));
                DynamicVariant::Struct(dynamic_struct(self.fields(
                    info,
                    fields.collect(),
                    contents,
                )?))
            }
            _ => DynamicVariant::Unit,
        };
        Ok(DynamicEnum::new_with_index(index, names[index], contents))
    }
}

fn dynamic_struct(fields: Vec<(String, Made)>) -> DynamicStruct {
    let mut dynamic = DynamicStruct::default();
    fields
        .into_iter()
        .for_each(|(name, made)| dynamic.insert_boxed(name, made));
    dynamic
}
