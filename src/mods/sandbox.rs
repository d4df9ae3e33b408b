//! One mod's environment, and running its entry script for the first time or again.

use std::sync::Arc;

use perilune_vm::library::*;

use super::require::{Home, Part, TABLES};
use super::{Files, Usage};
use super::{reload, script_module};
use crate::{Function, Handle, Result, Scope, Table, Value};

/// Globals of its own, read-only libraries, and a `require` that sees only its files.
///
/// [`Mods`](super::Mods) makes one for each mod. Making one turns the VM's libraries, the metatables
/// of its built-in types and its prescribed records read-only, also for the game's own scripts.
#[derive(Clone, Debug)]
pub struct Sandbox(Handle, Lease);

impl Sandbox {
    /// Messages call its files `name/path`.
    pub fn new(cx: &Scope<'_>, name: &str, files: impl Files) -> Result<Sandbox> {
        Sandbox::with_lease(cx, Lease::new(cx, name, false), Arc::new(files))
    }

    pub(super) fn with_lease(
        cx: &Scope<'_>,
        lease: Lease,
        files: Arc<dyn Files>,
    ) -> Result<Sandbox> {
        let home = cx.nested(|cx| {
            cx.for_game(|| Home::new(cx, &lease, files))
                .map(|home| cx.keep(home.value()))
        })?;
        Ok(Sandbox(home, lease))
    }

    /// Like [`Mods::set_call_budget`](super::Mods::set_call_budget), for this one.
    pub fn set_call_budget(&self, steps: Option<u64>) {
        self.1
            .change_limits(|limits| limits.call_steps = Limit::Set(steps));
    }

    /// Like [`Mods::set_memory_limit`](super::Mods::set_memory_limit), for this one.
    pub fn set_memory_limit(&self, bytes: Option<usize>) {
        self.1
            .change_limits(|limits| limits.memory = Limit::Set(bytes));
    }

    /// Its steps and time so far, and the memory that it holds.
    pub fn usage(&self, cx: &Scope<'_>) -> Result<Usage> {
        self.1.usage(cx)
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

    /// Whether its entry script is waiting, for a host function or for a dependency that is.
    pub fn is_starting(&self, cx: &Scope<'_>) -> bool {
        cx.nested(|cx| self.home(cx).is_ok_and(|home| home.is_starting(cx)))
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
        self.set_dependencies(cx, dependencies)?;
        let outcome = home.while_loading(|| {
            self.1.enter(cx, || {
                cx.with_step_budget(steps, || home.start_entry(cx, entry))
            })
        });
        outcome.and_then(|()| home.set_entry(entry))
    }

    pub(super) fn restart(
        &self,
        cx: &Scope<'_>,
        entry: &str,
        dependencies: &[(&str, &Sandbox)],
        (steps, retires): (u64, bool),
    ) -> Result<()> {
        let home = self.home(cx)?;
        let number = home.change_origin(|origin| {
            origin.loads += 1;
            origin.loads
        })?;
        home.while_loading(|| {
            self.1.reload(cx, (number, steps, retires), || {
                script_module::run_hooks(cx, home, steps / 2)?;
                self.set_dependencies(cx, dependencies)?;
                reload::start(cx, home, entry, steps)
            })
        })?;
        reload::weaken_locals(cx, home)?;
        home.set_entry(entry)
    }

    /// Runs its hooks, ends what it has registered and lets go of all that it holds.
    pub(super) fn unload(&self, cx: &Scope<'_>, steps: u64) -> Result<()> {
        let home = self.home(cx)?;
        // A mod at its limit could not make the table that takes the place of its hooks.
        _ = self
            .1
            .enter(cx, || script_module::run_hooks(cx, home, steps));
        self.1.unload(cx)?;
        for part in TABLES
            .into_iter()
            .chain([Part::Globals, Part::Starter, Part::Exports])
        {
            home.set(cx, part, Value::Nil);
        }
        Ok(())
    }

    pub(super) fn is_running(&self, cx: &Scope<'_>) -> bool {
        self.1.is_running(cx)
    }

    /// Whether it can require the mod of this name.
    pub(super) fn uses(&self, cx: &Scope<'_>, name: &str) -> bool {
        let found = cx.nested(|cx| {
            self.home(cx)?
                .table(cx, Part::Dependencies)?
                .get(cx, name)
                .map(Value::is_truthy)
        });
        found.unwrap_or(false)
    }

    fn set_dependencies(&self, cx: &Scope<'_>, dependencies: &[(&str, &Sandbox)]) -> Result<()> {
        let table = cx.table()?;
        for &(name, sandbox) in dependencies {
            table.set(cx, name, sandbox.0.get(cx)?)?;
        }
        self.home(cx)?.set(cx, Part::Dependencies, table.into());
        let leases: Vec<_> = dependencies
            .iter()
            .map(|(_, sandbox)| sandbox.1.clone())
            .collect();
        self.1.set_dependencies(cx, &leases)
    }
}
