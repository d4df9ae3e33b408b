//! A game with no window: a mod sends waves of raiders, and a script has a tower shoot them.
//!
//! It plays one match as fast as it can. With `--live` it plays in real time and goes on, so that
//! you can edit the files in `assets` meanwhile.

use std::time::Duration;

use bevy_app::{App, AppExit, ScheduleRunnerPlugin, TaskPoolPlugin, Update};
use bevy_asset::AssetPlugin;
use bevy_ecs::prelude::*;
use bevy_ecs::reflect::{ReflectEvent, ReflectMessage};
use bevy_log::{LogPlugin, info};
use bevy_reflect::prelude::*;
use bevy_time::{Time, TimePlugin, TimeUpdateStrategy};
use glam::Vec3;
use perilune_bevy::{PerilunePlugin, ScriptApp, ScriptFailed, ScriptSystems};

const FRAME: Duration = Duration::from_millis(20);

#[derive(Component, Reflect)]
#[reflect(Component)]
struct Position(Vec3);

#[derive(Component, Reflect)]
#[reflect(Component)]
struct Velocity(Vec3);

#[derive(Component, Reflect, Default)]
#[reflect(Component, Default)]
struct Raider {
    health: f32,
    bounty: u32,
}

#[derive(Resource, Reflect, Default, Debug, PartialEq)]
#[reflect(Resource)]
struct Score {
    slain: u32,
    gold: u32,
}

/// From the tower's script to the game.
#[derive(Event, Reflect)]
#[reflect(Event)]
struct Shot {
    target: Entity,
    damage: f32,
}

/// From the game to any script.
#[derive(Message, Reflect)]
struct Slain {
    bounty: u32,
}

/// From the mod to the game.
#[derive(Message, Reflect)]
#[reflect(Message)]
struct MatchOver;

fn walk(time: Res<Time>, mut walkers: Query<(&mut Position, &Velocity)>) {
    for (mut position, velocity) in &mut walkers {
        position.0 += velocity.0 * time.delta_secs();
    }
}

fn hurt(
    shot: On<Shot>,
    mut raiders: Query<&mut Raider>,
    mut slain: MessageWriter<Slain>,
    mut commands: Commands,
) {
    let Ok(mut raider) = raiders.get_mut(shot.target) else {
        return;
    };
    raider.health -= shot.damage;
    if raider.health <= 0.0 {
        slain.write(Slain {
            bounty: raider.bounty,
        });
        commands.entity(shot.target).despawn();
    }
}

fn judge(
    mut over: MessageReader<MatchOver>,
    failures: MessageReader<ScriptFailed>,
    score: Res<Score>,
    mut exit: MessageWriter<AppExit>,
) {
    if !failures.is_empty() {
        exit.write(AppExit::error());
    } else if over.read().count() > 0 {
        info!("the match ends with {score:?}", score = *score);
        let is_won = *score
            == Score {
                slain: 6,
                gold: 140,
            };
        exit.write(if is_won {
            AppExit::Success
        } else {
            AppExit::error()
        });
    }
}

fn main() -> AppExit {
    let (mut app, is_live) = (App::new(), std::env::args().any(|word| word == "--live"));
    let runner = ScheduleRunnerPlugin::run_loop(if is_live { FRAME } else { Duration::ZERO });
    app.add_plugins((
        TaskPoolPlugin::default(),
        LogPlugin::default(),
        TimePlugin,
        runner,
    ))
    .add_plugins((AssetPlugin::default(), PerilunePlugin::default()))
    .register_type::<(Position, Velocity, Raider, Score, Shot, Slain, MatchOver)>()
    .init_resource::<Score>()
    .add_message::<MatchOver>()
    .forward_message::<Slain>()
    .add_observer(hurt)
    .add_script("scripts/tower.lua")
    .add_mod("mods/raiders")
    .add_systems(Update, walk.before(ScriptSystems));
    if !is_live {
        app.insert_resource(TimeUpdateStrategy::ManualDuration(FRAME))
            .add_systems(Update, judge.after(ScriptSystems));
    }
    app.run()
}
