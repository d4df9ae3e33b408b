//! Threads: the main one, and coroutines.

use std::cell::{Cell, RefCell};

use super::{Gc, Kind, Object, OutOfMemory, Packed, Pages, Place, Stack};
use crate::api::{HookMask, ThreadStatus};
use crate::foreign::ForeignThread;

#[repr(C)]
pub struct Thread {
    object: Object<Thread>,
    pub status: Cell<ThreadStatus>,
    pub is_main: Cell<bool>,
    /// It has a hook that is to be called.
    pub hooked: Cell<bool>,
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
    pub stack: Stack,
    pub error: Place,
    pub resumer: Cell<Option<Gc<Thread>>>,
    pub hook: RefCell<Option<Box<HookState>>>,
    pub foreign: ForeignThread,
}

pub struct HookState {
    pub function: Packed,
    pub mask: HookMask,
    pub count_left: u32,
    /// The instruction that ran last in the top frame, which tells when a line is new.
    pub last_pc: usize,
    /// The first local and the count of the values that a call or return passes.
    pub transfer: (usize, usize),
}

impl Thread {
    pub fn refresh_hooked(&self) {
        let has_hook = self.hook.borrow().is_some() || self.foreign.hook_is_new.get();
        self.hooked.set(!self.in_hook.get() && has_hook);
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
            object: Object::new(Kind::Thread, self.new_mark),
            status: Cell::new(ThreadStatus::Suspended),
            is_main: Cell::new(false),
            hooked: Cell::new(false),
            in_hook: Cell::new(false),
            dirty: Cell::new(false),
            failed: Cell::new(false),
            host_calls: Cell::new(0),
            protected_calls: Cell::new(0),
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
