//! Everything that one VM owns.

mod async_scope;
mod budget;
mod collecting;
mod determinism;
mod foreign;
mod host;
mod journal;
mod machine;
mod names;
mod native_code;
mod schedule;
mod scope;
mod snapshot;
mod tenants;
mod waiting;

use std::ops::{Deref, DerefMut};

use crate::error::Result;
use crate::heap::Event;
use crate::object::{ClassId, Gc, Memory, OutOfMemory, Packed, Str, Table, contain};

pub use async_scope::*;
pub use budget::*;
pub use foreign::*;
pub use host::*;
pub use journal::*;
pub use machine::*;
pub use names::*;
pub use native_code::*;
pub use schedule::*;
pub use scope::*;
pub use snapshot::*;
pub use tenants::*;
pub use waiting::*;

/// Most code wants the machine, so a state derefs to that. It comes first, where offsets are short.
#[repr(C)]
pub struct State {
    pub machine: Machine,
    pub host: Host,
    /// It is dropped last.
    memory: Memory,
}

impl Deref for State {
    type Target = Machine;

    #[inline(always)]
    fn deref(&self) -> &Machine {
        &self.machine
    }
}

impl DerefMut for State {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Machine {
        &mut self.machine
    }
}

impl State {
    pub fn new(
        dispatch: Dispatch,
        memory: Memory,
        builtins: Builtins,
    ) -> Result<Box<State>, OutOfMemory> {
        Ok(Box::new(State {
            machine: Machine::new(memory.allocator(), builtins)?,
            host: Host::new(dispatch),
            memory,
        }))
    }

    #[inline(always)]
    pub fn class_of(&self, value: Packed) -> ClassId {
        match (value.as_table(), value.as_userdata()) {
            (Some(table), _) => table.class.get(),
            (_, Some(userdata)) => userdata.class.get(),
            _ => match value.as_opaque() {
                Some((_, index)) => self
                    .host
                    .types
                    .all
                    .get(index as usize)
                    .map_or(ClassId::NONE, |it| it.class),
                None => self.type_classes[value.type_index()],
            },
        }
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn metamethod(&self, value: Packed, event: Event) -> Option<Packed> {
        self.heap.metamethod(self.class_of(value), event)
    }

    pub fn metatable(&self, value: Packed) -> Option<Gc<Table>> {
        self.heap.indexes.classes.metatable(self.class_of(value))
    }

    pub fn set_class(&mut self, value: Packed, class: ClassId) {
        self.before_new_class(value);
        if let Some(table) = value.as_table() {
            self.heap.set_class(table, class);
        } else if let Some(userdata) = value.as_userdata() {
            self.heap.before_change(userdata);
            userdata.class.set(class);
        } else {
            match value.as_opaque() {
                Some((_, index)) => self.host.types.all[index as usize].class = class,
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
            self.collector.register_finalizer(value);
            self.expect_census(false);
        }
        if self.heap.is_deterministic() {
            self.watch_for_weakness(class);
        }
    }

    pub fn warn(&mut self, pieces: &[&[u8]]) {
        if let Some(warn) = self.host.foreign.warn {
            warn(self, pieces);
        } else if let Some(handler) = &mut self.host.warning_handler {
            // The collector cannot be left part way.
            contain(|| handler(&pieces.concat()));
        }
    }

    #[inline]
    pub fn intern(&mut self, bytes: &[u8]) -> Result<Gc<Str>> {
        self.allocating(&[], |heap| heap.intern(bytes))
    }
}
