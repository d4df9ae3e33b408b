//! What a VM keeps for foreign code. The module `foreign` works on it.

use std::any::Any;
use std::cell::Cell;

use hashbrown::HashMap;
use perilune_bytecode::{Int, native_stack};

use super::{Pause, State};
use crate::error::Error;
use crate::object::{Gc, Native, Packed, Str, Table, Thread};

/// Where foreign code finds the globals in the registry, and may put others.
pub const GLOBALS_KEY: Int = 2;
/// And where they find the main thread.
pub const MAIN_THREAD_KEY: Int = 1;

#[derive(Default)]
pub struct Foreign {
    pub client: Option<Box<dyn Any>>,
    /// Strings that foreign code has named lately.
    pub names: Vec<Gc<Str>>,
    /// The strands that are parked, among entries that are unused.
    pub strands: Vec<Strand>,
    /// One more than the first unused entry, or 0. Each names the next as `earlier`.
    pub unused_strand: u32,
    /// What a native stack is taken to hold if the system does not tell, or 0 for no bound.
    pub fiber_stack: usize,
    /// Where on such a stack the running strand has started to nest.
    pub stack_origin: Cell<usize>,
    /// The running strand was started by foreign code that a script is waiting for.
    pub is_for_script: bool,
    /// The resumer of every coroutine that foreign code resumes.
    pub resumer: Option<Gc<Thread>>,
    /// The native of each function, by its address.
    pub functions: HashMap<usize, &'static Native>,
    #[expect(clippy::vec_box, reason = "values point at them")]
    pub natives: Vec<Box<ForeignNative>>,
    /// The error that a continuation is about to be told of.
    pub failure: Option<Error>,
    /// The hook of every thread that has a foreign one.
    pub hook: Option<&'static Native>,
    /// Takes the place of the warning handler.
    pub warn: Option<ForeignWarn>,
}

/// Takes a warning in pieces.
pub type ForeignWarn = fn(&mut State, &[&[u8]]);

#[repr(C)]
pub struct ForeignNative {
    pub native: Native,
    pub address: usize,
}

/// All of a VM that belongs to one nest of native calls, while another has its turn.
#[derive(Default)]
pub struct Strand {
    /// The thread that was running. `None` in an unused entry.
    pub thread: Option<Gc<Thread>>,
    /// What that thread had as `parked` before.
    pub earlier: u32,
    pub roots: Vec<Packed>,
    pub call_depth: usize,
    pub running_handlers: usize,
    pub stack_origin: usize,
    pub resume_depth: usize,
    pub pause: Option<Pause>,
    pub is_for_script: bool,
}

/// Up to this depth, large frames of foreign code are no reason to doubt a fiber's size.
const SURE_DEPTH: usize = 16;

impl Foreign {
    /// What is taken to be left of a fiber's stack at this depth of calls, if there is a bound.
    pub fn fiber_stack_left(&self, depth: usize) -> Option<usize> {
        let here = native_stack::position();
        // Beyond the whole size it is another stack, or a larger one.
        if depth <= 1 || self.stack_origin.get().wrapping_sub(here) > self.fiber_stack {
            self.stack_origin.set(here);
        }
        (self.fiber_stack > 0).then(|| self.fiber_stack - (self.stack_origin.get() - here))
    }

    /// The same, as far as it is a reason to refuse another call.
    #[inline(never)]
    pub fn fiber_stack_for_call(&self, depth: usize) -> usize {
        let left = self.fiber_stack_left(depth).filter(|_| depth > SURE_DEPTH);
        left.unwrap_or(usize::MAX)
    }

    pub fn roots(&self) -> impl Iterator<Item = Packed> {
        let threads = self.strands.iter().filter_map(|strand| strand.thread);
        let held = self.strands.iter().flat_map(|strand| &strand.roots);
        (self.names.iter().map(|&name| name.into()))
            .chain(threads.chain(self.resumer).map(Packed::from))
            .chain(held.copied())
    }
}

impl State {
    /// The table that new chunks and libraries get as their globals.
    pub fn current_globals(&self) -> Gc<Table> {
        let client = self.host.foreign.client.as_ref();
        client
            .and_then(|_| self.heap.get_int(self.registry, GLOBALS_KEY).as_table())
            .unwrap_or(self.globals)
    }
}
