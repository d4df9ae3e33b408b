//! The most that the compiler accepts. Past each limit comes a syntax error that names it.

pub use perilune_bytecode::{MAX_CODE, MAX_REGISTERS, MAX_UPVALUES};

/// Statements, expressions and unfinished operators inside one another.
pub const MAX_NESTING: u32 = 220;
/// Modules that pass one record on, each importing it from the next.
pub const MAX_IMPORT_DEPTH: usize = 50;
/// Variables in scope at once in one function.
pub const MAX_LOCALS: usize = 2000;
/// Bytes in a chunk. Positions, and the numbers of everything made from them, then fit 32 bits.
pub const MAX_SOURCE: usize = perilune_bytecode::MAX_CHUNK;
/// Fields of a record, with those that it inherits.
pub const MAX_FIELDS: usize = perilune_bytecode::MAX_SHAPE_NAMES;
/// Records above a record. Finding an inherited field visits each.
pub const MAX_ANCESTORS: usize = 100;
