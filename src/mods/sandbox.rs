//! One mod's environment, and running its entry script for the first time or again.

use std::sync::Arc;

use perilune_vm::library::*;

use super::Files;
use super::require::{Home, Part};
use crate::{Error, Function, Handle, Result, Scope, Table, Value};

/// Globals of its own, read-only libraries, and a `require` that sees only its files.
///
/// [`Mods`](super::Mods) makes one for each mod. Making one turns the VM's libraries, the metatables
/// of its built-in types and its prescribed records read-only, also for the game's own scripts.
#[derive(Clone, Debug)]
pub struct Sandbox(Handle);

impl Sandbox {
    /// Messages call its files `name/path`.
    pub fn new(cx: &Scope<'_>, name: &str, files: impl Files) -> Result<Sandbox> {
        Sandbox::with_files(cx, name, Arc::new(files))
    }

    pub(super) fn with_files(cx: &Scope<'_>, name: &str, files: Arc<dyn Files>) -> Result<Sandbox> {
        cx.nested(|cx| Ok(Sandbox(cx.keep(Home::new(cx, name, files)?.value()))))
    }

    fn home<'s>(&self, cx: &Scope<'s>) -> Result<Home<'s>> {
        Home::of(self.0.get(cx)?)
    }

    /// The table that its scripts know as `_G`.
    pub fn globals<'s>(&self, cx: &Scope<'s>) -> Result<Table<'s>> {
        self.home(cx)?.table(cx, Part::Globals)
    }

    /// What its entry script returned, or true if that was nil. Nil before it has run.
    pub fn exports<'s>(&self, cx: &Scope<'s>) -> Result<Value<'s>> {
        Ok(self.home(cx)?.get(cx, Part::Exports))
    }

    /// Turns source text or bytecode into a function over its globals. `name` is as for [`load`](crate::load).
    pub fn load<'s>(
        &self,
        cx: &Scope<'s>,
        chunk: impl AsRef<[u8]>,
        name: impl AsRef<[u8]>,
    ) -> Result<Function<'s>> {
        self.home(cx)?
            .load(cx, chunk.as_ref(), name.as_ref(), false)
    }

    pub(super) fn add_module<'s>(
        &self,
        cx: &Scope<'s>,
        name: &str,
        module: Value<'s>,
    ) -> Result<()> {
        self.home(cx)?
            .table(cx, Part::Modules)?
            .set(cx, name, module)
    }

    pub(super) fn start(
        &self,
        cx: &Scope<'_>,
        entry: &str,
        dependencies: &[(&str, &Sandbox)],
        steps: u64,
    ) -> Result<()> {
        let home = self.home(cx)?;
        set_dependencies(cx, home, dependencies)?;
        let exports = cx.with_step_budget(steps, || run_entry(cx, home, entry))?;
        home.set_entry(cx, entry, exports)
    }

    pub(super) fn restart(
        &self,
        cx: &Scope<'_>,
        entry: &str,
        dependencies: &[(&str, &Sandbox)],
        steps: u64,
    ) -> Result<()> {
        let home = self.home(cx)?;
        let (globals, records) = (
            home.table(cx, Part::Globals)?,
            home.table(cx, Part::Records)?,
        );
        let old = [Part::Loaded, Part::Bundled, Part::Dependencies]
            .map(|part| (part, home.get(cx, part)));
        let files = entries(cx, records)?;
        let mut saved = vec![globals, records];
        for (_, value) in entries(cx, globals)?
            .into_iter()
            .chain(files.iter().copied())
        {
            if let Value::Table(table) = value
                && table != globals
                && !table.is_read_only()
                && table.record(cx).is_none()
            {
                saved.push(table);
            }
        }
        let mut exports = Value::Nil;
        let outcome = cx.reloading(
            &home.origin()?.chunk_name("").into_bytes(),
            &saved,
            steps,
            || {
                set_dependencies(cx, home, dependencies)?;
                // A file that only a callback requires would otherwise fail too late.
                let paths = entries(cx, home.table(cx, Part::Loaded)?)?;
                let paths = paths.into_iter().filter_map(|(path, _)| text(path));
                let paths: Vec<_> = paths.filter(|&path| path != entry).collect();
                // What came from a bundle is checked with that bundle, whose new build is no rival.
                let bundled = home.table(cx, Part::Bundled)?;
                home.set(cx, Part::Bundled, cx.table()?.into());
                for &path in &paths {
                    if bundled.get(cx, path)?.is_nil() {
                        cx.nested(|cx| home.load_file(cx, path).map(drop))?;
                    }
                }
                exports = run_entry(cx, home, entry)?;
                // Live instances must not wait for such a callback to get their new methods.
                for path in paths {
                    if let Value::Table(known) = records.get(cx, path)?
                        && known.next(cx, Value::Nil)?.is_some()
                    {
                        home.run_once(cx, path, true)?;
                    }
                }
                Ok(())
            },
        );
        if outcome.is_err() {
            old.into_iter()
                .for_each(|(part, value)| home.set(cx, part, value));
        }
        outcome?;
        update_earlier_exports(cx, home, exports)?;
        home.set_entry(cx, entry, exports)
    }
}

fn set_dependencies<'s>(
    cx: &Scope<'s>,
    home: Home<'s>,
    dependencies: &[(&str, &Sandbox)],
) -> Result<()> {
    let table = cx.table()?;
    for &(name, sandbox) in dependencies {
        table.set(cx, name, sandbox.0.get(cx)?)?;
    }
    home.set(cx, Part::Dependencies, table.into());
    Ok(())
}

fn run_entry<'s>(cx: &Scope<'s>, home: Home<'s>, entry: &str) -> Result<Value<'s>> {
    home.set(cx, Part::Loaded, cx.table()?.into());
    home.set(cx, Part::Bundled, cx.table()?.into());
    if let Some(exports) = home.run_once(cx, entry, true)? {
        return Ok(exports);
    }
    let hint = home.case_hint(cx, entry, &[entry.into()])?;
    Err(Error::runtime(format!("there is no file '{entry}'{hint}")))
}

/// Other mods hold on to the tables that earlier runs returned, so those get the new contents.
fn update_earlier_exports<'s>(cx: &Scope<'s>, home: Home<'s>, exports: Value<'s>) -> Result<()> {
    let earlier = home.table(cx, Part::EarlierExports)?;
    let is_own = |table: Table<'s>| !table.is_read_only() && !table.has_metatable();
    let Value::Table(new) = exports else {
        return Ok(());
    };
    if let Value::Table(last) = home.get(cx, Part::Exports) {
        earlier.set(cx, last, true)?;
    }
    let contents = entries(cx, new)?;
    for (old, _) in entries(cx, earlier)? {
        if let Value::Table(old) = old
            && old != new
            && is_own(old)
        {
            contents
                .iter()
                .try_for_each(|&(key, value)| old.set(cx, key, value))?;
        }
    }
    Ok(())
}

fn entries<'s>(cx: &Scope<'s>, table: Table<'s>) -> Result<Vec<(Value<'s>, Value<'s>)>> {
    let mut pairs: Vec<(Value, Value)> = Vec::new();
    while let Some(pair) = table.next(cx, pairs.last().map_or(Value::Nil, |&(key, _)| key))? {
        pairs.push(pair);
    }
    Ok(pairs)
}

fn text(value: Value<'_>) -> Option<&str> {
    let Value::Str(text) = value else { return None };
    std::str::from_utf8(text.as_bytes()).ok()
}
