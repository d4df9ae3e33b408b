//! What a mod says about itself.

use super::files::{self, Files};

#[cfg(any(feature = "compiler", feature = "manifest"))]
pub(crate) const FILE: &str = "mod.toml";

/// The entry script that the manifest among `files` names, if this build can read it.
#[cfg(feature = "compiler")]
pub(crate) fn entry_of(files: &dyn Files) -> Result<Option<String>, String> {
    let checked = |manifest: Manifest| manifest.check().map(|()| manifest.entry);
    Manifest::read(files)?.map(checked).transpose()
}

/// A mod's name, version, dependencies and entry script.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest {
    /// Letters, digits, `_` and `-`.
    pub name: String,
    /// For the game to show or compare; loading does not look at it.
    pub version: String,
    /// The names of the mods that must load first.
    pub dependencies: Vec<String>,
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
            entry: "main.lua".into(),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let mut names = self.dependencies.iter().chain([&self.name]);
        match names.find(|name| !files::is_plain(name)) {
            Some(name) => Err(format!(
                "the name '{name}' may have only letters, digits, '_' and '-'"
            )),
            None if files::is_inside(&self.entry) => Ok(()),
            None => Err(format!(
                "the entry '{}' is no plain path inside the mod",
                self.entry
            )),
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

    /// Reads the `mod.toml` among `files`, if there is one. Keys that it does not know are ignored.
    #[cfg(feature = "manifest")]
    pub fn read(files: &dyn Files) -> Result<Option<Manifest>, String> {
        use toml::de::{DeTable, DeValue};

        const MAX_BYTES: usize = 1 << 20;
        let Some(bytes) = files.read(FILE).map_err(|error| error.to_string())? else {
            return Ok(None);
        };
        if bytes.len() > MAX_BYTES {
            return Err("it is larger than 1 MiB".into());
        }
        let source = std::str::from_utf8(&bytes).map_err(|error| error.to_string())?;
        let table =
            DeTable::parse(source).map_err(|error| error.to_string().trim_end().to_owned())?;
        let get = |key: &str| table.get_ref().get(key).map(|value| value.get_ref());
        let text = |value: &DeValue| value.as_str().map(String::from);
        let string = |key: &str| {
            get(key)
                .and_then(text)
                .ok_or_else(|| format!("'{key}' must be a string"))
        };
        let mut manifest = Manifest::new(string("name")?, string("version")?);
        if get("entry").is_some() {
            manifest.entry = string("entry")?;
        }
        if let Some(list) = get("dependencies") {
            let names = list
                .as_array()
                .and_then(|names| names.iter().map(|name| text(name.get_ref())).collect());
            manifest.dependencies = names.ok_or("'dependencies' must be a list of names")?;
        }
        Ok(Some(manifest))
    }
}
