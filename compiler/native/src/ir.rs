//! The SSA form of a region: machine operations, and guards that leave for the interpreter.

use std::hash::{Hash, Hasher};
use std::ops::{BitOr, Deref, DerefMut};

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Helper, Reason, Snapshot};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SnapshotId(u32);
entity_impl!(SnapshotId, "s");

/// The sort of register that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Int,
    Float,
    /// Four lanes, in the same registers as floats.
    Vector,
}

/// The arguments of a handler that stay in their registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pinned {
    State,
    Base,
    Frame,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    /// The high half of the unsigned product.
    MulHigh,
    /// Unsigned, and never by zero.
    Div,
    And,
    Or,
    Xor,
    /// Shifts take their count modulo 64.
    Shl,
    Shr,
    Sar,
    /// `a + (b << shift)`
    Index(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    /// `a < b ? a : b`
    Min,
    /// `a > b ? a : b`
    Max,
    And,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Sqrt,
    Floor,
    Ceil,
    LaneSqrt,
    IntToFloat,
    /// Of a whole number that is in range.
    FloatToInt,
    /// An integer's bits as a float, or as the first two lanes.
    FromBits,
    /// The inverse.
    ToBits,
    /// The bits of the last two lanes.
    HighBits,
    /// A float as the first lane.
    Narrow,
    /// The first lane as a float.
    Widen,
    /// For each lane, which one it takes.
    Shuffle([u8; 4]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    Ne,
    Lt,
    Ge,
    Le,
    Gt,
    Below,
    NotBelow,
    Above,
    NotAbove,
    /// No bit is set in both.
    Disjoint,
    Overlaps,
    FloatEq,
    FloatNe,
    FloatLt,
    FloatNotLt,
    FloatLe,
    FloatNotLe,
}

impl Cond {
    pub fn negated(self) -> Cond {
        use Cond::*;
        const ALL: [Cond; 18] = [
            Eq, Ne, Lt, Ge, Le, Gt, Below, NotBelow, Above, NotAbove, Disjoint, Overlaps, FloatEq,
            FloatNe, FloatLt, FloatNotLt, FloatLe, FloatNotLe,
        ];
        ALL[self as usize ^ 1]
    }

    pub fn is_on_floats(self) -> bool {
        self as u8 >= Cond::FloatEq as u8
    }

    /// The same condition on integers, with the operands exchanged.
    pub fn swapped(self) -> Cond {
        use Cond::*;
        match self {
            Lt => Gt,
            Gt => Lt,
            Le => Ge,
            Ge => Le,
            Below => Above,
            Above => Below,
            NotBelow => NotAbove,
            NotAbove => NotBelow,
            other => other,
        }
    }

    /// Floats are given as their bits.
    pub fn holds(self, a: i64, b: i64) -> bool {
        let (x, y) = (f64::from_bits(a as u64), f64::from_bits(b as u64));
        match self {
            Cond::Eq => a == b,
            Cond::Lt => a < b,
            Cond::Le => a <= b,
            Cond::Below => (a as u64) < b as u64,
            Cond::Above => a as u64 > b as u64,
            Cond::Disjoint => a & b == 0,
            Cond::FloatEq => x == y,
            Cond::FloatLt => x < y,
            Cond::FloatLe => x <= y,
            _ => !self.negated().holds(a, b),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    I64,
    F64,
    /// So many lanes, from the first.
    Lanes1,
    Lanes2,
    Lanes4,
}

impl Width {
    pub fn bank(self) -> Bank {
        match self {
            Width::F64 => Bank::Float,
            Width::Lanes1 | Width::Lanes2 | Width::Lanes4 => Bank::Vector,
            _ => Bank::Int,
        }
    }
}

/// A part of memory. Accesses to different ones never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alias(pub u8);

impl Alias {
    /// Nothing changes it while a region runs, or nothing reads it once it has been written.
    pub const FIXED: Alias = Alias(0);
    /// Every access is made, and where it stands.
    pub const VOLATILE: Alias = Alias(1);
    /// Upvalues, and the registers that they may point to.
    pub const VARIABLES: Alias = Alias(2);
    /// Where upvalues point, and the lists of what is to be closed.
    pub const OPEN: Alias = Alias(3);
    /// A table's layout, and where its slots are.
    pub const LAYOUTS: Alias = Alias(4);
    /// A table's flags.
    pub const STATUS: Alias = Alias(5);
    pub const CLASSES: Alias = Alias(6);
    /// Where a table's items and entries are, and how many.
    pub const LISTS: Alias = Alias(7);
    pub const ITEMS: Alias = Alias(8);
    pub const LENGTHS: Alias = Alias(9);
    /// The values of entries, when their keys are computed.
    pub const ENTRIES: Alias = Alias(10);
    pub const ARRAYS: Alias = Alias(11);
    pub const ELEMENTS: Alias = Alias(12);
    /// Which class a table or userdata has.
    pub const METATABLES: Alias = Alias(13);
    /// From here up, each stands for the fields of some names.
    pub const FIRST_NAME: u8 = 14;
    pub const COUNT: usize = 64;
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Aliases(u64);

impl Aliases {
    pub const NONE: Aliases = Aliases(0);
    pub const NAMES: Aliases = Aliases(!0 << Alias::FIRST_NAME);
    /// All that a store to a table or an array can change.
    pub const HEAP: Aliases = Aliases(!0 << Alias::LAYOUTS.0);
    pub const ALL: Aliases = Aliases(!0 << Alias::VARIABLES.0);

    pub fn has(self, alias: Alias) -> bool {
        self.0 >> alias.0 & 1 != 0
    }
}

impl From<Alias> for Aliases {
    fn from(alias: Alias) -> Aliases {
        Aliases(1 << alias.0 & Aliases::ALL.0)
    }
}

impl<T: Into<Aliases>> BitOr<T> for Aliases {
    type Output = Aliases;

    fn bitor(self, other: T) -> Aliases {
        Aliases(self.0 | other.into().0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub width: Width,
    pub offset: i32,
    pub alias: Alias,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// An integer, or the bits of a float.
    Const(i64),
    Lanes([u32; 4]),
    Pinned(Pinned),
    /// The address of one of the region's tables of data.
    Data(u32),
    Parameter,
    /// Stands for having reached its block, and so for the outcome of a branch.
    Anchor,
    /// `a`, which is safe to use only after the guard or anchor `b`.
    Checked,
    Int(IntOp),
    Float(FloatOp),
    Vector(FloatOp),
    Unary(UnaryOp),
    /// `a`, with the first lane of `b` in this lane.
    Insert(u8),
    /// The vector whose halves have these bits.
    Join,
    /// 1 or 0.
    Set(Cond),
    /// `a cond b ? c : d`, on integers.
    Select(Cond),
    Load(Access),
    /// `[a] = b`
    Store(Access),
    Guard(Cond),
    /// `[a] cond b`
    GuardMemory(Cond, Access),
    /// The number with the tag `a` and the bits `b`, as a float.
    ToFloat,
    /// Burns `a` steps, and starts the next slice if need be.
    Spend,
    /// A cell of so many bytes.
    Allocate(u16),
    /// For storing the value with the tag `b` and the bits `c` in the object `a`.
    Barrier,
    /// For a census: a store to the object `a` follows, at so many bytes from `b`. At `a` itself that is its class.
    Watch(i32),
    /// The border of the table `a`.
    Length,
    /// A pure one is given only floats.
    Call(&'static str, u64),
    /// The second result of the call just before.
    Second,
    /// It has been replaced by its operand.
    Same,
}

impl Op {
    pub fn call(helper: Helper) -> Op {
        Op::Call(helper.name, helper.address)
    }

    /// The part of memory that its result depends on.
    pub fn reads(self) -> Alias {
        match self {
            Op::Load(access) | Op::GuardMemory(_, access) => access.alias,
            Op::Length => Alias::LENGTHS,
            _ => Alias::FIXED,
        }
    }
}

pub const MAX_OPERANDS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operands([Value; MAX_OPERANDS], u8);

impl Hash for Operands {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(
            self.0[..4]
                .iter()
                .fold(0, |all: u64, it| all.rotate_left(16) ^ u64::from(it.0)),
        );
    }
}

impl Operands {
    pub fn new(values: &[Value]) -> Operands {
        let mut all = [Value(0); MAX_OPERANDS];
        all[..values.len()].copy_from_slice(values);
        Operands(all, values.len() as u8)
    }
}

impl Deref for Operands {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0[..self.1.into()]
    }
}

impl DerefMut for Operands {
    fn deref_mut(&mut self) -> &mut [Value] {
        &mut self.0[..self.1.into()]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WayOut {
    pub snapshot: SnapshotId,
    pub reason: Reason,
}

#[derive(Clone, Copy)]
pub struct Inst {
    pub op: Op,
    pub operands: Operands,
    /// `None` if it has no result.
    pub bank: Option<Bank>,
    pub block: Block,
    pub exit: Option<WayOut>,
    pub writes: Aliases,
}

impl Inst {
    /// Whether it may run earlier, or once for several times, if what it reads stays the same.
    pub fn is_repeatable(&self) -> bool {
        match self.op {
            Op::Call(..) => self.bank == Some(Bank::Float),
            Op::Parameter | Op::Anchor | Op::Store(_) | Op::Second => false,
            Op::Spend | Op::Allocate(_) | Op::Barrier | Op::Watch(_) => false,
            op => op.reads() != Alias::VOLATILE,
        }
    }

    /// Whether it has to run although nothing uses its result.
    pub fn is_needed(&self) -> bool {
        match self.op {
            Op::Call(..) => !self.is_repeatable(),
            // Taking a length leaves a hint, which decides among several borders later.
            Op::Store(_) | Op::Barrier | Op::Watch(_) | Op::Length => true,
            _ => self.exit.is_some(),
        }
    }
}

#[derive(Clone)]
pub enum End {
    Open,
    Jump(Block, Vec<Value>),
    /// Each successor has no other predecessor.
    Branch(Cond, [Value; 2], [Block; 2]),
    Exit(WayOut),
    /// Jumps to the handler at an offset from the last operand, with the others as its instruction,
    /// base and frame.
    Leave([Value; 4], i32),
}

impl End {
    pub fn successors(&self) -> &[Block] {
        match self {
            End::Jump(target, _) => std::slice::from_ref(target),
            End::Branch(_, _, targets) => targets,
            _ => &[],
        }
    }

    pub fn operands(&self) -> &[Value] {
        match self {
            End::Jump(_, operands) => operands,
            End::Branch(_, operands, _) => operands,
            End::Leave(operands, _) => operands,
            _ => &[],
        }
    }

    pub fn operands_mut(&mut self) -> &mut [Value] {
        match self {
            End::Jump(_, operands) => operands,
            End::Branch(_, operands, _) => operands,
            End::Leave(operands, _) => operands,
            _ => &mut [],
        }
    }
}

pub struct BlockData {
    pub parameters: Vec<Value>,
    pub insts: Vec<Value>,
    pub end: End,
    pub dominator: Block,
    /// One further up, so that any is reached in a logarithmic number of steps.
    pub leap: Block,

    pub depth: u32,
    /// It seldom runs, and is placed out of the way.
    pub is_cold: bool,
    /// The function and instruction at which it starts, for listings.
    pub origin: (u32, u32),
}

pub struct LoopData {
    /// The only block outside the loop that jumps to its header.
    pub entry: Block,
    pub header: Block,
    pub latches: Vec<Block>,
    /// The state at the end of `entry`.
    pub snapshot: SnapshotId,
    /// At 1, only guards that every pass runs are moved out. At 2, none is.
    pub caution: u8,
}

#[derive(Default)]
pub struct Graph {
    pub insts: PrimaryMap<Value, Inst>,
    pub blocks: PrimaryMap<Block, BlockData>,
    /// Each block comes after its predecessors, but for the latches of loops.
    pub order: Vec<Block>,
    pub snapshots: PrimaryMap<SnapshotId, (Snapshot, Vec<Value>)>,
    /// Inner ones first.
    pub loops: Vec<LoopData>,
    pub data: Vec<Vec<u64>>,
    /// Whether it leaves tables unmade that the interpreter would make.
    pub skips_tables: bool,
}

impl Graph {
    pub fn dominates(&self, first: Block, mut second: Block) -> bool {
        let depth = self.blocks[first].depth;
        while self.blocks[second].depth > depth {
            let BlockData {
                dominator, leap, ..
            } = self.blocks[second];
            second = if self.blocks[leap].depth >= depth {
                leap
            } else {
                dominator
            };
        }
        first == second
    }

    /// The leap of a new block, which passes over its dominator's two if those are as long as each other.
    pub fn leap_from(&self, dominator: Block) -> Block {
        let Some(first) = self.blocks.get(dominator) else {
            return dominator;
        };
        let second = &self.blocks[first.leap];
        let are_alike = first.depth - second.depth == second.depth - self.blocks[second.leap].depth;
        if are_alike { second.leap } else { dominator }
    }

    pub fn common_dominator(&self, mut first: Block, mut second: Block) -> Block {
        while first != second {
            if self.blocks[first].depth > self.blocks[second].depth {
                first = self.blocks[first].dominator;
            } else {
                second = self.blocks[second].dominator;
            }
        }
        first
    }

    pub fn constant(&self, value: Value) -> Option<i64> {
        match self.insts[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// Whether it takes a register from the allocator.
    pub fn is_variable(&self, value: Value) -> bool {
        !matches!(
            self.insts[value].op,
            Op::Const(_) | Op::Lanes(_) | Op::Pinned(_)
        )
    }

    pub fn saved(&self, exit: Option<WayOut>) -> &[Value] {
        exit.map_or(&[], |exit| &self.snapshots[exit.snapshot].1)
    }

    /// What a block's end keeps for the interpreter.
    pub fn saved_at_end(&self, block: Block) -> &[Value] {
        match self.blocks[block].end {
            End::Exit(exit) => self.saved(Some(exit)),
            _ => &[],
        }
    }
}
