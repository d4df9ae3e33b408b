//! The engine: what it offers to mods, and how it calls them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use perilune::glam::Vec3;
use perilune::mods::Mods;
use perilune::{Callback, Handle, Int, IntoValues, Result, Scope, Table};
use perilune_vm::library::*;

pub const LAYOUTS: &str = "record Entity { name: string, pos: vec3, velocity: vec3 }";

/// The most steps that a mod may take over one event.
const EVENT_BUDGET: u64 = 100_000;

struct Block {
    name: String,
    durability: u32,
    on_click: Option<Callback>,
}

#[derive(Default)]
pub struct World {
    blocks: BTreeMap<u16, Block>,
    /// By event and then by the name that the mod chose, so that a reload replaces its listeners.
    listeners: BTreeMap<(String, String), Callback>,
    entities: Vec<Handle>,
    pub log: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Engine(Arc<Mutex<World>>);

impl Engine {
    /// Never held while a script runs, since scripts call back in.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn log(&self, line: impl ToString) {
        self.world().log.push(line.to_string());
    }

    /// Gives mods the read-only global `game`.
    pub fn install(&self, cx: &Scope, mods: &mut Mods) -> Result<()> {
        let (game, engine) = (cx.table()?, self.clone());
        let define_block =
            cx.create_function(move |cx, block: Table| engine.define_block(cx, block))?;
        game.set_field(cx, "define_block", define_block)?;

        let engine = self.clone();
        let on = cx.create_function(
            move |_, (event, name, listener): (String, String, Callback)| {
                engine.world().listeners.insert((event, name), listener);
                Ok(())
            },
        )?;
        game.set_field(cx, "on", on)?;

        let engine = self.clone();
        let spawn = cx.create_function(move |cx, entity: Table| {
            let record = cx.global::<Table>("Entity")?.as_record(cx);
            if !record.is_some_and(|record| record.is_instance(cx, entity.into())) {
                return Err(cx.type_error(1, "Entity"));
            }
            engine.world().entities.push(cx.keep(entity.into()));
            Ok(entity)
        })?;
        game.set_field(cx, "spawn", spawn)?;

        let engine = self.clone();
        let say = cx.create_function(move |_, text: &str| {
            engine.log(format_args!("  \"{text}\""));
            Ok(())
        })?;
        game.set_field(cx, "say", say)?;
        mods.share(cx, "game", game)
    }

    fn define_block<'s>(&self, cx: &Scope<'s>, table: Table<'s>) -> Result<()> {
        let (id, model): (u16, &str) = (table.field(cx, "id")?, table.field(cx, "model")?);
        let block = Block {
            name: table.field(cx, "name")?,
            durability: table.field(cx, "durability")?,
            on_click: table.field(cx, "on_click")?,
        };
        self.log(format_args!(
            "  block {id}: {}, durability {}, model {model}",
            block.name, block.durability
        ));
        self.world().blocks.insert(id, block);
        Ok(())
    }

    /// Says whether the mod's function returned.
    fn call<'s>(&self, cx: &Scope<'s>, callback: &Callback, args: impl IntoValues<'s>) -> bool {
        let outcome = cx.with_step_budget(EVENT_BUDGET, || callback.call::<()>(cx, args));
        outcome
            .inspect_err(|error| self.log(format_args!("  error: {error}")))
            .is_ok()
    }

    pub fn click(&self, cx: &Scope, id: u16, at: Vec3) {
        let found = self
            .world()
            .blocks
            .get(&id)
            .map(|block| (block.name.clone(), block.durability, block.on_click.clone()));
        let Some((name, durability, on_click)) = found else {
            return;
        };
        self.log(format_args!("click on {name}"));
        if let Some(on_click) = on_click {
            self.call(cx, &on_click, (at, durability as Int));
        }
    }

    /// Calls an event's listeners, and drops those that fail.
    pub fn fire<'s>(&self, cx: &Scope<'s>, event: &str, args: impl IntoValues<'s> + Copy) {
        let listeners = self.world().listeners.clone();
        for (key, listener) in listeners.iter().filter(|((wanted, _), _)| wanted == event) {
            if !self.call(cx, listener, args) {
                self.log(format_args!("  listener '{}' is switched off", key.1));
                self.world().listeners.remove(key);
            }
        }
    }

    pub fn press(&self, cx: &Scope, key: &str) {
        self.log(format_args!("key {key}"));
        self.fire(cx, "key", key);
    }

    pub fn update(&self, cx: &Scope, seconds: f32) -> Result<()> {
        self.log("update");
        self.fire(cx, "update", seconds);
        let entities = self.world().entities.clone();
        for entity in entities {
            let entity = entity.get(cx)?;
            let entity: Table = perilune::FromValue::from_value(entity, cx)?;
            let (pos, velocity): (Vec3, Vec3) =
                (entity.field(cx, "pos")?, entity.field(cx, "velocity")?);
            let pos = pos + velocity * seconds;
            entity.set_field(cx, "pos", pos)?;
            self.log(format_args!(
                "  {} is at {pos}",
                entity.field::<&str>(cx, "name")?
            ));
        }
        Ok(())
    }
}
