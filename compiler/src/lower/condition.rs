//! Conditions, as jumps.

use super::Lowering;
use crate::ast::{Expr, ExprKind, Link, Step};
use crate::ir::{Block, Op, Operand, Var};
use perilune_bytecode::UnaryOp;

impl<'a> Lowering<'_, '_, 'a> {
    /// Jumps to `target` if the truth of `expr` is `when`, with its value in `result` if given.
    pub(super) fn branch(
        &mut self,
        mut expr: &'a Expr<'a>,
        mut when: bool,
        mut target: Block,
        mut result: Option<Var>,
    ) {
        if self.is_stopped(expr.line) {
            return;
        }
        // Right operands, innermost last, each with the block that follows it.
        let mut pending = Vec::new();
        loop {
            match expr.kind {
                ExprKind::Paren(inner) => expr = inner,
                ExprKind::Unary(UnaryOp::Not, inner) if result.is_none() => {
                    (expr, when) = (inner, !when)
                }
                ExprKind::Logical {
                    stops_on,
                    operands: [left, right],
                } => {
                    let skip = (stops_on != when).then(|| self.new_block());
                    pending.push((right, when, target, result, skip));
                    if let Some(skip) = skip {
                        (when, target, result) = (stops_on, skip, None);
                    }
                    expr = left;
                }
                _ => break,
            }
        }
        self.test(expr, when, target, result);
        for (right, when, target, result, skip) in pending.into_iter().rev() {
            self.branch(right, when, target, result);
            if let Some(skip) = skip {
                self.start_block(skip);
            }
        }
    }

    /// [`Self::branch`] for one operand.
    fn test(&mut self, expr: &'a Expr<'a>, when: bool, target: Block, result: Option<Var>) {
        let (floor, line) = (self.top, expr.line);
        let op = if let (
            ExprKind::Link(Link {
                left,
                step: Step::Compare(how, right),
            }),
            None,
        ) = (expr.kind, result)
        {
            let (lhs, rhs) = how.order(self.value(left), self.value(right));
            Op::JumpCompare {
                op: how.op,
                lhs,
                rhs,
                when: how.when == when,
                target,
            }
        } else {
            let value = self.value(expr);
            if matches!(value, Operand::Literal(literal) if literal.is_truthy() != when) {
                return;
            }
            if let Some(result) = result {
                self.copy(result, value, line);
                self.top = result.into();
            }
            match value {
                Operand::Literal(_) => Op::Jump { target },
                Operand::Var(var) => Op::JumpIf {
                    src: result.unwrap_or(var),
                    when,
                    target,
                },
            }
        };
        self.emit(op, line);
        self.top = floor;
    }
}
