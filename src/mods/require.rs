//! A sandbox's state inside the VM, and its `require`.
//!
//! The state is a userdata that `require` holds, so the collector frees a sandbox that nobody uses.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use perilune_bytecode::bundle::{self, ENTRY, paths_of};
use perilune_bytecode::{ModuleSource, Verified};
use perilune_stdlib::{load, rival_paths, sandbox};
use perilune_vm::library::*;
use perilune_vm::{Flow, Native, native};

use super::files::{self, Files};
use super::letter_case;
use super::running::Stage;
use crate::{
    Error, ErrorKind, Function, Result, Rollback, Scope, Str, Table, UserData, Userdata, Value,
};

/// What looking for a file costs, since it may take calls to the system.
const SEARCH_STEPS: usize = 1000;

pub(super) static REQUIRE: Native = native!("require", require);
pub(super) static AFTER_WAIT: Native = Native::new("require.again", |cx| require(cx, cx.check(1)?));
pub(super) static AFTER_FILE: Native = Native::new("require.after", |cx| {
    cx.finish(Home::of(cx.upvalue(0))?.finish_call(cx)?)
});

/// The user values of a [`Home`]. All but the last two are tables.
#[derive(Clone, Copy)]
pub enum Part {
    Globals,
    /// By path, what each file returned; false while it runs.
    Loaded,
    /// By path, the files of the bundles that it has loaded, which hide its own.
    Bundled,
    /// By path, the records that each file has declared.
    Records,
    /// By name, the homes of other mods.
    Dependencies,
    /// By name, the host's and the library's modules.
    Modules,
    /// By path and name, as weak values, the tables and functions in the locals of each file.
    Locals,
    /// As a set, the paths of the files that first ran after their mod had loaded.
    Late,
    /// The list of the functions given to `on_unload`.
    Hooks,
    /// By path, the thread and the function of each file that has been called and has not returned.
    Calls,
    /// By path, what a reload has yet to find the successors of.
    Former,
    /// The script that runs the entry file, if that has waited.
    Starter,
    Exports,
}

/// The parts that start as empty tables.
pub const TABLES: [Part; 10] = {
    use Part::*;
    [
        Loaded,
        Bundled,
        Records,
        Dependencies,
        Modules,
        Locals,
        Late,
        Hooks,
        Calls,
        Former,
    ]
};

#[derive(Clone)]
pub struct Origin {
    pub lease: Lease,
    pub entry: Arc<str>,
    /// How often a load has been tried.
    pub loads: u32,
    pub is_loading: bool,
    files: Arc<dyn Files>,
}

impl UserData for Origin {
    const NAME: &'static str = "mod";
    const ROLLBACK: Rollback<Self> = Rollback::cloned();
}

impl Origin {
    pub fn chunk_name(&self, path: &str) -> String {
        format!("@{}/{path}", self.lease.name())
    }
}

#[derive(Clone, Copy)]
pub struct Home<'s>(Userdata<'s>);

impl<'s> Home<'s> {
    pub fn new(cx: &Scope<'s>, lease: &Lease, files: Arc<dyn Files>) -> Result<Home<'s>> {
        if let Some(folder) = files.location() {
            lease.set_folder(folder);
        }
        let origin = Origin {
            lease: lease.clone(),
            entry: "".into(),
            loads: 1,
            is_loading: false,
            files,
        };
        cx.add_type_rule::<Origin>();
        let home = Home(cx.userdata(origin, None, Part::Exports as usize + 1)?);
        cx.name_weakly(&format!("mod {}", lease.name()), home.0)?;
        let globals = sandbox::globals(cx, lease.clone())?;
        globals.set_field(cx, "require", cx.closure(&REQUIRE, &[home.value()])?)?;
        home.set(cx, Part::Globals, globals.into());

        super::globals::note(cx, lease.name(), globals)?;
        TABLES
            .into_iter()
            .try_for_each(|part| home.clear(cx, part))?;
        let module = super::script_module::new(cx, home)?;
        home.table(cx, Part::Modules)?
            .set(cx, super::script_module::NAME, module)?;
        Ok(home)
    }

    pub fn clear(self, cx: &Scope<'s>, part: Part) -> Result<()> {
        cx.table().map(|table| self.set(cx, part, table.into()))
    }

    pub fn change_origin<R>(self, change: impl FnOnce(&mut Origin) -> R) -> Result<R> {
        Ok(change(
            &mut *self.0.borrow_mut::<Origin>().ok_or_else(damaged)?,
        ))
    }

    pub fn of(value: Value<'s>) -> Result<Home<'s>> {
        match value {
            Value::Userdata(userdata) => Ok(Home(userdata)),
            _ => Err(damaged()),
        }
    }

    pub fn value(self) -> Value<'s> {
        self.0.into()
    }

    pub fn origin(self) -> Result<Origin> {
        self.0
            .borrow_mut::<Origin>()
            .map(|origin| origin.clone())
            .ok_or_else(damaged)
    }

    pub fn set_entry(self, entry: &str) -> Result<()> {
        self.change_origin(|origin| origin.entry = entry.into())
    }

    pub fn while_loading(self, load: impl FnOnce() -> Result<()>) -> Result<()> {
        self.change_origin(|origin| origin.is_loading = true)?;
        let outcome = load();
        self.change_origin(|origin| origin.is_loading = false)
            .and(outcome)
    }

    pub fn get(self, cx: &Scope<'s>, part: Part) -> Value<'s> {
        self.0.user_value(cx, part as usize).unwrap_or_default()
    }

    pub fn set(self, cx: &Scope<'s>, part: Part, value: Value<'s>) {
        self.0.set_user_value(cx, part as usize, value);
    }

    pub fn table(self, cx: &Scope<'s>, part: Part) -> Result<Table<'s>> {
        match self.get(cx, part) {
            Value::Table(table) => Ok(table),
            _ => Err(damaged()),
        }
    }

    fn dependency(self, cx: &Scope<'s>, name: &str) -> Result<Option<Home<'s>>> {
        Ok(Home::of(self.table(cx, Part::Dependencies)?.get(cx, name)?).ok())
    }

    fn read(self, cx: &Scope<'s>, path: &str) -> Result<Option<Vec<u8>>> {
        cx.charge(SEARCH_STEPS)?;
        if let Value::Str(file) = self.table(cx, Part::Bundled)?.get(cx, path)? {
            return Ok(Some(file.to_vec()));
        }
        let Origin { lease, files, .. } = self.origin()?;
        let name = lease.name();
        files
            .read(path)
            .map_err(|error| cx.error(format!("cannot read '{name}/{path}': {error}")))
    }

    /// The end of a message that a module is missing, if it is there in another letter case.
    pub fn case_hint(self, cx: &Scope<'s>, name: &str, paths: &[String]) -> Result<String> {
        let keys = |part| {
            let pairs = self.table(cx, part)?.pairs::<String, Value>(cx);
            pairs
                .map(|pair| cx.charge(4).and(pair).map(|(key, _)| key))
                .collect::<Result<Vec<_>>>()
        };
        let (bundled, files) = (keys(Part::Bundled)?, self.origin()?.files);
        let names = [keys(Part::Dependencies)?, keys(Part::Modules)?].concat();
        cx.charge(SEARCH_STEPS)?;
        let in_files =
            |path: &String| letter_case::find(&bundled, path).or_else(|| files.in_other_case(path));
        let actual = letter_case::find(&names, name).or_else(|| paths.iter().find_map(in_files));
        Ok(actual.map_or(String::new(), |actual| {
            format!("; there is '{actual}', but letter case matters")
        }))
    }

    /// A chunk of bytecode keeps its own name, unless it `is_file` of the mod.
    pub fn load(
        self,
        cx: &Scope<'s>,
        chunk: &[u8],
        name: &[u8],
        is_file: bool,
    ) -> Result<Function<'s>> {
        let chunk = load::strip_file_prefix(chunk);
        if bundle::is_bundle(chunk) {
            return self.load_bundle(cx, chunk, name);
        }
        let mut module = self.module(cx, chunk, name)?;
        if is_file {
            module.rename(name);
        }
        let function = cx.instantiate(Arc::new(module), self.get(cx, Part::Globals))?;
        self.origin()?.lease.adopt(cx, function)
    }

    fn load_bundle(self, cx: &Scope<'s>, bytes: &[u8], name: &[u8]) -> Result<Function<'s>> {
        cx.charge(bytes.len())?;
        let files = bundle::files(bytes).map_err(|problem| load::bad_format(cx, name, problem))?;
        let missing = || Error::new(ErrorKind::Syntax, format!("the bundle has no {ENTRY}"));
        let &(_, entry) = files
            .iter()
            .find(|(path, _)| *path == ENTRY)
            .ok_or_else(missing)?;
        let entry = self.load(cx, entry, self.origin()?.chunk_name(ENTRY).as_bytes(), true)?;
        let bundled = self.table(cx, Part::Bundled)?;
        // Every bundle has an entry, which its loader runs without `require`.
        let has_entry = !bundled.get(cx, ENTRY)?.is_nil();
        let is_offered =
            |(path, _): &&(&str, _)| bundle::is_module(path) && !(has_entry && *path == ENTRY);
        let contents_at = |path: &str| {
            let found = files.binary_search_by_key(&path, |&(path, _)| path);
            found.ok().map(|index| files[index].1)
        };
        for (path, _) in files.iter().filter(is_offered) {
            for rival in rival_paths(path) {
                if let Value::Str(earlier) = bundled.get(cx, &rival)?
                    && contents_at(&rival) != Some(&earlier)
                {
                    let problem = format!(
                        "the bundle's '{path}' would replace '{rival}' of an earlier bundle"
                    );
                    return Err(Error::new(ErrorKind::Syntax, problem));
                }
            }
        }
        for &(path, contents) in files.iter().filter(is_offered) {
            cx.nested(|cx| bundled.set(cx, path, contents))?;
        }
        Ok(entry)
    }

    fn module(self, cx: &Scope<'s>, chunk: &[u8], name: &[u8]) -> Result<Verified> {
        // A dependency's source imports from its own files in turn.
        let visited = RefCell::new(HashMap::new());
        let resolver = |name: &[u8]| {
            let missing = |hint: &str| {
                Error::runtime(format!(
                    "module not found in the mod or its dependencies{hint}"
                ))
            };
            let (home, name) = match name.iter().position(|&byte| byte == b':') {
                Some(colon) => (
                    visited.borrow().get(&name[..colon]).copied(),
                    &name[colon + 1..],
                ),
                None => (Some(self), name),
            };
            let (home, name) = home.zip(module_name(name)).ok_or_else(|| missing(""))?;
            let Some((owner, mut source)) = home.source(cx, name)? else {
                return Err(missing(&home.case_hint(cx, name, &paths_of(name))?));
            };
            if owner.0 != self.0 {
                let name: Arc<str> = owner.origin()?.lease.name().into();
                visited.borrow_mut().insert(name.as_bytes().to_vec(), owner);
                source.owner = Some(name);
            }
            Ok(source)
        };
        load::untrusted(cx, chunk, name, b"bt", &resolver)
    }

    /// The source that `require(name)` would run, and the mod that has it.
    fn source(self, cx: &Scope<'s>, name: &str) -> Result<Option<(Home<'s>, ModuleSource)>> {
        let (owner, paths): (_, Vec<_>) = match self.dependency(cx, name)? {
            Some(other) => (other, vec![other.origin()?.entry.to_string()]),
            None => (self, paths_of(name).into()),
        };
        let origin = owner.origin()?;
        for path in paths {
            if let Some(bytes) = owner.read(cx, &path)? {
                let source =
                    load::importable(cx, &origin.chunk_name(&path).as_bytes()[1..], &bytes)?;
                return Ok(Some((owner, source)));
            }
        }
        Ok(None)
    }

    pub fn load_file(self, cx: &Scope<'s>, path: &str) -> Result<Option<Function<'s>>> {
        let origin = self.origin()?;
        let bytes = self.read(cx, path)?;
        bytes
            .map(|bytes| self.load(cx, &bytes, origin.chunk_name(path).as_bytes(), true))
            .transpose()
    }

    /// Loads a file and notes that it is running, unless it has run before.
    pub fn prepare(self, cx: &Scope<'s>, path: &str) -> Result<Stage<'s>> {
        let loaded = self.table(cx, Part::Loaded)?;
        match loaded.get(cx, path)? {
            Value::Bool(false) if self.is_busy(cx, path)? => return Ok(Stage::Busy),
            Value::Nil | Value::Bool(false) => {}
            module => return Ok(Stage::Done(module)),
        }
        let Some(file) = self.load_file(cx, path)? else {
            return Ok(Stage::Missing);
        };
        let records = self.table(cx, Part::Records)?;
        let known = match records.get(cx, path)? {
            Value::Table(known) => known,
            _ => cx.table()?,
        };
        records.set(cx, path, known)?;
        cx.track_file(file, known)?;
        loaded.set(cx, path, false)?;
        let name = path
            .trim_end_matches(".lua")
            .trim_end_matches("/init")
            .replace('/', ".");
        Ok(Stage::Ready(file, name))
    }

    /// Takes the result of a file, and gives what `require` is to.
    pub fn conclude(
        self,
        cx: &Scope<'s>,
        path: &str,
        file: Function<'s>,
        result: Value<'s>,
    ) -> Result<Value<'s>> {
        let module = if result.is_truthy() {
            result
        } else {
            Value::Bool(true)
        };
        self.table(cx, Part::Loaded)?.set(cx, path, module)?;
        let locals = cx.take_locals(file)?;
        self.table(cx, Part::Locals)?.set(cx, path, locals)?;
        // A reload needs them all until it has compared them with the old ones.
        if !cx.is_reloading() {
            weaken(cx, locals)?;
        }
        if !self.origin()?.is_loading {
            self.table(cx, Part::Late)?.set(cx, path, true)?;
        }
        Ok(module)
    }
}

pub fn weaken<'s>(cx: &Scope<'s>, locals: Table<'s>) -> Result<()> {
    cx.set_metatable(locals.into(), cx.metatable(weak_table(cx, "v")?.into()))
}

fn damaged() -> Error {
    Error::new(
        ErrorKind::Runtime,
        "the mod has been unloaded, or its sandbox tampered with",
    )
}

fn module_name(name: &[u8]) -> Option<&str> {
    std::str::from_utf8(name.get(..name.len().min(2048))?)
        .ok()
        .filter(|name| files::is_inside(name))
}

fn require<'s>(cx: &Scope<'s>, name: Str<'s>) -> Result<Flow> {
    let home = Home::of(cx.upvalue(0))?;
    cx.charge(8 + name.len() / 4)?;
    let name =
        module_name(&name).ok_or_else(|| cx.arg_error(1, "no name of a module inside the mod"))?;
    if let Some(other) = home.dependency(cx, name)? {
        return cx.finish(other.get(cx, Part::Exports));
    }
    let modules = home.table(cx, Part::Modules)?;
    if modules.get(cx, name)?.is_nil() {
        modules.set(cx, name, sandbox::module(cx, name)?)?;
    }
    if let Some(module) = Some(modules.get(cx, name)?).filter(|module| !module.is_nil()) {
        return cx.finish(module);
    }
    let [file, folder] = paths_of(name);
    // Asking the cache for the second path first saves searching for the first every time.
    let is_folder = !home.table(cx, Part::Loaded)?.get(cx, &*folder)?.is_nil();
    for path in [&file, &folder].into_iter().skip(is_folder.into()) {
        return match home.prepare(cx, path)? {
            Stage::Missing => continue,
            Stage::Done(module) => cx.finish(module),
            Stage::Busy => home.await_file(cx, path.to_string(), &AFTER_WAIT),
            Stage::Ready(file, name) => home.call_file(cx, path, (file, name), &AFTER_FILE),
        };
    }
    let hint = home.case_hint(cx, name, &paths_of(name))?;
    Err(cx.error(format!("module '{name}' not found: no dependency or shared module of that name, and no file '{file}' or '{folder}'{hint}")))
}
