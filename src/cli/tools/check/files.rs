//! Finding and reading the files of a check.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use perilune::mods::Index;
use perilune_bytecode::format;
use perilune_compiler::folder::{self, Found, Problem};
use perilune_stdlib::{error_text, source};

use crate::cli::failure::{Failure, Outcome};

#[derive(Clone)]
pub struct File {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    /// The folders in which its modules may be.
    pub roots: Vec<PathBuf>,
}

impl File {
    /// A mod's file has the mod's folder as its first root.
    pub fn new(path: PathBuf, mut roots: Vec<PathBuf>) -> Self {
        if let Some(own) =
            Index::mod_of(&path).filter(|&own| roots.first().is_none_or(|first| first != own))
        {
            roots.insert(0, own.into());
        }
        Self {
            path: Some(path),
            roots,
        }
    }

    /// A file that lies `depth` below the folder that was named, which may be one program, or hold one
    /// in each folder inside it.
    pub fn within(path: &Path, depth: usize) -> Self {
        let path = path.strip_prefix("./").unwrap_or(path);
        let mut roots: Vec<_> = path
            .ancestors()
            .skip(1)
            .take(depth)
            .map(PathBuf::from)
            .collect();
        roots.reverse();
        Self::new(path.into(), roots)
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The folder of the mod that it is part of.
    pub fn own_mod(&self) -> Option<&Path> {
        Index::mod_of(self.path()?)
    }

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
fn read(path: Option<&Path>) -> Result<Vec<u8>, String> {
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
            files.push(File::within(path, 1));
        }
    }
    Ok(files)
}

pub fn scripts_in(root: &Path) -> impl Iterator<Item = File> {
    // A circle leads only to scripts that are found anyway. Any other problem comes up again in
    // reading, and is reported among the files.
    let found =
        folder::scripts(root).filter(|found| !matches!(found.problem, Some(Problem::Circle)));
    found.map(|Found { path, depth, .. }| File::within(&path, depth))
}
