//! Which mod is running, and the handing over of the budget, the figures and the memory to another.

use std::rc::Rc;
use std::sync::Weak;

use hashbrown::{HashMap, HashSet};
use perilune_bytecode::clock::Instant;

use super::{SLICE, State};
use crate::object::{Belongings, Edition, Limit, ModLoad, Tenant};

/// What a call into a mod may take unless the host says otherwise.
const DEFAULT_CALL_STEPS: u64 = 100_000_000;
/// The key while the game runs inside a call into a mod. No thread has it, so every switch is looked at.
const GAME_INSIDE: u32 = u32::MAX;

#[derive(Clone, Default)]
pub struct Tenants {
    /// That of the running mod, or 0.
    pub key: u32,
    pub running: Option<Rc<Tenant>>,
    /// The editions that are open.
    pub open: Vec<Rc<Edition>>,
    /// During a call from the game into a mod, the limit that the budget had before.
    pub outer_limit: Option<u64>,
    /// The step and the time up to which the running mod has been charged.
    since: (u64, Option<Instant>),
    /// By key, each mod's latest edition, and whether the host still knows the mod.
    pub latest: HashMap<u32, (Rc<Edition>, Weak<()>)>,
    pub last_key: u32,
    /// The steps that others' finalizers have taken in this turn, while a mod was running.
    pub refund: u64,
    /// The last step that this turn of the finalizers allows.
    pub finalizers_end: u64,
}

/// What can change in a tenant, apart from its memory and its time.
struct TenantState {
    tenant: Rc<Tenant>,
    load: ModLoad,
    dependencies: HashSet<u32>,
    is_unloaded: bool,
    is_unsettled: bool,
    steps: u64,
    first_live: u32,
}

/// The tenants of one time, and the editions with whether each was superseded.
#[derive(Default)]
pub struct TenantStates {
    tenants: HashMap<*const Tenant, TenantState>,
    editions: HashMap<*const Edition, (Rc<Edition>, bool)>,
}

impl TenantStates {
    fn add_tenant(&mut self, tenant: &Rc<Tenant>) {
        self.tenants
            .entry(Rc::as_ptr(tenant))
            .or_insert_with(|| TenantState {
                tenant: tenant.clone(),
                load: tenant.load.borrow().clone(),
                dependencies: tenant.dependencies.borrow().clone(),
                is_unloaded: tenant.is_unloaded.get(),
                is_unsettled: tenant.is_unsettled.get(),
                steps: tenant.steps.get(),
                first_live: tenant.identity.first_live(),
            });
    }

    fn add_edition(&mut self, edition: &Rc<Edition>) {
        if !self.editions.contains_key(&Rc::as_ptr(edition)) {
            self.editions.insert(
                Rc::as_ptr(edition),
                (edition.clone(), edition.is_superseded.get()),
            );
            self.add_tenant(&edition.tenant);
        }
    }

    pub fn restore(&self) {
        for (edition, is_superseded) in self.editions.values() {
            edition.is_superseded.set(*is_superseded);
        }
        for state in self.tenants.values() {
            let tenant = &state.tenant;
            tenant.load.replace(state.load.clone());
            tenant
                .dependencies
                .borrow_mut()
                .clone_from(&state.dependencies);
            tenant.is_unloaded.set(state.is_unloaded);
            tenant.is_unsettled.set(state.is_unsettled);
            tenant.steps.set(state.steps);
            tenant.identity.retire_below(state.first_live);
        }
    }
}

impl Tenants {
    /// The states of all that this or an object refers to.
    pub fn save<'b>(&self, belongings: impl Iterator<Item = &'b Belongings>) -> TenantStates {
        let mut states = TenantStates::default();
        self.latest
            .values()
            .for_each(|(edition, _)| states.add_edition(edition));
        for it in belongings {
            match it {
                Belongings::Code(_, Some(edition)) => states.add_edition(edition),
                Belongings::Thread(_, Some(tenancy), _) => {
                    let crossed = tenancy
                        .crossings
                        .iter()
                        .filter_map(|crossing| crossing.tenant.as_ref());
                    crossed
                        .chain(tenancy.maker.as_ref().map(|(tenant, _)| tenant))
                        .for_each(|tenant| states.add_tenant(tenant));
                }
                _ => {}
            }
        }
        states
    }

    pub fn close_editions(&mut self) {
        self.open
            .drain(..)
            .for_each(|edition| edition.is_open.set(false));
    }

    pub fn calling(&self) -> Option<ModLoad> {
        Some(self.running.as_ref()?.load.borrow().clone())
    }
}

impl State {
    /// Brings the running mod's figures up to date.
    pub fn charge_tenant(&mut self) {
        let now = (self.budget.now(), Some(Instant::now()));
        let (steps, time) = std::mem::replace(&mut self.tenants.since, now);
        if let Some(tenant) = &self.tenants.running {
            tenant
                .steps
                .update(|total| total + now.0.saturating_sub(steps));
            let passed = now.1.zip(time).map(|(now, time)| now - time);
            tenant
                .time
                .update(|total| total + passed.unwrap_or_default());
        }
    }

    /// Hands over to whoever pays for the running thread.
    #[cold]
    #[inline(never)]
    pub fn follow_tenant(&mut self) {
        let tenant = self
            .thread
            .read_tenancy(|tenancy| tenancy.tenant().cloned());
        if tenant.as_ref().map(Rc::as_ptr) != self.tenants.running.as_ref().map(Rc::as_ptr) {
            self.charge_tenant();
            self.tenants.close_editions();
            self.heap
                .pages
                .set_payer(tenant.as_ref().map(|tenant| &tenant.payer));
            self.host.handles.keeper = tenant.clone();
        }
        self.tenants.key = match &tenant {
            Some(tenant) => {
                let limits = *tenant.identity.limits();
                tenant.payer.limit.set(limits.memory);
                self.start_visit(limits.call_steps);
                tenant.identity.key
            }
            None if self.is_inside_mod() => GAME_INSIDE,
            None => {
                if let Some(outer) = self.tenants.outer_limit.take() {
                    self.budget.widen(outer);
                }
                0
            }
        };
        self.tenants.running = tenant;
    }

    /// Starts a budget, unless this is inside another call into a mod.
    fn start_visit(&mut self, steps: Limit<u64>) {
        if self.tenants.outer_limit.is_some() {
            return;
        }
        let outer = self.budget.call_limit;
        self.tenants.outer_limit = Some(outer);
        let steps = match steps {
            Limit::Default => (outer == u64::MAX).then_some(DEFAULT_CALL_STEPS),
            Limit::Set(steps) => steps,
        };
        if let Some(steps) = steps {
            self.budget.call_limit = outer.min(self.budget.after(steps));
            if steps < SLICE {
                self.budget.end_slice();
            }
        }
    }

    fn is_inside_mod(&self) -> bool {
        let mut threads = self.thread.and_resumers();
        threads.any(|thread| {
            let found = thread.read_tenancy(|tenancy| {
                let mut crossings = tenancy.crossings.iter();
                Some(tenancy.maker.is_some() || crossings.any(|crossing| crossing.tenant.is_some()))
            });
            found == Some(true)
        })
    }
}
