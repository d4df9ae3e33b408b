//! The VM, and what it does in a frame.

use std::io::{self, LineWriter, Write};
use std::sync::Arc;

use bevy_ecs::prelude::*;
use bevy_time::Time;
use perilune::mods::{ModError, Mods, Problem};
use perilune::{Error, Lua, Result, Scope};

use crate::assets::{Source, Stage};
use crate::catalog::Catalog;
use crate::events::Inbox;
use crate::fields::Fields;
use crate::world::{ScriptEntity, WorldFunctions};
use crate::{PerilunePlugin, ScriptFailed, Scripts};

pub struct Runtime {
    pub lua: Lua,
    pub mods: Mods,
    inbox: Inbox,
    is_bound: bool,
}

/// Sends what scripts print to the log.
struct Log;

impl Write for Log {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        for line in String::from_utf8_lossy(text).lines() {
            tracing::info!(target: "script", "{line}");
        }
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn described(error: &Error) -> String {
    match error.traceback() {
        Some(frames) => format!("{error}\n{}", String::from_utf8_lossy(frames)),
        None => error.to_string(),
    }
}

fn described_for_mod(error: &ModError) -> String {
    match &error.problem {
        Problem::Script(inner) => format!("mod '{}': {}", error.name, described(inner)),
        _ => error.to_string(),
    }
}

impl Runtime {
    pub fn new(settings: &PerilunePlugin, inbox: Inbox) -> Result<Runtime> {
        let mut lua = Lua::new()?;
        lua.set_memory_limit(settings.memory_limit);
        lua.set_output(LineWriter::new(Log))?;
        lua.scope(|cx| {
            cx.scheduler().set_frame_budget(settings.frame_budget);
            cx.set_warning_handler(Box::new(
                |text| tracing::warn!(target: "script", "{}", String::from_utf8_lossy(text)),
            ));
            cx.set_app_data(inbox.clone())
        })?;
        Ok(Runtime {
            lua,
            mods: Mods::new(),
            inbox,
            is_bound: false,
        })
    }

    /// Waits for the first frame, by which all types are registered.
    fn bind(&mut self, world: &mut World) -> Result<()> {
        let (catalog, mods) = (Arc::new(Catalog::new(world)), &mut self.mods);
        self.lua.scope(|cx| {
            cx.set_app_data(catalog)?;
            cx.register_userdata_type::<ScriptEntity>()?;
            cx.register_userdata_type::<Fields>()?;
            let tasks = cx.scheduler().library()?;
            let shared = [
                ("world", cx.create_proxy::<WorldFunctions>()?.into()),
                ("task", tasks.into()),
                ("wait", tasks.get(cx, "wait")?),
            ];
            for (name, value) in shared {
                // As globals they are in `Lua::definitions` too.
                cx.set_global(name, value)?;
                mods.share(cx, name, value)?;
            }
            Ok(())
        })
    }

    fn frame(
        &mut self,
        world: &mut World,
        sources: &mut [Source],
        failures: &mut Vec<String>,
    ) -> Result<()> {
        if !std::mem::replace(&mut self.is_bound, true) {
            self.bind(world)?;
        }
        let seconds = world
            .get_resource::<Time>()
            .map_or(0.0, Time::delta_secs_f64);
        let (mods, inbox) = (&mut self.mods, &self.inbox);
        self.lua.scope(|cx| {
            cx.lend_app_data_mut(world, |cx| {
                failures.extend(inbox.deliver(cx).iter().map(described));
                failures.extend(
                    cx.scheduler()
                        .update(seconds)?
                        .iter()
                        .map(|it| described(&it.error)),
                );
                start_changed(cx, mods, sources, failures);
                Ok(())
            })
        })
    }
}

/// Starts the new sources once all are read, and reloads those that have changed.
fn start_changed(cx: &Scope, mods: &mut Mods, sources: &mut [Source], failures: &mut Vec<String>) {
    let (is_reading, mut has_news) = (sources.iter().any(|it| it.stage == Stage::Reading), false);
    for source in sources
        .iter_mut()
        .filter(|source| source.stage == Stage::Changed)
    {
        let outcome = match &source.name {
            Some(name) if mods.get(name).is_some() => reload(cx, mods, name),
            // It has failed so far, and so have those that depend on it.
            Some(name) => {
                let outcome = reload(cx, mods, name);
                has_news |= outcome.is_ok();
                outcome
            }
            None if is_reading => continue,
            None => {
                has_news = true;
                add(mods, source)
            }
        };
        source.stage = Stage::Current;
        failures.extend(outcome.err());
    }
    if has_news {
        failures.extend(mods.load(cx).iter().map(described_for_mod));
    }
}

fn add(mods: &mut Mods, source: &mut Source) -> Result<(), String> {
    let manifest = source
        .manifest()
        .map_err(|reason| format!("{}: {reason}", source.path))?;
    let name = manifest.name.clone();
    mods.add(manifest, source.files.clone())
        .map_err(|error| format!("{}: {error}", source.path))?;
    source.name = Some(name);
    Ok(())
}

fn reload(cx: &Scope, mods: &mut Mods, name: &str) -> Result<(), String> {
    mods.reload(cx, name)
        .map_err(|error| described_for_mod(&error))?;
    tracing::info!(target: "script", "reloaded '{name}'");
    Ok(())
}

pub fn run_frame(world: &mut World) {
    let mut failures = Vec::new();
    world.resource_scope(|world, mut scripts: Mut<Scripts>| {
        let Scripts { runtime, sources } = &mut *scripts;
        let runtime = runtime.get_mut().unwrap_or_else(|it| it.into_inner());
        let outcome = runtime.frame(world, sources, &mut failures);
        failures.extend(outcome.err().as_ref().map(described));
    });
    for message in failures {
        tracing::error!(target: "script", "{message}");
        world.write_message(ScriptFailed { message });
    }
}
