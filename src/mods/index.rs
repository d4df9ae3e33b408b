//! Mods on disk as tools see them, which run nothing.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use perilune_bytecode::bundle::{ENTRY, paths_of};

use super::{Bundle, Folder, Manifest, ModError, Mods, manifest};

/// By name, the mods in one folder, each with its folder or bundle.
type Neighbours = BTreeMap<String, (PathBuf, Manifest)>;

/// Finds the files that mods on disk would require, for a tool that does not load them. A mod's
/// dependencies are the mods beside it.
#[derive(Debug, Default)]
pub struct Index(RefCell<HashMap<PathBuf, Rc<Neighbours>>>);

pub(super) fn is_bundle(path: &Path) -> bool {
    path.is_file()
        && path
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("plb"))
}

fn manifest_at(path: &Path) -> Option<Manifest> {
    let read = if is_bundle(path) {
        Manifest::read(&Bundle::new(path))
    } else {
        Manifest::read(&Folder::new(path.join(".")))
    };
    read.ok()?
}

fn is_mod(folder: &Path) -> bool {
    folder.join(manifest::FILE).is_file()
}

/// The folder that `folder` is in, which may be written `.` or `..`.
fn around(folder: &Path) -> PathBuf {
    match (folder.file_name(), folder.parent()) {
        (Some(_), Some(parent)) => parent.into(),
        _ => folder.join(".."),
    }
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(".").join(folder))
        .into_iter()
        .flatten()
        .flatten();
    let mut paths: Vec<_> = entries
        .map(|entry| folder.join(entry.file_name()))
        .collect();
    paths.sort();
    paths
}

fn wanted(manifest: &Manifest) -> impl Iterator<Item = &String> {
    manifest
        .dependencies
        .iter()
        .chain(&manifest.optional_dependencies)
}

impl Index {
    /// The folders and bundles of the mods in a folder that is neither a mod nor a program itself.
    pub fn mods_in(folder: &Path) -> Vec<PathBuf> {
        if !folder.is_dir() || is_mod(folder) || folder.join(ENTRY).exists() {
            return Vec::new();
        }
        let is_one =
            |path: &PathBuf| is_mod(path) || is_bundle(path) && manifest_at(path).is_some();
        children(folder).into_iter().filter(is_one).collect()
    }

    /// The folder of the mod that a file or folder is part of.
    pub fn mod_of(path: &Path) -> Option<&Path> {
        path.ancestors().find(|folder| is_mod(folder))
    }

    fn neighbours(&self, folder: &Path) -> Rc<Neighbours> {
        let mut known = self.0.borrow_mut();
        let found = known.entry(around(folder)).or_insert_with_key(|parent| {
            let described =
                |path: PathBuf| manifest_at(&path).map(|it| (it.name.clone(), (path, it)));
            Rc::new(
                children(parent)
                    .into_iter()
                    .rev()
                    .filter_map(described)
                    .collect(),
            )
        });
        found.clone()
    }

    /// A mod and those beside it that it depends on, nearest first.
    fn family(&self, folder: &Path) -> Vec<(PathBuf, Manifest)> {
        let mut family = Vec::from_iter(manifest_at(folder).map(|it| (folder.to_owned(), it)));
        let (mut seen, mut done): (HashSet<_>, _) =
            (family.iter().map(|(_, it)| it.name.clone()).collect(), 0);
        while let Some((_, manifest)) = family.get(done).cloned() {
            for name in wanted(&manifest).filter(|&name| seen.insert(name.clone())) {
                family.extend(self.neighbours(folder).get(name).cloned());
            }
            done += 1;
        }
        family
    }

    /// The source file that a module's name stands for in a script of a mod. A dependency's imports
    /// are read on the script's behalf, so what the mod lacks is looked for in those.
    pub fn find(&self, script: &Path, name: &str) -> Option<PathBuf> {
        let family = self.family(Index::mod_of(script).filter(|_| super::files::is_inside(name))?);
        family.iter().find_map(|(folder, manifest)| {
            let dependency = family
                .iter()
                .find(|(_, other)| other.name == name && wanted(manifest).any(|it| it == name));
            let candidates = match dependency {
                Some((folder, other)) => vec![folder.join(&other.entry)],
                None => paths_of(name).map(|path| folder.join(path)).into(),
            };
            candidates.into_iter().find(|path| path.is_file())
        })
    }
}

impl Mods {
    /// Adds the mod in a folder, and those beside it that it depends on. Gives the errors.
    #[must_use]
    pub fn add_with_dependencies(&mut self, folder: impl AsRef<Path>) -> Vec<ModError> {
        let folder = Path::new(".").join(folder);
        let mut errors = Vec::from_iter(self.add_folder(&folder).err());
        for (path, manifest) in Index::default().family(&folder).into_iter().skip(1) {
            if self.position(&manifest.name).is_none() {
                errors.extend(
                    if is_bundle(&path) {
                        self.add_bundle(path)
                    } else {
                        self.add_folder(path)
                    }
                    .err(),
                );
            }
        }
        errors
    }
}
