//! What the profiler has seen, as plain data. Times are in nanoseconds.

use std::sync::Arc;

use perilune_bytecode::Verified;

pub use crate::object::Amount;
use crate::state::CompiledFunction;

/// What a profile is to record, beside times.
#[derive(Clone, Copy, Default)]
pub struct Wishes {
    pub counts: bool,
    pub timeline: bool,
    /// Which instruction makes each object. It takes counts.
    pub births: bool,
    /// Nobody asks what is alive at the end, which spares a full collection.
    pub omits_live: bool,
}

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
    /// In the order of their ends.
    pub timeline: Vec<Span>,
    /// What has machine code at the end, with the exits since the start.
    pub machine_code: Vec<CompiledFunction>,
}

/// Its times are from the start of the profile.
pub struct Span {
    pub start: f64,
    pub end: f64,
    pub what: Happening,
}

pub enum Happening {
    Frame,
    /// The host has called this routine, or a native, or has run a task that began with it.
    Call(Option<u32>),
    /// A pause, and the size of the heap after it.
    Collection {
        bytes: usize,
    },
    /// A task, known by an address, waits or has been paused at this line.
    Wait {
        task: usize,
        routine: u32,
        line: u32,
        is_pause: bool,
    },
    /// Routines from the outermost, as a sample has seen them.
    Stack(Vec<u32>),
}

/// Live objects that are alike.
pub struct Group {
    pub type_name: &'static str,
    pub record: Option<Vec<u8>>,
    pub owner: Option<Arc<str>>,
    /// The function of a module, and the line, that made them.
    pub maker: Option<(Arc<Verified>, u32, u32)>,
    pub path: String,
    pub amount: Amount,
    /// With all the objects whose paths lead through them.
    pub held_bytes: u64,
}

/// Something that takes time.
pub struct Routine {
    pub origin: Origin,
    /// The mod that loaded it.
    pub owner: Option<Arc<str>>,
    pub calls: u64,
    pub(super) jumps_to_start: u64,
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
    /// The routines that ran below it, the collector included, each with all its time.
    pub callees: Vec<(u32, f64)>,
    pub(super) last_sample: u64,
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
    pub(super) access: Option<crate::object::Access>,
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
    /// How many accesses were probed, by the kind that their form alone would give them.
    pub(super) probed: [u64; 3],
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
