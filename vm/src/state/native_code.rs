//! The settings for machine code, and what is reported of it.

/// Whether scripts are compiled to machine code. Nothing that a script does can tell the difference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NativeCode {
    /// Only the interpreter runs.
    Off,
    /// What runs much is compiled, on a thread of its own.
    #[default]
    Hot,
    /// Each function is compiled at its first call, on the same thread. This is slow, and meant for tests.
    All,
}

/// For our tools and tests.
#[derive(Clone, Copy, Default)]
pub struct NativeTrial {
    pub keeps_listings: bool,
    /// The guard of each region that always fails, counting round and round.
    pub failing_guard: Option<u32>,
    /// The seed by which the compiler is told what has not been seen.
    pub false_feedback: Option<u64>,
}

/// A function that has run as machine code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompiledFunction {
    /// The name of its chunk.
    pub source: String,
    /// Where it starts, or 0 for a main chunk.
    pub line: u32,
    /// How often it has been compiled by itself.
    pub compilations: u32,
    /// The size of the machine code that it has now.
    pub bytes: usize,
    /// Whether it has been compiled into a caller.
    pub is_inlined: bool,
    /// The commonest first.
    pub exits: Vec<NativeExit>,
    /// Its optimised form, for `perilune disasm --native`. Otherwise it is empty.
    pub listing: String,
}

/// A place at which machine code has met what it did not expect, and has left it to the interpreter.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NativeExit {
    /// `None` if the function has been stripped.
    pub line: Option<u32>,
    /// What it met, in words.
    pub reason: &'static str,
    /// How often.
    pub count: u64,
}
