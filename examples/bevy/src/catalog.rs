//! All that scripts can reach by reflection, looked up once.

use std::any::TypeId;
use std::collections::HashMap;

use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use bevy_reflect::{TypeInfo, TypeRegistration, TypeRegistry};
use perilune::{Error, Result};

use crate::leaves::{self, Leaf};

/// A component or resource.
pub struct Kind {
    pub id: ComponentId,
    pub info: &'static TypeInfo,
    pub reflect: ReflectComponent,
    pub is_mutable: bool,
    /// The node of the whole value.
    pub root: u16,
}

/// A component, or a struct within one.
pub struct Node {
    pub kind: usize,
    /// The indices of the fields that lead to it.
    pub path: Vec<usize>,
    pub info: &'static TypeInfo,
    pub members: Vec<Member>,
}

pub struct Member {
    /// Its place in [`Catalog::member_names`].
    pub name: usize,
    /// `None` for the `value` of a component that is no struct.
    pub index: Option<usize>,
    pub info: &'static TypeInfo,
    pub access: Access,
}

pub enum Access {
    Leaf(Leaf),
    /// A struct, which is reached in place.
    Node(u16),
    Copy,
}

pub struct Catalog {
    pub registry: AppTypeRegistry,
    pub leaves: HashMap<TypeId, Leaf>,
    pub kinds: Vec<Kind>,
    by_type: HashMap<TypeId, usize>,
    pub nodes: Vec<Node>,
    pub member_names: Vec<String>,
    name_indices: HashMap<String, usize>,
}

/// What scripts call an unnamed field.
pub fn positional_name(index: usize, count: usize) -> String {
    if count == 1 {
        "value".into()
    } else {
        format!("_{index}")
    }
}

/// The name and type of each field, if it is a struct.
pub fn fields_of(info: &TypeInfo) -> Option<Vec<(String, Option<&'static TypeInfo>)>> {
    match info {
        TypeInfo::Struct(info) => Some(
            info.iter()
                .map(|it| (it.name().into(), it.type_info()))
                .collect(),
        ),
        TypeInfo::TupleStruct(info) => Some(
            info.iter()
                .map(|it| {
                    (
                        positional_name(it.index(), info.field_len()),
                        it.type_info(),
                    )
                })
                .collect(),
        ),
        _ => None,
    }
}

/// The type that has this short name or full path.
pub fn find_type<'r>(registry: &'r TypeRegistry, name: &str) -> Result<&'r TypeRegistration> {
    let found = registry
        .get_with_short_type_path(name)
        .or_else(|| registry.get_with_type_path(name));
    found.ok_or_else(|| {
        let known = registry
            .iter()
            .map(|it| it.type_info().type_path_table().short_path());
        Error::runtime(match registry.is_ambiguous(name) {
            true => format!("several types are called '{name}'; give the full path"),
            false => format!(
                "no type '{name}' is registered{}",
                perilune::derive::suggestion(name, known)
            ),
        })
    })
}

impl Catalog {
    pub fn new(world: &mut World) -> Catalog {
        let shared = world.get_resource_or_init::<AppTypeRegistry>().clone();
        let mut catalog = Catalog {
            registry: shared.clone(),
            leaves: leaves::all(),
            kinds: Vec::new(),
            by_type: HashMap::new(),
            nodes: Vec::new(),
            member_names: Vec::new(),
            name_indices: HashMap::new(),
        };
        for (registration, reflect) in shared.read().iter_with_data::<ReflectComponent>() {
            let (id, info, kind) = (
                reflect.register_component(world),
                registration.type_info(),
                catalog.kinds.len(),
            );
            let Some(root) = catalog.add_node(kind, Vec::new(), info) else {
                tracing::warn!(
                    "scripts cannot reach {}: there are too many reflected structs",
                    info.type_path()
                );
                continue;
            };
            let is_mutable = world
                .components()
                .get_info(id)
                .is_some_and(|it| it.mutable());
            catalog.by_type.insert(info.type_id(), kind);
            catalog.kinds.push(Kind {
                id,
                info,
                reflect: reflect.clone(),
                is_mutable,
                root,
            });
        }
        catalog
    }

    fn add_node(&mut self, kind: usize, path: Vec<usize>, info: &'static TypeInfo) -> Option<u16> {
        let mut members = Vec::new();
        let fields = fields_of(info).filter(|_| !self.leaves.contains_key(&info.type_id()));
        let is_whole = fields.is_none();
        for (index, (name, info)) in fields
            .unwrap_or(vec![("value".into(), Some(info))])
            .into_iter()
            .enumerate()
        {
            let Some(info) = info else {
                continue;
            };
            let access = match self.leaves.get(&info.type_id()) {
                Some(&leaf) => Access::Leaf(leaf),
                None if fields_of(info).is_some() => {
                    Access::Node(self.add_node(kind, [&path[..], &[index]].concat(), info)?)
                }
                None => Access::Copy,
            };
            let name = *self.name_indices.entry(name).or_insert_with_key(|name| {
                self.member_names.push(name.clone());
                self.member_names.len() - 1
            });
            members.push(Member {
                name,
                index: (!is_whole).then_some(index),
                info,
                access,
            });
        }
        let id = u16::try_from(self.nodes.len()).ok()?;
        self.nodes.push(Node {
            kind,
            path,
            info,
            members,
        });
        Some(id)
    }

    pub fn kind(&self, name: &str) -> Result<&Kind> {
        let id = find_type(&self.registry.read(), name)?.type_id();
        let missing = || {
            Error::runtime(format!(
                "'{name}' lacks #[reflect(Component)] or #[reflect(Resource)]"
            ))
        };
        self.by_type
            .get(&id)
            .map(|&index| &self.kinds[index])
            .ok_or_else(missing)
    }
}
