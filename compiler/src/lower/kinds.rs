//! The built-in types that values are proved to have. These spare tests, and show that the key of an
//! array is a number.

use super::Lowering;
use super::slots::Layout;
use crate::ast::Expr;
use crate::ir::{Op, Operand, Top, Var};
use crate::literal::Literal;
use perilune_bytecode::TypeKind::{Boolean, Float, Int, Number, Vec2, Vec3, Vec4};
use perilune_bytecode::{BinaryOp, Type, TypeKind, UnaryOp};

impl Layout {
    pub(super) fn kind(self) -> Option<TypeKind> {
        match self {
            Self::Kind(kind) => Some(kind),
            _ => None,
        }
    }

    pub(super) fn is_number(self) -> bool {
        matches!(self, Self::Kind(Int | Float | Number))
    }

    /// Whether a test for `ty` would surely pass the value, and leave it as it is.
    pub(super) fn passes(self, ty: Type) -> bool {
        !ty.is_array() && (self.kind() == Some(ty.kind) || ty.kind == Number && self.is_number())
    }
}

fn of_binary(op: BinaryOp, lhs: Layout, rhs: Layout) -> Option<TypeKind> {
    use BinaryOp::{Add, Div, FloorDiv, Mod, Mul, Pow, Sub};
    let kinds = [lhs.kind()?, rhs.kind()?];
    if lhs.is_number() && rhs.is_number() {
        return Some(match op {
            Div | Pow => Float,
            Add | Sub | Mul | Mod | FloorDiv if kinds.contains(&Float) => Float,
            Add | Sub | Mul | Mod | FloorDiv if kinds.contains(&Number) => Number,
            _ => Int,
        });
    }
    let vector = kinds
        .into_iter()
        .find(|kind| matches!(kind, Vec2 | Vec3 | Vec4))?;
    let fits = kinds[0] == kinds[1] || lhs.is_number() || rhs.is_number();
    (fits && matches!(op, Add | Sub | Mul | Div)).then_some(vector)
}

impl<'a> Lowering<'_, '_, 'a> {
    pub(super) fn layout(&self, operand: Operand) -> Layout {
        match operand {
            Operand::Var(var) => self.layouts[var],
            Operand::Literal(Literal::NIL) => Layout::Unknown,
            Operand::Literal(Literal::TRUE | Literal::FALSE) => Layout::Kind(Boolean),
            Operand::Literal(literal) => Layout::Kind(match self.literals.number(literal) {
                Some(perilune_bytecode::Number::Int(_)) => Int,
                Some(perilune_bytecode::Number::Float(_)) => Float,
                None => TypeKind::String,
            }),
        }
    }

    /// Notes the kinds of those `vars` whose `values` are literals.
    pub(super) fn note_literals(&mut self, vars: &[Var], values: &[Expr]) {
        for (&var, value) in vars.iter().zip(values) {
            if let Some(literal) = value.literal() {
                self.set_layout(var, self.layout(Operand::Literal(literal)));
            }
        }
    }

    pub(super) fn binary(
        &mut self,
        floor: Top,
        op: BinaryOp,
        lhs: Operand,
        rhs: Operand,
        line: u32,
    ) -> Var {
        let var = self.define(floor, line, |dst| Op::Binary { op, dst, lhs, rhs });
        if let Some(kind) = of_binary(op, self.layout(lhs), self.layout(rhs)) {
            self.set_layout(var, Layout::Kind(kind));
        }
        var
    }

    pub(super) fn unary(&mut self, op: UnaryOp, operand: &'a Expr<'a>, line: u32) -> Var {
        let floor = self.top;
        let src = self.register(operand);
        let var = self.define(floor, line, |dst| Op::Unary { op, dst, src });
        let layout = match (op, self.layouts[src]) {
            (UnaryOp::Not, _) => Layout::Kind(Boolean),
            (UnaryOp::Neg, same @ Layout::Kind(Int | Float | Number | Vec2 | Vec3 | Vec4)) => same,
            (UnaryOp::Len, Layout::ArrayOf(_, true) | Layout::Kind(TypeKind::String)) => {
                Layout::Kind(Int)
            }
            _ => Layout::Unknown,
        };
        self.set_layout(var, layout);
        var
    }
}
