//! Constant folding. It assumes nothing of a local, which a debugger may set at any time.
//!
//! A constant replaces a variable only as an operand that no error message can name.

use crate::ir::{Body, Op, Operand, Role, Var};
use crate::literal::{Literal, Literals};
use cranelift_entity::SecondaryMap;
use perilune_bytecode::{BinaryOp, CompareOp, number};

/// For a variable that a constant was moved into: that constant, and the position of the move.
type Known = SecondaryMap<Var, Option<(Literal, u32)>>;

#[derive(Default)]
pub struct Knowledge(Known);

struct Folder<'f, 'a> {
    body: &'f mut Body,
    literals: &'f mut Literals<'a>,
    known: &'f mut Known,
}

pub fn fold(body: &mut Body, literals: &mut Literals, Knowledge(known): &mut Knowledge) {
    known.clear();
    known.resize(body.vars.len());
    let mut folder = Folder {
        body,
        literals,
        known,
    };
    for at in 0..folder.body.insts.len() {
        let op = folder.rewrite(folder.body.insts[at].op);
        folder.body.insts[at].op = op;
        let Folder { body, known, .. } = &mut folder;
        match op {
            Op::Move {
                dst,
                src: Operand::Literal(value),
            } if body.vars[dst].role == Role::Temporary => {
                known[dst] = Some((value, at as u32));
            }
            // A tested value must stay in its register, where the test may also convert it.
            Op::CheckType { reg, .. }
            | Op::CheckFlag {
                src: Operand::Var(reg),
                ..
            } => known[reg] = None,
            _ => {}
        }
    }
}

impl Folder<'_, '_> {
    fn constant(&self, operand: Operand) -> Option<Literal> {
        match operand {
            Operand::Literal(literal) => Some(literal),
            Operand::Var(var) => self.known[var].map(|(value, _)| value),
        }
    }

    /// Puts its constant in place of `operand`, and removes the temporary that held it.
    fn substitute(&mut self, operand: &mut Operand) {
        if let Operand::Var(var) = *operand
            && let Some((value, at)) = self.known[var]
        {
            self.body.insts[at as usize].op = Op::Nop;
            self.body.vars[var].role = Role::Removed;
            *operand = Operand::Literal(value);
        }
    }

    fn compare(&mut self, op: CompareOp, lhs: &mut Operand, rhs: &mut Operand) -> Option<bool> {
        self.substitute(lhs);
        self.substitute(rhs);
        let (lhs, rhs) = (self.constant(*lhs)?, self.constant(*rhs)?);
        match (op, self.literals.number(lhs).zip(self.literals.number(rhs))) {
            (CompareOp::Eq, None) => Some(lhs == rhs),
            (CompareOp::Eq, Some((lhs, rhs))) => Some(number::equal(lhs, rhs)),
            (CompareOp::Lt, numbers) => numbers.map(|(lhs, rhs)| number::less_than(lhs, rhs)),
            (CompareOp::Le, numbers) => numbers.map(|(lhs, rhs)| number::less_equal(lhs, rhs)),
        }
    }

    fn binary(&mut self, op: BinaryOp, lhs: &mut Operand, rhs: &mut Operand) -> Option<Literal> {
        use BinaryOp::{BitAnd, BitOr, BitXor, Shl, Shr};
        for operand in [&mut *lhs, &mut *rhs] {
            // A bitwise operator names the variable whose number is no integer.
            let number = self
                .constant(*operand)
                .and_then(|value| self.literals.number(value));
            if number.is_some_and(|number| {
                number.to_int().is_some() || !matches!(op, BitAnd | BitOr | BitXor | Shl | Shr)
            }) {
                self.substitute(operand);
            }
        }
        let result = self
            .literals
            .binary(op, self.constant(*lhs)?, self.constant(*rhs)?)?;
        Some(self.literals.add_number(result))
    }

    fn rewrite(&mut self, mut whole: Op) -> Op {
        let moved = |dst, value| Op::Move {
            dst,
            src: Operand::Literal(value),
        };
        let folded = match &mut whole {
            Op::Binary { op, dst, lhs, rhs } => {
                self.binary(*op, lhs, rhs).map(|value| moved(*dst, value))
            }
            &mut Op::Unary { op, dst, src } => {
                let mut src = Operand::Var(src);
                self.constant(src)
                    .and_then(|value| self.literals.unary(op, value))
                    .map(|result| {
                        self.substitute(&mut src);
                        moved(dst, self.literals.add_number(result))
                    })
            }
            Op::Compare {
                op,
                dst,
                lhs,
                rhs,
                when,
            } => self
                .compare(*op, lhs, rhs)
                .map(|result| moved(*dst, Literal::from_bool(result == *when))),
            Op::JumpCompare {
                op,
                lhs,
                rhs,
                when,
                target,
            } => {
                let result = self.compare(*op, lhs, rhs);
                result.map(|result| {
                    if result == *when {
                        Op::Jump { target: *target }
                    } else {
                        Op::Nop
                    }
                })
            }
            Op::SetUpvalue { src, .. }
            | Op::SetUpField { src, .. }
            | Op::SetField { src, .. }
            | Op::SetSlot { src, .. }
            | Op::SetUpSlot { src, .. }
            | Op::SetIndex { src, .. }
            | Op::InitSlot { src, .. } => {
                self.substitute(src);
                None
            }
            _ => None,
        };
        folded.unwrap_or(whole)
    }
}
