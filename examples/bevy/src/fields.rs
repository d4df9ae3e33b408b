//! A component or resource as scripts hold it: a handle whose fields are read and written in place.

use std::sync::Arc;

use bevy_ecs::entity::EntityIndex;
use bevy_ecs::prelude::*;
use bevy_reflect::{PartialReflect, ReflectMut, ReflectRef};
use perilune::derive::suggestion;
use perilune::{Error, Inline, IntoValue, Result, Scope, UserData, UserDataRegistry, Value};

use crate::catalog::{Access, Catalog, Member, Node};
use crate::{read, write};

const ENTITY_BITS: u32 = 24;
const ENTITY_MASK: u32 = (1 << ENTITY_BITS) - 1;

/// A node of the catalog in an entity. It packs the entity's index, the low bits of its generation
/// and the node into 64 bits, so a query allocates nothing for it.
#[derive(Clone, Copy)]
pub struct Fields(u64);

pub fn field(of: &dyn PartialReflect, index: usize) -> Option<&dyn PartialReflect> {
    match of.reflect_ref() {
        ReflectRef::Struct(it) => it.field_at(index),
        ReflectRef::TupleStruct(it) => it.field(index),
        _ => None,
    }
}

fn field_mut(of: &mut dyn PartialReflect, index: usize) -> Option<&mut dyn PartialReflect> {
    match of.reflect_mut() {
        ReflectMut::Struct(it) => it.field_at_mut(index),
        ReflectMut::TupleStruct(it) => it.field_mut(index),
        _ => None,
    }
}

fn name_of(node: &Node) -> &'static str {
    node.info.type_path_table().short_path()
}

#[cold]
fn gone(cx: &Scope, node: &Node) -> Error {
    cx.error(format!(
        "this {} has been removed, or its entity despawned",
        name_of(node)
    ))
}

impl Fields {
    pub fn new(entity: Entity, node: u16) -> Result<Fields> {
        let (index, generation) = (
            entity.index_u32(),
            entity.generation().to_bits() & ENTITY_MASK,
        );
        if index > ENTITY_MASK {
            return Err(Error::runtime(
                "scripts reach the components of only the first 16 million entities",
            ));
        }
        Ok(Fields(
            u64::from(index) << (16 + ENTITY_BITS) | u64::from(generation) << 16 | u64::from(node),
        ))
    }

    fn node(self, catalog: &Catalog) -> &Node {
        &catalog.nodes[usize::from(self.0 as u16)]
    }

    fn entity(self, world: &World) -> Option<Entity> {
        let index = EntityIndex::from_raw_u32((self.0 >> (16 + ENTITY_BITS)) as u32)?;
        let entity = world.entities().resolve_from_index(index);
        ((entity.generation().to_bits() ^ (self.0 >> 16) as u32) & ENTITY_MASK == 0)
            .then_some(entity)
    }

    fn member<'c>(self, cx: &Scope, catalog: &'c Catalog, name: usize) -> Result<&'c Member> {
        let node = self.node(catalog);
        node.members
            .iter()
            .find(|member| member.name == name)
            .ok_or_else(|| self.no_member(cx, catalog, &catalog.member_names[name]))
    }

    #[cold]
    fn no_member(self, cx: &Scope, catalog: &Catalog, name: &str) -> Error {
        let node = self.node(catalog);
        let known = node
            .members
            .iter()
            .map(|member| &*catalog.member_names[member.name]);
        cx.error(format!(
            "{} has no field '{name}'{}",
            name_of(node),
            suggestion(name, known)
        ))
    }

    /// The node's value, or its field at `index`.
    fn reach<'w>(
        self,
        catalog: &Catalog,
        world: &'w World,
        index: Option<usize>,
    ) -> Option<&'w dyn PartialReflect> {
        let (node, entity) = (
            self.node(catalog),
            world.get_entity(self.entity(world)?).ok()?,
        );
        let whole = catalog.kinds[node.kind]
            .reflect
            .reflect(entity)?
            .as_partial_reflect();
        node.path
            .iter()
            .copied()
            .chain(index)
            .try_fold(whole, field)
    }

    pub fn copy<'s>(self, cx: &Scope<'s>, catalog: &Catalog) -> Result<Value<'s>> {
        let world = cx.app_data_ref::<World>()?;
        read::to_value(
            cx,
            catalog,
            self.reach(catalog, &world, None)
                .ok_or_else(|| gone(cx, self.node(catalog)))?,
        )
    }

    fn get<'s>(self, cx: &Scope<'s>, catalog: &Catalog, name: usize) -> Result<Value<'s>> {
        let (member, world) = (self.member(cx, catalog, name)?, cx.app_data_ref::<World>()?);
        let value = self
            .reach(catalog, &world, member.index)
            .ok_or_else(|| gone(cx, self.node(catalog)))?;
        match member.access {
            Access::Leaf(leaf) => (leaf.read)(cx, value),
            Access::Node(node) => Fields(self.0 & !0xffff | u64::from(node)).into_value(cx),
            Access::Copy => read::to_value(cx, catalog, value),
        }
    }

    fn set<'s>(
        self,
        cx: &Scope<'s>,
        catalog: &Catalog,
        name: usize,
        value: Value<'s>,
    ) -> Result<()> {
        let (node, member) = (self.node(catalog), self.member(cx, catalog, name)?);
        let about = |error: Error| {
            error.about(format_args!(
                "value for field '{}.{}'",
                name_of(node),
                catalog.member_names[name]
            ))
        };
        match member.access {
            Access::Leaf(leaf) => self.change(cx, catalog, member, |target| {
                (leaf.write)(cx, target, value)
            }),
            _ => write::from_value(cx, catalog, member.info, value).and_then(|made| {
                self.change(cx, catalog, member, |target| write::assign(target, made))
            }),
        }
        .map_err(about)
    }

    /// Marks the component as changed only if `store` succeeds.
    fn change(
        self,
        cx: &Scope,
        catalog: &Catalog,
        member: &Member,
        store: impl FnOnce(&mut dyn PartialReflect) -> Result<()>,
    ) -> Result<()> {
        let (node, mut world) = (self.node(catalog), cx.app_data_mut::<World>()?);
        let kind = &catalog.kinds[node.kind];
        if !kind.is_mutable {
            return Err(cx.error(format!("{} is immutable; insert a new one", name_of(node))));
        }
        let entity = self
            .entity(&world)
            .and_then(|entity| world.get_entity_mut(entity).ok());
        let mut whole = entity
            .and_then(|entity| kind.reflect.reflect_mut(entity))
            .ok_or_else(|| gone(cx, node))?;
        let mut path = node.path.iter().copied().chain(member.index);
        let target = path.try_fold(
            whole.bypass_change_detection().as_partial_reflect_mut(),
            field_mut,
        );
        store(target.ok_or_else(|| gone(cx, node))?)?;
        whole.set_changed();
        Ok(())
    }
}

impl UserData for Fields {
    const NAME: &str = "Fields";
    const DOC: &str = "A component or resource, or a struct within one.";
    const INLINE: Option<Inline<Self>> = Some(Inline::new(|fields| fields.0, Fields));

    /// Every name that any reflected struct has is a field of this one type, so that sites cache them.
    fn register(registry: &mut UserDataRegistry<Self>) {
        let Ok(shared) = registry
            .scope()
            .app_data_ref::<Arc<Catalog>>()
            .map(|it| it.clone())
        else {
            return;
        };
        registry.reject_unknown_members();
        for (index, name) in shared.member_names.iter().enumerate() {
            let (reading, writing) = (shared.clone(), shared.clone());
            registry.add_field_method_get(name, move |cx, this| this.get(cx, &reading, index));
            registry.add_field_method_set(name, move |cx, this, value| {
                this.set(cx, &writing, index, value)
            });
        }
        let catalog = shared.clone();
        registry.add_meta_method("__newindex", move |cx, this, name: &str| {
            Err::<(), _>(this.no_member(cx, &catalog, name))
        });
        registry.add_meta_method("__tostring", move |cx, this, ()| {
            let world = cx.app_data_ref::<World>()?;
            let value = this.reach(&shared, &world, None);
            Ok(
                value.map_or(format!("{} (gone)", name_of(this.node(&shared))), |value| {
                    format!("{value:?}")
                }),
            )
        });
    }
}
