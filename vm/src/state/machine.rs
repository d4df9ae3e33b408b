//! The part of a VM that scripts can observe.

use super::{Budget, Schedule};
use crate::collector::Collector;
use crate::error::Error;
use crate::heap::Heap;
use crate::object::{
    Allocator, ClassId, Gc, LayoutId, Native, OutOfMemory, Packed, Str, TYPE_COUNT, Table, Thread,
    ThreadStatus,
};

/// The library functions that the VM itself hands out.
#[derive(Clone, Copy)]
pub struct Builtins {
    pub next: &'static Native,
    /// The iterator that `ipairs` returns.
    pub ipairs_step: &'static Native,
    /// The `__call` of every record.
    pub construct: &'static Native,
    /// The metamethods of a record's stand-in.
    pub undeclared: &'static Native,
}

/// All that a snapshot taken between calls has to hold. The fields that handlers use come first.
#[repr(C)]
pub struct Machine {
    /// The running thread.
    pub thread: Gc<Thread>,
    pub budget: Budget,
    pub heap: Heap,
    pub collector: Collector,
    pub builtins: Builtins,
    /// How many coroutines are running or waiting for one that they resumed.
    pub resume_depth: usize,
    pub tenants: super::Tenants,
    pub main_thread: Gc<Thread>,
    pub globals: Gc<Table>,
    pub registry: Gc<Table>,
    /// The records that the host has prescribed, by name.
    pub prescribed: Gc<Table>,
    /// The metatables of the types whose values share one.
    pub type_classes: [ClassId; TYPE_COUNT],
    pub type_names: Vec<Gc<Str>>,
    pub status_names: Vec<Gc<Str>>,
    /// Made in advance, since it is needed when nothing can be made.
    pub memory_message: Gc<Str>,
    pub schedule: Schedule,
}

impl Machine {
    #[inline(always)]
    pub fn new(allocator: Allocator, builtins: Builtins) -> Result<Machine, OutOfMemory> {
        let mut heap = Heap::new(allocator)?;
        let main_thread = heap.new_thread()?;
        main_thread.status.set(ThreadStatus::Running);
        main_thread.is_main.set(true);
        // With a private layout, a new global does not invalidate the caches of the others.
        let globals_layout = heap.layouts.private(64, heap.pages.new_mark)?;
        Ok(Machine {
            thread: main_thread,
            budget: Budget::new(),
            collector: Collector::new(heap.allocator()),
            builtins,
            resume_depth: 0,
            tenants: super::Tenants::default(),
            main_thread,
            globals: heap.new_table(globals_layout, 64, 0)?,
            registry: heap.new_table(LayoutId::EMPTY, 0, 0)?,
            prescribed: heap.new_table(LayoutId::EMPTY, 0, 0)?,
            type_classes: [ClassId::NONE; TYPE_COUNT],
            type_names: heap.intern_all(&Packed::type_names())?,
            status_names: heap.intern_all(&ThreadStatus::NAMES)?,
            memory_message: heap.intern(Error::memory().message())?,
            schedule: Schedule::new(heap.allocator()),
            heap,
        })
    }

    /// The barrier for a thread whose stack is about to change.
    #[inline(always)]
    pub fn touch(&mut self, thread: Gc<Thread>) {
        self.heap.before_change(thread);
        self.heap.marker.touch(thread);
    }
}
