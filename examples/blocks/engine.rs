//! The engine: what it offers to mods, and how it calls them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use perilune::glam::Vec3;
use perilune::mods::{ModLoad, Mods};
use perilune::{
    Callback, FromValue, Function, Handle, Int, IntoValues, Result, Scope, Table, Thread,
    ThreadStatus,
};

pub const LAYOUTS: &str = "record Entity { name: string, pos: vec3, velocity: vec3 }";

struct Block {
    name: String,
    durability: u32,
    on_click: Option<Callback>,
}

#[derive(Default)]
pub struct World {
    blocks: BTreeMap<u16, Block>,
    /// Each with its event.
    listeners: Vec<(String, Callback)>,
    /// The coroutines that run on in each update.
    routines: Vec<Handle>,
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
        let on = cx.create_function(move |_, listener: (String, Callback)| {
            engine.world().listeners.push(listener);
            Ok(())
        })?;
        game.set_field(cx, "on", on)?;

        let engine = self.clone();
        let start = cx.create_function(move |cx, body: Function| {
            engine
                .world()
                .routines
                .push(cx.keep(cx.thread(body)?.into()));
            Ok(())
        })?;
        game.set_field(cx, "start", start)?;

        let engine = self.clone();
        let spawn = cx.create_function(move |cx, entity: Table| {
            let record = cx.global::<Table>("Entity")?.as_record(cx);
            if !record.is_some_and(|record| record.is_instance(cx, entity.into())) {
                return Err(cx.error("only an Entity can be spawned"));
            }
            engine.world().entities.push(cx.keep(entity.into()));
            Ok(entity)
        })?;
        game.set_field(cx, "spawn", spawn)?;

        let engine = self.clone();
        let say = cx.create_function(move |cx, text: &str| {
            let speaker = cx.calling_mod();
            let speaker = speaker.as_ref().map_or("game", ModLoad::name);
            engine.log(format_args!("  {speaker}: \"{text}\""));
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
        callback
            .call::<()>(cx, args)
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

    /// Calls an event's listeners. Drops those that fail, and those that a reload has retired.
    pub fn fire<'s>(&self, cx: &Scope<'s>, event: &str, args: impl IntoValues<'s> + Copy) {
        let mut listeners = std::mem::take(&mut self.world().listeners);
        listeners.retain(|(wanted, listener)| {
            let has_failed = wanted == event && !self.call(cx, listener, args);
            if let Some(load) = listener.made_by().filter(|_| has_failed) {
                self.log(format_args!(
                    "  a listener of '{}' is switched off",
                    load.name()
                ));
            }
            !has_failed && !listener.is_retired()
        });
        self.world().listeners.splice(..0, listeners);
    }

    fn resume_routines(&self, cx: &Scope) -> Result<()> {
        let routines = std::mem::take(&mut self.world().routines);
        for routine in routines.into_iter().filter(|routine| !routine.is_retired()) {
            let thread = Thread::from_value(routine.get(cx)?, cx)?;
            if let Err(error) = thread.resume::<()>(cx, ()) {
                self.log(format_args!("  error: {error}"));
            }
            if thread.status() != ThreadStatus::Dead {
                self.world().routines.push(routine);
            }
        }
        Ok(())
    }

    pub fn press(&self, cx: &Scope, key: &str) {
        self.log(format_args!("key {key}"));
        self.fire(cx, "key", key);
    }

    pub fn update(&self, cx: &Scope, seconds: f32) -> Result<()> {
        self.log("update");
        self.fire(cx, "update", seconds);
        self.resume_routines(cx)?;
        let entities = self.world().entities.clone();
        for entity in entities {
            let entity = entity.get(cx)?;
            let entity: Table = FromValue::from_value(entity, cx)?;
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
