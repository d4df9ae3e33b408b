//! What the VM asks to have compiled.
//!
//! [`Seen`] and the kinds of registers are only guesses, and may be anything. All else is a fact that
//! holds for as long as the unit is installed, or that states the guard under which it holds.

use std::sync::Arc;

use perilune_bytecode::{TypeKind, Verified};

use crate::{Helper, Kind, Kinds, Runtime, Target};

pub struct Request {
    pub target: Target,
    pub runtime: Arc<Runtime>,
    /// What exits call this unit.
    pub number: u32,
    /// The function to compile, and then those that it calls.
    pub functions: Vec<Function>,
    pub closures: Vec<Closure>,
    /// The only closure of the first function that has been seen to run.
    pub closure: Option<u32>,
    /// The instructions at which a region is wanted.
    pub entries: Vec<u32>,
    /// Whether instructions that have never run are compiled too, with no guesses.
    pub is_eager: bool,
    /// Whether a census has to hear of each store that may change what an object refers to.
    pub is_watched: bool,
    /// For tests: the guard of each region that always fails, counting round and round.
    pub failing_guard: Option<u32>,
    pub wants_listing: bool,
}

/// A value of the VM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    pub bits: u64,
    pub tag: i64,
}

pub struct Function {
    pub module: Arc<Verified>,
    pub index: u32,

    pub cells: u64,
    /// The address at which the first site has its form.
    pub forms: u64,
    /// What a call costs.
    pub steps: u32,
    /// The address of a byte that is zero while a call needs the interpreter.
    pub open_flag: Option<u64>,
    pub constants: Vec<Constant>,
    /// One for each instruction, or none if the function is not to be inlined.
    pub sites: Vec<Site>,
}

impl Function {
    pub fn stored(&self) -> &perilune_bytecode::Function {
        &self.module.functions[self.index as usize]
    }
}

pub struct Closure {
    pub address: u64,
    pub function: u32,
    /// The address of each upvalue and the value that it has now, unless something other than the
    /// program's own instructions has changed it.
    pub upvalues: Vec<Option<(u64, Constant)>>,
}

#[derive(Clone, Default)]
pub struct Site {
    pub seen: Seen,
    /// What the registers that the instruction reads have held. At the target of a jump, all do.
    pub registers: Vec<(u16, Kinds)>,
    /// What its backward jump costs.
    pub steps: u32,
    pub guess: Guess,
    /// For a loop over an array.
    pub element: Option<Element>,
    /// Machine code leaves before it, and does not start at it.
    pub has_breakpoint: bool,
}

impl Site {
    pub fn kinds(&self, register: u16) -> Kinds {
        let found = self.registers.iter().find(|it| it.0 == register);
        found.map_or(Kinds::NONE, |it| it.1)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Seen {
    /// How often the instruction has been watched, and how often it jumped then.
    pub runs: u8,
    pub jumps: u8,
    pub cases: Cases,
    /// What it read. For a store, what it replaced.
    pub result: Kinds,
    /// What the upvalue that it indexes held, or the keys of a traversal.
    pub other: Kinds,
    /// A bit for each small count: of an open run, of extra arguments, or of items unpacked.
    pub counts: u16,
    /// The step of a loop, or how many results a caller wants if that is two or more.
    pub number: Option<i32>,
    /// How often its guards have kept failing with nothing new to see.
    pub distrust: u8,
    /// The same for the guards at the start of its loop.
    pub caution: u8,
}

/// With this much distrust an instruction has a slow way as well as its quick one.
pub const DOUBTED: u8 = 1;
/// With this much it guesses nothing.
pub const UNGUESSED: u8 = 2;
/// With this much it is left to its handler.
pub const ABANDONED: u8 = 3;

/// A set of the cases that an instruction has met.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Cases(pub u16);

impl Cases {
    /// One that its quick way covers: an open item, a field with a known place, a positive divisor.
    pub const USUAL: Cases = Cases(1);
    /// One that takes a helper.
    pub const UNUSUAL: Cases = Cases(1 << 1);
    /// One that takes the interpreter.
    pub const HARD: Cases = Cases(1 << 2);
    pub const HAS_CLASS: Cases = Cases(1 << 3);
    /// A key beyond the list of a table that has no hash part.
    pub const ABSENT: Cases = Cases(1 << 4);
    /// An entry of a hash part, where the key's hint or the cursor said.
    pub const ENTRY: Cases = Cases(1 << 5);
    /// A loop that counts up, or down.
    pub const UP: Cases = Cases(1 << 6);
    pub const DOWN: Cases = Cases(1 << 7);
    /// `Seen::number` has had several values.
    pub const VARIES: Cases = Cases(1 << 8);
    /// A caller that wants at most one result, or all.
    pub const WANTS_FEW: Cases = Cases(1 << 9);
    pub const WANTS_ALL: Cases = Cases(1 << 10);
    /// A caller that is no call instruction.
    pub const WANTS_OTHER: Cases = Cases(1 << 11);
    /// Hard cases are too common for a helper to be tried first.
    pub const OFTEN_HARD: Cases = Cases(1 << 12);
    /// An entry of a hash part, where a row of integer keys has it.
    pub const IN_ROW: Cases = Cases(1 << 13);

    pub fn has(self, other: Cases) -> bool {
        self.0 & other.0 != 0
    }

    pub fn add(&mut self, other: Cases) {
        self.0 |= other.0;
    }
}

#[derive(Clone, Default)]
pub enum Guess {
    #[default]
    None,
    Lookup(Lookup),
    Stores(Vec<Store>),
    /// The field is at this position of the hash part, if the key there is the name.
    Entry(u32),

    /// The object is no table, and its class gives the field.
    OfType(Kind, Inherited),
    /// These lanes of a vector. Several hold only for as long as its class lacks the name.
    Lanes(Vec<u8>, Option<(Kind, Inherited)>),
    /// If the site has seen others too, `Cases::HARD` says so.
    Callees(Vec<Callee>),
    Metamethod(Metamethod),
    Table(TableShape),
    Element(Element),
    Child(u64),
    /// The tables of these layouts are instances of the record, or are not.
    Instances(u64, Vec<(u32, bool)>),
    Constant(Constant),
}

/// Where the tables that a site has seen get a field from.
#[derive(Clone, Default)]
pub struct Lookup {
    /// Their layouts, each with its slot for the name. One without lacks it, if the table has no hash part.
    pub layouts: Vec<(u32, Option<u16>)>,
    /// What those that have no value for it inherit.
    pub classes: Vec<Inherited>,
    /// For objects that each have a metatable of their own, the layouts of those with the slot of
    /// `__index`. The `classes` are then those that the parents themselves stand for.
    pub metatables: Vec<(u32, u16)>,
}

/// Where the tables of a layout take a value for a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Store {
    pub layout: u32,
    pub slot: u16,
    pub kind: StoreKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoreKind {
    Plain,
    /// A declared field, which takes a value that is like its old one and no container.
    Typed,
    /// The slot is added at a cost in steps, if the table has no hash part.
    New {
        to: u32,
        steps: u8,
    },
}

/// It holds while the class has the stamp, and the value is not nil.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Inherited {
    pub class: u32,
    pub stamp: u64,
    /// `None` if the name is absent.
    pub address: Option<u64>,
}

/// The function in a slot of the metatable of a class, while that has the layout.
#[derive(Clone, Copy)]
pub struct Metamethod {
    /// The only class that the site has seen, and its metatable.
    pub only: Option<(u32, u64)>,

    pub layout: u32,
    pub slot: u16,
    pub callee: Callee,
    /// For a field, the layout of the objects, which lacks the name.
    pub lacking: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    /// A function of the request, and the only closure of it that the site has seen.
    Script(u32, Option<u32>),
    Library(u64, Library),
    /// `setmetatable`, with the only metatable that the site has seen and its class.
    SetMetatable(u64, Option<(u64, u32)>, Builtin),
}

/// The commonest case of a library function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Library {
    pub inline: Inline,
    pub builtin: Builtin,
}

/// A library function as a helper `(state, count, wants all) -> value`, which takes the VM's list of
/// arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Builtin {
    pub helper: Option<Helper>,
    pub steps: u8,
    pub owes: bool,
    pub has_result: bool,
    /// Whether it may change a table, an array or anything else that scripts see.
    pub has_effects: bool,
}

/// The library functions that have instructions of their own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inline {
    No,
    Floor,
    Ceil,
    Abs,
    Sqrt,
    /// A helper from so many floats to a float.
    OfFloats(Helper, u8),
    Min,
    Max,
    Type,
    Select,
    Assert,
    Next,
    Pairs,
    Ipairs,
    IpairsStep,
    Byte,
    Sub,
    Len,
    Insert,
    Remove,
    Unpack,
    NewVector(u8),
    Dot,
    Cross,
    Length,
    LengthSquared,
    Distance,
    Normalize,
    Lerp,
    VectorMin,
    VectorMax,
    /// Of a point, or else of a direction.
    Transform3(bool),
}

/// A table that fits in one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableShape {
    pub layout: u32,
    pub slots: u8,
    pub room: u8,
    /// How many of its items are open.
    pub items: u8,
}

/// The elements of the arrays that have this kind and this variant of storage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Element {
    pub kind: TypeKind,
    pub variant: u8,
    /// They are whole values.
    pub is_boxed: bool,
}
