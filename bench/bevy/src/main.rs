//! Times a script that updates a component of 10,000 entities, by reflection: through perilune-bevy,
//! and through bevy_mod_scripting with Lua 5.4.

use bevy_app::{App, TaskPoolPlugin, Update};
use bevy_asset::{AssetPlugin, AssetServer};
use bevy_ecs::prelude::*;
use bevy_mod_scripting::prelude::{
    BMSPlugin, LuaScriptingPlugin, ScriptCallbackEvent, ScriptComponent, callback_labels,
    event_handler,
};
use bevy_reflect::Reflect;
use cpu_time::ProcessTime;
use perilune_bevy::{PerilunePlugin, ScriptApp};

const ENTITIES: usize = 10_000;
const FRAMES: usize = 5;
const REPEATS: usize = 9;

#[derive(Component, Reflect)]
#[reflect(Component)]
struct Health {
    value: f32,
}

#[derive(Component, Reflect)]
#[reflect(Component)]
struct Regeneration {
    value: f32,
}

callback_labels!(OnUpdate => "on_update");

fn new_app() -> App {
    let mut app = App::new();
    app.add_plugins((TaskPoolPlugin::default(), AssetPlugin::default()))
        .register_type::<(Health, Regeneration)>();
    let entity = |_| (Health { value: 0.0 }, Regeneration { value: 2.0 });
    app.world_mut().spawn_batch((0..ENTITIES).map(entity));
    app
}

fn ours() -> App {
    let mut app = new_app();
    app.add_plugins(PerilunePlugin {
        frame_budget: None,
        ..Default::default()
    })
    .add_script("perilune.lua");
    app
}

fn theirs() -> App {
    let send = |mut events: MessageWriter<ScriptCallbackEvent>| {
        events.write(ScriptCallbackEvent::new_for_all_scripts(OnUpdate, vec![]));
    };
    let handle = event_handler::<OnUpdate, LuaScriptingPlugin>;
    let mut app = new_app();
    app.add_plugins(BMSPlugin)
        .add_systems(Update, (send, handle).chain());
    let script = app.world().resource::<AssetServer>().load("peer.lua");
    app.world_mut().spawn(ScriptComponent(vec![script]));
    app
}

/// How many frames all entities have been updated for.
fn frames_run(app: &mut App) -> usize {
    let world = app.world_mut();
    let mut all = world.query::<&Health>();
    all.iter(world).map(|it| it.value as usize).sum::<usize>() / ENTITIES
}

/// CPU nanoseconds for one entity in one frame.
fn time(app: &mut App) -> f64 {
    let (before, start) = (frames_run(app), ProcessTime::now());
    (0..FRAMES).for_each(|_| app.update());
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(frames_run(app), before + FRAMES);
    seconds * 1e9 / (FRAMES * ENTITIES) as f64
}

fn main() {
    let mut apps = [ours(), theirs()];
    for app in &mut apps {
        app.finish();
        app.cleanup();
        let mut has_started = |_| {
            app.update();
            frames_run(app) > 0
        };
        assert!((0..100_000).any(&mut has_started), "a script did not run");
    }
    let mut best = [f64::INFINITY; 2];
    for _ in 0..REPEATS {
        for (best, app) in best.iter_mut().zip(&mut apps) {
            *best = best.min(time(app));
        }
    }
    let [ours, theirs] = best;
    println!("| CPU ns for an entity | Perilune | bevy_mod_scripting | Ratio |\n|---|--:|--:|--:|");
    println!(
        "| Best of {REPEATS} | {ours:.1} | {theirs:.1} | {:.3} |",
        ours / theirs
    );
}
