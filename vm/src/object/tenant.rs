//! Mods as the VM knows them.
//!
//! A *tenant* is one mod, or one sandbox. Each load of it is an *edition*, which its functions name.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hashbrown::HashSet;

use super::{Payer, Wanted};

/// A limit that the host may have set or lifted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Limit<T> {
    #[default]
    Default,
    Set(Option<T>),
}

/// What a mod may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub call_steps: Limit<u64>,
    pub memory: Limit<usize>,
}

/// The part of a tenant that the host can reach without its VM.
pub struct Identity {
    pub name: Arc<str>,
    /// Tells it from every other in its VM. The game's is 0.
    pub key: u32,
    /// Its name is the same wherever it runs, so saves can go by it.
    pub is_mod: bool,
    /// Where its files are, if they are on disk.
    pub folder: std::sync::OnceLock<std::path::PathBuf>,
    limits: Mutex<Limits>,
    /// Loads with lower numbers are retired.
    first_live: AtomicU32,
}

impl Identity {
    pub fn new(name: &str, key: u32, is_mod: bool) -> Identity {
        Identity {
            name: name.into(),
            key,
            is_mod,
            folder: std::sync::OnceLock::new(),
            limits: Mutex::default(),
            first_live: AtomicU32::new(0),
        }
    }

    pub fn limits(&self) -> MutexGuard<'_, Limits> {
        self.limits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn first_live(&self) -> u32 {
        self.first_live.load(Ordering::Relaxed)
    }

    pub fn retire_below(&self, number: u32) {
        self.first_live.store(number, Ordering::Relaxed);
    }
}

/// One load of one mod: its first, or a reload.
#[derive(Clone)]
pub struct ModLoad(Arc<(Arc<Identity>, u32, AtomicBool)>);

impl ModLoad {
    pub(crate) fn new(identity: Arc<Identity>, number: u32) -> ModLoad {
        ModLoad(Arc::new((identity, number, AtomicBool::new(false))))
    }

    /// The mod's name.
    pub fn name(&self) -> &str {
        &self.0.0.name
    }

    /// 1 for the mod's first load, and one more for each try at a reload.
    pub fn number(&self) -> u32 {
        self.0.1
    }

    /// Whether this load has failed, a reload has retired it, or its mod has been unloaded.
    pub fn is_retired(&self) -> bool {
        self.has_failed() || self.number() < self.0.0.first_live.load(Ordering::Relaxed)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.0.2.load(Ordering::Relaxed)
    }

    pub(crate) fn fail(&self) {
        self.0.2.store(true, Ordering::Relaxed);
    }
}

impl PartialEq for ModLoad {
    fn eq(&self, other: &ModLoad) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for ModLoad {}

impl fmt::Debug for ModLoad {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("ModLoad")
            .field(&self.name())
            .field(&self.number())
            .finish()
    }
}

pub struct Tenant {
    pub identity: Arc<Identity>,
    /// The load that what it makes now belongs to.
    pub load: RefCell<ModLoad>,
    /// The keys of the mods that it depends on, also through others.
    pub dependencies: RefCell<HashSet<u32>>,
    pub is_unloaded: Cell<bool>,
    /// Its latest reload has not run to the end, so its old functions may yet get successors.
    pub is_unsettled: Cell<bool>,
    pub steps: Cell<u64>,
    pub time: Cell<Duration>,
    pub payer: Rc<Payer>,
}

pub struct Edition {
    /// Its functions can be called as any others, since the running mod pays for them. Every call
    /// of a script function tests this.
    pub is_open: Cell<bool>,
    /// A later one has loaded.
    pub is_superseded: Cell<bool>,
    pub tenant: Rc<Tenant>,
    pub load: ModLoad,
}

impl Edition {
    pub fn new(tenant: Rc<Tenant>, load: ModLoad) -> Rc<Edition> {
        Rc::new(Edition {
            is_open: Cell::new(false),
            is_superseded: Cell::new(false),
            tenant,
            load,
        })
    }

    /// Whether its functions do nothing any more.
    pub fn is_void(&self) -> bool {
        self.tenant.is_unloaded.get() || self.load.has_failed()
    }
}

/// A call from which on another mod pays, or the game.
#[derive(Clone)]
pub struct Crossing {
    pub tenant: Option<Rc<Tenant>>,
    /// How many frames the thread has during the call.
    pub depth: usize,
    /// What the caller wants. The frame has [`Wanted::CROSSED`] in its place.
    pub wanted: Wanted,
    /// An error has ended the call, whose variables are being closed.
    pub is_unwound: bool,
}

/// Who pays for a thread: the mod of its last crossing, or else the one that made it.
#[derive(Clone, Default)]
pub struct Tenancy {
    pub maker: Option<(Rc<Tenant>, ModLoad)>,
    pub crossings: Vec<Crossing>,
}

impl Tenancy {
    pub fn tenant(&self) -> Option<&Rc<Tenant>> {
        match self.crossings.last() {
            Some(crossing) => crossing.tenant.as_ref(),
            None => self.maker.as_ref().map(|(tenant, _)| tenant),
        }
    }
}

impl super::Thread {
    pub fn change_tenancy<R>(&self, change: impl FnOnce(&mut Tenancy) -> R) -> R {
        let mut tenancy = self.tenancy.take().unwrap_or_default();
        let result = change(&mut tenancy);
        self.tenant_key
            .set(tenancy.tenant().map_or(0, |tenant| tenant.identity.key));
        self.tenancy.set(Some(tenancy));
        result
    }

    /// `None` if no mod has had anything to do with it.
    pub fn read_tenancy<R>(&self, read: impl FnOnce(&Tenancy) -> Option<R>) -> Option<R> {
        let tenancy = self.tenancy.take()?;
        let result = read(&tenancy);
        self.tenancy.set(Some(tenancy));
        result
    }

    pub fn made_by(&self) -> Option<ModLoad> {
        self.read_tenancy(|tenancy| Some(tenancy.maker.as_ref()?.1.clone()))
    }

    pub fn is_retired(&self) -> bool {
        self.read_tenancy(|tenancy| Some(tenancy.maker.as_ref()?.1.is_retired())) == Some(true)
    }
}
