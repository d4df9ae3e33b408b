//! Finding and reading the files of a check.

use std::{
    cell::RefCell,
    fs, io,
    path::{Path, PathBuf},
};

use perilune::{Scope, Value};
use perilune_bytecode::{ModuleSource, format};
use perilune_compiler::folder::{self, Found, Problem};
use perilune_stdlib::{error_text, source, source_files::SourceFiles};

use crate::cli::failure::{Failure, Outcome};

pub struct File {
    /// `None` for standard input.
    path: Option<PathBuf>,
    /// The folders in which its modules may be.
    roots: Vec<PathBuf>,
}

impl File {
    pub fn name(&self) -> String {
        let path = self.path.as_deref();
        path.map_or("stdin".into(), |path| path.display().to_string())
    }

    /// The same for every path to one file.
    pub fn identity(&self) -> Option<PathBuf> {
        let path = self.path.as_ref()?;
        Some(path.canonicalize().unwrap_or_else(|_| path.clone()))
    }

    pub fn read(&self) -> Result<Vec<u8>, String> {
        read(self.path.as_deref())
    }
}

/// The source in a file, or on standard input.
pub fn read(path: Option<&Path>) -> Result<Vec<u8>, String> {
    let name = path.unwrap_or(Path::new("stdin")).display();
    let bytes = match path {
        Some(path) => fs::File::open(path).and_then(source::from_file),
        None => source::from_input(&mut io::stdin().lock()),
    };
    let bytes = bytes.map_err(|error| format!("cannot read {name}: {}", error_text(&error)))?;
    match source::without_prefix(bytes) {
        source if source.first() == format::MAGIC.first() => {
            Err(format!("{name} is bytecode, not source"))
        }
        source => Ok(source),
    }
}

/// The files that `paths` name, and the scripts in the folders that they name, in order.
pub fn list(paths: &[PathBuf]) -> Outcome<Vec<File>> {
    let mut files = Vec::new();
    for path in paths {
        if path == "-" {
            let (path, roots) = (None, Vec::new());
            files.push(File { path, roots });
        } else if path.is_dir() {
            let before = files.len();
            files.extend(scripts_in(path));
            if files.len() == before {
                return Err(Failure::message(format!(
                    "no .lua files in {}",
                    path.display()
                )));
            }
        } else {
            files.push(File {
                path: Some(path.clone()),
                roots: Vec::from_iter(path.parent().map(PathBuf::from)),
            });
        }
    }
    Ok(files)
}

fn scripts_in(root: &Path) -> impl Iterator<Item = File> {
    // A circle leads only to scripts that are found anyway. Any other problem comes up again in
    // reading, and is reported among the files.
    let found =
        folder::scripts(root).filter(|found| !matches!(found.problem, Some(Problem::Circle)));
    found.map(|Found { path, depth, .. }| {
        // The folder may be one program, or hold one in each folder inside it.
        let mut roots: Vec<_> = path
            .ancestors()
            .skip(1)
            .take(depth)
            .map(PathBuf::from)
            .collect();
        roots.reverse();
        let path = Some(path.strip_prefix("./").unwrap_or(&path).into());
        File { path, roots }
    })
}

/// Finds modules: beside the files that are checked, and then through `package.path`.
pub struct Search {
    mods: perilune::mods::Index,
    templates: String,
    imported: RefCell<SourceFiles>,
}

impl Search {
    pub fn new(cx: &Scope) -> perilune::Result<Self> {
        let package = cx.globals().get(cx, "package")?;
        let templates = match cx.get(package, "path")? {
            Value::Str(templates) => String::from_utf8_lossy(&templates).into(),
            _ => String::new(),
        };
        let imported = RefCell::default();
        Ok(Self {
            mods: Default::default(),
            templates,
            imported,
        })
    }

    pub fn find(&self, from: &File, name: &[u8]) -> Option<File> {
        let in_mod = from
            .path
            .as_deref()
            .zip(str::from_utf8(name).ok())
            .and_then(|(script, name)| self.mods.find(script, name));
        let stem = str::from_utf8(name).ok()?.replace('.', "/");
        let endings = [format!("{stem}.lua"), format!("{stem}/init.lua")];
        let near = from.roots.iter();
        let near = near.flat_map(|root| endings.iter().map(|ending| root.join(ending)));
        let installed = self.templates.split(';');
        let installed = installed.map(|template| template.replace('?', &stem).into());
        Some(File {
            path: Some(
                in_mod
                    .into_iter()
                    .chain(near)
                    .chain(installed)
                    .find(|path| path.is_file())?,
            ),
            roots: from.roots.clone(),
        })
    }

    pub fn source(&self, from: &File, name: &[u8]) -> Result<ModuleSource, String> {
        let file = self.find(from, name).ok_or("module not found")?;
        let read = || {
            Ok(ModuleSource {
                chunk_name: format!("@{}", file.name()).into(),
                source: file.read()?.into(),
            })
        };
        let path = file.path.as_deref().unwrap_or(Path::new(""));
        self.imported.borrow_mut().get(path, read)
    }
}
