//! Mods on disk as tools see them, which run nothing.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use perilune_bytecode::bundle::{ENTRY, paths_of};

use super::{Bundle, Folder, Manifest, ModError, Mods, manifest};

/// By name, the mods in one folder, each with its folder or bundle.
type Neighbours = BTreeMap<String, (PathBuf, Manifest)>;

/// A mod and those that it depends on, nearest first.
type Family = Rc<[(PathBuf, Manifest)]>;

/// Finds the files that mods on disk would require, for a tool that does not load them. A mod's
/// dependencies are the mods beside it.
#[derive(Debug, Default)]
pub struct Index {
    folders: Vec<PathBuf>,
    /// By the folder that they are in.
    neighbours: RefCell<HashMap<PathBuf, Rc<Neighbours>>>,
    /// By the folder of the first.
    families: RefCell<HashMap<PathBuf, Family>>,
}

/// A source file that a module's name stands for.
#[derive(Debug)]
#[non_exhaustive]
pub struct Found {
    /// Where it is.
    pub path: PathBuf,
    /// The name of its mod, if that is a dependency.
    pub owner: Option<Arc<str>>,
}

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
    /// One that also finds dependencies among the mods in `folders`.
    pub fn with_folders(folders: &[PathBuf]) -> Index {
        Index {
            folders: folders.into(),
            ..Index::default()
        }
    }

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

    fn neighbours(&self, parent: PathBuf) -> Rc<Neighbours> {
        let mut known = self.neighbours.borrow_mut();
        let found = known.entry(parent).or_insert_with_key(|parent| {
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

    fn family(&self, folder: &Path) -> Family {
        if let Some(known) = self.families.borrow().get(folder) {
            return known.clone();
        }
        let mut family = Vec::from_iter(manifest_at(folder).map(|it| (folder.to_owned(), it)));
        let (mut seen, mut done): (HashSet<_>, _) =
            (family.iter().map(|(_, it)| it.name.clone()).collect(), 0);
        while let Some((_, manifest)) = family.get(done).cloned() {
            for name in wanted(&manifest).filter(|&name| seen.insert(name.clone())) {
                let mut parents = [around(folder)]
                    .into_iter()
                    .chain(self.folders.iter().cloned());
                family
                    .extend(parents.find_map(|parent| self.neighbours(parent).get(name).cloned()));
            }
            done += 1;
        }
        let family = Rc::<[_]>::from(family);
        self.families
            .borrow_mut()
            .insert(folder.into(), family.clone());
        family
    }

    /// Whether the mod of a script names such a dependency, be it there or not.
    pub fn is_dependency(&self, script: &Path, name: &str) -> bool {
        let family = Index::mod_of(script).map(|folder| self.family(folder));
        let own = family.as_ref().and_then(|family| family.first());
        own.is_some_and(|(_, manifest)| wanted(manifest).any(|it| it == name))
    }

    /// What a module's name stands for in a script of a mod. With `owner:name`, it is what the name
    /// stands for in that dependency.
    pub fn find(&self, script: &Path, name: &str) -> Option<Found> {
        let root = Index::mod_of(script)?;
        let family = self.family(root);
        let member = |name: &str| family.iter().find(|(_, manifest)| manifest.name == name);
        let (home, name) = match name.split_once(':') {
            Some((owner, name)) => (Some(member(owner)?), name),
            // A fault in the manifest hides none of the mod's own files.
            None => (family.first(), name),
        };
        let is_dependency = home.is_some_and(|(_, manifest)| wanted(manifest).any(|it| it == name));
        let dependency = member(name).filter(|_| is_dependency);
        let paths = match dependency {
            _ if !super::files::is_inside(name) => return None,
            Some((_, manifest)) => vec![manifest.entry.clone()],
            None => paths_of(name).into(),
        };
        let owner = dependency.or(home).filter(|(folder, _)| folder != root);
        let folder = owner.map_or(root, |(folder, _)| folder);
        Some(Found {
            path: paths
                .iter()
                .map(|path| folder.join(path))
                .find(|path| path.is_file())?,
            owner: owner.map(|(_, manifest)| manifest.name.as_str().into()),
        })
    }
}

impl Mods {
    /// Adds what the mod in a folder depends on, as far as `index` finds it. Gives the errors.
    #[must_use]
    pub fn add_dependencies_of(
        &mut self,
        folder: impl AsRef<Path>,
        index: &Index,
    ) -> Vec<ModError> {
        let mut errors = Vec::new();
        for (path, manifest) in index.family(folder.as_ref()).iter().skip(1) {
            if self.position(&manifest.name).is_none() {
                let added = if is_bundle(path) {
                    self.add_bundle(path)
                } else {
                    self.add_folder(path)
                };
                errors.extend(added.err());
            }
        }
        errors
    }
}
