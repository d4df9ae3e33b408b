//! Machine code, and what the VM needs to leave it.

use crate::{Kind, TableShape};

#[derive(Default)]
pub struct Unit {
    pub code: Vec<u8>,
    pub regions: Vec<Region>,
    pub exits: Vec<Exit>,
    pub snapshots: Vec<Snapshot>,
    pub locations: Vec<Location>,
    pub constants: Vec<[u64; 2]>,
    /// The upvalues whose values it takes for constants.
    pub assumed: Vec<u64>,
    /// The functions of the request that it has inline.
    pub inlined: Vec<u32>,
    pub listing: String,
}

/// A handler for one instruction, which runs on from there.
pub struct Region {
    pub entry: u32,
    pub start: u32,
    pub end: u32,
}

pub struct Exit {
    /// The entry of its region.
    pub entry: u32,
    pub reason: Reason,
    pub snapshot: u32,
    /// Where the locations of the snapshot's operands start.
    pub locations: u32,
}

/// Why machine code leaves an instruction to the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// A value is of another type.
    Type,
    /// A table has other fields or another metatable, or its class has changed.
    Shape,
    /// A key is beyond the list, or a number out of range.
    Range,
    /// Another function is called.
    Callee,
    /// A helper has declined.
    Declined,
    /// The code had not run when it was compiled.
    Unreached,
    /// A guard that was moved to the start of a loop.
    Hoisted,
    Fuel,
    /// The collector has work to do.
    Memory,
    /// The stack has to grow to so many values and further frames.
    Room(u16, u8),
}

/// The state of the VM before an instruction, as far as it differs from what is in memory.
#[derive(Clone, Default)]
pub struct Snapshot {
    /// The region's own frame, and those of inlined calls.
    pub frames: Vec<SavedFrame>,
    /// By their index from the region's base.
    pub values: Vec<(u32, Saved)>,
    /// Tables that have not been made yet. Each refers only to those before it.
    pub tables: Vec<SavedTable>,
    pub top: Option<u32>,
    /// Steps that have been paid for the instruction.
    pub refund: u32,
}

/// The number of an operand of a snapshot.
pub type Operand = u16;

#[derive(Clone, Copy)]
pub enum Saved {
    Known(Kind, Operand),
    Halves { bits: Operand, tag: Operand },
    Table(u16),
}

#[derive(Clone, Copy)]
pub struct SavedFrame {
    pub function: u32,
    pub pc: u32,
    /// `None` for the region's own frame, unless a tail call has taken that over.
    pub closure: Option<Operand>,
    pub base: u32,
    pub extra: u32,
    pub wanted: u16,
    pub is_tail: bool,
}

#[derive(Clone)]
pub struct SavedTable {
    pub shape: TableShape,
    pub class: u32,
    /// Its slots, and then its open items.
    pub values: Vec<Saved>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// From 32 up, a vector register.
    Register(u8),
    /// An offset from the stack pointer.
    Stack(u16),
    Constant(u32),
}

impl Unit {
    pub fn code_bytes(&self) -> usize {
        self.regions.last().map_or(0, |last| last.end as usize)
    }

    /// About the memory that it keeps, apart from its code.
    pub fn table_bytes(&self) -> usize {
        let snapshot = |it: &Snapshot| {
            size_of::<Snapshot>()
                + size_of_val(&it.frames[..])
                + size_of_val(&it.values[..])
                + it.tables.len() * 2 * size_of::<SavedTable>()
        };
        size_of_val(&self.exits[..])
            + size_of_val(&self.locations[..])
            + size_of_val(&self.constants[..])
            + self.snapshots.iter().map(snapshot).sum::<usize>()
            + self.listing.len()
    }
}
