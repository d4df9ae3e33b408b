//! The VM's side of machine code: finding what is hot, watching it, and installing and leaving what
//! the compiler makes of it. `spec/native.md` describes the design.
//!
//! A region of machine code is a handler that lies over a cell. It has nothing on the native stack
//! while anything but a helper runs, and no frame points to it, so it can be freed at any other time.

mod exits;
mod feedback;
mod helpers;
mod memory;
mod policy;
mod report;
mod request;
mod runtime;
mod units;
mod watch;
mod worker;

use std::sync::Arc;

use hashbrown::HashMap;
use perilune_native::{MAX_ARGUMENTS, Runtime};

use self::exits::Leaving;
use self::feedback::Function;
use self::memory::Pool;
use self::units::Installed;
use self::worker::Worker;
use crate::object::{Gc, Packed, Place, Table};
use crate::state::{NativeCode, NativeTrial};

const MAX_BYTES: usize = 24 << 20;

pub struct Jit {
    pub mode: NativeCode,
    pub trial: NativeTrial,
    /// Its code has the barrier for a census, which most VMs never need.
    is_watched: bool,
    /// What machine code passes to a helper, or gets from one, beyond its registers.
    arguments: [Place; MAX_ARGUMENTS],
    /// The slice in which machine code last ran, or a function last gained heat.
    last_slice: u64,
    /// Until this step the interpreter may only be running because the profiler has left machine code.
    cool_until: u64,
    /// How many slices have given heat, and how many have ended in machine code.
    interpreted_slices: u64,
    compiled_slices: u64,
    /// Where the native stack was when the run loop last began a slice.
    loop_position: usize,

    /// By the addresses of their prototypes, which they do not keep alive.
    functions: HashMap<usize, Function>,
    /// By their numbers. Those that are being compiled have no code yet.
    units: HashMap<u32, Installed>,
    last_number: u32,
    /// A Bloom filter of the tables that have been seen as the `__index` of several metatables.
    shared_parents: [u64; 16],
    pool: Pool,
    /// The memory of all feedback, and of all units apart from their code.
    bytes: usize,
    /// All the code that has been made.
    bytes_ever: u64,

    /// The value of `Heap::markings` for which their layouts have been marked.
    marked_for: Option<u64>,
    leaving: Leaving,
    runtime: Option<Arc<Runtime>>,
    worker: Option<Worker>,
    /// Where the regions are listed for `perf`.
    perf_map: Option<std::fs::File>,
}

impl Jit {
    /// Nothing more is watched or compiled then.
    fn is_full(&self) -> bool {
        self.bytes + self.pool.bytes >= MAX_BYTES
    }

    /// Says whether a parent is known to be shared, which it is from now on if `is_shared`.
    fn note_parent(&mut self, parent: Gc<Table>, is_shared: bool) -> bool {
        let hash = (parent.address() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54;
        let word = &mut self.shared_parents[hash as usize / 64];
        *word |= u64::from(is_shared) << (hash % 64);
        *word >> (hash % 64) & 1 != 0
    }

    pub fn new() -> Jit {
        Jit {
            mode: if runtime::is_supported() {
                NativeCode::Hot
            } else {
                NativeCode::Off
            },
            trial: NativeTrial::default(),
            arguments: [const { Place::new(Packed::NIL) }; MAX_ARGUMENTS],
            last_slice: 0,
            cool_until: 0,
            interpreted_slices: 0,
            compiled_slices: 0,
            loop_position: 0,
            functions: HashMap::new(),
            units: HashMap::new(),
            last_number: 0,
            shared_parents: [0; 16],
            pool: Pool::default(),
            bytes: 0,
            bytes_ever: 0,
            marked_for: None,
            leaving: Leaving::default(),
            is_watched: false,
            runtime: None,
            worker: None,
            perf_map: None,
        }
    }
}
