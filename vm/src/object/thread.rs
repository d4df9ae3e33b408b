//! Threads: the main one, and coroutines.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr::NonNull;

use super::{Gc, Kind, Object, Packed, Pages, Place, Stack};
use crate::object::OutOfMemory;
use crate::state::State;

#[repr(C)]
pub struct Thread {
    object: Object<Thread>,
    pub status: Cell<ThreadStatus>,
    pub is_main: Cell<bool>,
    /// It has a hook that is to see its next instruction.
    pub hooked: Cell<bool>,
    /// Instead it runs in the handlers, until its count hook is due by the steps that it takes.
    pub is_paced: Cell<bool>,
    /// It is running its hook or a finalizer, which no hook sees.
    pub in_hook: Cell<bool>,
    /// It ran since the collector last scanned it, and is listed to be scanned again.
    pub dirty: Cell<bool>,
    /// It died of `error`, and has not been closed since.
    pub failed: Cell<bool>,
    /// How many calls from native code are under way; a yield cannot cross one.
    pub host_calls: Cell<u16>,
    /// How many calls of `pcall` and `xpcall` are under way.
    pub protected_calls: Cell<u16>,
    /// One more than its index among the scheduler's scripts, or 0.
    pub script: Cell<u32>,
    /// The instruction that its hook saw last in the top frame, which tells when a line is new.
    pub last_pc: Cell<u32>,
    /// The key of the mod that its tenancy has pay, or 0.
    pub tenant_key: Cell<u32>,
    pub stack: Stack,
    pub error: Place,
    pub resumer: Cell<Option<Gc<Thread>>>,
    pub hook: RefCell<Option<Box<HookState>>>,
    pub tenancy: Cell<Option<Box<super::Tenancy>>>,
    pub foreign: ForeignThread,
}

#[derive(Clone)]
pub struct HookState {
    pub function: Packed,
    pub mask: HookMask,
    pub count_left: u32,

    /// The first local and the count of the values that a call or return passes.
    pub transfer: (usize, usize),
}

impl Thread {
    pub fn refresh_hooked(&self) {
        let has_hook = self.hook.borrow().is_some() || self.foreign.hook_is_new.get();
        self.hooked.set(!self.in_hook.get() && has_hook);
        self.is_paced.set(false);
    }
}

impl Pages {
    pub fn new_thread(&mut self) -> Result<Gc<Thread>, OutOfMemory> {
        let stack = Stack::new(&self.allocator)?;
        let Some(cell) = self.pop(Kind::Thread, size_of::<Thread>()) else {
            // SAFETY: the stack is not used again.
            unsafe { stack.release(&self.allocator) };
            return Err(OutOfMemory);
        };
        let thread = Thread {
            object: Object::new(Kind::Thread, self.birth_mark),
            status: Cell::new(ThreadStatus::Suspended),
            is_main: Cell::new(false),
            hooked: Cell::new(false),
            is_paced: Cell::new(false),
            last_pc: Cell::new(u32::MAX),
            in_hook: Cell::new(false),
            dirty: Cell::new(false),
            failed: Cell::new(false),
            host_calls: Cell::new(0),
            protected_calls: Cell::new(0),
            script: Cell::new(0),
            tenant_key: Cell::new(0),
            tenancy: Cell::new(None),
            stack,
            error: Place::new(Packed::NIL),
            resumer: Cell::new(None),
            hook: RefCell::new(None),
            foreign: ForeignThread::default(),
        };
        // SAFETY: the cell is fresh and large enough.
        Ok(unsafe { Gc::initialise(cell, thread) })
    }
}

/// What `coroutine.status` reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadStatus {
    /// It is the current thread.
    Running,
    /// It has yielded, or has not started.
    Suspended,
    /// It is waiting for a coroutine that it resumed.
    Normal,
    /// It has returned, failed or been closed.
    Dead,
}

impl ThreadStatus {
    pub(crate) const NAMES: [&str; 4] = ["running", "suspended", "normal", "dead"];

    /// The word that scripts see.
    pub fn name(self) -> &'static str {
        ThreadStatus::NAMES[self as usize]
    }
}

/// The events that a hook is called for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HookMask {
    /// As a function is entered.
    pub call: bool,
    /// As one returns.
    pub ret: bool,
    /// Before each new line, and each pass of a loop.
    pub line: bool,
    /// After this many stored instructions, unless zero. From 100 up, and with no other event, that
    /// is estimated from the steps.
    pub count: u32,
}

pub trait ForeignWaits: Any {
    fn duplicate(&self) -> Box<dyn ForeignWaits>;
}

/// The C API's part of a thread. A `lua_State *` points at `state`, just after the host's word.
#[derive(Default)]
#[repr(C)]
pub struct ForeignThread {
    pub extra: Cell<usize>,
    /// Set once foreign code has seen the thread.
    pub state: Cell<Option<NonNull<State>>>,
    /// An address on the native stack of its innermost foreign code, or null.
    pub landing: Cell<*mut c_void>,
    /// How its foreign frames go on after a yield.
    pub waits: Cell<Option<Box<dyn ForeignWaits>>>,
    /// A hook is set by storing these four alone, so a signal handler can do it.
    pub hook: Cell<usize>,
    pub hook_count: Cell<u32>,
    pub hook_events: Cell<u8>,
    pub hook_is_new: Cell<bool>,
    /// Its hook has asked it to yield.
    pub hook_yields: Cell<bool>,
    /// How many of its calls from native code a yield may cut short.
    pub yieldable_calls: Cell<u8>,
    /// One more than the entry of the last strand that was parked at it, or 0.
    pub parked: Cell<u32>,
}

impl ForeignThread {
    pub const CALL_EVENTS: u8 = 1;
    pub const RETURN_EVENTS: u8 = 2;
    pub const LINE_EVENTS: u8 = 4;
    pub const COUNT_EVENTS: u8 = 8;

    pub fn hook_mask(&self) -> HookMask {
        let wants = |events| self.hook_events.get() & events != 0;
        HookMask {
            call: wants(Self::CALL_EVENTS),
            ret: wants(Self::RETURN_EVENTS),
            line: wants(Self::LINE_EVENTS),
            count: self.hook_count.get() * u32::from(wants(Self::COUNT_EVENTS)),
        }
    }
}

impl Thread {
    /// How far into a thread a `lua_State *` points.
    pub const FOREIGN_OFFSET: usize =
        offset_of!(Thread, foreign) + offset_of!(ForeignThread, state);

    #[inline]
    pub fn is_yieldable(&self) -> bool {
        (!self.is_main.get() || self.resumer.get().is_some())
            && self.host_calls.get() == self.foreign.yieldable_calls.get().into()
    }

    /// Whether the host's call is at its bottom, as in the main thread and the thread of a task.
    pub fn is_outermost(&self) -> bool {
        let first = self.stack.frames().get(1);
        self.is_main.get() || first.is_some_and(|frame| frame.kind() == super::FrameKind::Traced)
    }

    /// A thread with no call under way can be resumed if it holds something to call.
    pub fn refresh_status(&self) {
        let is_idle = self.stack.frames().len() == 1 && !self.failed.get();
        match (self.status.get(), self.stack.top.get()) {
            (ThreadStatus::Dead, 1..) if is_idle => self.status.set(ThreadStatus::Suspended),
            (ThreadStatus::Suspended, 0) if is_idle => self.status.set(ThreadStatus::Dead),
            _ => {}
        }
    }
}

impl Thread {
    /// This allocates nothing and borrows nothing, so a signal handler may call it.
    pub fn set_foreign_hook(&self, hook: usize, events: u8, count: u32) {
        self.foreign.hook.set(hook);
        self.foreign.hook_events.set(events);
        self.foreign.hook_count.set(count);
        self.foreign.hook_is_new.set(true);
        self.hooked.set(!self.in_hook.get());
    }

    pub fn replace_hook(&self, hook: Option<(Packed, HookMask)>) {
        let old = self.hook.take();
        let transfer = old.map_or((0, 0), |it| it.transfer);
        self.hook.replace(hook.map(|(function, mask)| {
            Box::new(HookState {
                function,
                mask,
                count_left: mask.count,
                transfer,
            })
        }));
        self.refresh_hooked();
    }
}
impl Thread {
    /// Whether another `pcall` may start.
    #[inline(always)]
    pub fn can_protect(&self) -> bool {
        self.protected_calls.get() < MAX_PROTECTED_CALLS
    }
}

/// How deep `pcall` and `xpcall` may nest in one thread. An error that each level throws again grows
/// by a position each time, so unwinding takes the square of the depth.
pub const MAX_PROTECTED_CALLS: u16 = 1000;

impl Gc<Thread> {
    /// This thread, and then those that resumed it, the outermost last.
    pub fn and_resumers(self) -> impl Iterator<Item = Gc<Thread>> + Clone {
        std::iter::successors(Some(self), |thread| thread.resumer.get())
    }
}
