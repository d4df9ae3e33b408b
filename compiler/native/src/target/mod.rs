//! The processors, behind one small interface.

mod arm64;
mod code;
mod x64;

pub use arm64::Arm64;
pub use code::{Code, Label};
pub use x64::X64;

use crate::ir::{Bank, Cond, FloatOp, IntOp, UnaryOp, Width};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// With SSE4.1, and the System V convention on every system.
    X64,
    Arm64,
}

impl Target {
    pub const fn registers(self) -> Registers {
        match self {
            Target::X64 => X64::REGISTERS,
            Target::Arm64 => Arm64::REGISTERS,
        }
    }
}

/// The first vector register's number.
pub const VECTOR: u8 = 32;

pub struct Registers {
    /// A handler's arguments.
    pub ip: u8,
    pub base: u8,
    pub state: u8,
    pub frame: u8,
    pub fuel: u8,
    /// They hold nothing from one instruction to the next. The first is no argument of a call.
    pub scratch: [u8; 2],
    pub(crate) vector_scratch: [u8; 2],
    pub(crate) stack: u8,
    /// What the allocator hands out, the cheapest first.
    pub(crate) ints: &'static [u8],
    pub(crate) vectors: &'static [u8],
    /// A handler that uses one of these saves it, and a helper leaves it alone.
    pub(crate) callee_saved: u64,
    /// Where a call puts the way back, if in a register.
    pub(crate) link: Option<u8>,
    pub(crate) arguments: [u8; 6],
    pub(crate) results: [u8; 2],
    /// What a call has pushed when a handler starts.
    pub(crate) pushed_bytes: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Register(u8),
    Int(i64),
}

/// A base register and an offset.
pub type Memory = (u8, i32);

/// A result may be in the same register as any operand. Only `int`, `set`, `select` and `store` with
/// a constant of more than 32 bits may use the scratch registers.
pub trait Assembler: Default {
    const REGISTERS: Registers;

    fn code(&mut self) -> &mut Code;
    /// Pads to a multiple of so many bytes, with instructions that do nothing.
    fn align(&mut self, bytes: usize);

    fn copy(&mut self, to: u8, from: Source);
    fn load_lanes(&mut self, to: u8, halves: [u64; 2]);
    fn address_of(&mut self, to: u8, label: Label);
    fn load(&mut self, width: Width, to: u8, from: Memory);
    fn store(&mut self, width: Width, to: Memory, from: Source);

    fn int(&mut self, op: IntOp, to: u8, a: u8, b: Source);
    fn float(&mut self, op: FloatOp, bank: Bank, to: u8, a: u8, b: u8);
    fn unary(&mut self, op: UnaryOp, to: u8, a: u8);
    fn insert(&mut self, lane: u8, to: u8, a: u8, b: u8);
    fn join(&mut self, to: u8, low: u8, high: u8);
    fn set(&mut self, cond: Cond, to: u8, a: u8, b: Source);
    fn select(&mut self, cond: Cond, to: u8, a: u8, b: Source, outcomes: [Source; 2]);

    fn branch(&mut self, cond: Cond, a: u8, b: Source, target: Label);
    fn branch_on_memory(&mut self, cond: Cond, width: Width, a: Memory, b: Source, target: Label);
    /// Takes steps from the fuel, and jumps if that is then negative.
    fn spend(&mut self, steps: Source, target: Label);
    fn jump(&mut self, target: Label);
    fn jump_to(&mut self, register: u8);
    fn call(&mut self, address: u64);

    /// Calls the routine that `saving_routine` makes.
    fn call_saving(&mut self, routine: Label);
    /// A routine that gives the function at `address` all registers as `SavedRegisters`, and then takes
    /// them back from there.
    fn saving_routine(&mut self, address: u64);
}

pub fn registers_in(mask: u64) -> impl Iterator<Item = u8> + Clone {
    let rests = std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)));
    rests
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as u8)
}
