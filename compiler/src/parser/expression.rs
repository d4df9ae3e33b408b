//! Operands: literals, variables and their suffixes, and constructors.

use super::function::function_body;
use super::operator::expression;
use super::types::reach;
use super::{Input, Parsed, Rules, bulk, comma_list, token};
use crate::ast::{Call, Expr, ExprKind, Field, Step, Table};
use crate::lexer::{Kind, Token};
use crate::literal::Literal;
use crate::resolve::{Attribute, Mentioned};
use chumsky::prelude::*;

pub(super) fn operand<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<Expr<'a>> {
    let kind = match input.kind() {
        Kind::Number | Kind::String | Kind::Nil => return Ok(literal(input.advance())),
        Kind::True | Kind::False => {
            let token = input.advance();
            let value = Literal::from_bool(token.kind == Kind::True);
            return Ok(Expr::of_token(ExprKind::Literal(value), token));
        }
        Kind::Ellipsis => {
            if !*input.resolver().is_vararg() {
                let at = input.position();
                input.shared().stray_vararg(at)?;
            }
            input.advance();
            ExprKind::Vararg
        }
        Kind::Function => {
            let keyword = input.position();
            input.advance();
            let line = input.line();
            ExprKind::Function(function_body(input, keyword, line, false, None)?)
        }
        Kind::OpenBrace => return bulk::constructor(input).map_or_else(|| constructor(input), Ok),
        Kind::Ampersand => return reference(input),
        _ => return suffixed(input),
    };
    Ok(Expr {
        kind,
        line: input.last_line(),
        at: Expr::NOWHERE,
    })
}

/// The value of a token, which for a name is its text.
pub(super) fn literal<'a>(token: Token) -> Expr<'a> {
    Expr::of_token(ExprKind::Literal(token.literal), token)
}

/// `'&' place`. What cannot be one, such as the second half of `&&`, gets Lua's error.
#[inline(never)]
fn reference<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<Expr<'a>> {
    let sign = input.position();
    let first = input.ahead(1);
    if !matches!(first.kind, Kind::Name | Kind::OpenParen)
        || input.shared().tokens.before(sign).kind == Kind::Ampersand
    {
        return Err(input.fail("unexpected symbol"));
    }
    let line = input.advance().line;
    let place = suffixed(input)?;
    let is_name = input.position() == sign + 2;
    // `^` binds more tightly, so its result would be the operand.
    if !is_name && place.as_index().is_none() || input.kind() == Kind::Caret {
        let text = "'&' needs a variable, a field or an element";
        return Err(input.shared().misuse(text.into(), sign, sign));
    }
    if is_name && let Some(variable) = input.resolver().assign(first.literal) {
        variable.is_captured = true;
        let record = variable.annotation.and_then(|annotation| annotation.record);
        if variable.attribute != Attribute::None {
            input.shared().constant_referenced(sign + 1)?;
        }
        reach(input, record)?;
    }
    Ok(Expr {
        kind: ExprKind::Reference(input.arena().alloc(place)),
        line,
        at: Expr::NOWHERE,
    })
}

/// An expression, which is read on the line of the next token if that is one of `followers`.
pub(super) fn expression_before<'a>(
    input: &mut Input<'_, '_, 'a>,
    followers: &[Kind],
) -> Parsed<Expr<'a>> {
    let value = expression(input)?;
    Ok(if followers.contains(&input.kind()) {
        value.read_on(input.line())
    } else {
        value
    })
}

pub(super) fn expression_list<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<&'a [Expr<'a>]> {
    comma_list(input, |input| {
        expression_before(input, &[Kind::Comma, Kind::CloseParen])
    })
}

/// A name, resolved.
#[inline(never)]
pub(super) fn variable<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<Expr<'a>> {
    let name = input.expect(Kind::Name)?;
    input.shared().mention(name, |resolver| {
        resolver.visible(name.literal).map(Mentioned::Variable)
    });
    resolve(input, name)
}

#[inline]
pub(super) fn resolve<'a>(input: &mut Input<'_, '_, 'a>, name: Token) -> Parsed<Expr<'a>> {
    input.pay_for_captures()?;
    let environment = input.shared().environment;
    let mut lookup = |literal| loop {
        match input.resolver().lookup(literal) {
            Ok(kind) => break Ok(kind.map(|kind| Expr::of_token(kind, name))),
            Err(error) => {
                let at = input.position();
                input.shared().bad_use(error, at)?;
            }
        }
    };
    if let Some(variable) = lookup(name.literal)? {
        return Ok(variable);
    }
    let globals = lookup(environment)?.ok_or_else(EmptyErr::default)?;
    Ok(input.shared().field(globals, name))
}

fn parenthesised<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<Expr<'a>> {
    let opener = input.position();
    let line = input.advance().line;
    let inner = expression_before(input, &[Kind::CloseParen])?;
    input.close(Kind::CloseParen, opener, line)?;
    Ok(match inner.kind {
        ExprKind::Literal(_) => inner,
        _ => Expr {
            kind: ExprKind::Paren(input.arena().alloc(inner)),
            line: input.last_line(),
            at: Expr::NOWHERE,
        },
    })
}

/// `(name | '(' expression ')') {'.' name | '[' [expression] ']' | [':' name] arguments}`
pub(super) fn suffixed<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<Expr<'a>> {
    let mut left = match input.kind() {
        Kind::Name => variable(input)?,
        Kind::OpenParen => parenthesised(input)?,
        _ => return Err(input.fail("unexpected symbol")),
    };
    loop {
        left = match input.kind() {
            Kind::Dot => {
                input.advance();
                let name = input.expect(Kind::Name)?;
                input.shared().field(left, name)
            }
            Kind::OpenBracket => {
                input.advance();
                let step = match input.accept(Kind::CloseBracket) {
                    true => Step::Referent,
                    false => Step::Index(bracketed(input)?),
                };
                let line = input.last_line();
                input.shared().link(left, step, line)
            }
            Kind::Colon | Kind::OpenParen | Kind::OpenBrace | Kind::String => call(input, left)?,
            _ => return Ok(left),
        };
    }
}

/// The rest of `'[' expression ']'`.
fn bracketed<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<Expr<'a>> {
    let key = expression(input)?;
    input.expect(Kind::CloseBracket)?;
    Ok(key)
}

#[inline(never)]
fn call<'a>(input: &mut Input<'_, '_, 'a>, mut callee: Expr<'a>) -> Parsed<Expr<'a>> {
    let mut method = None;
    if input.accept(Kind::Colon) {
        let name = input.expect(Kind::Name)?;
        method = Some(&*input.arena().alloc(literal(name)));
        callee = callee.read_on(name.line);
    }
    let (opener, line) = (input.position(), input.line());
    let args: &[Expr] = match input.kind() {
        Kind::String | Kind::OpenBrace => {
            std::slice::from_ref(input.arena().alloc(operand(input)?))
        }
        Kind::OpenParen => {
            input.advance();
            let args = if input.kind() == Kind::CloseParen {
                &[]
            } else {
                expression_list(input)?
            };
            input.close(Kind::CloseParen, opener, line)?;
            args
        }
        _ => return Err(input.fail("function arguments expected")),
    };
    Ok(input
        .shared()
        .link(callee, Step::Call(Call { method, args }), line))
}

#[inline(never)]
fn constructor<'t, 'a: 't>(input: &mut Input<'t, '_, 'a>) -> Parsed<Expr<'a>> {
    let (opener, line) = (input.position(), input.last_line());
    let brace = input.advance();
    let state = input.shared();
    let (start, outer) = (
        state.fields.len(),
        state.bulk.enter_constructor(brace.span().start),
    );
    let kept = custom(|input: &mut Input<'t, '_, 'a>| {
        field(input).map(|field| input.shared().fields.push(field))
    });
    let separator = token(Kind::Comma).or(token(Kind::Semicolon));
    input.run(kept.separated_by(separator).allow_trailing())?;
    input.close(Kind::CloseBrace, opener, brace.line)?;
    let state = input.shared();
    let fields = state.arena.alloc_slice_copy(&state.fields[start..]);
    state.fields.truncate(start);
    state.bulk.surroundings = outer;
    let table = Table {
        fields,
        last_line: input.last_line(),
    };
    Ok(Expr {
        kind: ExprKind::Table(input.arena().alloc(table)),
        line,
        at: Expr::NOWHERE,
    })
}

fn field<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<Field<'a>> {
    let key = match input.kind() {
        Kind::CloseBrace => return Err(EmptyErr::default()),
        Kind::OpenBracket => {
            input.advance();
            bracketed(input)?
        }
        Kind::Name if input.ahead(1).kind == Kind::Assign => literal(input.advance()),
        _ => {
            return expression_before(input, &[Kind::Comma, Kind::Semicolon, Kind::CloseBrace])
                .map(Field::Item);
        }
    };
    input.expect(Kind::Assign)?;
    let value = expression(input)?;
    Ok(Field::Keyed(
        input.arena().alloc([key, value]),
        input.last_line(),
    ))
}
