//! Which mod is running, and the handing over of the budget, the figures and the memory to another.

use std::rc::Rc;
use std::sync::Weak;

use hashbrown::HashMap;
use perilune_bytecode::clock::Instant;

use super::{SLICE, State};
use crate::object::{Edition, Limit, ModLoad, Tenant};

/// What a call into a mod may take unless the host says otherwise.
const DEFAULT_CALL_STEPS: u64 = 100_000_000;
/// The key while the game runs inside a call into a mod. No thread has it, so every switch is looked at.
const GAME_INSIDE: u32 = u32::MAX;

#[derive(Default)]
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

impl Tenants {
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
        let mut threads = std::iter::successors(Some(self.thread), |thread| thread.resumer.get());
        threads.any(|thread| {
            let found = thread.read_tenancy(|tenancy| {
                let mut crossings = tenancy.crossings.iter();
                Some(tenancy.maker.is_some() || crossings.any(|crossing| crossing.tenant.is_some()))
            });
            found == Some(true)
        })
    }
}
