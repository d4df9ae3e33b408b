//! Optimisation passes. None may change a result, an error message or the order of effects.

mod flow;
mod fold;

use crate::OptLevel;
use crate::ir::Body;
use crate::literal::Literals;
use crate::resolve::Names;

/// Whether what is proved of a variable's first value may be relied on while nothing assigns it.
pub fn may_propagate(level: OptLevel, literals: &Literals) -> bool {
    // `debug.setlocal` changes a local without an assignment.
    level >= OptLevel::O2 && !literals.mentions("setlocal")
}

/// Runs on each function of a chunk.
pub struct Optimiser {
    level: OptLevel,
    /// Whether locals that always hold one number are replaced by it.
    propagates: bool,
}

impl Optimiser {
    pub fn new(level: OptLevel, propagates: bool) -> Self {
        Self { level, propagates }
    }

    pub fn run(&self, body: &mut Body, names: &Names, literals: &mut Literals) {
        if self.level >= OptLevel::O1 {
            fold::fold(body, names, literals, self.propagates);
            flow::simplify(body);
        }
    }
}
