//! Finding the modules that a file requires.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use perilune::mods::{Folder, Index, Manifest};
use perilune::{Scope, Table};
use perilune_bytecode::bundle::{ENTRY, paths_of};
use perilune_compiler::check::nearest;

use super::files::File;

/// Where programs keep modules that their launcher puts on the path.
const USUAL_FOLDERS: [&str; 3] = ["lib", "libs", "src"];
/// Systems file many modules that run on any Lua under an older one only.
const OLDER_VERSIONS: [&str; 3] = ["5.3", "5.2", "5.1"];

/// Looks beside the file, then in the folders of `-I`, and then through `package.path`. A mod
/// gets only what it would when it runs.
pub struct Search {
    mods: Index,
    is_sandboxed: bool,
    folders: Vec<PathBuf>,
    path: String,
    binary_path: String,
    /// The modules that the VM or the engine provides.
    provided: HashSet<String>,
}

fn in_templates(templates: &str, name: &str) -> Option<PathBuf> {
    let stem = name.replace('.', "/");
    let mut paths = templates
        .split(';')
        .map(|template| PathBuf::from(template.replace('?', &stem)));
    paths.find(|path| path.is_file())
}

fn in_folder(folder: &Path, name: &str) -> Option<PathBuf> {
    let paths = paths_of(name.trim_start_matches(['.', '/']));
    paths
        .into_iter()
        .map(|path| folder.join(path))
        .find(|path| path.is_file())
}

impl Search {
    pub fn new(
        cx: &Scope,
        folders: &[PathBuf],
        provided: &[String],
        is_sandboxed: bool,
    ) -> perilune::Result<Self> {
        let package: Table = cx.global("package")?;
        let mut provided: HashSet<_> = provided.iter().map(|name| name.trim().into()).collect();
        for list in ["loaded", "preload"] {
            for pair in package
                .field::<Table>(cx, list)?
                .pairs::<String, perilune::Value>(cx)
            {
                provided.insert(pair?.0);
            }
        }
        let text = |key| {
            package
                .field::<perilune::Str>(cx, key)
                .map(|text| String::from_utf8_lossy(&text).into_owned())
        };
        Ok(Self {
            mods: Index::with_folders(folders),
            is_sandboxed,
            folders: folders.into(),
            path: text("path")?,
            binary_path: text("cpath")?,
            provided,
        })
    }

    fn is_confined(&self, from: &File) -> bool {
        self.is_sandboxed || from.own_mod().is_some()
    }

    /// The file that records are imported from, and its mod if that is a dependency.
    pub fn find_import(&self, from: &File, name: &str) -> Option<(File, Option<Arc<str>>)> {
        let (path, owner) = match (from.path(), from.own_mod()) {
            (Some(script), Some(_)) => match self.mods.find(script, name) {
                Some(found) => (found.path, found.owner),
                // Such a mod runs only once it is compiled.
                None => (
                    self.in_folders(name).filter(|_| self.is_provided(name))?,
                    None,
                ),
            },
            _ => {
                let own = from.roots.iter().find_map(|root| in_folder(root, name));
                let other = || {
                    self.in_folders(name)
                        .or_else(|| in_templates(&self.path, name))
                };
                (
                    own.or_else(|| other().filter(|_| !self.is_sandboxed))?,
                    None,
                )
            }
        };
        Some((File::new(path, from.roots.clone()), owner))
    }

    /// The file that `require` gets. For a mod, one from `-I` stands for a module that the game shares.
    pub fn find(&self, from: &File, name: &str) -> Option<File> {
        self.find_import(from, name)
            .map(|(file, _)| file)
            .or_else(|| {
                let shared = File::new(self.in_folders(name)?, from.roots.clone());
                shared.own_mod().is_none().then_some(shared)
            })
    }

    fn in_folders(&self, name: &str) -> Option<PathBuf> {
        self.folders.iter().find_map(|folder| {
            let entry = folder.join(name).join(ENTRY);
            in_folder(folder, name).or(entry.is_file().then_some(entry))
        })
    }

    /// The file that `require` is likely to get, if the launcher sets the path.
    pub fn find_likely(&self, from: &File, name: &str) -> Option<File> {
        let mut usual = from
            .roots
            .iter()
            .flat_map(|root| USUAL_FOLDERS.map(|folder| root.join(folder)));
        let older = || {
            OLDER_VERSIONS
                .iter()
                .find_map(|version| in_templates(&self.path.replace("5.4", version), name))
        };
        let path = usual
            .find_map(|folder| in_folder(&folder, name))
            .or_else(older)
            .filter(|_| !self.is_confined(from))?;
        Some(File::new(path, from.roots.clone()))
    }

    pub fn is_provided(&self, name: &str) -> bool {
        self.provided.contains(name)
    }

    /// Whether it is a dependency that has no source here, or is in a shared library, which may hold
    /// several under one first name.
    pub fn is_opaque(&self, from: &File, name: &str) -> bool {
        if self.is_confined(from) {
            return from
                .path()
                .is_some_and(|script| self.mods.is_dependency(script, name));
        }
        let first = name.split('.').next().unwrap_or(name);
        [name, first]
            .iter()
            .any(|name| in_templates(&self.binary_path, name).is_some())
    }

    /// The parts that can follow the parts `start` in the name of a module, which `start` ends with a dot or is empty.
    pub fn next_parts(&self, from: &File, start: &str) -> Vec<String> {
        let folders = from
            .roots
            .iter()
            .chain(&self.folders)
            .map(|root| Path::new(".").join(root).join(start.replace('.', "/")));
        let paths = folders
            .flat_map(fs::read_dir)
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let paths = paths.filter(|path| {
            path.extension().map_or_else(
                || path.is_dir(),
                |_| perilune_compiler::folder::is_script(path),
            )
        });
        let written =
            paths.filter_map(|path| path.file_stem().and_then(OsStr::to_str).map(String::from));
        let provided = self
            .provided
            .iter()
            .filter_map(|name| name.strip_prefix(start)?.split('.').next());
        let own = from
            .path()
            .and_then(Index::mod_of)
            .filter(|_| start.is_empty());
        let manifest =
            own.and_then(|folder| Manifest::read(&Folder::new(folder.join("."))).ok()?);
        let dependencies = manifest
            .into_iter()
            .flat_map(|it| [it.dependencies, it.optional_dependencies])
            .flatten();
        let mut parts: Vec<_> = written
            .chain(dependencies)
            .chain(provided.map(String::from))
            .filter(|part| !part.starts_with(['.', '_']))
            .collect();
        parts.sort_unstable();
        parts.dedup();
        parts
    }

    /// The module that a missing one was probably meant to be.
    pub fn nearest(&self, from: &File, name: &str) -> Option<String> {
        let mut mended = String::new();
        for part in name.split(['.', '/']) {
            let known = self.next_parts(from, &mended);
            let right = known
                .iter()
                .find(|&known| known == part)
                .map(String::as_str);
            mended += right.or_else(|| nearest(part, known.iter().map(String::as_str)))?;
            mended.push('.');
        }
        mended.pop();
        let is_other = |file: File| file.identity() != from.identity();
        (self.is_provided(&mended) || self.find(from, &mended).is_some_and(is_other))
            .then_some(mended)
    }
}
