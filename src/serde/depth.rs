//! The limits on nesting, which also end a cycle before the native stack does.

use perilune_bytecode::native_stack;

use super::{Failure, Outcome};

const MAX_TABLES: usize = 100;
/// A type can recurse through options and newtypes alone, with no table to count.
const MAX_WRAPPERS: usize = 4 * MAX_TABLES;

/// Room for one more level of a large type's unoptimised code, and for what it asks of the VM.
const STACK_RESERVE: usize = 32 << 10;
/// Serde walks what it has buffered once more, out of our sight, in frames that may be larger.
const STACK_PER_BUFFERED_TABLE: usize = 4 << 10;

#[derive(Clone, Copy, Default)]
pub(super) struct Depth {
    pub tables: usize,
    wrappers: usize,
    buffered: usize,
}

impl Depth {
    pub fn in_table(mut self) -> Outcome<Depth> {
        self.tables += 1;
        self.checked()
    }

    pub fn in_wrapper(mut self) -> Outcome<Depth> {
        self.wrappers += 1;
        self.checked()
    }

    pub fn buffered(mut self) -> Depth {
        self.buffered += 1;
        self
    }

    fn checked(self) -> Outcome<Depth> {
        let needed = STACK_RESERVE + self.buffered * STACK_PER_BUFFERED_TABLE;
        if self.tables > MAX_TABLES || self.wrappers > MAX_WRAPPERS {
            Err(Failure::new(format_args!(
                "nested too deeply (limit is {MAX_TABLES} levels)"
            )))
        } else if native_stack::left().is_some_and(|left| left < needed) {
            Err(Failure::new("nested too deeply for this thread's stack"))
        } else {
            Ok(self)
        }
    }
}
