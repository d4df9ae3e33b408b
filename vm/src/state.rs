//! Everything that one VM owns.

use crate::api::{Compiler, Dispatch, Handles, HostTypes, ThreadStatus};
use crate::collector::Collector;
use crate::dispatch::Form;
use crate::error::{Error, Result};
use crate::exec::{Budget, Next, Reload};
use crate::foreign::Foreign;
use crate::heap::Heap;
use crate::link::Trust;
use crate::profile::Profiler;
use crate::raw::{Allocator, Gc, OutOfMemory, Packed, Str, TYPE_COUNT, Table, Thread};
use crate::table::{ClassId, Event, LayoutId};

pub type WarningHandler = Box<dyn FnMut(&[u8]) + Send>;

/// The fields that handlers use come first, where their offsets are short.
#[repr(C)]
pub struct State {
    /// The running thread.
    pub thread: Gc<Thread>,
    pub budget: Budget,
    pub heap: Heap,
    pub collector: Collector,
    /// Why the handlers returned to the run loop.
    pub exit: Result<Next>,
    pub dispatch: Dispatch,
    /// Values that Rust code holds, innermost last.
    pub roots: Vec<Packed>,
    pub(crate) handles: Handles,
    /// How many calls from Rust are under way, on all threads.
    pub host_depth: usize,
    pub running_handlers: usize,
    /// How many coroutines are running or waiting for one that they resumed.
    pub resume_depth: usize,
    pub main_thread: Gc<Thread>,
    pub globals: Gc<Table>,
    pub registry: Gc<Table>,
    /// The records that the host has prescribed, by name.
    pub prescribed: Gc<Table>,
    /// The metatables of the types whose values share one.
    pub type_classes: [ClassId; TYPE_COUNT],
    pub(crate) host_types: HostTypes,
    pub type_names: Vec<Gc<Str>>,
    pub status_names: Vec<Gc<Str>>,
    /// Made in advance, since it is needed when nothing can be made.
    pub memory_message: Gc<Str>,
    /// Buffers that natives have finished with.
    pub spare_buffers: Vec<Vec<u8>>,
    pub trust: Trust,
    pub reload: Option<Box<Reload>>,
    pub compiler: Option<Compiler>,
    pub warning_handler: Option<WarningHandler>,
    pub profiler: Option<Box<Profiler>>,
    pub profiles_started: u32,
    /// The last operation that a handler of the portable loop handed its instruction to.
    pub diverted_to: Option<&'static Form>,
    /// Dropped after the heap, whose objects may need what it owns.
    pub foreign: Foreign,
}

impl State {
    pub fn new(dispatch: Dispatch, allocator: Allocator) -> Result<Box<State>, OutOfMemory> {
        let mut heap = Heap::new(allocator)?;
        let main_thread = heap.new_thread()?;
        main_thread.status.set(ThreadStatus::Running);
        main_thread.is_main.set(true);
        // With a private layout, a new global does not invalidate the caches of the others.
        let globals_layout = heap.layouts.private(64, heap.pages.new_mark)?;
        let type_names = heap.intern_all(&Packed::type_names())?;
        let status_names = heap.intern_all(&ThreadStatus::NAMES)?;
        Ok(Box::new(State {
            thread: main_thread,
            budget: Budget::new(),
            collector: Collector::new(heap.allocator()),
            exit: Ok(Next::Script),
            dispatch,
            roots: Vec::new(),
            handles: Handles::default(),
            host_depth: 0,
            running_handlers: 0,
            resume_depth: 0,
            main_thread,
            globals: heap.new_table(globals_layout, 64, 0)?,
            registry: heap.new_table(LayoutId::EMPTY, 0, 0)?,
            prescribed: heap.new_table(LayoutId::EMPTY, 0, 0)?,
            type_classes: [ClassId::NONE; TYPE_COUNT],
            host_types: HostTypes::default(),
            type_names,
            status_names,
            memory_message: heap.intern(Error::memory().message())?,
            spare_buffers: Vec::new(),
            trust: Trust::default(),
            reload: None,
            compiler: None,
            warning_handler: None,
            profiler: None,
            profiles_started: 0,
            diverted_to: None,
            foreign: Foreign::default(),
            heap,
        }))
    }

    #[inline]
    pub fn intern(&mut self, bytes: &[u8]) -> Result<Gc<Str>> {
        self.allocating(&[], |heap| heap.intern(bytes))
    }

    #[inline(always)]
    pub fn class_of(&self, value: Packed) -> ClassId {
        match (value.as_table(), value.as_userdata()) {
            (Some(table), _) => table.class.get(),
            (_, Some(userdata)) => userdata.class.get(),
            _ => match value.as_opaque() {
                Some((_, index)) => self
                    .host_types
                    .all
                    .get(index as usize)
                    .map_or(ClassId::NONE, |it| it.class),
                None => self.type_classes[value.type_index()],
            },
        }
    }

    #[inline(always)]
    pub fn metamethod(&self, value: Packed, event: Event) -> Option<Packed> {
        self.heap.metamethod(self.class_of(value), event)
    }

    pub fn metatable(&self, value: Packed) -> Option<Gc<Table>> {
        self.heap.indexes.classes.metatable(self.class_of(value))
    }

    pub fn set_class(&mut self, value: Packed, class: ClassId) {
        if let Some(table) = value.as_table() {
            self.heap.keys_change(table);
            table.class.set(class);
        } else if let Some(userdata) = value.as_userdata() {
            userdata.class.set(class);
        } else {
            self.heap.advance_epoch();
            match value.as_opaque() {
                Some((_, index)) => self.host_types.all[index as usize].class = class,
                None => self.type_classes[value.type_index()] = class,
            }
        }
        if let (Some(object), Some(metatable)) = (
            value.as_object(),
            self.heap.indexes.classes.metatable(class),
        ) {
            self.heap.marker.barrier(object, metatable.into());
        }
        if self.heap.metamethod(class, Event::Gc).is_some() {
            self.register_finalizer(value);
        }
    }

    pub fn warn(&mut self, message: &[u8]) {
        if let Some(warn) = self.foreign.warn {
            warn(self, message);
        } else if let Some(handler) = &mut self.warning_handler {
            // The collector cannot be left part way, so a panic stops here.
            drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(
                || handler(message),
            )));
        }
    }
}
