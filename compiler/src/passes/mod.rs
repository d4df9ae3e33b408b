//! Optimisation passes. None may change a result, an error message or the order of effects.

mod flow;
mod fold;

use crate::OptLevel;
use crate::ir::Body;
use crate::literal::Literals;

/// Runs on each function of a chunk.
#[derive(Default)]
pub struct Optimiser {
    known: fold::Knowledge,
    reach: flow::Reach,
}

impl Optimiser {
    pub fn run(&mut self, body: &mut Body, literals: &mut Literals, level: OptLevel) {
        if level >= OptLevel::O1 {
            fold::fold(body, literals, &mut self.known);
            flow::simplify(body, &mut self.reach);
        }
    }
}
