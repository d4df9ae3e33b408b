//! Loops, and `continue`.

use super::assignment::compound_operator;
use super::expression::expression_list;
use super::operator::expression;
use super::statement::{block, declare_typed, ends_block, opener, statements};
use super::{Input, Parsed, Rules};
use crate::ast::{Block, Conditional, Expr, ExprKind, For, StatementKind};
use crate::lexer::Kind;
use crate::resolve::Attribute;

/// `'do' block 'end'`
fn loop_body<'a>(input: &mut Input<'_, '_, 'a>, keyword: usize, line: u32) -> Parsed<Block<'a>> {
    input.expect(Kind::Do)?;
    input.resolver().enter_loop();
    let outer = input.shared().bulk.enter_loop();
    let body = block(input)?;
    input.shared().bulk.surroundings = outer;
    input.resolver().leave_loop();
    input.close(Kind::End, keyword, line)?;
    Ok(body)
}

pub(super) fn while_loop<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let (keyword, line) = opener(input);
    let condition = expression(input)?;
    let body = loop_body(input, keyword, line)?;
    Ok(StatementKind::While(
        input.arena().alloc(Conditional { condition, body }),
    ))
}

pub(super) fn repeat_loop<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let (keyword, line) = opener(input);
    let scope = input.resolver().enter_block();
    input.resolver().enter_loop();
    let outer = input.shared().bulk.enter_loop();
    let body = statements(input, scope)?;
    let kept = input.resolver().leave_loop();
    input.close(Kind::Until, keyword, line)?;
    let condition = expression(input)?;
    input.shared().bulk.surroundings = outer;
    input.resolver().leave_block(scope);
    Ok(StatementKind::Repeat(
        input.arena().alloc(Conditional { condition, body }),
        kept,
    ))
}

pub(super) fn for_loop<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let (keyword, line) = opener(input);
    let scope = input.resolver().enter_block();
    let header = for_header(input, line)?;
    header.body = loop_body(input, keyword, line)?;
    input.resolver().leave_block(scope);
    Ok(StatementKind::For(header))
}

/// Everything between `for` and `do`, with the loop's variables brought into scope.
#[inline(never)]
fn for_header<'a>(input: &mut Input<'_, '_, 'a>, line: u32) -> Parsed<&'a mut For<'a>> {
    let state = input.shared();
    let name = state.literals.add_string(b"(for state)");
    let mut bindings: Vec<_> = (0..3).map(|_| state.resolver.declare(name)).collect();
    let closing_value = state.resolver.declare(name);
    declare_typed(input, &mut bindings)?;
    let is_numeric = input.kind() == Kind::Assign;
    let hidden = if is_numeric { 3 } else { 4 };
    let (values, step_line) = if is_numeric {
        input.advance();
        let mut values = vec![expression(input)?];
        input.expect(Kind::Comma)?;
        values.push(expression(input)?);
        values.push(match input.accept(Kind::Comma) {
            true => expression(input)?,
            false => {
                let one = input
                    .shared()
                    .literals
                    .add_number(perilune_bytecode::Number::Int(1));
                Expr {
                    kind: ExprKind::Literal(one),
                    line: input.last_line(),
                    at: Expr::NOWHERE,
                }
            }
        });
        (&*input.arena().alloc_slice_copy(&values), line)
    } else {
        bindings.insert(3, closing_value);
        input
            .resolver()
            .check_room(bindings.len())
            .map_err(|limit| input.fail(&limit))?;
        if !matches!(input.kind(), Kind::Comma | Kind::In) {
            return Err(input.fail("'=' or 'in' expected"));
        }
        while input.accept(Kind::Comma) {
            declare_typed(input, &mut bindings)?;
        }
        input.expect(Kind::In)?;
        input.resolver().names.variables[closing_value].attribute = Attribute::Close;
        let step_line = input.line();
        (expression_list(input)?, step_line)
    };
    input.resolver().activate(&bindings);
    let (state, variables) = input.arena().alloc_slice_copy(&bindings).split_at(hidden);
    let body = Block {
        statements: &[],
        last_line: line,
    };
    Ok(input.arena().alloc(For {
        is_numeric,
        state,
        variables,
        values,
        body,
        do_line: input.line(),
        step_line,
    }))
}

/// Whether the next token is the word `continue`, and what follows makes no Lua statement of it.
#[inline]
pub(super) fn starts_continue(input: &mut Input) -> bool {
    use Kind::{Assign, Colon, Comma, Dot, OpenBrace, OpenBracket, OpenParen, String};
    let [word, next, third] = [0, 1, 2].map(|distance| input.ahead(distance));
    !matches!(
        next.kind,
        Assign | Comma | Dot | Colon | OpenBracket | OpenParen | OpenBrace | String
    ) && input.shared().is_word(&word, "continue")
        && compound_operator(next, third).is_none()
}

pub(super) fn continue_statement<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let word = input.position();
    input.advance();
    if !input.resolver().is_in_loop() {
        input.shared().stray_continue(word)?;
    }
    input.resolver().note_continue();
    while input.accept(Kind::Semicolon) {}
    if !ends_block(input.kind()) && input.kind() != Kind::Invalid {
        let text = "'continue' must be the last statement of its block; write 'do continue end'";
        input.shared().mistake(text.into(), word, word)?;
    }
    Ok(StatementKind::Continue)
}
