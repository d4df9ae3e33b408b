//! The tests that guard a store: the type of a variable, and the value of a flag.

use super::Lowering;
use crate::ast::{Expr, ExprKind};
use crate::ir::{Op, Operand, Role, Var};
use crate::literal::Literal;
use crate::records::{Annotation, is_flag};
use crate::resolve::Binding;
use perilune_bytecode::{Type, TypeKind};

impl Lowering<'_, '_, '_> {
    /// The variable that `expr` is, unless it is a global.
    pub(super) fn variable(&self, expr: &Expr) -> Option<Binding> {
        match expr.kind {
            ExprKind::Local(binding) => Some(binding),
            ExprKind::Upvalue(upvalue) => Some(self.captured(upvalue)),
            _ => None,
        }
    }

    pub(super) fn check_flag(&mut self, name: Literal, src: Operand, line: u32) {
        if self.options.checked && self.literals.string(name).is_some_and(is_flag) {
            self.emit(Op::CheckFlag { src, name }, line);
        }
    }

    /// The two operands that describe a type. They may leave a temporary on the stack.
    pub(super) fn type_operands(
        &mut self,
        annotation: Option<Annotation>,
        line: u32,
    ) -> (Type, Operand) {
        let record = match annotation.and_then(|annotation| annotation.record) {
            Some(record) => Operand::Var(self.record(record, line)),
            None => Operand::Literal(Literal::NIL),
        };
        (
            annotation.map_or(Type::ANY, |annotation| annotation.ty),
            record,
        )
    }

    /// Tests the value in `reg`, which is about to be, or has just become, that of `binding`.
    pub(super) fn check_binding(&mut self, binding: Binding, reg: Var, line: u32) {
        let variable = &self.names.variables[binding];
        let (name, floor) = (variable.name, self.top);
        if variable.annotation.is_some() {
            let (ty, record) = self.type_operands(variable.annotation, line);
            self.emit(
                Op::CheckType {
                    reg,
                    ty,
                    record,
                    name,
                },
                line,
            );
            self.top = floor;
        }
        self.check_flag(name, Operand::Var(reg), line);
    }

    /// [`Self::check_binding`] for a value whose kind may be proved.
    pub(super) fn check_first_value(&mut self, binding: Binding, var: Var, line: u32) {
        match self.needs_test(binding, Operand::Var(var)) {
            true => self.check_binding(binding, var, line),
            false => self.check_flag(self.names.variables[binding].name, Operand::Var(var), line),
        }
    }

    /// Tests `src` for a store to `target`, and returns what to store.
    pub(super) fn checked(&mut self, target: &Expr, src: Operand, line: u32) -> Operand {
        let Some(binding) = self.variable(target) else {
            if let Some(name) = target.as_index().and_then(|(_, key)| key.literal()) {
                self.check_flag(name, src, line);
            }
            return src;
        };
        self.tested(binding, src, line)
    }

    /// Tests `src` as a value for `binding`, and returns it as converted.
    pub(super) fn tested(&mut self, binding: Binding, src: Operand, line: u32) -> Operand {
        let variable = &self.names.variables[binding];
        if !self.needs_test(binding, src) {
            self.check_flag(variable.name, src, line);
            return src;
        }
        // The test converts a number in place, which must not change another local.
        let converts = variable
            .annotation
            .is_some_and(|it| matches!(it.ty.kind, TypeKind::Int | TypeKind::Float));
        let reg = match src {
            Operand::Var(var) if !converts || self.body.vars[var].role != Role::Pinned => var,
            _ => self.define(self.top, line, |dst| Op::Move { dst, src }),
        };
        self.check_binding(binding, reg, line);
        Operand::Var(reg)
    }

    fn needs_test(&self, binding: Binding, src: Operand) -> bool {
        self.names.variables[binding]
            .annotation
            .is_some_and(|Annotation { ty, .. }| match src {
                Operand::Literal(Literal::NIL) => !ty.is_optional,
                _ => !self.layout(src).passes(ty),
            })
    }
}
