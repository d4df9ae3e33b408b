//! Mods: scripts that the game does not trust, each in a sandbox of its own.
//!
#![cfg_attr(all(feature = "compiler", feature = "manifest"), doc = include_str!("../../spec/mods.md"))]

mod bundle;
mod error;
mod files;

pub(crate) mod globals;
#[cfg(feature = "manifest")]
mod index;
pub(crate) mod letter_case;
mod manifest;
mod order;
mod reload;
mod require;
mod running;
mod sandbox;
mod script_module;
mod version;
#[cfg(feature = "watch")]
mod watcher;

use std::collections::HashSet;
use std::sync::Arc;
#[cfg(feature = "manifest")]
use std::{fs, path::Path};

pub use bundle::Bundle;
pub use error::{Disagreement, ModError, Problem};
pub use files::{Files, Folder};
#[cfg(feature = "manifest")]
pub use index::{Found, Index};
pub use manifest::Manifest;
#[cfg(feature = "compiler")]
pub(crate) use manifest::{FILE as MANIFEST_FILE, entry_of};
pub use perilune_vm::ModLoad;
pub use perilune_vm::library::Usage;
pub use sandbox::Sandbox;
#[cfg(feature = "watch")]
pub use watcher::Watcher;

use perilune_vm::library::*;

use crate::{Handle, IntoValue, Result, Scope, Value};

const DEFAULT_STEP_BUDGET: u64 = 100_000_000;
const FINALIZER_BUDGET: u64 = 1_000_000;

#[derive(Clone)]
struct Mod {
    manifest: Manifest,
    files: Arc<dyn Files>,
    /// Among mods that may load in any order, a lower rank comes first, and then the name decides.
    rank: usize,
    /// Once its entry script has run to the end.
    sandbox: Option<Sandbox>,
}

/// The mods of one VM. A game that loads or unloads some between a snapshot and its restore keeps a
/// clone with the snapshot, and goes back to that.
#[derive(Clone)]
pub struct Mods {
    /// Those that have loaded come first, in that order.
    mods: Vec<Mod>,
    /// The rank of the mods that are found on disk, so that the order of finding them has no effect.
    shared_rank: usize,
    globals: Vec<(String, Handle)>,
    modules: Vec<(String, Handle)>,
    step_budget: u64,
    limits: Limits,
    retires: bool,
}

impl Default for Mods {
    fn default() -> Mods {
        Mods {
            mods: Vec::new(),
            shared_rank: 0,
            globals: Vec::new(),
            modules: Vec::new(),
            step_budget: DEFAULT_STEP_BUDGET,
            limits: Limits::default(),
            retires: true,
        }
    }
}

impl Mods {
    /// No mods yet.
    pub fn new() -> Mods {
        Mods::default()
    }

    /// How many steps loading or reloading one mod may take. The default is 100 million.
    pub fn set_step_budget(&mut self, steps: u64) {
        self.step_budget = steps;
    }

    /// How many steps each call from the game into a mod may take, or `None` for any number. Until
    /// this is set it is 100 million, or else the budget that the call has from [`Scope::with_step_budget`].
    pub fn set_call_budget(&mut self, steps: Option<u64>) {
        self.limits.call_steps = Limit::Set(steps);
        self.sandboxes()
            .for_each(|sandbox| sandbox.set_call_budget(steps));
    }

    /// How much memory each mod may hold, or `None` for all that the VM may. Until this is set it is
    /// 1 GiB, and no more than the mod leaves free under the VM's limit.
    pub fn set_memory_limit(&mut self, bytes: Option<usize>) {
        self.limits.memory = Limit::Set(bytes);
        self.sandboxes()
            .for_each(|sandbox| sandbox.set_memory_limit(bytes));
    }

    /// Whether a reload retires the callbacks and coroutines of the old code. By default it does.
    pub fn set_retiring(&mut self, retires: bool) {
        self.retires = retires;
    }

    fn sandboxes(&self) -> impl Iterator<Item = &Sandbox> {
        self.mods.iter().filter_map(|entry| entry.sandbox.as_ref())
    }

    /// Gives a global to the mods that load from now on. Every table in it becomes read-only.
    pub fn share<'s>(
        &mut self,
        cx: &Scope<'s>,
        name: &str,
        value: impl IntoValue<'s>,
    ) -> Result<()> {
        self.globals.push((name.into(), frozen(cx, value)?));
        Ok(())
    }

    /// Like [`Mods::share`], for a module that mods can `require`. They see none of those that the
    /// game registers or loads for its own scripts.
    pub fn share_module<'s>(
        &mut self,
        cx: &Scope<'s>,
        name: &str,
        value: impl IntoValue<'s>,
    ) -> Result<()> {
        self.modules.push((name.into(), frozen(cx, value)?));
        Ok(())
    }

    /// Adds a mod, which runs at the next [`Mods::load`], after those added so far unless a
    /// manifest says otherwise.
    pub fn add(&mut self, manifest: Manifest, files: impl Files) -> Result<(), ModError> {
        self.insert(manifest, files, self.shared_rank + 1)?;
        self.shared_rank += 2;
        Ok(())
    }

    fn insert(
        &mut self,
        manifest: Manifest,
        files: impl Files,
        rank: usize,
    ) -> Result<(), ModError> {
        manifest
            .check()
            .map_err(|reason| ModError::new(&manifest.name, Problem::Manifest(reason)))?;
        if self.position(&manifest.name).is_some() {
            return Err(ModError::new(&manifest.name, Problem::Duplicate));
        }
        self.mods.push(Mod {
            manifest,
            files: Arc::new(files),
            rank,
            sandbox: None,
        });
        Ok(())
    }

    /// Adds each folder in `parent` that has a `mod.toml`, and each bundle there whose name ends in
    /// `.plb`. Gives the errors of those that it cannot.
    #[cfg(feature = "manifest")]
    pub fn add_folders(&mut self, parent: impl AsRef<Path>) -> std::io::Result<Vec<ModError>> {
        let entries = fs::read_dir(parent)?.map(|entry| entry.map(|entry| entry.path()));
        let mut paths = entries.collect::<Result<Vec<_>, _>>()?;
        paths.sort();
        let add = |path: &std::path::PathBuf| {
            if path.join(manifest::FILE).exists()
                || Folder::new(path).in_other_case(manifest::FILE).is_some()
            {
                self.add_folder(path).err()
            } else if index::is_bundle(path) {
                self.add_bundle(path).err()
            } else {
                None
            }
        };
        Ok(paths.iter().filter_map(add).collect())
    }

    /// Adds the mod that the `mod.toml` in `path` describes.
    #[cfg(feature = "manifest")]
    pub fn add_folder(&mut self, path: impl AsRef<Path>) -> Result<(), ModError> {
        self.add_described(path.as_ref(), Folder::new(path.as_ref()))
    }

    /// Adds the mod that `perilune compile` made of a folder with a `mod.toml`.
    #[cfg(feature = "manifest")]
    pub fn add_bundle(&mut self, path: impl AsRef<Path>) -> Result<(), ModError> {
        self.add_described(path.as_ref(), Bundle::new(path.as_ref()))
    }

    #[cfg(feature = "manifest")]
    fn add_described(&mut self, path: &Path, files: impl Files) -> Result<(), ModError> {
        match Manifest::read(&files) {
            Ok(Some(manifest)) => self.insert(manifest, files, self.shared_rank),
            other => {
                let reason = other
                    .err()
                    .unwrap_or_else(|| format!("there is no {}", manifest::FILE));
                Err(ModError::new(
                    &path.to_string_lossy(),
                    Problem::Manifest(reason),
                ))
            }
        }
    }

    /// Runs every mod that has not loaded yet, in the order that their manifests ask for, and gives the errors.
    /// A mod that fails stops only those that depend on it.
    #[must_use]
    pub fn load(&mut self, cx: &Scope<'_>) -> Vec<ModError> {
        cx.set_finalizer_budget(FINALIZER_BUDGET);
        let manifests = self.ranked();
        let mut errors = Vec::new();
        for (manifest, cycle) in order::sorted(&manifests) {
            let outcome = match cycle {
                _ if self.get(&manifest.name).is_some() => Ok(()),
                Some(names) => Err(Problem::Cycle(names)),
                None => self.start(cx, manifest),
            };
            errors.extend(
                outcome
                    .err()
                    .map(|problem| ModError::new(&manifest.name, problem)),
            );
        }
        errors
    }

    /// The errors that [`Mods::load`] would give if every script ran well. This runs none.
    #[must_use]
    pub fn check(&self) -> Vec<ModError> {
        let (manifests, mut errors) = (self.ranked(), Vec::new());
        let mut loaded: HashSet<&str> = self.loaded().map(|manifest| &manifest.name[..]).collect();
        for (manifest, cycle) in order::sorted(&manifests) {
            let outcome = match cycle {
                _ if loaded.contains(&manifest.name[..]) => Ok(()),
                Some(names) => Err(Problem::Cycle(names)),
                None => self.admit(manifest, |name| loaded.contains(name)),
            };
            match outcome {
                Ok(()) => _ = loaded.insert(&manifest.name),
                Err(problem) => errors.push(ModError::new(&manifest.name, problem)),
            }
        }
        errors
    }

    fn ranked(&self) -> Vec<Manifest> {
        let mut mods: Vec<_> = self.mods.iter().collect();
        mods.sort_by_key(|entry| (entry.rank, &entry.manifest.name));
        mods.iter().map(|entry| entry.manifest.clone()).collect()
    }

    fn start(&mut self, cx: &Scope<'_>, manifest: &Manifest) -> Result<(), Problem> {
        let position = self.position(&manifest.name).ok_or(Problem::Unknown)?;
        let dependencies = self.dependencies(manifest)?;
        let sandbox = cx.nested(|cx| {
            let lease = Lease::new(cx, &manifest.name, true);
            lease.change_limits(|limits| *limits = self.limits);
            let sandbox = Sandbox::with_lease(cx, lease, self.mods[position].files.clone())?;
            for (name, value) in &self.globals {
                sandbox.globals(cx)?.set_field(cx, name, value.get(cx)?)?;
            }
            for (name, value) in &self.modules {
                sandbox.add_module(cx, name, value.get(cx)?)?;
            }
            match sandbox.start(cx, &manifest.entry, &dependencies, self.step_budget) {
                Ok(()) => Ok(sandbox),
                Err(error) => sandbox.unload(cx, self.step_budget).and(Err(error)),
            }
        });
        let loaded = self.loaded().count();
        self.mods[position].sandbox = Some(sandbox.map_err(Problem::Script)?);
        self.mods[loaded..=position].rotate_right(1);
        Ok(())
    }

    /// Runs a mod's files again, with the globals that it has. If that fails, nothing has changed.
    /// A mod that has not loaded is tried again.
    pub fn reload(&mut self, cx: &Scope<'_>, name: &str) -> Result<(), ModError> {
        self.try_reload(cx, name)
            .map_err(|problem| ModError::new(name, problem))
    }

    fn try_reload(&mut self, cx: &Scope<'_>, name: &str) -> Result<(), Problem> {
        let position = self.position(name).ok_or(Problem::Unknown)?;
        let entry = &self.mods[position];
        let manifest = entry
            .manifest
            .refreshed(&*entry.files)
            .map_err(Problem::Manifest)?;
        if entry.sandbox.is_none() || manifest != entry.manifest {
            let mut manifests: Vec<_> = self
                .mods
                .iter()
                .map(|entry| entry.manifest.clone())
                .collect();
            manifests[position] = manifest.clone();
            let mut own = order::sorted(&manifests)
                .into_iter()
                .filter(|(other, _)| other.name == name);
            if let Some(names) = own.find_map(|(_, cycle)| cycle) {
                return Err(Problem::Cycle(names));
            }
        }
        let Some(sandbox) = &entry.sandbox else {
            cx.set_finalizer_budget(FINALIZER_BUDGET);
            self.mods[position].manifest = manifest.clone();
            return self.start(cx, &manifest);
        };
        let dependencies = self.dependencies(&manifest)?;
        cx.nested(|cx| {
            sandbox.restart(
                cx,
                &manifest.entry,
                &dependencies,
                (self.step_budget, self.retires),
            )
        })
        .map_err(Problem::Script)?;
        self.mods[position].manifest = manifest;
        Ok(())
    }

    /// Removes a mod, and before it the loaded mods that can require it. Gives their names, in that
    /// order. Their memory comes free with the next collection.
    pub fn unload(&mut self, cx: &Scope<'_>, name: &str) -> Result<Vec<String>, ModError> {
        self.position(name)
            .ok_or_else(|| ModError::new(name, Problem::Unknown))?;
        let (mut names, mut done) = (vec![name.to_owned()], 0);
        while let Some(used) = names.get(done).cloned() {
            for Mod {
                manifest, sandbox, ..
            } in &self.mods
            {
                let mut wanted = manifest
                    .dependencies
                    .iter()
                    .chain(&manifest.optional_dependencies);
                if wanted.any(|it| *it == used)
                    && sandbox.as_ref().is_some_and(|it| it.uses(cx, &used))
                    && !names.contains(&manifest.name)
                {
                    names.push(manifest.name.clone());
                }
            }
            done += 1;
        }
        if let Some(name) = names
            .iter()
            .find(|name| self.get(name).is_some_and(|it| it.is_running(cx)))
        {
            return Err(ModError::new(name, Problem::Running));
        }
        names.sort_by_cached_key(|name| std::cmp::Reverse(self.position(name)));
        for name in &names {
            let outcome = self
                .get(name)
                .map_or(Ok(()), |it| cx.nested(|cx| it.unload(cx, self.step_budget)));
            outcome.map_err(|error| ModError::new(name, Problem::Script(error)))?;
            self.mods.retain(|entry| entry.manifest.name != *name);
        }
        Ok(names)
    }

    /// The mods that have loaded, in that order.
    pub fn loaded(&self) -> impl Iterator<Item = &Manifest> {
        self.mods
            .iter()
            .filter(|entry| entry.sandbox.is_some())
            .map(|entry| &entry.manifest)
    }

    /// The sandbox of a mod that has loaded.
    pub fn get(&self, name: &str) -> Option<&Sandbox> {
        self.mods[self.position(name)?].sandbox.as_ref()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.mods
            .iter()
            .position(|entry| entry.manifest.name == name)
    }

    /// Whether its demands and those of the others are met.
    fn admit(&self, manifest: &Manifest, is_loaded: impl Fn(&str) -> bool) -> Result<(), Problem> {
        let is_late = |name: &&String| is_loaded(name) && !is_loaded(&manifest.name);
        if let Some(name) = manifest.load_before.iter().find(is_late) {
            return Err(Problem::TooLate(name.clone()));
        }
        // Only a mod that one of the two names can disagree with it.
        let names = |one: &Manifest, other: &Manifest| {
            one.requirements.contains_key(&other.name) || one.conflicts.contains_key(&other.name)
        };
        let others = self.mods.iter().map(|other| &other.manifest);
        let disagreements = others
            .filter(|other| {
                other.name != manifest.name && (names(manifest, other) || names(other, manifest))
            })
            .filter_map(|other| {
                Some((
                    &other.name,
                    version::agree(manifest, other, is_loaded(&other.name)).err()?,
                ))
            });
        if let Some((_, problem)) = disagreements.min_by_key(|&(name, _)| name) {
            return Err(problem);
        }
        match manifest.dependencies.iter().find(|name| !is_loaded(name)) {
            Some(name) if self.position(name).is_some() => {
                Err(Problem::FailedDependency(name.clone()))
            }
            Some(name) => Err(Problem::MissingDependency(name.clone())),
            None => Ok(()),
        }
    }

    /// The mods that it can require, if it may load.
    fn dependencies<'a>(
        &'a self,
        manifest: &'a Manifest,
    ) -> Result<Vec<(&'a str, &'a Sandbox)>, Problem> {
        self.admit(manifest, |name| self.get(name).is_some())?;
        let names = manifest
            .dependencies
            .iter()
            .chain(&manifest.optional_dependencies);
        Ok(names
            .filter_map(|name| Some((&name[..], self.get(name)?)))
            .collect())
    }
}

impl std::fmt::Debug for Mods {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_list()
            .entries(self.mods.iter().map(|entry| &entry.manifest))
            .finish()
    }
}

fn frozen<'s>(cx: &Scope<'s>, value: impl IntoValue<'s>) -> Result<Handle> {
    let value: Value = value.into_value(cx)?;
    perilune_stdlib::sandbox::freeze(cx, value).map(|()| cx.keep(value))
}

/// The natives of mods, for images.
pub(crate) fn natives() -> [perilune_vm::Group; 9] {
    use perilune_vm::Reach::{Continuation, Harmless};
    use std::slice::from_ref as one;
    [
        ("mod", Harmless, one(&require::REQUIRE)),
        ("mod", Harmless, &script_module::FUNCTIONS),
        ("entry", Harmless, one(&running::START)),
        ("file", Harmless, one(&running::RUN)),
        ("mod", Continuation, one(&require::AFTER_WAIT)),
        ("mod", Continuation, one(&require::AFTER_FILE)),
        ("mod", Continuation, one(&running::AFTER_DEPENDENCIES)),
        ("mod", Continuation, one(&running::AFTER_ENTRY)),
        ("mod", Continuation, one(&running::AFTER_FILE)),
    ]
}
