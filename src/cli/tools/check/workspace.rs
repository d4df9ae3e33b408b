//! Keeping a project in step with files: those that are checked, and those that they rely on.

use std::{
    cell::RefCell,
    collections::HashMap,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use clap::Args;
use perilune::{Lua, Scope, Table, Value};
use perilune_bytecode::ModuleSource;
use perilune_compiler::check::{Completion, FileId, Module, Project, Role};
use perilune_compiler::{Cache, Options, SystemLender};

use super::files::{self, File};
use super::search::Search;
use crate::cli::tools::SourceOptions;
use crate::cli::{
    environment,
    failure::{Failure, Outcome},
};

type Source = Result<Arc<Vec<u8>>, String>;

/// What a program runs in.
#[derive(Args, Clone)]
pub struct ProjectOptions {
    /// Globals that the engine defines, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    globals: Vec<String>,
    /// Modules that the engine provides, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    modules: Vec<String>,
    /// Take definitions and their annotated types from these scripts, without checking them
    #[arg(long, value_name = "FILE|DIR")]
    definitions: Vec<PathBuf>,
    /// Count only the globals that Lua 5.4 has
    #[arg(long)]
    plain: bool,
    /// Count only the globals that a mod has
    #[arg(long)]
    pub sandbox: bool,
    #[command(flatten)]
    source: SourceOptions,
}

impl ProjectOptions {
    /// Those of `-I`.
    pub fn folders(&self) -> &[PathBuf] {
        &self.source.import_from
    }

    /// The files that a workspace reads only as it is made, or only lists then.
    pub fn engine_files(&self) -> Vec<PathBuf> {
        let definitions = files::list(&self.definitions).unwrap_or_default();
        let definitions = definitions.into_iter().filter_map(|file| file.path);
        self.source
            .layouts
            .iter()
            .cloned()
            .chain(definitions)
            .collect()
    }
}

pub struct Workspace {
    pub project: Project,
    reader: Reader,
    ids: HashMap<Option<PathBuf>, FileId>,
    files: HashMap<FileId, File>,
    /// By the folder of each mod, its first file.
    mods: HashMap<PathBuf, FileId>,
    /// Why files could not be read. Such a file counts as empty.
    problems: HashMap<FileId, String>,
    /// Those that have to be read, or read again.
    stale: Vec<FileId>,
}

/// Gives the compiler its options and the modules that it asks for.
struct Reader {
    search: Search,
    settings: Options<'static>,
    cache: Cache,
    /// By the identity of the file. An editor's text is here in place of what is on the disk.
    sources: RefCell<HashMap<Option<PathBuf>, Source>>,
}

impl Reader {
    fn source(&self, file: &File) -> Source {
        let mut sources = self.sources.borrow_mut();
        sources
            .entry(file.identity())
            .or_insert_with(|| file.read().map(Arc::new))
            .clone()
    }

    fn with_options<T>(&self, file: &File, work: impl FnOnce(&Options) -> T) -> T {
        let system = SystemLender::default();
        let resolver = |name: &[u8]| {
            let (found, owner) = self
                .search
                .find_import(file, &String::from_utf8_lossy(name))
                .ok_or(if file.own_mod().is_some() {
                    "module not found in the mod or its dependencies"
                } else {
                    "module not found"
                })?;
            Ok(ModuleSource {
                chunk_name: format!("@{}", found.name()).into(),
                source: self.source(&found)?,
                owner,
            })
        };
        work(&Options {
            lender: Some(&|bytes| system.lend(bytes)),
            cache: Some(&self.cache),
            resolver: Some(&resolver),
            ..self.settings.clone()
        })
    }
}

impl Workspace {
    pub fn new(options: &ProjectOptions) -> Outcome<Self> {
        let mut lua = options.source.build(Lua::builder().plain(options.plain))?;
        let search =
            lua.scope(|cx| Search::new(cx, options.folders(), &options.modules, options.sandbox))?;
        let settings = Options {
            opt_level: options.source.opt_level,
            checked: options.source.checked,
            ..Options::default()
        };
        let mut workspace = Self {
            project: Project::default(),
            reader: Reader {
                search,
                settings,
                cache: Cache::default(),
                sources: RefCell::default(),
            },
            ids: HashMap::new(),
            files: HashMap::new(),
            mods: HashMap::new(),
            problems: HashMap::new(),
            stale: Vec::new(),
        };
        workspace.add_text(&lua.definitions()?, Role::Definitions);
        lua.scope(|cx| define_built_in(cx, options.sandbox, &mut workspace.project))?;
        for name in &options.globals {
            workspace.project.add_global(name.trim());
        }
        if let Some(path) = &options.source.layouts {
            let id = workspace.add(File::new(path.clone(), Vec::new()), Role::Layouts);
            workspace.update();
            let compiled =
                perilune_compiler::compile_layouts(workspace.project.source(id), b"=layouts");
            workspace.reader.settings.layouts =
                compiled.map_err(|error| Failure::message(error.message))?.0;
            workspace.reader.cache = Cache::default();
        }
        for file in files::list(&options.definitions)? {
            workspace.reader.source(&file).map_err(Failure::message)?;
            workspace.add(file, Role::Definitions);
        }
        Ok(workspace)
    }

    /// Definitions that are in no file.
    pub fn add_text(&mut self, text: &str, role: Role) {
        let id = self.project.add_file(role);
        self.project
            .read(id, Arc::new(text.into()), &Options::default());
    }

    /// A file that is known already keeps its role. A new one is empty until the next update.
    pub fn add(&mut self, file: File, role: Role) -> FileId {
        *self.ids.entry(file.identity()).or_insert_with(|| {
            let id = self.project.add_file(role);
            if let Some(folder) = file.own_mod().filter(|_| role == Role::Script) {
                let folder = folder
                    .join(".")
                    .canonicalize()
                    .unwrap_or_else(|_| folder.into());
                self.project
                    .share_globals(id, *self.mods.entry(folder).or_insert(id));
            }
            self.files.insert(id, file);
            self.stale.push(id);
            id
        })
    }

    /// Reads the files that are new or have changed, and the modules that those require.
    pub fn update(&mut self) {
        self.stale.sort_unstable_by(|one, other| other.cmp(one));
        self.stale.dedup();
        while let Some(id) = self.stale.pop() {
            let file = self.files[&id].clone();
            self.problems.remove(&id);
            let source = self
                .reader
                .source(&file)
                .map_err(|reason| self.problems.insert(id, reason));
            let read =
                |options: &Options| self.project.read(id, source.unwrap_or_default(), options);
            for name in self.reader.with_options(&file, read) {
                let module = self.module(&file, &name);
                self.project.link(id, &name, module);
            }
        }
    }

    fn module(&mut self, from: &File, name: &str) -> Module {
        let search = &self.reader.search;
        if search.is_provided(name) {
            return Module::Opaque;
        }
        match search
            .find(from, name)
            .or_else(|| search.find_likely(from, name))
        {
            Some(file) if self.reader.source(&file).is_ok() => {
                Module::File(self.add(file, Role::Script))
            }
            Some(_) => Module::Opaque,
            None if search.is_opaque(from, name) => Module::Opaque,
            None => Module::Missing(search.nearest(from, name)),
        }
    }

    pub fn problem(&self, id: FileId) -> Option<&str> {
        self.problems.get(&id).map(String::as_str)
    }

    pub fn path(&self, id: FileId) -> Option<&Path> {
        self.files.get(&id)?.path()
    }

    /// Gives a file the text that an editor has for it, or else has it read from the disk again.
    pub fn change(&mut self, id: FileId, text: Option<Vec<u8>>) {
        let (sources, identity) = (self.reader.sources.get_mut(), self.files[&id].identity());
        match text {
            Some(text) => sources.insert(identity, Ok(text.into())),
            None => sources.remove(&identity),
        };
        self.refresh(id);
    }

    /// Has a file examined again, since a module that it imports may have changed.
    pub fn refresh(&mut self, id: FileId) {
        self.stale.push(id);
    }

    pub fn completions(&mut self, id: FileId, word: Range<usize>) -> Vec<Completion> {
        self.reader.with_options(&self.files[&id], |options| {
            self.project.completions(id, word, options)
        })
    }

    /// See [`Search::next_parts`].
    pub fn module_parts(&self, id: FileId, start: &str) -> Vec<String> {
        self.reader.search.next_parts(&self.files[&id], start)
    }
}

/// Takes the standard names from a real VM, so that no list of them can go out of date.
fn define_built_in(cx: &Scope, is_mod: bool, project: &mut Project) -> perilune::Result<()> {
    if is_mod {
        environment::enter_sandbox(cx, None)?;
    } else {
        project.add_global("arg");
    }
    for (name, value) in named_values(cx, environment::globals(cx)?)? {
        project.add_global(&name);
        if let Value::Table(library) = value
            && library.as_record(cx).is_none()
        {
            for (member, _) in named_values(cx, library)? {
                project.add_to_library(&name, &member);
            }
        }
    }
    Ok(())
}

fn named_values<'s>(
    cx: &Scope<'s>,
    table: Table<'s>,
) -> perilune::Result<Vec<(String, Value<'s>)>> {
    let mut found = Vec::new();
    for pair in table.pairs(cx) {
        if let (Value::Str(name), value) = pair? {
            found.push((String::from_utf8_lossy(&name).into(), value));
        }
    }
    Ok(found)
}
