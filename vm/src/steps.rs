//! What everything costs in steps. Every way of running a program reads this one table.
//!
//! An instruction has a fixed *weight*. A call pays in advance for the weights of its function, and
//! a backward jump for those of its loop. Work that takes time by size costs steps where it is done.
//!
//! A cost may depend on the program and its data, but never on a cache, on the room that an object
//! happens to have, or on how far the collector has got. Work that does is either bounded, or paid
//! for by whatever made it necessary: growing a table by the stores that filled it, and collecting
//! by the allocations.

use perilune_bytecode::{BinaryOp, Count, Float, Function, Instr, number};

/// The weight of one step. The lightest instructions weigh 1.
const STEP: usize = 8;

/// This many `__index` or `__newindex` tables are passed for the weight of the instruction.
pub const FREE_HOPS: usize = 6;
/// Strings shorter than this are compared for the weight of the instruction.
pub const FREE_COMPARISON: usize = 256;
/// A traversal passes fewer empty places than this for the weight of its instruction.
pub const FREE_GAP: usize = 16;

/// Calling a native, unless it states another cost.
pub const NATIVE_CALL: u8 = 1;
/// Giving a table a key that is no integer and takes no slot.
pub const NEW_ENTRY: usize = 1;
/// `%` or `//` on a vector, however far apart the exponents of its lanes are.
pub const LANE_REMAINDERS: usize = 16;
/// Making and catching an error, apart from its message and its search for names.
pub const ERROR: usize = 32;
/// Making a thread and its stacks, and freeing them.
pub const THREAD: usize = 16;
/// Listing, resurrecting and calling for one finalizer.
pub const FINALIZER: usize = 16;
/// How many instructions a count hook takes a step for, when it does not count each.
pub const INSTRUCTIONS_PER_STEP: u32 = 3;

fn fixed(count: Count) -> usize {
    if let Count::Fixed(count) = count {
        count.into()
    } else {
        0
    }
}

/// `functions` are those of the module.
fn weight(instr: Instr, function: &Function, functions: &[Function]) -> usize {
    // Capturing a local searches the open upvalues above it.
    let capturing = 1 + usize::from(function.registers) / 8;
    match instr {
        Instr::Binary { op, .. } => match op {
            // Some processors are slow on denormal numbers.
            BinaryOp::Mul | BinaryOp::Div | BinaryOp::FloorDiv => 3,
            BinaryOp::Mod => 4,
            BinaryOp::Pow => STEP,
            _ => 1,
        },
        Instr::GetField { .. }
        | Instr::GetUpField { .. }
        | Instr::GetMethod { .. }
        | Instr::GetIndex { .. }
        | Instr::GetRef { .. }
        | Instr::GetSlot { .. }
        | Instr::GetUpSlot { .. }
        | Instr::SetField { .. }
        | Instr::SetUpField { .. }
        | Instr::SetIndex { .. }
        | Instr::SetRef { .. }
        | Instr::SetSlot { .. }
        | Instr::SetUpSlot { .. }
        | Instr::Unary { .. } => 2,
        Instr::Call { results, .. } => 3 + fixed(results) / 2,
        Instr::TailCall { .. } => 3,
        Instr::IterCall { vars, .. } => 2 + usize::from(vars) / 2,
        Instr::LoadNil { count, .. } => 1 + usize::from(count) / 2,
        Instr::Concat { count, .. } => STEP + usize::from(count),
        Instr::NewTable { shape, items, .. } => {
            STEP + function.shapes[shape.0 as usize].len() + constructor_items(function, items)
        }
        Instr::Closure { child, .. } => {
            let child = &functions[function.children[child.0 as usize] as usize];
            STEP + child.captures.len() * capturing
        }
        Instr::RefLocal { .. } => STEP + 2 * capturing,
        Instr::RefUpvalue { .. } | Instr::RefIndex { .. } => STEP,
        Instr::GetPrescribed { decl, .. } | Instr::CheckRecord { decl, .. } => {
            1 + function.records[decl.0 as usize].fields.len()
        }
        _ => 1,
    }
}

fn weight_of(code: &[Instr], function: &Function, functions: &[Function]) -> usize {
    let weights = code.iter().map(|&instr| weight(instr, function, functions));
    weights.fold(0, usize::saturating_add)
}

/// The room that a constructor gets. Its count is only a hint, and none has more items than this.
pub fn constructor_items(function: &Function, hint: u32) -> usize {
    (hint as usize).min(
        function
            .code
            .len()
            .saturating_mul(function.registers.into()),
    )
}

/// Calling a script function.
pub fn call(function: &Function, functions: &[Function]) -> u32 {
    let size = weight_of(&function.code, function, functions)
        .saturating_add(usize::from(function.registers) / 2);
    // An error searches the locals, of which edited code may have any number.
    let steps = 1 + size.max(function.debug.locals.len() / 4) / STEP;
    steps.min(1 << 28) as u32
}

/// Jumping from the instruction `from` back to `to`.
pub fn pass(function: &Function, functions: &[Function], to: usize, from: usize) -> usize {
    weight_of(&function.code[to..=from], function, functions).div_ceil(STEP)
}

/// Copying values, or passing over them.
#[inline(always)]
pub const fn values(count: usize) -> usize {
    count / 8
}

/// Passing over the empty places between two keys of a traversal.
#[inline(always)]
pub fn gap(places: usize) -> usize {
    places / FREE_GAP
}

/// Passing through `__index` or `__newindex` tables.
#[inline(always)]
pub fn chain(hops: usize) -> usize {
    hops.saturating_sub(FREE_HOPS)
}

/// Giving a table a slot, which may take a new layout with all its names.
#[inline(always)]
pub fn new_slot(slot: usize) -> usize {
    1 + slot.min(64) / 16
}

/// Making a string.
#[inline(always)]
pub fn string(bytes: usize) -> usize {
    bytes / 64
}

/// Looking at each byte.
#[inline(always)]
pub fn bytes(count: usize) -> usize {
    count / 16
}

/// Ordering two strings, of which the shorter has this length.
#[inline(always)]
pub fn comparison(bytes: usize) -> usize {
    bytes / FREE_COMPARISON
}

/// A float remainder, which takes time by how far apart the exponents are.
#[inline(always)]
pub fn remainder(lhs: Float, rhs: Float) -> usize {
    let exponent = |x: Float| (number::widen_float(x).abs().to_bits() >> 52) as usize;
    exponent(lhs).saturating_sub(exponent(rhs) + 48) / 16
}

/// An operator or library function on a quaternion or matrix with so many lanes, even denormal ones.
#[inline(always)]
pub const fn transform(lanes: usize) -> usize {
    lanes / 2
}

/// A collection that a script asks for or forces, by the bytes that it goes through.
pub fn collection(bytes: usize) -> usize {
    bytes / 8
}

/// The library functions whose commonest case the VM runs inline. The native still handles them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Floor,
    Ceil,
    Abs,
    Sqrt,
    Sin,
    Cos,
    Exp,
    Atan,
    Fmod,
    Min,
    Max,
    Type,
    Select,
    Assert,
    SetMetatable,
    GetMetatable,
    RawGet,
    RawSet,
    RawEqual,
    Next,
    Pairs,
    Ipairs,
    /// The iterator that `ipairs` returns.
    IpairsStep,
    StringByte,
    StringSub,
    StringLen,
    StringChar,
    TableInsert,
    TableRemove,
    TableUnpack,
    CoroutineStatus,
    /// This and the next two are the `__call` of a vector library.
    NewVec2,
    NewVec3,
    NewVec4,
    Dot,
    Cross,
    Length,
    LengthSquared,
    Distance,
    Normalize,
    Lerp,
    VectorMin,
    VectorMax,
    QuatIdentity,
    QuatFromAxisAngle,
    QuatInverse,
    QuatSlerp,
    Mat4Identity,
    Mat4FromTranslation,
    Mat4FromRotationTranslation,
    Mat4FromScaleRotationTranslation,
    Mat4Inverse,
    TransformPoint3,
    TransformVector3,
    ArrayPush,
}

impl Intrinsic {
    /// What a call costs, inline or not. Most weigh no more than their instruction.
    pub const fn steps(self) -> u8 {
        use Intrinsic::*;
        match self {
            Exp | Fmod | StringSub | Normalize => 1,
            Sin | Cos | Atan => 2,
            QuatIdentity | QuatInverse | Mat4Identity | Mat4FromTranslation | TransformPoint3
            | TransformVector3 => 2,
            QuatFromAxisAngle
            | QuatSlerp
            | Mat4FromRotationTranslation
            | Mat4FromScaleRotationTranslation => transform(16) as u8,
            Mat4Inverse => 2 * transform(16) as u8,
            _ => 0,
        }
    }
}
