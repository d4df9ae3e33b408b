//! Assignments, plain and compound, and calls as statements.

use super::expression::{expression_list, suffixed};
use super::operator::expression;
use super::types::reach;
use super::{Input, Parsed, Rules, comma_list};
use crate::ast::{Compound, Expr, StatementKind};
use crate::lexer::{Kind, Token};
use crate::literal::Literal;
use crate::resolve::Attribute;
use perilune_bytecode::BinaryOp;

/// Notes an assignment to the variable `name`, which is the token `token`.
pub(super) fn assign_name(input: &mut Input, name: Literal, token: usize) -> Parsed<()> {
    let at = input.position();
    let state = input.shared();
    let Some(variable) = state.resolver.assign(name) else {
        return Ok(());
    };
    if variable.attribute != Attribute::None {
        return state.constant_assigned(token, at);
    }
    let record = variable.annotation.and_then(|annotation| annotation.record);
    reach(input, record)
}

/// Checks that `target`, just read from the token `start`, can be assigned to.
fn assignable<'a>(
    input: &mut Input<'_, '_, 'a>,
    start: usize,
    target: Expr<'a>,
) -> Parsed<Expr<'a>> {
    if input.position() == start + 1 {
        let name = input.shared().tokens.near(start).literal;
        assign_name(input, name, start)?;
    } else if target.as_index().is_none() && target.as_referent().is_none() {
        return Err(input.fail("syntax error"));
    }
    Ok(target)
}

pub(super) fn assignment_or_call<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let start = input.position();
    let first = suffixed(input)?;
    if !matches!(input.kind(), Kind::Assign | Kind::Comma) {
        return if first.as_call().is_some() {
            Ok(StatementKind::Call(first))
        } else if let Some(op) = compound_operator(input.ahead(0), input.ahead(1)) {
            compound(input, start, first, op)
        } else {
            Err(input.fail("syntax error"))
        };
    }
    let mut targets: &[Expr] = input.arena().alloc([assignable(input, start, first)?]);
    if input.accept(Kind::Comma) {
        let others = comma_list(input, |input| {
            let start = input.position();
            let target = suffixed(input)?;
            assignable(input, start, target)
        })?;
        targets = input.arena().alloc_slice_copy(&[targets, others].concat());
    }
    input.expect(Kind::Assign)?;
    Ok(StatementKind::Assign {
        targets,
        values: expression_list(input)?,
    })
}

/// The operator, if the two tokens spell one such as `+=`. For `..=` it is `None`.
#[inline]
pub(super) fn compound_operator(first: Token, second: Token) -> Option<Option<BinaryOp>> {
    if second.kind != Kind::Assign || first.end != second.start {
        return None;
    }
    Some(Some(match first.kind {
        Kind::Plus => BinaryOp::Add,
        Kind::Minus => BinaryOp::Sub,
        Kind::Star => BinaryOp::Mul,
        Kind::Slash => BinaryOp::Div,
        Kind::DoubleSlash => BinaryOp::FloorDiv,
        Kind::Percent => BinaryOp::Mod,
        Kind::Caret => BinaryOp::Pow,
        Kind::Concat => return Some(None),
        _ => return None,
    }))
}

/// The rest of `target op= expression`, whose target was read from the token `start`.
#[inline(never)]
fn compound<'a>(
    input: &mut Input<'_, '_, 'a>,
    start: usize,
    target: Expr<'a>,
    op: Option<BinaryOp>,
) -> Parsed<StatementKind<'a>> {
    let target = assignable(input, start, target)?;
    let line = input.advance().line;
    input.advance();
    let value = expression(input)?;
    let compound = Compound {
        target,
        op,
        value,
        line,
    };
    Ok(StatementKind::Compound(input.arena().alloc(compound)))
}
