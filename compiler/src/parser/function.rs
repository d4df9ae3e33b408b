//! Functions: their statements, parameters, result types and `return`.

use super::assignment::assign_name;
use super::bulk::Outer;
use super::expression::{expression_list, variable};
use super::statement::{block, declare_typed, ends_block, opener};
use super::types::{reach, result_types};
use super::{Input, Parsed, Rules};
use crate::ast::{Block, Expr, ExprKind, Function, StatementKind};
use crate::lexer::Kind;
use crate::records::NamedRecord;
use crate::resolve::Binding;

/// What is set aside while an inner function is read.
pub(super) struct Enclosing<'a>(Outer, &'a [Binding]);

pub(super) fn enter_function<'a>(input: &mut Input<'_, '_, 'a>, first_line: u32) -> Enclosing<'a> {
    let state = input.shared();
    state.resolver.enter_function(first_line);
    Enclosing(
        state.bulk.enter_function(),
        std::mem::take(&mut state.result_types),
    )
}

#[inline(never)]
pub(super) fn finish_function<'a>(
    input: &mut Input<'_, '_, 'a>,
    enclosing: Option<Enclosing<'a>>,
    params: &'a [Binding],
    owner: Option<NamedRecord>,
    body: Block<'a>,
    first_line: u32,
) -> Parsed<&'a Function<'a>> {
    let (at, last_line) = (input.position(), input.last_line());
    let state = input.shared();
    let is_vararg = *state.resolver.is_vararg();
    let (captures, lost) = state.resolver.leave_function(state.arena);
    for jump in lost {
        state.lost_jump(jump, at)?;
    }
    let (prepared, result_types) = (state.bulk.finish_function(), state.result_types);
    if let Some(Enclosing(outer, result_types)) = enclosing {
        state.bulk.leave_function(outer);
        state.result_types = result_types;
    }
    Ok(state.arena.alloc(Function {
        params,
        is_vararg,
        owner,
        result_types,
        prepared,
        captures,
        body,
        first_line,
        last_line,
    }))
}

/// `'function' name {'.' name} [':' name] body`, which is an assignment.
pub(super) fn function_statement<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let (keyword, line) = opener(input);
    let first = input.ahead(0).literal;
    let mut target = variable(input)?;
    let mut is_method = false;
    while !is_method && matches!(input.kind(), Kind::Dot | Kind::Colon) {
        is_method = input.advance().kind == Kind::Colon;
        let name = input.expect(Kind::Name)?;
        target = input.shared().field(target, name);
    }
    let is_name = input.position() == keyword + 2;
    let is_member = input.position() == keyword + 4;
    let owner = if is_member {
        input.shared().record_named(first, keyword + 1)?
    } else {
        None
    };
    let function = function_body(input, keyword, line, is_method, owner)?;
    if is_name {
        assign_name(input, first, keyword + 1)?;
    }
    let value = Expr {
        kind: ExprKind::Function(function),
        line: function.last_line,
        at: Expr::NOWHERE,
    };
    let arena = input.arena();
    Ok(StatementKind::Assign {
        targets: arena.alloc([target]),
        values: arena.alloc([value]),
    })
}

/// `'(' parameters ')' [':' types] block 'end'`, after the `function` at the token `keyword`.
pub(super) fn function_body<'a>(
    input: &mut Input<'_, '_, 'a>,
    keyword: usize,
    first_line: u32,
    is_method: bool,
    owner: Option<NamedRecord>,
) -> Parsed<&'a Function<'a>> {
    let enclosing = enter_function(input, first_line);
    let params = parameters(input, is_method)?;
    let owner = owner.filter(|_| takes_self(input, params));
    if owner.is_some() {
        input.resolver().names.variables[params[0]].is_receiver = true;
    }
    reach(input, owner)?;
    input.shared().result_types = result_types(input)?;
    let body = block(input)?;
    input.close(Kind::End, keyword, first_line)?;
    finish_function(input, Some(enclosing), params, owner, body, first_line)
}

/// Whether the first parameter is a `self` without a type.
fn takes_self(input: &mut Input, params: &[Binding]) -> bool {
    let state = input.shared();
    params.first().is_some_and(|&first| {
        let variable = &state.resolver.names.variables[first];
        variable.annotation.is_none() && state.literals.string(variable.name) == Some(b"self")
    })
}

#[inline(never)]
fn parameters<'a>(input: &mut Input<'_, '_, 'a>, is_method: bool) -> Parsed<&'a [Binding]> {
    input.expect(Kind::OpenParen)?;
    let mut params = Vec::new();
    if is_method {
        let name = input.shared().literals.add_string(b"self");
        params.push(input.resolver().declare(name));
    }
    let mut more = input.kind() != Kind::CloseParen;
    while more {
        if input.accept(Kind::Ellipsis) {
            *input.resolver().is_vararg() = true;
            break;
        }
        if input.kind() != Kind::Name {
            return Err(input.fail("<name> or '...' expected"));
        }
        declare_typed(input, &mut params)?;
        more = input.accept(Kind::Comma);
    }
    input.expect(Kind::CloseParen)?;
    input.resolver().activate(&params);
    Ok(input.arena().alloc_slice_copy(&params))
}

pub(super) fn return_statement<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let keyword = input.position();
    input.advance();
    let is_bare = ends_block(input.kind()) || input.kind() == Kind::Semicolon;
    let values = if is_bare {
        &[]
    } else {
        expression_list(input)?
    };
    let declared = input.shared().result_types.len();
    if (1..values.len()).contains(&declared) {
        let text = format!(
            "'return' has {} values, but the function declares {declared}; add a type for each",
            values.len()
        );
        input.shared().mistake(text, keyword, keyword)?;
    }
    input.accept(Kind::Semicolon);
    Ok(StatementKind::Return(values))
}
