//! Blocks and statements.
//!
//! Rules are kept out of line so that a level of nesting pays for the frame of one rule only.

use super::expression::{expression_before, expression_list, function_body, suffixed, variable};
use super::operator::expression;
use super::record::{record_statement, report_undeclared};
use super::types::{annotate, reach};
use super::{Input, Parsed, Rules, comma_list};
use crate::ast::{Block, Conditional, Expr, ExprKind, For, Function, Statement, StatementKind};
use crate::lexer::Kind;
use crate::literal::Literal;
use crate::records::{NamedRecord, is_flag};
use crate::resolve::{Attribute, Binding, Scope};

/// Each function that uses an inlined string stores a copy of it.
const MAX_INLINED_BYTES: usize = 1024;

pub(super) fn chunk<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<&'a Function<'a>> {
    let body = block(input)?;
    if input.kind() != Kind::Eof {
        input.expect(Kind::Eof)?;
    }
    let main = finish_function(input, &[], None, body, 0)?;
    input.advance();
    Ok(main)
}

#[inline(never)]
pub(super) fn finish_function<'a>(
    input: &mut Input<'_, '_, 'a>,
    params: &'a [Binding],
    owner: Option<NamedRecord>,
    body: Block<'a>,
    first_line: u32,
) -> Parsed<&'a Function<'a>> {
    let (at, last_line) = (input.position(), input.last_line());
    let state = input.shared();
    let is_vararg = *state.resolver.is_vararg();
    let (captures, lost) = state.resolver.leave_function();
    for jump in lost {
        state.lost_jump(jump, at)?;
    }
    let captures = state.arena.alloc_slice_copy(&captures);
    Ok(state.arena.alloc(Function {
        params,
        is_vararg,
        owner,
        captures,
        body,
        first_line,
        last_line,
    }))
}

fn ends_block(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::End | Kind::Else | Kind::ElseIf | Kind::Until | Kind::Eof
    )
}

pub(super) fn block<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<Block<'a>> {
    let scope = input.resolver().enter_block();
    let block = statements(input, scope)?;
    input.resolver().leave_block(scope);
    Ok(block)
}

fn statements<'a>(input: &mut Input<'_, '_, 'a>, scope: Scope) -> Parsed<Block<'a>> {
    let mut statements = Vec::new();
    let outer = std::mem::take(&mut input.shared().awaited);
    loop {
        match input.kind() {
            kind if ends_block(kind) => break,
            Kind::Semicolon => drop(input.advance()),
            Kind::DoubleColon => labels(input, scope, &mut statements)?,
            first => {
                statements.push(statement(input)?);
                if first == Kind::Return {
                    break;
                }
            }
        }
    }
    let undeclared = std::mem::replace(&mut input.shared().awaited, outer);
    if !undeclared.is_empty() {
        report_undeclared(input, undeclared)?;
    }
    Ok(Block {
        statements: input.arena().alloc_slice_copy(&statements),
        last_line: input.last_line(),
    })
}

fn statement<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<Statement<'a>> {
    input.descend()?;
    let (first, line, at) = (input.kind(), input.line(), input.position());
    let rule = match first {
        Kind::If => if_statement,
        Kind::While => while_loop,
        Kind::Do => do_block,
        Kind::For => for_loop,
        Kind::Repeat => repeat_loop,
        Kind::Function => function_statement,
        Kind::Local => local,
        Kind::Return => return_statement,
        Kind::Break | Kind::Goto => jump,
        Kind::Name if input.shared().starts_record(at) => record_statement,
        _ => assignment_or_call,
    };
    let kind = rule(input)?;
    input.shared().depth -= 1;
    Ok(Statement {
        kind,
        line: if first == Kind::Function {
            line
        } else {
            input.last_line()
        },
    })
}

/// Passes a keyword, and returns its position and line for the message about a missing closer.
fn opener(input: &mut Input) -> (usize, u32) {
    (input.position(), input.advance().line)
}

fn do_block<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let (keyword, line) = opener(input);
    let body = block(input)?;
    input.close(Kind::End, keyword, line)?;
    Ok(StatementKind::Do(body))
}

fn if_statement<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let (keyword, line) = opener(input);
    let mut arms = Vec::new();
    while arms.is_empty() || input.accept(Kind::ElseIf) {
        let condition = expression_before(input, &[Kind::Then])?;
        input.expect(Kind::Then)?;
        arms.push(Conditional {
            condition,
            body: block(input)?,
        });
    }
    let otherwise = if input.accept(Kind::Else) {
        Some(&*input.arena().alloc(block(input)?))
    } else {
        None
    };
    input.close(Kind::End, keyword, line)?;
    Ok(StatementKind::If {
        arms: input.arena().alloc_slice_copy(&arms),
        otherwise,
    })
}

/// `'do' block 'end'`
fn loop_body<'a>(input: &mut Input<'_, '_, 'a>, keyword: usize, line: u32) -> Parsed<Block<'a>> {
    input.expect(Kind::Do)?;
    *input.resolver().loops() += 1;
    let body = block(input)?;
    *input.resolver().loops() -= 1;
    input.close(Kind::End, keyword, line)?;
    Ok(body)
}

fn while_loop<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let (keyword, line) = opener(input);
    let condition = expression(input)?;
    let body = loop_body(input, keyword, line)?;
    Ok(StatementKind::While(
        input.arena().alloc(Conditional { condition, body }),
    ))
}

fn repeat_loop<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let (keyword, line) = opener(input);
    let scope = input.resolver().enter_block();
    *input.resolver().loops() += 1;
    let body = statements(input, scope)?;
    *input.resolver().loops() -= 1;
    input.close(Kind::Until, keyword, line)?;
    let condition = expression(input)?;
    input.resolver().leave_block(scope);
    Ok(StatementKind::Repeat(
        input.arena().alloc(Conditional { condition, body }),
    ))
}

fn for_loop<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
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

/// Reads a name, and adds a variable of that name to those being declared together.
pub(super) fn declare(input: &mut Input, bindings: &mut Vec<Binding>) -> Parsed<Binding> {
    let name = input.expect(Kind::Name)?;
    input
        .resolver()
        .check_room(bindings.len() + 1)
        .map_err(|limit| input.fail(&limit))?;
    let binding = input.resolver().declare(name.literal);
    bindings.push(binding);
    Ok(binding)
}

/// [`declare`], and then the variable's type if it has one.
pub(super) fn declare_typed(input: &mut Input, bindings: &mut Vec<Binding>) -> Parsed<Binding> {
    let binding = declare(input, bindings)?;
    annotate(input, binding)?;
    Ok(binding)
}

/// Whether the value of a variable must be tested, for which it needs a register.
fn is_tested(input: &mut Input, binding: Binding) -> bool {
    let state = input.shared();
    let variable = &state.resolver.names.variables[binding];
    variable.annotation.is_some()
        || state.options.checked && state.literals.string(variable.name).is_some_and(is_flag)
}

fn local<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    input.advance();
    let keyword = input.position();
    if input.accept(Kind::Function) {
        let binding = declare(input, &mut Vec::new())?;
        input.resolver().activate(&[binding]);
        let line = input.line();
        return Ok(StatementKind::LocalFunction(
            binding,
            function_body(input, keyword, line, false, None)?,
        ));
    }
    let all = attributed_names(input)?;
    let mut variables = all;
    let mut values = if input.accept(Kind::Assign) {
        expression_list(input)?
    } else {
        &[]
    };
    // Only the last variable of a balanced list can be a compile-time constant.
    if let ([others @ .., last], [before @ .., value]) = (variables, values)
        && let Some(literal) = value.literal().filter(|_| others.len() == before.len())
        && !is_tested(input, *last)
        && input
            .shared()
            .literals
            .string(literal)
            .is_none_or(|text| text.len() <= MAX_INLINED_BYTES)
        && let attribute @ Attribute::Const = &mut input.resolver().names.variables[*last].attribute
    {
        *attribute = Attribute::Inlined(literal);
        (variables, values) = (others, before);
    }
    input.resolver().activate(all);
    Ok(StatementKind::Local { variables, values })
}

/// `name [':' type] ['<' name '>']`, one or more with commas.
#[inline(never)]
fn attributed_names<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<&'a [Binding]> {
    let mut bindings = Vec::new();
    let mut closes = false;
    while bindings.is_empty() || input.accept(Kind::Comma) {
        let binding = declare_typed(input, &mut bindings)?;
        if !input.accept(Kind::Less) {
            continue;
        }
        let word = input.position();
        let name = input.expect(Kind::Name)?;
        input.expect(Kind::Greater)?;
        let at = input.position();
        let state = input.shared();
        state.resolver.names.variables[binding].attribute =
            match state.literals.string(name.literal) {
                Some(b"const") => Attribute::Const,
                Some(b"close") if std::mem::replace(&mut closes, true) => {
                    let text = "multiple to-be-closed variables in local list";
                    state.mistake(text.into(), word, at)?;
                    Attribute::Close
                }
                Some(b"close") => Attribute::Close,
                _ => state
                    .unknown_attribute(word, at)
                    .map(|()| Attribute::None)?,
            };
    }
    Ok(input.arena().alloc_slice_copy(&bindings))
}

/// `'function' name {'.' name} [':' name] body`, which is an assignment.
fn function_statement<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let (keyword, line) = opener(input);
    let mut target = variable(input)?;
    let mut is_method = false;
    while !is_method && matches!(input.kind(), Kind::Dot | Kind::Colon) {
        is_method = input.advance().kind == Kind::Colon;
        let name = input.expect(Kind::Name)?;
        target = input.shared().field(target, name);
    }
    let is_name = input.position() == keyword + 2;
    let is_member = input.position() == keyword + 4;
    let state = input.shared();
    let owner = is_member
        .then(|| state.record_named(state.tokens[keyword + 1].literal))
        .flatten();
    let function = function_body(input, keyword, line, is_method, owner)?;
    if is_name {
        assign_name(input, keyword + 1)?;
    }
    let value = Expr {
        kind: ExprKind::Function(function),
        line: function.last_line,
    };
    let arena = input.arena();
    Ok(StatementKind::Assign {
        targets: arena.alloc([target]),
        values: arena.alloc([value]),
    })
}

/// Notes an assignment to the variable at the token `name`.
fn assign_name(input: &mut Input, name: usize) -> Parsed<()> {
    let at = input.position();
    let state = input.shared();
    let Some(variable) = state.resolver.assign(state.tokens[name].literal) else {
        return Ok(());
    };
    if variable.attribute != Attribute::None {
        return state.constant_assigned(name, at);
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
        assign_name(input, start)?;
    } else if target.as_index().is_none() && target.as_referent().is_none() {
        return Err(input.fail("syntax error"));
    }
    Ok(target)
}

fn assignment_or_call<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let start = input.position();
    let first = suffixed(input)?;
    if !matches!(input.kind(), Kind::Assign | Kind::Comma) {
        return if first.as_call().is_some() {
            Ok(StatementKind::Call(first))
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

fn return_statement<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    input.advance();
    let is_bare = ends_block(input.kind()) || input.kind() == Kind::Semicolon;
    let values = if is_bare {
        &[]
    } else {
        expression_list(input)?
    };
    input.accept(Kind::Semicolon);
    Ok(StatementKind::Return(values))
}

fn jump<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let keyword = input.position();
    if input.advance().kind == Kind::Goto {
        let name = input.expect(Kind::Name)?;
        return Ok(StatementKind::Goto(
            input.resolver().jump(name.literal, keyword + 1),
        ));
    }
    if *input.resolver().loops() == 0 {
        input.resolver().jump(Literal::NIL, keyword);
    }
    Ok(StatementKind::Break)
}

/// A run of labels and semicolons. What follows it decides whether they end the block.
#[inline(never)]
fn labels<'a>(
    input: &mut Input<'_, '_, 'a>,
    scope: Scope,
    statements: &mut Vec<Statement<'a>>,
) -> Parsed<()> {
    let mut names = Vec::new();
    while matches!(input.kind(), Kind::DoubleColon | Kind::Semicolon) {
        if input.advance().kind == Kind::DoubleColon {
            names.push((input.position(), input.expect(Kind::Name)?));
            input.expect(Kind::DoubleColon)?;
        }
    }
    // The condition after `until` still sees the block's variables.
    let is_last = ends_block(input.kind()) && input.kind() != Kind::Until;
    let at = input.position();
    let state = input.shared();
    // Last first, which is the order in which Lua finds their faults.
    for (index, name) in names.into_iter().rev() {
        match state.resolver.label(name.literal, index, scope, is_last) {
            Ok(label) => statements.push(Statement {
                kind: StatementKind::Label(label),
                line: name.line,
            }),
            Err(error) => state.bad_label(error, index, at)?,
        }
    }
    Ok(())
}
