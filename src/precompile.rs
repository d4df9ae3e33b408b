//! Compiles files and folders ahead of time, with no VM.
//!
//! Nothing of the machine gets into the result: chunks are named by their paths within the folder,
//! with `/` between parts, and a bundle is sorted by those.

use std::path::{Path, PathBuf};
use std::{cell::RefCell, collections::BTreeSet, fmt, fs::File, io, sync::Arc};

use perilune_bytecode::bundle::{self, Bundle, ENTRY};
use perilune_bytecode::{ModuleSource, Verified, format};
use perilune_compiler::folder::{self, Found, Problem};
use perilune_stdlib::{error_text, source, source_files::SourceFiles};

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
        self.compile_with_sources(path).map(|(module, _)| module)
    }

    /// Like [`Compiler::compile`], and also gives the path of each file that it read, imports included.
    pub fn compile_with_sources(
        &self,
        path: impl AsRef<Path>,
    ) -> Result<(Module, Vec<PathBuf>), CompileError> {
        let path = path.as_ref();
        let sources = Sources {
            #[cfg(feature = "manifest")]
            mods: crate::mods::Index::with_folders(&self.import_folders),
            paths: RefCell::default(),
            imported: RefCell::default(),
        };
        let code = if path.is_dir() {
            Code::Bundle(Arc::new(self.folder(path, &sources)?))
        } else {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let chunk = self.file(path, &name, path.parent().unwrap_or(path), &sources);
            Code::Chunk(chunk.map_err(|error| CompileError(vec![(path.into(), error)]))?)
        };
        Ok((
            Module(code),
            sources.paths.into_inner().into_iter().collect(),
        ))
    }

    fn folder(&self, root: &Path, sources: &Sources) -> Result<Bundle, CompileError> {
        let (mut bundle, mut failures) = (Bundle::default(), Vec::new());
        for Found { path, problem, .. } in folder::scripts(root) {
            let outcome = match problem {
                None => name_within(root, &path).and_then(|name| {
                    let chunk = self.file(&path, &name, root, sources)?;
                    match bundle.modules.insert(name, chunk) {
                        Some(_) => Err(fault(
                            &path,
                            "another script differs only in the case of '.lua'",
                        )),
                        None => Ok(()),
                    }
                }),
                Some(Problem::Circle) => Err(unreadable(
                    &path,
                    &io::Error::other("it leads to a folder that it is in"),
                )),
                Some(Problem::System(problem)) => Err(unreadable(&path, &problem)),
            };
            failures.extend(outcome.err().map(|error| (path, error)));
        }
        let manifest = root.join(MANIFEST_FILE);
        let entry = if manifest.exists() {
            add_manifest(&manifest, &mut bundle, sources)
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
    fn file(
        &self,
        path: &Path,
        name: &str,
        root: &Path,
        sources: &Sources,
    ) -> Result<Arc<Verified>> {
        let ModuleSource {
            chunk_name, source, ..
        } = read_source(path, sources)?;
        let resolver = |name: &[u8]| self.import(name, root, sources);
        let mut chunk = self
            .configured
            .compile(&source, &chunk_name, &resolver, None)?;
        chunk.rename(format!("@{name}").as_bytes());
        Ok(Arc::new(chunk))
    }

    fn import(&self, name: &[u8], root: &Path, sources: &Sources) -> Result<ModuleSource, String> {
        let name = String::from_utf8_lossy(name);
        let read = |path: &Path| {
            let source = sources
                .imported
                .borrow_mut()
                .get(path, || read_source(path, sources));
            source.map_err(|error| error.to_string())
        };
        #[cfg(feature = "manifest")]
        if let Some(crate::mods::Found { path, owner }) = sources.mods.find(root, &name) {
            return read(&path).map(|source| ModuleSource { owner, ..source });
        }
        // What a dependency lacks is the game's, and so among the other folders.
        let of_dependency = name.split_once(':').map(|(_, name)| name);
        let [file, folder] = bundle::paths_of(
            of_dependency
                .unwrap_or(&name)
                .trim_start_matches(['.', '/']),
        );
        let mut candidates = match of_dependency {
            Some(_) => Vec::new(),
            None => vec![root.join(&file), root.join(&folder)],
        };
        for other in &self.import_folders {
            let folder = other.join(&folder);
            let entry = folder.with_file_name(ENTRY);
            candidates.extend([other.join(&file), folder, entry]);
        }
        match candidates.iter().find(|path| path.is_file()) {
            Some(path) => read(path),
            None => Err(candidates
                .iter()
                .fold("module not found:".into(), |text, path| {
                    format!("{text}\n\tno file '{}'", path.display())
                })),
        }
    }
}

fn name_within(root: &Path, path: &Path) -> Result<String> {
    let path_within = path
        .strip_prefix(root)
        .unwrap_or(path)
        .with_extension("lua");
    let parts = path_within.iter();
    match parts.map(|part| part.to_str()).collect::<Option<Vec<_>>>() {
        Some(parts) => Ok(parts.join("/")),
        None => Err(fault(path, "the name is not UTF-8")),
    }
}

/// The files that have been read.
struct Sources {
    #[cfg(feature = "manifest")]
    mods: crate::mods::Index,
    paths: RefCell<BTreeSet<PathBuf>>,
    imported: RefCell<SourceFiles>,
}

impl Sources {
    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        self.paths.borrow_mut().insert(path.into());
        let bytes = File::open(path).and_then(source::from_file);
        bytes.map_err(|problem| unreadable(path, &problem))
    }
}

fn read_source(path: &Path, sources: &Sources) -> Result<ModuleSource> {
    let source = source::without_prefix(sources.read(path)?);
    if format::is_binary(&source) {
        return Err(fault(path, "it is bytecode, not source"));
    }
    let chunk_name = [b"@", path.as_os_str().as_encoded_bytes()].concat();
    let source = source.into();
    Ok(ModuleSource {
        chunk_name,
        source,
        owner: None,
    })
}

/// Gives the path of the mod's entry script, if this build can read manifests.
fn add_manifest(path: &Path, bundle: &mut Bundle, sources: &Sources) -> Result<Option<String>> {
    let text = String::from_utf8(sources.read(path)?).map_err(|problem| fault(path, problem))?;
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
    let reason = error_text(problem);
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
