//! A linked instruction.

use std::cell::Cell;

use perilune_bytecode::Reg;

use crate::dispatch::Handler;
use crate::raw::Place;

pub const REGISTER_BYTES: usize = size_of::<Place>();

/// What each field means is documented on the operation that reads it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Operands {
    pub a: u16,
    pub b: u16,
    pub c: u32,
    pub x: u64,
    pub y: u64,
}

impl Operands {
    /// A register as a byte offset from the base.
    pub fn offset(reg: Reg) -> u16 {
        reg.0 * REGISTER_BYTES as u16
    }

    pub fn new(a: Reg, b: Reg) -> Operands {
        Operands {
            a: Operands::offset(a),
            b: Operands::offset(b),
            ..Operands::default()
        }
    }

    pub fn of(a: Reg) -> Operands {
        Operands::new(a, Reg(0))
    }
}

/// Only the linker writes one, and always with a handler and operands that belong together.
#[derive(Clone)]
#[repr(C)]
pub struct Code {
    pub(super) handler: Cell<Handler>,
    pub(super) operands: Cell<Operands>,
}

impl Code {
    #[inline(always)]
    pub fn handler(&self) -> Handler {
        self.handler.get()
    }

    #[inline(always)]
    pub fn operands(&self) -> Operands {
        self.operands.get()
    }
}
