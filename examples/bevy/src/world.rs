//! The table `world`, and entities.

use std::cell::Cell;
use std::sync::Arc;

use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use bevy_ecs::reflect::{ReflectEvent, ReflectMessage};
use bevy_ecs::resource::IsResource;
use bevy_reflect::{PartialReflect, TypeData, TypeInfo};
use perilune::{
    Error, Function, Handle, Inline, Result, Scope, Table, UserData, UserDataRegistry, Value,
    Variadic, Wait,
};

use crate::catalog::{Catalog, Kind, find_type};
use crate::events::Inbox;
use crate::fields::Fields;
use crate::write;

/// What spawning, inserting and the like cost in steps, since the VM cannot see that work.
const CHANGE_STEPS: usize = 100;

fn catalog(cx: &Scope) -> Result<Arc<Catalog>> {
    cx.app_data_ref::<Arc<Catalog>>()
        .map(|catalog| catalog.clone())
}

/// Gives an error of ours the script's file and line.
fn placed<T>(cx: &Scope, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| match error.kind() {
        perilune::ErrorKind::Runtime | perilune::ErrorKind::Conversion => cx.error(error.message()),
        _ => error,
    })
}

/// Makes all components of a table, so that a mistake in one changes nothing. They come in the order of their names.
fn components<'c, 's>(
    cx: &Scope<'s>,
    catalog: &'c Catalog,
    table: Table<'s>,
) -> Result<Vec<(&'c Kind, Box<dyn PartialReflect>)>> {
    let mut named = placed(
        cx,
        table.pairs::<&str, Value>(cx).collect::<Result<Vec<_>>>(),
    )?;
    named.sort_by_key(|&(name, _)| name);
    cx.charge(CHANGE_STEPS * (1 + named.len()))?;
    let make = |(name, fields): (&str, Value<'s>)| {
        let kind = catalog.kind(name)?;
        let made = write::from_value(cx, catalog, kind.info, fields);
        Ok((
            kind,
            made.map_err(|error| error.about(format_args!("component '{name}'")))?,
        ))
    };
    placed(cx, named.into_iter().map(make).collect())
}

fn insert_all(
    entity: &mut EntityWorldMut,
    catalog: &Catalog,
    components: Vec<(&Kind, Box<dyn PartialReflect>)>,
) {
    for (kind, made) in components {
        // A hook or an observer may have despawned it.
        if !entity.is_despawned() {
            kind.reflect
                .insert(entity, &*made, &catalog.registry.read());
        }
    }
}

/// The type `name`, and its reflection data of the kind that `attribute` gives it.
fn type_with<D: TypeData + Clone>(
    cx: &Scope,
    catalog: &Catalog,
    name: &str,
    attribute: &str,
) -> Result<(&'static TypeInfo, D)> {
    let registry = catalog.registry.read();
    let registration = placed(cx, find_type(&registry, name))?;
    let data = registration
        .data::<D>()
        .ok_or_else(|| cx.error(format!("'{name}' lacks #[reflect({attribute})]")))?;
    Ok((registration.type_info(), data.clone()))
}

fn payload<'s>(
    cx: &Scope<'s>,
    catalog: &Catalog,
    info: &'static TypeInfo,
    fields: Option<Value<'s>>,
) -> Result<Box<dyn PartialReflect>> {
    cx.charge(CHANGE_STEPS)?;
    let fields = fields.map_or_else(|| cx.table().map(Value::from), Ok)?;
    placed(cx, write::from_value(cx, catalog, info, fields))
}

/// The functions of the table `world`.
#[derive(UserData)]
#[lua(name = "World")]
pub struct WorldFunctions;

#[perilune::methods]
impl WorldFunctions {
    /// Spawns an entity with a table of components by name, each a table of its fields.
    fn spawn<'s>(cx: &Scope<'s>, components: Table<'s>) -> Result<ScriptEntity> {
        let catalog = catalog(cx)?;
        let components = self::components(cx, &catalog, components)?;
        let mut world = cx.app_data_mut::<World>()?;
        let mut entity = world.spawn_empty();
        insert_all(&mut entity, &catalog, components);
        Ok(ScriptEntity(entity.id()))
    }

    /// An iterator over the entities that have all the named components, each with those. A name
    /// with `!` before it leaves out the entities that have it.
    fn query<'s>(cx: &Scope<'s>, names: Variadic<&'s str>) -> Result<Function<'s>> {
        let (catalog, mut world) = (catalog(cx)?, cx.app_data_mut::<World>()?);
        let (mut query, mut wanted) = (
            QueryBuilder::<Entity, Without<IsResource>>::new(&mut world),
            Vec::new(),
        );
        for name in names.iter() {
            let kind = placed(cx, catalog.kind(name.trim_start_matches('!')))?;
            if name.starts_with('!') {
                query.without_id(kind.id);
            } else {
                query.with_id(kind.id);
                wanted.push((kind.id, kind.root));
            }
        }
        // A string, so that it counts against the memory limit.
        let found: Vec<[u8; 8]> = query
            .build()
            .iter(&world)
            .map(|entity| entity.to_bits().to_le_bytes())
            .collect();
        cx.charge(CHANGE_STEPS + found.len() / 4)?;
        let matches = Matches {
            entities: cx.keep(cx.str(found.as_flattened())?.into()),
            passed: Cell::new(0),
            wanted,
        };
        if matches.wanted.len() <= 3 {
            return cx.create_function(move |cx, ()| {
                let entity = matches.next(cx)?;
                let fields = |at: usize| {
                    entity
                        .zip(matches.wanted.get(at))
                        .map(|(entity, kind)| Fields::new(entity, kind.1))
                        .transpose()
                };
                Ok((entity.map(ScriptEntity), fields(0)?, fields(1)?, fields(2)?))
            });
        }
        cx.create_function(move |cx, ()| {
            let entity = matches.next(cx)?;
            let fields = entity.iter().flat_map(|&entity| {
                matches
                    .wanted
                    .iter()
                    .map(move |kind| Fields::new(entity, kind.1))
            });
            Ok((
                entity.map(ScriptEntity),
                fields.collect::<Result<Variadic<_>>>()?,
            ))
        })
    }

    /// The resource of that type, or nil if the world has none.
    fn resource(cx: &Scope, #[lua(app_data)] world: &World, name: &str) -> Result<Option<Fields>> {
        let catalog = catalog(cx)?;
        let kind = placed(cx, catalog.kind(name))?;
        let holder = world
            .resource_entities()
            .get(kind.id)
            .filter(|_| world.contains_resource_by_id(kind.id));
        holder
            .map(|entity| Fields::new(entity, kind.root))
            .transpose()
    }

    /// A read-only table of what a component or resource holds now.
    fn copy<'s>(cx: &Scope<'s>, fields: Fields) -> Result<Value<'s>> {
        fields.copy(cx, &*catalog(cx)?)
    }

    /// Triggers an event, whose observers run at once.
    fn trigger<'s>(cx: &Scope<'s>, name: &str, fields: Option<Value<'s>>) -> Result<()> {
        let catalog = catalog(cx)?;
        let (info, event) = type_with::<ReflectEvent>(cx, &catalog, name, "Event")?;
        let made = payload(cx, &catalog, info, fields)?;
        event.trigger(
            &mut *cx.app_data_mut::<World>()?,
            &*made,
            &catalog.registry.read(),
        );
        Ok(())
    }

    /// Writes a buffered message.
    fn write_message<'s>(cx: &Scope<'s>, name: &str, fields: Option<Value<'s>>) -> Result<()> {
        let catalog = catalog(cx)?;
        let (info, message) = type_with::<ReflectMessage>(cx, &catalog, name, "Message")?;
        let made = payload(cx, &catalog, info, fields)?;
        message.write_message(
            &mut *cx.app_data_mut::<World>()?,
            &*made,
            &catalog.registry.read(),
        );
        Ok(())
    }

    /// Waits for an event or a forwarded message, and returns its fields, or nil after `timeout` seconds.
    fn wait_event(cx: &Scope, name: &str, timeout: Option<f64>) -> Result<Wait<Variadic<Handle>>> {
        let (catalog, inbox) = (catalog(cx)?, cx.app_data_ref::<Inbox>()?.clone());
        let registered =
            find_type(&catalog.registry.read(), name).map(|it| it.type_info().type_path());
        let path = placed(cx, registered)?;
        if !inbox.is_forwarding(path) {
            let (_, event) = type_with::<ReflectEvent>(cx, &catalog, name, "Event")?;
            let mut world = cx.app_data_mut::<World>()?;
            inbox.start_forwarding(path);
            world.spawn(event.create_observer(Box::new(move |event, _| {
                inbox.post(event.as_partial_reflect())
            })));
            world.flush();
        }
        Wait::event(cx, path, timeout)
    }
}

/// The entities that a query found as it began.
struct Matches {
    entities: Handle,
    passed: Cell<usize>,
    wanted: Vec<(ComponentId, u16)>,
}

impl Matches {
    /// Passes over those that have lost a component since.
    fn next(&self, cx: &Scope) -> Result<Option<Entity>> {
        let (bytes, world) = (
            self.entities
                .get(cx)?
                .as_str()
                .map_or(&[][..], |it| it.as_bytes()),
            cx.app_data_ref::<World>()?,
        );
        for &bits in &bytes.as_chunks().0[self.passed.get()..] {
            self.passed.update(|passed| passed + 1);
            if let Ok(entity) = world.get_entity(Entity::from_bits(u64::from_le_bytes(bits)))
                && self.wanted.iter().all(|&(id, _)| entity.contains_id(id))
            {
                return Ok(Some(entity.id()));
            }
        }
        Ok(None)
    }
}

/// An `Entity` as an argument or result of a host function. Scripts know the type as `Entity`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScriptEntity(pub Entity);

impl UserData for ScriptEntity {
    const NAME: &str = "Entity";
    const INLINE: Option<Inline<Self>> = Some(Inline::new(
        |it| it.0.to_bits(),
        |bits| ScriptEntity(Entity::from_bits(bits)),
    ));

    fn register(registry: &mut UserDataRegistry<Self>) {
        registry.reject_unknown_members();
        Self::register_methods(registry);
    }
}

impl ScriptEntity {
    fn despawned(self, cx: &Scope) -> Error {
        cx.error(format!("entity {} has been despawned", self.0))
    }
}

#[perilune::methods]
impl ScriptEntity {
    /// Its component of that type, or nil.
    fn get(self, cx: &Scope, #[lua(app_data)] world: &World, name: &str) -> Result<Option<Fields>> {
        let catalog = catalog(cx)?;
        let (kind, entity) = (
            placed(cx, catalog.kind(name))?,
            world.get_entity(self.0).map_err(|_| self.despawned(cx))?,
        );
        entity
            .contains_id(kind.id)
            .then(|| Fields::new(self.0, kind.root))
            .transpose()
    }

    /// Adds or replaces components, as `world.spawn` takes them.
    fn insert<'s>(self, cx: &Scope<'s>, components: Table<'s>) -> Result<()> {
        let catalog = catalog(cx)?;
        let components = self::components(cx, &catalog, components)?;
        let mut world = cx.app_data_mut::<World>()?;
        insert_all(
            &mut world
                .get_entity_mut(self.0)
                .map_err(|_| self.despawned(cx))?,
            &catalog,
            components,
        );
        Ok(())
    }

    /// Removes a component, if it has it.
    fn remove(self, cx: &Scope, #[lua(app_data)] world: &mut World, name: &str) -> Result<()> {
        cx.charge(CHANGE_STEPS)?;
        let id = placed(cx, catalog(cx)?.kind(name).map(|kind| kind.id))?;
        world
            .get_entity_mut(self.0)
            .map_err(|_| self.despawned(cx))?
            .remove_by_id(id);
        Ok(())
    }

    /// Despawns it with its children. False if it was gone already.
    fn despawn(self, cx: &Scope, #[lua(app_data)] world: &mut World) -> Result<bool> {
        cx.charge(CHANGE_STEPS)?;
        Ok(world.try_despawn(self.0).is_ok())
    }

    /// Whether it has not been despawned.
    fn exists(self, #[lua(app_data)] world: &World) -> bool {
        world.get_entity(self.0).is_ok()
    }

    fn __tostring(self) -> String {
        self.0.to_string()
    }
}
