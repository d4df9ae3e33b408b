#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod assets;
mod catalog;
mod events;
mod fields;
mod leaves;
mod read;
mod runtime;
mod world;
mod write;

use std::sync::Mutex;

use bevy_app::{App, Plugin, Update};
use bevy_asset::{AssetApp, AssetServer};
use bevy_ecs::prelude::*;
use bevy_reflect::{Reflect, TypePath};
pub use perilune;
use perilune::Lua;
use perilune::mods::Mods;

pub use crate::assets::Script;
use crate::assets::{ScriptLoader, Source};
use crate::events::Inbox;
use crate::runtime::Runtime;
pub use crate::world::ScriptEntity;

/// Runs scripts and mods in each `Update`. Add it after `AssetPlugin`.
#[derive(Clone, Debug)]
pub struct PerilunePlugin {
    /// The steps of all scripts in one frame, after which they are paused until the next. The
    /// default is 2 million.
    pub frame_budget: Option<u64>,
    /// The bytes of all scripts' memory. The default is 256 MiB.
    pub memory_limit: Option<usize>,
}

impl Default for PerilunePlugin {
    fn default() -> Self {
        PerilunePlugin {
            frame_budget: Some(2_000_000),
            memory_limit: Some(256 << 20),
        }
    }
}

/// The systems that load and run scripts, for ordering your own around them.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub struct ScriptSystems;

/// Written for each error, which is also in the log.
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct ScriptFailed {
    /// The message, with its file and line, and any traceback.
    pub message: String,
}

impl Plugin for PerilunePlugin {
    fn build(&self, app: &mut App) {
        let inbox = Inbox::default();
        let runtime = Runtime::new(self, inbox.clone()).expect("there is no memory for a VM");
        let systems = (assets::gather_files, runtime::run_frame).chain();
        let loader = ScriptLoader(app.world().resource::<AssetServer>().clone());
        app.init_asset::<Script>()
            .register_asset_loader(loader)
            .add_message::<ScriptFailed>()
            .insert_resource(inbox)
            .insert_resource(Scripts {
                runtime: Mutex::new(runtime),
                sources: Vec::new(),
            })
            .add_systems(Update, systems.in_set(ScriptSystems));
    }
}

/// The VM, and what it is to run.
#[derive(Resource)]
pub struct Scripts {
    /// Never locked: a resource has to be `Sync`.
    runtime: Mutex<Runtime>,
    sources: Vec<Source>,
}

impl Scripts {
    /// Runs the asset at `path`, as a mod of one file that is named after it.
    pub fn add_script(&mut self, path: impl Into<String>) {
        self.sources.push(Source::script(path.into()));
    }

    /// Runs the mod in a folder of assets, which has a `mod.toml`. Mods that are added together
    /// start together, in the order of their dependencies.
    pub fn add_mod(&mut self, folder: impl Into<String>) {
        self.sources.push(Source::folder(folder.into()));
    }

    /// Whether a script or mod is still to be read and started.
    pub fn is_loading(&self) -> bool {
        self.sources.iter().any(Source::is_loading)
    }

    /// The VM and its mods, to [share](Mods::share) functions of your own. Those reach the `World`
    /// as [app data](perilune::Scope::app_data_mut).
    pub fn vm(&mut self) -> (&mut Lua, &mut Mods) {
        let runtime = self.runtime.get_mut().unwrap_or_else(|it| it.into_inner());
        (&mut runtime.lua, &mut runtime.mods)
    }
}

/// Short ways to set scripts up.
pub trait ScriptApp {
    /// See [`Scripts::add_script`].
    fn add_script(&mut self, path: impl Into<String>) -> &mut Self;

    /// See [`Scripts::add_mod`].
    fn add_mod(&mut self, folder: impl Into<String>) -> &mut Self;

    /// Lets scripts wait for a buffered message as they do for an event.
    fn forward_message<M: Message + Reflect + TypePath>(&mut self) -> &mut Self;
}

impl ScriptApp for App {
    fn add_script(&mut self, path: impl Into<String>) -> &mut Self {
        self.world_mut().resource_mut::<Scripts>().add_script(path);
        self
    }

    fn add_mod(&mut self, folder: impl Into<String>) -> &mut Self {
        self.world_mut().resource_mut::<Scripts>().add_mod(folder);
        self
    }

    fn forward_message<M: Message + Reflect + TypePath>(&mut self) -> &mut Self {
        if !self
            .world()
            .resource::<Inbox>()
            .start_forwarding(M::type_path())
        {
            return self;
        }
        let forward = |mut messages: MessageReader<M>, inbox: Res<Inbox>| {
            messages.read().for_each(|message| inbox.post(message));
        };
        self.add_message::<M>()
            .add_systems(Update, forward.before(ScriptSystems))
    }
}
