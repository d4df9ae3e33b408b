//! The guard of every recursion in the compiler.

use perilune_bytecode::native_stack;

/// Enough for the frames between two guards and for making an error, without optimisation.
const RESERVE: usize = 28 << 10;
/// What is taken to be left on a stack whose size the system does not tell.
const UNKNOWN: usize = 512 << 10;

pub const USED_UP: &str = "too many nested levels (the thread's stack is used up)";

/// The lowest address to which the native stack may grow.
#[derive(Clone, Copy)]
pub struct StackFloor(usize);

impl StackFloor {
    pub fn here() -> Self {
        let left = native_stack::left_or_assumed().unwrap_or(UNKNOWN);
        Self(native_stack::position().saturating_sub(left) + RESERVE)
    }

    #[inline]
    pub fn is_reached(self) -> bool {
        !self.has_room(0)
    }

    #[inline]
    pub fn has_room(self, bytes: usize) -> bool {
        native_stack::position() >= self.0 + bytes
    }
}
