//! The host's side of waiting: who runs the current task, and what reaches the VM from outside.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};

use super::{AsyncScope, Patron};
use crate::error::Error;
use crate::object::Handle;

/// Who is to run the current task again once it waits.
pub enum Runner {
    /// The host, when this is woken if not before.
    Host(Waker),
    /// The scheduler, which knows it by this index.
    Scheduler(u32),
}

/// What wakers and dropped tasks leave for the VM, from any thread.
#[derive(Default)]
pub struct Mailbox {
    has_dropped: AtomicBool,
    /// The innermost threads of tasks that were dropped while they waited.
    dropped: Mutex<Vec<Handle>>,
    woken: Mutex<Vec<u32>>,
}

/// No code that holds one of these locks can leave its contents half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Mailbox {
    pub fn post_dropped(&self, innermost: Handle) {
        lock(&self.dropped).push(innermost);
        self.has_dropped.store(true, Ordering::Release);
    }

    #[inline(always)]
    pub fn has_dropped(&self) -> bool {
        self.has_dropped.load(Ordering::Relaxed)
    }

    pub fn take_dropped(&self) -> Vec<Handle> {
        self.has_dropped.swap(false, Ordering::Acquire);
        std::mem::take(&mut lock(&self.dropped))
    }

    pub fn take_woken(&self) -> Vec<u32> {
        std::mem::take(&mut lock(&self.woken))
    }
}

struct ScriptWaker {
    mailbox: Arc<Mailbox>,
    script: u32,
    has_fired: AtomicBool,
}

impl Wake for ScriptWaker {
    fn wake(self: Arc<Self>) {
        // The next poll brings a new waker.
        if !self.has_fired.swap(true, Ordering::Relaxed) {
            lock(&self.mailbox.woken).push(self.script);
        }
    }
}

/// A script of the scheduler's that has ended with an error.
#[derive(Debug)]
#[non_exhaustive]
pub struct ScriptError {
    /// The error, with its traceback.
    pub error: Error,
    /// The thread that [`Scheduler::spawn`](crate::Scheduler::spawn) gave.
    pub script: Handle,
    /// The owner that it ran for, or nil.
    pub owner: Handle,
}

/// No script that was there before a reload ends during it, since that could not be undone.
pub struct Reprieve {
    /// The last turn of those scripts.
    pub turn: u64,
    /// The ones that end if the reload succeeds.
    pub cancelled: Vec<u32>,
}

pub struct Waits {
    pub runner: Option<Runner>,
    /// Its owner is rooted by whoever set it.
    pub patron: Patron,
    pub mailbox: Arc<Mailbox>,
    /// The host's tasks that wait for the scheduler's next update.
    pub sleepers: Vec<Waker>,
    /// A future has the VM to itself, so nobody can update the scheduler.
    pub is_monopolised: bool,
    pub is_updating: bool,
    pub reprieve: Option<Reprieve>,
    pub frame_budget: u64,
    pub errors: Vec<ScriptError>,
    /// Made when the host first asks for it.
    pub async_scope: Option<AsyncScope>,
}

impl Default for Waits {
    fn default() -> Waits {
        Waits {
            runner: None,
            patron: Patron::NONE,
            mailbox: Arc::default(),
            sleepers: Vec::new(),
            is_monopolised: false,
            is_updating: false,
            reprieve: None,
            frame_budget: u64::MAX,
            errors: Vec::new(),
            async_scope: None,
        }
    }
}

impl Waits {
    /// What gets the current task run again.
    pub fn waker(&self) -> Waker {
        match self.runner {
            Some(Runner::Host(ref waker)) => waker.clone(),
            Some(Runner::Scheduler(script)) => Waker::from(Arc::new(ScriptWaker {
                mailbox: self.mailbox.clone(),
                script,
                has_fired: AtomicBool::new(false),
            })),
            None => Waker::noop().clone(),
        }
    }
}
