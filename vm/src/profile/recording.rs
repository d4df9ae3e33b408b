//! What the profiler has seen, as plain data. Times are in nanoseconds.

use std::sync::Arc;

use perilune_bytecode::Verified;

pub use crate::object::Amount;

#[derive(Default)]
pub struct Recording {
    /// Whether instructions, field accesses and allocation sites were counted.
    pub is_counted: bool,
    /// From start to stop, with the host's own time and the profiler's.
    pub elapsed: f64,
    pub routines: Vec<Routine>,
    /// Call stacks, as indices of routines from the outermost, and the time spent in the last.
    pub stacks: Vec<(Vec<u32>, f64)>,
    /// The names of forms and of fused handlers.
    pub forms: Vec<String>,
    /// The pairs and triples of instructions that ran one after the other, with no jump between.
    pub sequences: Vec<Sequence>,
    pub allocations: ByType,
    pub live_at_stop: ByType,
    /// The most that any collection found alive.
    pub live_at_peak: ByType,
    pub cycles: u64,
    pub pauses: Pauses,
}

/// Something that takes time.
pub struct Routine {
    pub origin: Origin,
    /// The mod that loaded it.
    pub owner: Option<Arc<str>>,
    pub calls: u64,
    /// One for each instruction of a script function.
    pub sites: Vec<Site>,
    pub lines: Vec<Line>,
}

pub enum Origin {
    /// A function of a module.
    Script(Arc<Verified>, u32),
    Native(Vec<u8>),
    Collector,
    /// The middle of a very deep stack, or the functions beyond those that a profile has room for.
    Others,
}

#[derive(Default)]
pub struct Line {
    /// Zero in stripped code.
    pub number: u32,
    pub own_time: f64,
    /// The time of the natives that it called itself, and of the collector.
    pub native_time: f64,
    pub total_time: f64,
    /// The last sample that was added to the total, which recursion must not add again.
    pub(super) last_sample: u64,
}

#[derive(Default)]
pub struct Site {
    /// An index into the routine's lines.
    pub line: u32,
    pub time: f64,
    /// The ways in which it has been linked, the latest first.
    pub links: Vec<Link>,
    pub field: Option<Box<FieldSite>>,
    pub allocations: Option<Box<ByType>>,
    pub(super) timings: super::cost::Mean,
}

/// What an instruction did while it had one form and one handler.
#[derive(Default)]
pub struct Link {
    /// An index into the names of forms, as is `handler`.
    pub form: u16,
    pub handler: u16,
    pub count: u64,
    /// How often its handler was entered, as opposed to its running inside the one before.
    pub dispatches: u64,
    /// How often it left its fast path, by the form that finished the work.
    pub falls: Vec<(u16, u64)>,
    /// Counts by the forms that led up to it, with how many of those shared its handler above them.
    pub(super) histories: Vec<(u64, u64)>,
    /// The addresses of the form and of the handler.
    pub(super) addresses: (usize, usize),
    /// How many instructions the handler runs.
    pub(super) length: u8,
}

pub struct Sequence {
    pub forms: Vec<u16>,
    pub count: u64,
    /// How often one handler ran it all.
    pub fused: u64,
}

#[derive(Default)]
pub struct FieldSite {
    pub statics: u64,
    pub cached: u64,
    /// Indexed by [`Miss`].
    pub lookups: [u64; Miss::ALL.len()],
    /// The distinct layouts and classes of the tables that came by, up to [`MAX_LAYOUTS`].
    pub layouts: Vec<u64>,
}

pub const MAX_LAYOUTS: usize = 32;

/// Why a field was looked up by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    FirstRuns,
    Metamethod,
    NotTable,
    Stale,
    HashPart,
    Layouts,
    NewField,
    Barrier,
    NilField,
    ClassStore,
    Hooked,
}

impl Miss {
    pub const ALL: [Miss; 11] = {
        use Miss::*;
        [
            FirstRuns, Metamethod, NotTable, Stale, HashPart, Layouts, NewField, Barrier, NilField,
            ClassStore, Hooked,
        ]
    };
}

/// Amounts of memory, in the order of [`TYPE_NAMES`].
pub type ByType = [Amount; TYPE_NAMES.len()];

pub const TYPE_NAMES: [&str; 10] = [
    "table",
    "string",
    "function",
    "upvalue",
    "thread",
    "userdata",
    "transform",
    "array",
    "code",
    "storage",
];

#[derive(Default)]
pub struct Pauses {
    pub count: u64,
    pub total: f64,
    pub longest: f64,
}
