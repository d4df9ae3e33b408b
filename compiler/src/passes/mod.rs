//! Optimisation passes. None may change a result, an error message or the order of effects.

mod flow;
mod fold;

use crate::OptLevel;
use crate::ast::Function;
use crate::ir::Body;
use crate::literal::{Literal, Literals};
use crate::resolve::{Binding, Names};
use cranelift_entity::SecondaryMap;

/// The functions through which a variable can change without an assignment.
const REFLECTION: [&str; 4] = ["setlocal", "setupvalue", "upvaluejoin", "dump"];

/// Runs on each function of a chunk, parents first.
pub struct Optimiser {
    level: OptLevel,
    /// The number that each variable always holds; `None` if variables are not propagated.
    fixed: Option<SecondaryMap<Binding, Option<Literal>>>,
}

impl Optimiser {
    pub fn new(level: OptLevel, literals: &Literals) -> Self {
        let propagates =
            level >= OptLevel::O2 && !REFLECTION.iter().any(|name| literals.mentions(name));
        Self {
            level,
            fixed: propagates.then(SecondaryMap::new),
        }
    }

    pub fn run(
        &mut self,
        body: &mut Body,
        function: &Function,
        names: &Names,
        literals: &mut Literals,
    ) {
        if self.level >= OptLevel::O1 {
            fold::fold(body, function, names, literals, self.fixed.as_mut());
            flow::simplify(body);
        }
    }
}
