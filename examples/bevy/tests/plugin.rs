//! Scripts in a headless app, with their assets in a temporary folder.

use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use bevy_app::{App, TaskPoolPlugin};
use bevy_asset::AssetPlugin;
use bevy_ecs::prelude::*;
use bevy_ecs::reflect::ReflectEvent;
use bevy_reflect::prelude::*;
use bevy_time::{TimePlugin, TimeUpdateStrategy};
use glam::Vec3;
use perilune_bevy::{PerilunePlugin, ScriptApp, ScriptFailed, Scripts};
use tempfile::TempDir;

#[derive(Reflect, Default, Debug, PartialEq)]
struct Stats {
    armour: u8,
    place: Vec3,
}

#[derive(Reflect, Default, Debug, PartialEq)]
enum Order {
    #[default]
    Idle,
    Go {
        to: Vec3,
    },
    Follow(Entity),
}

#[derive(Component, Reflect, Default, Debug, PartialEq)]
#[reflect(Component, Default)]
struct Unit {
    name: String,
    stats: Stats,
    order: Order,
    items: Vec<String>,
    skills: HashMap<String, (u8, bool)>,
    target: Option<Entity>,
}

#[derive(Component, Reflect)]
#[reflect(Component)]
struct Health(f32);

#[derive(Component, Reflect)]
#[reflect(Component)]
#[component(immutable)]
struct Team(u8);

#[derive(Resource, Reflect, Default)]
#[reflect(Resource)]
struct Score(u32);

#[derive(Event, Reflect)]
#[reflect(Event)]
struct Bell {
    rings: u32,
}

struct Game {
    app: App,
    folder: TempDir,
    failures: Vec<String>,
}

impl Game {
    fn new(files: &[(&str, &str)]) -> Game {
        let (folder, mut app) = (TempDir::new().unwrap(), App::new());
        for (path, text) in files {
            let path = folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let assets = AssetPlugin {
            file_path: folder.path().to_str().unwrap().into(),
            ..Default::default()
        };
        let plugin = PerilunePlugin {
            frame_budget: Some(50_000),
            ..Default::default()
        };
        app.add_plugins((TaskPoolPlugin::default(), TimePlugin, assets, plugin))
            .insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(
                100,
            )))
            .register_type::<(Unit, Health, Team, Score, Bell)>()
            .init_resource::<Score>();
        for (path, _) in files {
            match path.strip_suffix("/mod.toml") {
                Some(folder) => app.add_mod(folder),
                None if !path.contains('/') => app.add_script(*path),
                None => continue,
            };
        }
        let mut game = Game {
            app,
            folder,
            failures: Vec::new(),
        };
        game.until(|game| !game.app.world().resource::<Scripts>().is_loading());
        game
    }

    fn script(source: &str) -> Game {
        Game::new(&[("test.lua", source)])
    }

    fn frames(&mut self, count: usize) {
        for _ in 0..count {
            self.app.update();
            let mut failed = self
                .app
                .world_mut()
                .resource_mut::<Messages<ScriptFailed>>();
            self.failures.extend(failed.drain().map(|it| it.message));
        }
    }

    #[track_caller]
    fn until(&mut self, is_done: impl Fn(&Game) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            assert!(
                start.elapsed() < Duration::from_secs(60),
                "{:?}",
                self.failures
            );
            self.frames(1);
            thread::sleep(Duration::from_millis(2));
        }
    }

    fn score(&self) -> u32 {
        self.app.world().resource::<Score>().0
    }

    #[track_caller]
    fn has_not_failed(&self) {
        assert_eq!(self.failures, [""; 0]);
    }
}

#[test]
fn fields_of_every_shape_are_read_and_written() {
    let mut game = Game::script(
        "local other = world.spawn { Health = 5 }
        local unit = world.spawn { Unit = { name = 'orc', items = { 'a', 'b', 'c' } } }:get 'Unit'
        assert(unit.order == 'Idle' and unit.target == nil and #unit.items == 3 and other:get('Health').value == 5)
        unit.stats.armour, unit.stats.place = 3, vec3(1)
        unit.order = { type = 'Follow', other }
        assert(unit.order[1] == other)
        unit.order, unit.items, unit.skills = { type = 'Go', to = vec3(2) }, { 'x' }, { dig = { 2, true } }
        unit.target = other
        assert(unit.target == other and unit.skills.dig[1] == 2 and world.copy(unit).stats.armour == 3)
        unit.target, unit.stats = nil, unit.stats",
    );
    game.has_not_failed();
    let expected = Unit {
        name: "orc".into(),
        stats: Stats {
            armour: 3,
            place: Vec3::ONE,
        },
        order: Order::Go {
            to: Vec3::splat(2.0),
        },
        items: vec!["x".into()],
        skills: HashMap::from([("dig".into(), (2, true))]),
        target: None,
    };
    let world = game.app.world_mut();
    assert_eq!(*world.query::<&Unit>().single(world).unwrap(), expected);
}

#[test]
fn mistakes_are_errors_that_change_nothing() {
    let game = Game::script(
        "local function fails(text, action)
          local ok, message = pcall(action)
          assert(not ok and message:find(text, 1, true) and message:find 'test.lua:%d+:', message)
        end
        local entity = world.spawn { Unit = {}, Team = 1 }
        local unit = entity:get 'Unit'
        fails(\"did you mean 'name'\", function() return unit.nmae end)
        fails(\"Unit has no field 'armour'\", function() unit.armour = 1 end)
        fails(\"'Stats.armour' (value out of range)\", function() unit.stats.armour = 256 end)
        fails('read-only', function() unit.items[1] = 'lost' end)
        fails('immutable', function() entity:get('Team').value = 2 end)
        fails(\"did you mean 'Health'\", function() world.query 'Helth' end)
        fails(\"did you mean 'items'\", function() world.spawn { Health = 1, Unit = { item = {} } } end)
        assert(world.query 'Health' () == nil)
        assert(entity:despawn() and not entity:exists() and not entity:despawn())
        world.spawn { Unit = {} }
        fails('despawned', function() return unit.name end)",
    );
    game.has_not_failed();
}

#[test]
fn queries_filter_and_survive_changes() {
    let game = Game::script(
        "local all = {}
        for n = 1, 6 do all[n] = world.spawn { Health = n, Team = n % 2 == 0 and 1 or nil } end
        local sum = 0
        for _, health in world.query('Health', '!Team') do
          sum = sum + health.value
          all[5]:remove 'Health'
          world.spawn { Health = 100 }
        end
        all[2]:insert { Unit = {} }
        for entity, _, _, _, again in world.query('Health', 'Team', 'Unit', 'Health') do
          assert(entity == all[2])
          sum = sum + again.value * 10
        end
        world.resource('Score').value = sum",
    );
    game.has_not_failed();
    assert_eq!(game.score(), 24);
}

#[test]
fn events_go_both_ways_and_a_runaway_stops_no_frame() {
    let mut game = Game::script(
        "task.spawn(function() wait() while true do end end)
        task.spawn(function()
          local score = world.resource 'Score'
          while true do local bell = world.wait_event 'Bell' score.value = score.value + bell.rings end
        end)
        task.spawn(function() wait(0.55) world.trigger('Bell', { rings = 10 }) end)",
    );
    game.frames(2);
    game.app.world_mut().trigger(Bell { rings: 1 });
    game.app.world_mut().trigger(Bell { rings: 2 });
    game.frames(1);
    assert_eq!(game.score(), 3);
    game.frames(4);
    assert_eq!(game.score(), 13);
    game.has_not_failed();
}

#[cfg(feature = "file_watcher")]
#[test]
fn a_saved_file_reloads_its_mod_and_an_error_keeps_the_old_code() {
    let main = "local step = require 'parts.step'
        task.spawn(function() while true do wait() local score = world.resource 'Score' score.value = score.value + step end end)";
    let mut game = Game::new(&[
        (
            "user/mod.toml",
            "name = 'user'\nversion = '1'\ndependencies = ['base']",
        ),
        ("user/main.lua", "assert(require 'base')"),
        ("base/mod.toml", "name = 'base'\nversion = '1'"),
        ("base/main.lua", main),
        ("base/README.md", "No loader reads this."),
        ("base/parts/step.lua", "return 1"),
    ]);
    let step = game.folder.path().join("base/parts/step.lua");
    let gain = |game: &mut Game| {
        let before = game.score();
        game.frames(1);
        game.score() - before
    };
    assert_eq!(gain(&mut game), 1);
    fs::write(&step, "return 1000000").unwrap();
    game.until(|game| game.score() > 1_000_000);
    assert_eq!(gain(&mut game), 1_000_000);
    game.has_not_failed();
    fs::write(&step, "\nreturn nil + 1").unwrap();
    game.until(|game| !game.failures.is_empty());
    assert!(
        game.failures[0].contains("base/parts/step.lua:2:"),
        "{:?}",
        game.failures
    );
    assert_eq!(gain(&mut game), 1_000_000);
}

#[test]
fn a_late_error_has_its_file_and_line() {
    let mut game = Game::script("task.spawn(function()\nwait()\nerror 'late' end)");
    game.frames(2);
    assert!(
        game.failures[0].contains("test.lua:3: late\nstack traceback:"),
        "{:?}",
        game.failures
    );
}
