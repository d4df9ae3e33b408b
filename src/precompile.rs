//! Compiles files and folders ahead of time, with no VM.
//!
//! Nothing of the machine gets into the result: chunks are named by their paths within the folder,
//! with `/` between parts, and a bundle is sorted by those.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io, sync::Arc};

use perilune_bytecode::bundle::{self, Bundle, ENTRY};
use perilune_bytecode::{ModuleSource, Verified, format};
use perilune_stdlib::load::strip_file_prefix;
use walkdir::{DirEntry, WalkDir};

use crate::compiler::Configured;
use crate::mods::MANIFEST_FILE;
use crate::module::Code;
use crate::{Error, Module, Result};

/// Compiles scripts ahead of time, as `perilune compile` does. Start from
/// [`Builder::compiler`](crate::Builder::compiler).
///
#[doc = include_str!("../spec/shipping.md")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Compiler {
    configured: Configured,
    import_folders: Vec<PathBuf>,
}

/// Why a file or folder did not compile. It displays every failure, each on a line.
pub struct CompileError(Vec<(PathBuf, Error)>);

impl Compiler {
    pub(crate) fn new(configured: Configured) -> Compiler {
        let import_folders = Vec::new();
        Compiler {
            configured,
            import_folders,
        }
    }

    /// Has `record ... from "name"` look in `folder` too, if the module is not among the sources: for
    /// `name.lua`, `name/init.lua`, and `name/main.lua` as a mod has. None of it is compiled in.
    pub fn import_from(mut self, folder: impl Into<PathBuf>) -> Self {
        self.import_folders.push(folder.into());
        self
    }

    /// Compiles a file to a chunk, or a folder to a bundle of its `.lua` files and its `mod.toml`.
    pub fn compile(&self, path: impl AsRef<Path>) -> Result<Module, CompileError> {
        let path = path.as_ref();
        if path.is_dir() {
            return Ok(Module(Code::Bundle(Arc::new(self.folder(path)?))));
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match self.file(path, &name, path.parent().unwrap_or(path)) {
            Ok(chunk) => Ok(Module(Code::Chunk(chunk))),
            Err(error) => Err(CompileError(vec![(path.into(), error)])),
        }
    }

    fn folder(&self, root: &Path) -> Result<Bundle, CompileError> {
        let (mut bundle, mut failures) = (Bundle::default(), Vec::new());
        let is_shown = |entry: &DirEntry| entry.depth() == 0 || !is_hidden(entry.path());
        let entries = WalkDir::new(root).follow_links(true).sort_by_file_name();
        for entry in entries.into_iter().filter_entry(is_shown) {
            let (path, outcome) = match entry {
                Ok(entry) if entry.file_type().is_file() && is_script(entry.path()) => {
                    let compiled = name_within(root, entry.path()).and_then(|name| {
                        let chunk = self.file(entry.path(), &name, root)?;
                        bundle.modules.insert(name, chunk);
                        Ok(())
                    });
                    (entry.into_path(), compiled)
                }
                Ok(_) => continue,
                Err(problem) => {
                    let path = problem.path().unwrap_or(root).to_owned();
                    let circle = || io::Error::other("it leads to a folder that it is in");
                    let problem = problem.into_io_error().unwrap_or_else(circle);
                    // A link that leads nowhere matters only if it stands for a script.
                    let is_stray = problem.kind() == io::ErrorKind::NotFound && !is_script(&path);
                    if is_stray || path != root && is_hidden(&path) {
                        continue;
                    }
                    let error = unreadable(&path, &problem);
                    (path, Err(error))
                }
            };
            failures.extend(outcome.err().map(|error| (path, error)));
        }
        let manifest = root.join(MANIFEST_FILE);
        let entry = if manifest.exists() {
            add_manifest(&manifest, &mut bundle)
        } else {
            Ok(Some(ENTRY.into()))
        };
        match entry {
            Ok(Some(entry)) if !bundle.modules.contains_key(&entry) => {
                let path = root.join(&entry);
                if failures.iter().all(|(failed, _)| *failed != path) {
                    let text = format!("{}: the entry script {entry} is missing", root.display());
                    failures.push((path, Error::runtime(text)));
                }
            }
            Ok(_) => {}
            Err(error) => failures.push((manifest, error)),
        }
        if failures.is_empty() {
            Ok(bundle)
        } else {
            Err(CompileError(failures))
        }
    }

    /// Syntax errors give `path`, which an editor can open, while the chunk gets `name`.
    fn file(&self, path: &Path, name: &str, root: &Path) -> Result<Arc<Verified>> {
        let ModuleSource { chunk_name, source } = read_source(path)?;
        let resolver = |name: &[u8]| self.import(name, root);
        let mut chunk = self
            .configured
            .compile(&source, &chunk_name, &resolver, None)?;
        chunk.rename(format!("@{name}").as_bytes());
        Ok(Arc::new(chunk))
    }

    fn import(&self, name: &[u8], root: &Path) -> Result<ModuleSource, String> {
        let name = String::from_utf8_lossy(name);
        let [file, folder] = bundle::paths_of(name.trim_start_matches(['.', '/']));
        let mut candidates = vec![root.join(&file), root.join(&folder)];
        for other in &self.import_folders {
            let folder = other.join(&folder);
            let entry = folder.with_file_name(ENTRY);
            candidates.extend([other.join(&file), folder, entry]);
        }
        match candidates.iter().find(|path| path.is_file()) {
            Some(path) => read_source(path).map_err(|error| error.to_string()),
            None => Err(candidates
                .iter()
                .fold("module not found:".into(), |text, path| {
                    format!("{text}\n\tno file '{}'", path.display())
                })),
        }
    }
}

fn is_script(path: &Path) -> bool {
    bundle::is_module(&path.to_string_lossy())
}

fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

fn name_within(root: &Path, path: &Path) -> Result<String> {
    let parts = path.strip_prefix(root).unwrap_or(path).iter();
    match parts.map(|part| part.to_str()).collect::<Option<Vec<_>>>() {
        Some(parts) => Ok(parts.join("/")),
        None => Err(fault(path, "the name is not UTF-8")),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|problem| unreadable(path, &problem))
}

fn read_source(path: &Path) -> Result<ModuleSource> {
    let source = strip_file_prefix(&read(path)?).to_vec();
    if format::is_binary(&source) {
        return Err(fault(path, "it is bytecode, not source"));
    }
    let chunk_name = [b"@", path.as_os_str().as_encoded_bytes()].concat();
    Ok(ModuleSource { chunk_name, source })
}

/// Gives the path of the mod's entry script, if this build can read manifests.
fn add_manifest(path: &Path, bundle: &mut Bundle) -> Result<Option<String>> {
    let text = String::from_utf8(read(path)?).map_err(|problem| fault(path, problem))?;
    // A checkout may have either kind of line break.
    let text = text.replace("\r\n", "\n").into_bytes();
    bundle.data.insert(MANIFEST_FILE.into(), text.clone());
    let files = std::collections::HashMap::from([(MANIFEST_FILE.into(), text)]);
    crate::mods::entry_of(&files).map_err(|reason| fault(path, reason))
}

fn fault(path: &Path, reason: impl fmt::Display) -> Error {
    Error::runtime(format!("{}: {reason}", path.display()))
}

fn unreadable(path: &Path, problem: &io::Error) -> Error {
    let text = problem.to_string();
    let reason = text.split(" (os error").next().unwrap_or_default();
    Error::runtime(format!("cannot open {}: {reason}", path.display()))
}

impl CompileError {
    /// Each bad file with its first error, whose [source](std::error::Error::source) is a
    /// [`SyntaxError`](crate::SyntaxError) if the text is at fault.
    pub fn failures(&self) -> impl ExactSizeIterator<Item = (&Path, &Error)> {
        self.0.iter().map(|(path, error)| (path.as_path(), error))
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(|(_, error)| error.to_string()).collect();
        out.write_str(&lines.join("\n"))
    }
}

/// As for `Display`, since this is what a failed build script shows.
impl fmt::Debug for CompileError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for CompileError {}
