//! What a mod says about itself.

#[cfg(feature = "manifest")]
mod parse;

use std::collections::BTreeMap;

use super::files::{self, Files};
use super::version;

#[cfg(any(feature = "compiler", feature = "manifest"))]
pub(crate) const FILE: &str = "mod.toml";

/// The entry script that the manifest among `files` names, if this build can read it.
#[cfg(feature = "compiler")]
pub(crate) fn entry_of(files: &dyn Files) -> Result<Option<String>, String> {
    let checked = |manifest: Manifest| manifest.check().map(|()| manifest.entry);
    Manifest::read(files)?.map(checked).transpose()
}

/// A mod's name, version and entry script, and how it stands to other mods.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest {
    /// Letters, digits, `_` and `-`.
    pub name: String,
    /// Any text, but only one like `1`, `1.2` or `1.2.3-beta` can meet a requirement.
    pub version: String,
    /// The names of the mods that must load first.
    pub dependencies: Vec<String>,
    /// The names of the mods that load first and can be required, if they are there.
    pub optional_dependencies: Vec<String>,
    /// By name, the versions that a dependency of either kind may have, such as `>=1.2, <3`.
    pub requirements: BTreeMap<String, String>,
    /// The names of the mods that load first, if they are there.
    pub load_after: Vec<String>,
    /// The names of the mods that load later, if they are there.
    pub load_before: Vec<String>,
    /// By name, the versions of the mods that this one cannot load with. `*` is every version.
    pub conflicts: BTreeMap<String, String>,
    /// The path of the script to run.
    pub entry: String,
}

impl Manifest {
    /// With no dependencies, and `main.lua` as the entry.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Manifest {
        Manifest {
            name: name.into(),
            version: version.into(),
            dependencies: Vec::new(),
            optional_dependencies: Vec::new(),
            requirements: BTreeMap::new(),
            load_after: Vec::new(),
            load_before: Vec::new(),
            conflicts: BTreeMap::new(),
            entry: "main.lua".into(),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let needed = || self.dependencies.iter().chain(&self.optional_dependencies);
        let others = self
            .load_after
            .iter()
            .chain(&self.load_before)
            .chain(self.conflicts.keys());
        if let Some(name) = needed()
            .chain(others)
            .chain([&self.name])
            .find(|name| !files::is_plain(name))
        {
            return Err(format!(
                "the name '{name}' may have only letters, digits, '_' and '-'"
            ));
        }
        for (name, requirement) in self.requirements.iter().chain(&self.conflicts) {
            version::check(requirement).map_err(|reason| {
                format!("'{requirement}' is no requirement on the version of '{name}': {reason}")
            })?;
        }
        let needed: std::collections::HashSet<_> = needed().collect();
        if let Some(name) = self.requirements.keys().find(|name| !needed.contains(name)) {
            return Err(format!("'{name}' has a requirement but is no dependency"));
        }
        if files::is_inside(&self.entry) {
            Ok(())
        } else {
            Err(format!(
                "the entry '{}' is no plain path inside the mod",
                self.entry
            ))
        }
    }

    /// The manifest that is now among the files, or else this one.
    pub(super) fn refreshed(&self, files: &dyn Files) -> Result<Manifest, String> {
        let manifest = Manifest::read(files)?.unwrap_or_else(|| self.clone());
        if manifest.name != self.name {
            return Err(format!("the name has changed to '{}'", manifest.name));
        }
        manifest.check().map(|()| manifest)
    }

    #[cfg(not(feature = "manifest"))]
    fn read(_: &dyn Files) -> Result<Option<Manifest>, String> {
        Ok(None)
    }

    /// Reads the `mod.toml` among `files`, if there is one. A key that looks like a slip for one of
    /// ours is an error. Other keys are left to the game.
    #[cfg(feature = "manifest")]
    pub fn read(files: &dyn Files) -> Result<Option<Manifest>, String> {
        match files.read(FILE).map_err(|error| error.to_string())? {
            Some(bytes) => parse::manifest(&bytes).map(Some),
            None => match files.in_other_case(FILE) {
                Some(actual) => Err(format!("'{actual}' must be called '{FILE}', in lower case")),
                None => Ok(None),
            },
        }
    }
}
