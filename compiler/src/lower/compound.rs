//! Compound assignment, such as `unit.pos += step`.

use super::Lowering;
use super::assignment::Lvalue;
use crate::ast::{Compound, Expr, ExprKind, Step};
use crate::ir::{Operand, Var};

/// Whether `expr` surely calls no function, metamethods aside. Only so many levels are looked into.
fn has_no_call(expr: &Expr, levels: u32) -> bool {
    let inner = |expr| levels > 0 && has_no_call(expr, levels - 1);
    match expr.kind {
        ExprKind::Literal(_) | ExprKind::Vararg | ExprKind::Local(_) | ExprKind::Upvalue(_) => true,
        ExprKind::Paren(operand) | ExprKind::Unary(_, operand) => inner(operand),
        ExprKind::Logical { operands, .. } | ExprKind::Concat(operands) => {
            operands.iter().all(inner)
        }
        ExprKind::Link(link) => match &link.step {
            Step::Index(right) | Step::Binary(_, right) | Step::Compare(_, right) => {
                inner(&link.left) && inner(right)
            }
            Step::Referent => inner(&link.left),
            Step::Call(_) => false,
        },
        _ => false,
    }
}

impl<'a> Lowering<'_, '_, 'a> {
    #[inline(never)]
    pub(super) fn compound(&mut self, compound: &'a Compound<'a>, line: u32) {
        let (floor, Compound { target, value, .. }) = (self.top, compound);
        let place = match has_no_call(value, 8) {
            true => self.place(target),
            false => self.lasting_place(target),
        };
        let above = self.top;
        let old = match place {
            Lvalue::Local(var) => var,
            _ => self.load(above, place, target.line),
        };
        let new = match compound.op {
            Some(op) => {
                let right = self.value(value);
                self.binary(above, op, Operand::Var(old), right, compound.line)
            }
            None => {
                let first = self.pin(above, Operand::Var(old), target.line);
                self.concat(above, first, value, compound.line)
            }
        };
        let src = self.checked(target, Operand::Var(new), line);
        self.store(place, src, line);
        self.top = floor;
    }

    /// The place of `target`, whose table and key stay the same whatever a call then assigns.
    fn lasting_place(&mut self, target: &'a Expr<'a>) -> Lvalue {
        if let Some(reference) = target.as_referent() {
            return Lvalue::Referent(self.lasting(reference));
        }
        let Some((table, key)) = target.as_index() else {
            return self.place(target);
        };
        if !self.may_change(table) && !self.may_change(key) {
            return self.place(target);
        }
        let table = self.lasting(table);
        match self.may_change(key) {
            true => Lvalue::Index(table, Operand::Var(self.lasting(key))),
            false => self.key_place(table, key),
        }
    }

    fn lasting(&mut self, expr: &'a Expr<'a>) -> Var {
        if self.may_change(expr) {
            self.push_value(expr)
        } else {
            self.register(expr)
        }
    }

    /// Whether `expr` is a variable that a call could assign.
    fn may_change(&self, mut expr: &Expr) -> bool {
        while let ExprKind::Paren(inner) = expr.kind {
            expr = inner;
        }
        let variable = self
            .variable(expr)
            .map(|binding| &self.names.variables[binding]);
        variable.is_some_and(|variable| variable.is_assigned && variable.is_captured)
    }
}
