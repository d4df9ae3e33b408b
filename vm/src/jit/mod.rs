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
use self::units::Installed;
use self::worker::Worker;
use crate::object::{Packed, Place};
use crate::state::{NativeCode, NativeTrial};

pub struct Jit {
    pub mode: NativeCode,
    pub trial: NativeTrial,
    /// What machine code passes to a helper, or gets from one, beyond its registers.
    arguments: [Place; MAX_ARGUMENTS],
    /// The slice in which machine code last ran, or a function last gained heat.
    last_slice: u64,
    /// By the addresses of their prototypes, which they do not keep alive.
    functions: HashMap<usize, Function>,
    /// By their numbers. Those that are being compiled have no code yet.
    units: HashMap<u32, Installed>,
    last_number: u32,
    /// The memory of all units and all feedback.
    bytes: usize,
    /// The value of `Heap::markings` for which their layouts have been marked.
    marked_for: Option<u64>,
    leaving: Leaving,
    runtime: Option<Arc<Runtime>>,
    worker: Option<Worker>,
    /// Where the regions are listed for `perf`.
    perf_map: Option<std::fs::File>,
}

impl Jit {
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
            functions: HashMap::new(),
            units: HashMap::new(),
            last_number: 0,
            bytes: 0,
            marked_for: None,
            leaving: Leaving::default(),
            runtime: None,
            worker: None,
            perf_map: None,
        }
    }
}
