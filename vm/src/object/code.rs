//! A linked instruction.

use std::any::TypeId;
use std::cell::Cell;
use std::ptr::NonNull;

use perilune_bytecode::Reg;

use super::Frame;
use crate::object::Place;
use crate::state::State;

pub const REGISTER_BYTES: usize = size_of::<Place>();

/// What each field means is documented on the operation that reads it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C, align(8))]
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

/// Only `dispatch/encode.rs` writes one, and always with a handler and operands that belong together.
#[derive(Clone)]
#[repr(C)]
pub struct Code {
    pub handler: Cell<Handler>,
    pub operands: Cell<Operands>,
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

/// Why a handler returned.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Exit {
    /// The portable loop is to call the next handler.
    Continue,
    /// The same, and that is the following instruction's, in a frame that has not moved.
    Following,
    /// The run loop is to look at `State::exit`.
    Leave,
    /// The function that Rust code called has returned.
    Done,
}

impl Exit {
    #[inline(always)]
    pub fn continues(self) -> bool {
        matches!(self, Exit::Continue | Exit::Following)
    }
}

// Windows passes only four arguments in registers, so x86-64 uses one convention everywhere.
#[cfg(target_arch = "x86_64")]
pub type Handler = unsafe extern "sysv64-unwind" fn(
    *const Code,
    NonNull<Place>,
    NonNull<State>,
    NonNull<Frame>,
    isize,
) -> Exit;
#[cfg(not(target_arch = "x86_64"))]
pub type Handler = unsafe extern "C-unwind" fn(
    *const Code,
    NonNull<Place>,
    NonNull<State>,
    NonNull<Frame>,
    isize,
) -> Exit;

/// How an operation finds a named field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It needs no guess, as for the lane of a vector.
    Static,
    /// In a slot that a guard confirms. That counts as static where the compiler has proved it.
    Slot,
    /// A guard confirms a remembered place.
    Cached,
    /// By name, or it is no field access at all.
    Lookup,
}

/// An operation of `dispatch`, as a value that a site can hold.
pub struct Form {
    pub access: Access,
    /// The operation's type, with its paths.
    pub type_name: fn() -> &'static str,
    pub looped: Handler,
    pub threaded: Handler,
    pub op: TypeId,
    pub gather: Option<Gather>,
}

/// The instructions before a call.
#[derive(Clone, Copy)]
pub struct SetUp {
    /// The operation that loads the function, if that comes just before the copies, or else `()`.
    /// Optimised code compares the payload of a `None` too, which valgrind reports in hosts.
    pub loader: TypeId,
    pub copies: usize,
    pub args: usize,
}

/// Finds the handler for the calls of one function.
pub type Gather = fn(SetUp) -> Option<Handler>;
