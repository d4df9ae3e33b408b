//! What a mod loader needs of the VM: tenants, and their loads, reloads and ends.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use crate::api::mods::Crossed;
use crate::api::{Function, Scope, Table, Value};
use crate::control::SUCCESSORS;
use crate::error::{Error, Result};
use crate::object::{Edition, Identity, ModLoad, Tenant};
pub use crate::object::{Limit, Limits};

/// A mod's place in a VM. The VM forgets the mod once all clones are gone.
#[derive(Clone)]
pub struct Lease(Arc<Identity>, Arc<()>);

/// What a mod has used since it was first loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The steps that it has paid for.
    pub steps: u64,
    /// How long those took, with the host functions that it called.
    pub time: Duration,
    /// The bytes that count against its limit now. Garbage counts until it has been collected.
    pub memory: usize,
}

/// What an old and a new run had under one name, and whether that is a file's result.
pub type Namesakes<'s> = (Value<'s>, Value<'s>, bool);

/// What one stage of a reload has got through.
pub struct Renewal<'s> {
    pub named: Vec<Namesakes<'s>>,
    /// False if the files are waiting, and another stage is to follow.
    pub is_last: bool,
}

impl Lease {
    /// With `is_mod`, saves go by the name.
    pub fn new(cx: &Scope<'_>, name: &str, is_mod: bool) -> Lease {
        let tenants = &mut cx.state().tenants;
        if tenants.latest.len() == tenants.latest.capacity() {
            tenants
                .latest
                .retain(|_, (_, lease)| lease.strong_count() > 0);
        }
        tenants.last_key = tenants.last_key % (u32::MAX - 1) + 1;
        let lease = Lease(
            Arc::new(Identity::new(name, tenants.last_key, is_mod)),
            Arc::default(),
        );
        let load = ModLoad::new(lease.0.clone(), 1);
        let tenant = Rc::new(Tenant {
            identity: lease.0.clone(),
            load: RefCell::new(load.clone()),
            dependencies: RefCell::default(),
            is_unloaded: Cell::new(false),
            is_unsettled: Cell::new(false),
            steps: Cell::default(),
            time: Cell::default(),
            payer: Rc::default(),
        });
        tenants.latest.insert(
            lease.0.key,
            (Edition::new(tenant, load), Arc::downgrade(&lease.1)),
        );
        lease
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Tells debuggers where the mod's files are.
    pub fn set_folder(&self, folder: &std::path::Path) {
        self.0.folder.get_or_init(|| folder.into());
    }

    /// They hold from the next call into the mod.
    pub fn change_limits(&self, change: impl FnOnce(&mut Limits)) {
        change(&mut self.0.limits());
    }

    fn edition(&self, cx: &Scope<'_>) -> Result<Rc<Edition>> {
        let state = cx.state();
        let latest = state
            .tenants
            .latest
            .get(&self.0.key)
            .map(|(edition, _)| edition.clone());
        let own = latest.filter(|edition| Arc::ptr_eq(&edition.tenant.identity, &self.0));
        own.ok_or_else(|| Error::runtime(format!("mod '{}' is not loaded in this VM", self.name())))
    }

    fn set_edition(&self, cx: &Scope<'_>, edition: &Rc<Edition>) {
        edition.tenant.load.replace(edition.load.clone());
        cx.state()
            .tenants
            .latest
            .insert(self.0.key, (edition.clone(), Arc::downgrade(&self.1)));
    }

    pub fn usage(&self, cx: &Scope<'_>) -> Result<Usage> {
        let tenant = &self.edition(cx)?.tenant;
        cx.state().charge_tenant();
        Ok(Usage {
            steps: tenant.steps.get(),
            time: tenant.time.get(),
            memory: tenant.payer.held.get(),
        })
    }

    /// Makes a chunk that has just been loaded, and the functions in it, the mod's.
    pub fn adopt<'s>(&self, cx: &Scope<'s>, chunk: Function<'s>) -> Result<Function<'s>> {
        let edition = self.edition(cx)?;
        if let Some(closure) = chunk.0.within(cx)?.as_closure() {
            closure.proto.edition.get_or_init(|| edition);
        }
        Ok(chunk)
    }

    /// The mods whose functions run at this one's cost when it calls them.
    pub fn set_dependencies(&self, cx: &Scope<'_>, dependencies: &[Lease]) -> Result<()> {
        let mut keys = hashbrown::HashSet::new();
        for other in dependencies {
            keys.insert(other.0.key);
            keys.extend(
                other
                    .edition(cx)?
                    .tenant
                    .dependencies
                    .borrow()
                    .iter()
                    .copied(),
            );
        }
        self.edition(cx)?.tenant.dependencies.replace(keys);
        cx.state().tenants.close_editions();
        Ok(())
    }

    /// Runs `body` as the mod's doing, with no budget but those that it sets itself.
    pub fn enter<R>(&self, cx: &Scope<'_>, body: impl FnOnce() -> Result<R>) -> Result<R> {
        let (tenant, limit) = (
            self.edition(cx)?.tenant.clone(),
            cx.state().budget.call_limit,
        );
        cx.state().cross_from_host(Some(tenant));
        let _crossed = Crossed(cx);
        cx.state().budget.call_limit = limit;
        body()
    }

    /// Whether some of the mod's code is in the middle of a call.
    pub fn is_running(&self, cx: &Scope<'_>) -> bool {
        let mut threads = cx.state().thread.and_resumers();
        threads.any(|thread| {
            let mut closures = thread
                .stack
                .frames()
                .iter()
                .filter_map(|frame| frame.callee().value().as_closure());
            closures.any(|it| {
                it.proto
                    .edition
                    .get()
                    .is_some_and(|it| it.tenant.identity.key == self.0.key)
            })
        })
    }

    /// Runs `body`, which runs the mod's files again, as a new load. If that fails, all that it has
    /// changed is undone. Otherwise the new code takes the place of the old, and if `retires`, what
    /// earlier loads have registered ends.
    pub fn reload<'s>(
        &self,
        cx: &Scope<'s>,
        (number, steps, retires): (u32, u64, bool),
        body: impl FnOnce() -> Result<Renewal<'s>>,
    ) -> Result<()> {
        if cx.state().host.reload.is_some() {
            return Err(cx.error("another reload is under way"));
        }
        make_successors(cx)?;
        let old = self.edition(cx)?;
        let new = Edition::new(old.tenant.clone(), ModLoad::new(self.0.clone(), number));
        let dependencies = old.tenant.dependencies.borrow().clone();
        self.set_edition(cx, &new);
        self.run_stage(cx, (steps, false), body, |has_succeeded| {
            if has_succeeded {
                old.is_superseded.set(true);
                if retires {
                    self.0.retire_below(number);
                }
            } else {
                new.load.fail();
                old.tenant.dependencies.replace(dependencies);
                self.set_edition(cx, &old);
            }
        })
    }

    /// Runs more of the latest reload, whose files have waited. A failure undoes only this stage.
    pub fn continue_reload<'s>(
        &self,
        cx: &Scope<'s>,
        steps: u64,
        body: impl FnOnce() -> Result<Renewal<'s>>,
    ) -> Result<()> {
        if cx.state().host.reload.is_some() {
            return Err(cx.error("another reload is under way"));
        }
        self.run_stage(cx, (steps, true), body, |_| {})
    }

    /// `conclude` is told whether it has succeeded, before anything is retired.
    fn run_stage<'s>(
        &self,
        cx: &Scope<'s>,
        (steps, is_late): (u64, bool),
        body: impl FnOnce() -> Result<Renewal<'s>>,
        conclude: impl FnOnce(bool),
    ) -> Result<()> {
        let (edition, scheduler) = (self.edition(cx)?, cx.scheduler());
        let signals = cx.state().schedule.signals.len();
        let last_turn = scheduler.start_reprieve();
        let outcome = self.enter(cx, || {
            cx.state().start_reload(edition.clone());
            let run = || {
                let Renewal { named, is_last } = cx.with_step_budget(steps, || {
                    body()
                        .and_then(|renewal| super::reload::fill_late_defaults(cx).map(|()| renewal))
                })?;
                let named = named
                    .into_iter()
                    .map(|(old, new, is_module)| Ok((old.within(cx)?, new.within(cx)?, is_module)));
                let named = named.collect::<Result<Vec<_>>>()?;
                cx.state().succeed(&edition, &named, is_late)?;
                edition.tenant.is_unsettled.set(!is_last);
                Ok(())
            };
            // The host's own `Files` may panic.
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
            let has_succeeded = matches!(outcome, Ok(Ok(())));
            if !has_succeeded && !is_late {
                edition.load.fail();
                cx.state().tenants.close_editions();
            }
            // What the closers of its new scripts do is undone with the rest.
            let closed = scheduler.cancel_where(|thread, turn| {
                !has_succeeded
                    && turn > last_turn
                    && thread.made_by().is_some_and(|it| it == edition.load)
            });
            let undone = cx.state().end_reload(has_succeeded);
            Ok(outcome.map(|outcome| undone.and(outcome).and(closed)))
        });
        let has_succeeded = matches!(outcome, Ok(Ok(Ok(()))));
        if !has_succeeded {
            cx.state().schedule.signals.truncate(signals);
        }
        conclude(has_succeeded);
        let cancelled = scheduler.end_reprieve(has_succeeded);
        cx.state().retire_handles();
        let cancelled = cancelled.and(scheduler.cancel_retired());
        outcome?
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            .and(cancelled)
    }

    /// Ends all that the mod has registered. Its functions do nothing from now on.
    pub fn unload(&self, cx: &Scope<'_>) -> Result<()> {
        let tenant = self.edition(cx)?.tenant.clone();
        self.0.retire_below(u32::MAX);
        let cancelled = cx.scheduler().cancel_retired();
        let mut state = cx.state();
        // Its coroutines close their variables while its functions still run.
        state.retire_handles();
        state.retire_coroutines(&tenant);
        tenant.is_unloaded.set(true);
        state.retire_handles();
        state.empty_closures(&tenant);
        state.tenants.latest.remove(&self.0.key);
        cancelled
    }
}

fn make_successors(cx: &Scope<'_>) -> Result<()> {
    if cx.registry().get(cx, SUCCESSORS)?.is_nil() {
        cx.registry()
            .set_field(cx, SUCCESSORS, weak_table(cx, "k")?)?;
    }
    Ok(())
}

/// An empty table with this `__mode`.
pub fn weak_table<'s>(cx: &Scope<'s>, mode: &str) -> Result<Table<'s>> {
    let (table, metatable) = (cx.table()?, cx.table()?);
    metatable.set_field(cx, "__mode", mode)?;
    cx.set_metatable(table.into(), Some(metatable))
        .map(|()| table)
}

impl std::fmt::Debug for Lease {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Lease").field(&self.name()).finish()
    }
}
