//! Calls into mods.
//!
//! A mod pays for its own code, and for what it asks of the game and of its dependencies. A call of
//! any other mod's function *crosses* to that mod until it returns. The handlers start no function
//! whose edition is not open, so all such calls come here, and [`Wanted::CROSSED`] brings their
//! returns here too.

use std::rc::Rc;

use crate::error::Result;
use crate::object::{
    Closure, Crossing, Edition, Flow, FlowKind, FrameKind, Gc, Native, Packed, Tenant, Thread,
    ThreadStatus, Wanted,
};
use crate::state::{Next, State};

/// The registry's name for a table with weak keys, of the functions that reloads have replaced.
pub const SUCCESSORS: &[u8] = b"_SUCCESSORS";

/// Takes the place of a function that is not to run any more.
pub static RETIRED: Native = Native::new("retired", |_| Ok(Flow(FlowKind::Return)));

impl State {
    /// The function that a reload has put in the place of this one.
    pub fn successor(&self, closure: Gc<Closure>) -> Option<Gc<Closure>> {
        closure
            .proto
            .edition
            .get()
            .filter(|edition| edition.is_superseded.get())?;
        let successors = self.heap.get_text(self.registry, SUCCESSORS).as_table()?;
        self.heap.get(successors, closure.into()).as_closure()
    }

    /// Calls a script function whose edition is not open.
    #[cold]
    #[inline(never)]
    pub(super) fn enter_closed(
        &mut self,
        closure: Gc<Closure>,
        func: usize,
        mut wanted: Wanted,
        kind: FrameKind,
    ) -> Result<Next> {
        let closure = self.successor(closure).unwrap_or(closure);
        self.thread.stack.set(func, closure.into());
        match closure.proto.edition.get() {
            Some(edition) if edition.is_void() => {
                self.thread.stack.set(func, Packed::native(&RETIRED));
                return Ok(Next::call(func, wanted));
            }
            Some(edition) => {
                if !self.pays_for(&edition.tenant) {
                    wanted = self.cross(edition.tenant.clone(), wanted);
                }
                self.open(edition);
            }
            None => {}
        }
        self.enter_open(closure, func, wanted, kind)
    }

    /// Has a library function that a mod has bound to its arguments, such as the iterator of
    /// `string.gmatch`, run as that mod's. Gives what its frame wants.
    #[cold]
    pub(super) fn cross_to_key(&mut self, key: u32, wanted: Wanted) -> Wanted {
        match self
            .tenants
            .latest
            .get(&key)
            .filter(|_| self.tenants.running.is_none())
        {
            Some((edition, _)) => self.cross(edition.tenant.clone(), wanted),
            None => wanted,
        }
    }

    fn pays_for(&self, tenant: &Tenant) -> bool {
        let key = tenant.identity.key;
        let running = self.tenants.running.as_ref();
        running.is_some_and(|it| it.identity.key == key || it.dependencies.borrow().contains(&key))
    }

    /// A superseded edition stays closed, so that its functions find their successors.
    fn open(&mut self, edition: &Rc<Edition>) {
        if !edition.is_superseded.get() && !edition.is_open.replace(true) {
            self.tenants.open.push(edition.clone());
        }
    }

    /// Crosses for the frame that is about to be pushed, and gives what that wants.
    fn cross(&mut self, tenant: Rc<Tenant>, wanted: Wanted) -> Wanted {
        let (depth, tenant) = (self.thread.stack.frames().len() + 1, Some(tenant));
        self.thread
            .change_tenancy(|tenancy| match tenancy.crossings.last_mut() {
                // A tail call takes over the crossing with the frame.
                Some(last) if wanted == Wanted::CROSSED => last.tenant = tenant,
                _ => tenancy.crossings.push(Crossing {
                    tenant,
                    depth,
                    wanted,
                    is_unwound: false,
                }),
            });
        self.follow_tenant();
        Wanted::CROSSED
    }

    /// Ends the last crossing, and gives what its caller wants.
    #[cold]
    pub fn cross_back(&mut self) -> Wanted {
        let Some(crossing) = self
            .thread
            .change_tenancy(|tenancy| tenancy.crossings.pop())
        else {
            unreachable!("a crossed frame has its crossing")
        };
        self.follow_tenant();
        crossing.wanted
    }

    /// Has a mod, or the game, pay for what Rust code does until [`State::cross_back`].
    pub fn cross_from_host(&mut self, tenant: Option<Rc<Tenant>>) {
        let crossing = Crossing {
            tenant,
            depth: self.thread.stack.frames().len(),
            wanted: Wanted::NATIVE,
            is_unwound: false,
        };
        self.thread
            .change_tenancy(|tenancy| tenancy.crossings.push(crossing));
        self.follow_tenant();
    }

    /// An error is about to leave the thread `depth` frames. The crossings above go on for now, or
    /// each variable that is still to be closed would get a budget of its own.
    pub(super) fn unwind_crossings(&mut self, depth: usize) {
        if self.thread.tenant_key.get() != 0 {
            self.thread.change_tenancy(|tenancy| {
                for crossing in tenancy
                    .crossings
                    .iter_mut()
                    .rev()
                    .take_while(|it| it.depth > depth)
                {
                    (crossing.depth, crossing.is_unwound) = (depth, true);
                }
            });
        }
    }

    /// The top frame has caught an error, and closed the variables that this left.
    pub(super) fn end_unwound_crossings(&mut self) {
        if self.thread.tenant_key.get() != 0 {
            let depth = self.thread.stack.frames().len();
            self.thread.change_tenancy(|tenancy| {
                while tenancy
                    .crossings
                    .pop_if(|last| last.is_unwound && last.depth >= depth)
                    .is_some()
                {}
            });
            self.follow_tenant();
        }
    }

    /// Runs a finalizer at the cost of the mod whose it is, and of no other that happens to be running.
    pub(super) fn run_finalizer(&mut self, finalizer: Packed, object: Packed) -> Result<()> {
        let run = |state: &mut State| {
            state.call_from_host(FrameKind::Finalizer, finalizer, &[object], |_| ())
        };
        let edition = finalizer
            .as_closure()
            .and_then(|closure| closure.proto.edition.get().cloned());
        let running = self.tenants.running.clone();
        let Some(running) =
            running.filter(|it| edition.is_none_or(|edition| !Rc::ptr_eq(&edition.tenant, it)))
        else {
            return run(self);
        };
        let (limit, outer) = (self.budget.call_limit, self.tenants.outer_limit.take());
        self.budget.call_limit = self.tenants.finalizers_end;
        self.budget.end_slice();
        self.cross_from_host(None);
        let (start, own_steps) = (self.budget.now(), running.steps.get());
        let outcome = run(self);
        self.tenants.outer_limit = outer;
        self.cross_back();
        let spent = (self.budget.now() - start).saturating_sub(running.steps.get() - own_steps);
        self.tenants.refund += spent;
        self.budget.call_limit = limit.saturating_add(spent);
        self.budget.end_slice();
        outcome
    }

    /// Makes a new thread the running mod's, or else that of the mod whose function it is to run.
    pub fn note_maker(&self, thread: Gc<Thread>, body: Packed) {
        let of_body = || Some(body.as_closure()?.proto.edition.get()?.tenant.clone());
        if let Some(tenant) = self.tenants.running.clone().or_else(of_body) {
            let load = tenant.load.borrow().clone();
            thread.change_tenancy(|tenancy| tenancy.maker = Some((tenant, load)));
        }
    }

    /// Whether a thread is to end where it would go on. Only its own mod may still resume one that is retired.
    #[inline(always)]
    pub fn must_end(&self, thread: Gc<Thread>) -> bool {
        thread.tenant_key.get() != self.thread.tenant_key.get() && is_retired(thread)
    }

    /// Closes a suspended thread's variables. It returns nothing when it is next resumed, as every
    /// scheduler expects that a coroutine may.
    #[cold]
    pub fn retire_thread(&mut self, thread: Gc<Thread>) {
        if thread.status.get() != ThreadStatus::Suspended {
            return;
        }
        // Its code has had its day, so what that raises is no error of whoever is running now.
        let roots = self.host.roots.len();
        self.host.roots.push(thread.into());
        let failure = match self.close_thread(thread) {
            Ok(thrown) => thrown.map(|value| self.throw(value)),
            Err(error) => Some(error),
        };
        if let Some(error) = failure {
            self.warn(&[b"error in __close (", error.message(), b")"]);
        }
        self.host.roots.truncate(roots);
        self.heap.before_change(thread);
        thread.tenancy.set(None);
        thread.tenant_key.set(0);
        thread.stack.set(0, Packed::native(&RETIRED));
        thread.stack.top.set(1);
        thread.status.set(ThreadStatus::Suspended);
    }
}

#[cold]
#[inline(never)]
fn is_retired(thread: Gc<Thread>) -> bool {
    thread.is_retired()
}
