//! Mods: scripts that the game does not trust, each in a sandbox of its own.
//!
#![cfg_attr(all(feature = "compiler", feature = "manifest"), doc = include_str!("../../spec/mods.md"))]

mod bundle;
mod error;
mod files;
pub(crate) mod letter_case;
mod manifest;
mod order;
mod require;
mod sandbox;
mod version;

use std::sync::Arc;
#[cfg(feature = "manifest")]
use std::{fs, path::Path};

pub use bundle::Bundle;
pub use error::{Disagreement, ModError, Problem};
pub use files::{Files, Folder};
pub use manifest::Manifest;
#[cfg(feature = "compiler")]
pub(crate) use manifest::{FILE as MANIFEST_FILE, entry_of};
pub use sandbox::Sandbox;

use perilune_vm::library::*;

use crate::{Handle, IntoValue, Result, Scope, Value};

const DEFAULT_STEP_BUDGET: u64 = 100_000_000;
const FINALIZER_BUDGET: u64 = 1_000_000;

struct Mod {
    manifest: Manifest,
    files: Arc<dyn Files>,
    /// Among mods that may load in any order, a lower rank comes first, and then the name decides.
    rank: usize,
    /// Once its entry script has run to the end.
    sandbox: Option<Sandbox>,
}

/// The mods of one VM.
pub struct Mods {
    /// Those that have loaded come first, in that order.
    mods: Vec<Mod>,
    /// The rank of the mods that are found on disk, so that the order of finding them has no effect.
    shared_rank: usize,
    globals: Vec<(String, Handle)>,
    modules: Vec<(String, Handle)>,
    step_budget: u64,
}

impl Default for Mods {
    fn default() -> Mods {
        Mods {
            mods: Vec::new(),
            shared_rank: 0,
            globals: Vec::new(),
            modules: Vec::new(),
            step_budget: DEFAULT_STEP_BUDGET,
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
            let is_bundle = |ending: &std::ffi::OsStr| ending.eq_ignore_ascii_case("plb");
            if path.join(manifest::FILE).exists()
                || Folder::new(path).in_other_case(manifest::FILE).is_some()
            {
                self.add_folder(path).err()
            } else if path.is_file() && path.extension().is_some_and(is_bundle) {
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

    fn ranked(&self) -> Vec<Manifest> {
        let mut mods: Vec<_> = self.mods.iter().collect();
        mods.sort_by_key(|entry| (entry.rank, &entry.manifest.name));
        mods.iter().map(|entry| entry.manifest.clone()).collect()
    }

    fn start(&mut self, cx: &Scope<'_>, manifest: &Manifest) -> Result<(), Problem> {
        let position = self.position(&manifest.name).ok_or(Problem::Unknown)?;
        if let Some(name) = manifest
            .load_before
            .iter()
            .find(|name| self.get(name).is_some())
        {
            return Err(Problem::TooLate(name.clone()));
        }
        let dependencies = self.dependencies(manifest)?;
        let sandbox = cx.nested(|cx| {
            let sandbox =
                Sandbox::with_files(cx, &manifest.name, self.mods[position].files.clone())?;
            for (name, value) in &self.globals {
                sandbox.globals(cx)?.set_field(cx, name, value.get(cx)?)?;
            }
            for (name, value) in &self.modules {
                sandbox.add_module(cx, name, value.get(cx)?)?;
            }
            sandbox
                .start(cx, &manifest.entry, &dependencies, self.step_budget)
                .map(|()| sandbox)
        });
        let loaded = self.loaded().count();
        self.mods[position].sandbox = Some(sandbox.map_err(Problem::Script)?);
        self.mods[loaded..=position].rotate_right(1);
        Ok(())
    }

    /// Runs a mod's files again, with the globals that it has. If that fails, the old code goes on.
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
        let mut manifests: Vec<_> = self
            .mods
            .iter()
            .map(|entry| entry.manifest.clone())
            .collect();
        manifests[position] = manifest.clone();
        let sorted = order::sorted(&manifests).into_iter();
        if let Some(names) = sorted
            .filter(|(other, _)| other.name == name)
            .find_map(|(_, cycle)| cycle)
        {
            return Err(Problem::Cycle(names));
        }
        let Some(sandbox) = &entry.sandbox else {
            cx.set_finalizer_budget(FINALIZER_BUDGET);
            self.mods[position].manifest = manifest.clone();
            return self.start(cx, &manifest);
        };
        let dependencies = self.dependencies(&manifest)?;
        cx.nested(|cx| sandbox.restart(cx, &manifest.entry, &dependencies, self.step_budget))
            .map_err(Problem::Script)?;
        self.mods[position].manifest = manifest;
        Ok(())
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

    /// The mods that it can require, if its demands and those of the others are met.
    fn dependencies<'a>(
        &'a self,
        manifest: &'a Manifest,
    ) -> Result<Vec<(&'a str, &'a Sandbox)>, Problem> {
        let find = |name: &'a String| match (self.get(name), self.position(name)) {
            (Some(sandbox), _) => Ok((&name[..], sandbox)),
            (None, Some(_)) => Err(Problem::FailedDependency(name.clone())),
            (None, None) => Err(Problem::MissingDependency(name.clone())),
        };
        let others = self
            .mods
            .iter()
            .filter(|other| other.manifest.name != manifest.name);
        let disagreements = others.filter_map(|other| {
            let problem =
                version::agree(manifest, &other.manifest, other.sandbox.is_some()).err()?;
            Some((&other.manifest.name, problem))
        });
        if let Some((_, problem)) = disagreements.min_by_key(|&(name, _)| name) {
            return Err(problem);
        }
        let optional = manifest
            .optional_dependencies
            .iter()
            .map(find)
            .filter(Result::is_ok);
        manifest
            .dependencies
            .iter()
            .map(find)
            .chain(optional)
            .collect()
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
