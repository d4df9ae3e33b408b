//! Times a script that moves 10,000 entities: through perilune-bevy's reflection, and through mlua
//! with userdata written by hand for these two components.
//!
//! Lua 5.4 has no vectors, so mlua's side is timed both with a userdata for `Vec3` and with a field
//! for each lane.

use std::cell::RefCell;
use std::error::Error;
use std::rc::Rc;

use bevy_app::{App, TaskPoolPlugin};
use bevy_asset::AssetPlugin;
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use cpu_time::ProcessTime;
use glam::Vec3;
use mlua::{UserData, UserDataFields, UserDataMethods, UserDataRef};
use perilune_bevy::{PerilunePlugin, ScriptApp, Scripts};

const ENTITIES: usize = 10_000;
const FRAMES: usize = 10;
const REPEATS: usize = 15;

const SCRIPT: &str = "
function by_vector()
  for _, position, velocity in query() do position.value = position.value + velocity.value * 0.5 end
end

function by_lane()
  for _, position, velocity in query() do
    position.x = position.x + velocity.x * 0.5
    position.y = position.y + velocity.y * 0.5
    position.z = position.z + velocity.z * 0.5
  end
end
";

#[derive(Component, Reflect)]
#[reflect(Component)]
struct Position(Vec3);

#[derive(Component, Reflect)]
#[reflect(Component)]
struct Velocity(Vec3);

fn populate(world: &mut World) {
    world.spawn_batch((0..ENTITIES).map(|_| (Position(Vec3::ZERO), Velocity(Vec3::splat(2.0)))));
}

/// How many frames all entities have moved for.
fn frames_moved(world: &mut World) -> usize {
    let total: f64 = world
        .query::<&Position>()
        .iter(world)
        .map(|it| f64::from(it.0.element_sum()))
        .sum();
    total as usize / (3 * ENTITIES)
}

type Shared = Rc<RefCell<World>>;

struct Vector(Vec3);
struct PositionOf(Shared, Entity);
struct VelocityOf(Shared, Entity);

impl UserData for Vector {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method("__add", |_, this, other: UserDataRef<Vector>| {
            Ok(Vector(this.0 + other.0))
        });
        methods.add_meta_method("__mul", |_, this, factor: f32| Ok(Vector(this.0 * factor)));
    }
}

macro_rules! components {
    ($($handle:ident $component:ident;)*) => {$(
        impl $handle {
            fn read(&self) -> mlua::Result<Vec3> {
                self.0.borrow().get::<$component>(self.1).map(|it| it.0).ok_or_else(|| mlua::Error::runtime("gone"))
            }

            fn change(&self, change: impl FnOnce(&mut Vec3)) -> mlua::Result<()> {
                let mut world = self.0.borrow_mut();
                world.get_mut::<$component>(self.1).map(|mut it| change(&mut it.0)).ok_or_else(|| mlua::Error::runtime("gone"))
            }
        }

        impl UserData for $handle {
            fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
                fields.add_field_method_get("value", |_, this| this.read().map(Vector));
                fields.add_field_method_set("value", |_, this, to: UserDataRef<Vector>| this.change(|it| *it = to.0));
                for (lane, name) in ["x", "y", "z"].into_iter().enumerate() {
                    fields.add_field_method_get(name, move |_, this| Ok(this.read()?[lane]));
                    fields.add_field_method_set(name, move |_, this, to: f32| this.change(|it| it[lane] = to));
                }
            }
        }
    )*};
}

components! {
    PositionOf Position;
    VelocityOf Velocity;
}

fn mlua_vm(world: Shared) -> mlua::Result<mlua::Lua> {
    let lua = mlua::Lua::new();
    let query = lua.create_function(move |lua, ()| {
        let mut matching = world
            .borrow_mut()
            .query_filtered::<Entity, (With<Position>, With<Velocity>)>();
        let (mut found, world) = (
            Vec::from_iter(matching.iter(&world.borrow())).into_iter(),
            world.clone(),
        );
        lua.create_function_mut(move |_, ()| {
            let next = found.next();
            let (position, velocity) = next
                .map(|it| (PositionOf(world.clone(), it), VelocityOf(world.clone(), it)))
                .unzip();
            Ok((next.map(Entity::index_u32), position, velocity))
        })
    })?;
    lua.globals().set("query", query)?;
    lua.load(SCRIPT).exec().map(|()| lua)
}

/// CPU nanoseconds for one entity in one frame.
fn time(mut frame: impl FnMut()) -> f64 {
    let start = ProcessTime::now();
    (0..FRAMES).for_each(|_| frame());
    start.elapsed().as_secs_f64() * 1e9 / (FRAMES * ENTITIES) as f64
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut app, plugin) = (
        App::new(),
        PerilunePlugin {
            frame_budget: None,
            ..Default::default()
        },
    );
    app.add_plugins((TaskPoolPlugin::default(), AssetPlugin::default(), plugin))
        .register_type::<(Position, Velocity)>()
        .add_script("move.lua");
    while app.world().resource::<Scripts>().is_loading() {
        app.update();
    }
    let world = Shared::default();
    populate(app.world_mut());
    populate(&mut world.borrow_mut());
    let lua = mlua_vm(world.clone())?;
    let [by_vector, by_lane] = [
        lua.globals().get::<mlua::Function>("by_vector")?,
        lua.globals().get("by_lane")?,
    ];
    let mut best = [f64::INFINITY; 3];
    for _ in 0..REPEATS {
        let times = [
            time(|| app.update()),
            time(|| by_vector.call(()).unwrap()),
            time(|| by_lane.call(()).unwrap()),
        ];
        best = std::array::from_fn(|side| best[side].min(times[side]));
    }
    assert_eq!(frames_moved(app.world_mut()), REPEATS * FRAMES);
    assert_eq!(frames_moved(&mut world.borrow_mut()), 2 * REPEATS * FRAMES);
    println!(
        "| CPU ns for an entity, best of {REPEATS} | Perilune | mlua | Ratio |\n|---|--:|--:|--:|"
    );
    for (title, theirs) in [
        ("mlua with a `Vec3` userdata", best[1]),
        ("mlua with a field for each lane", best[2]),
    ] {
        println!(
            "| {title} | {:.1} | {theirs:.1} | {:.2} |",
            best[0],
            best[0] / theirs
        );
    }
    Ok(())
}
