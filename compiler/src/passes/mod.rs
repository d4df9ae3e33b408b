//! Optimisation passes. None may change a result, an error message or the order of effects.

mod flow;
mod fold;

use crate::OptLevel;
use crate::ir::Body;
use crate::literal::Literals;
use crate::resolve::Names;

/// Runs on each function of a chunk.
pub struct Optimiser {
    level: OptLevel,
    /// Whether locals that always hold one number are replaced by it.
    propagates: bool,
}

impl Optimiser {
    pub fn new(level: OptLevel, literals: &Literals) -> Self {
        Self {
            level,
            // `debug.setlocal` changes a local without an assignment.
            propagates: level >= OptLevel::O2 && !literals.mentions("setlocal"),
        }
    }

    pub fn run(&self, body: &mut Body, names: &Names, literals: &mut Literals) {
        if self.level >= OptLevel::O1 {
            fold::fold(body, names, literals, self.propagates);
            flow::simplify(body);
        }
    }
}
