//! Blocks and statements.
//!
//! Rules are kept out of line so that a level of nesting pays for the frame of one rule only.

use super::assignment::assignment_or_call;
use super::expression::{expression_before, expression_list};
use super::function::{finish_function, function_body, function_statement, return_statement};
use super::loops::{continue_statement, for_loop, repeat_loop, starts_continue, while_loop};
use super::record::{record_statement, report_undeclared};
use super::types::annotate;
use super::{Input, Parsed, Rules, bulk};
use crate::ast::{Block, Conditional, Function, Statement, StatementKind};
use crate::lexer::Kind;
use crate::literal::Literal;
use crate::records::is_flag;
use crate::resolve::{Attribute, Binding, Mentioned, Scope};

/// Each function that uses an inlined string stores a copy of it.
const MAX_INLINED_BYTES: usize = 1024;

pub(super) fn chunk<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<&'a Function<'a>> {
    let body = block(input)?;
    if input.kind() != Kind::Eof {
        input.expect(Kind::Eof)?;
    }
    finish_function(input, None, &[], None, body, 0)
}

pub(super) fn ends_block(kind: Kind) -> bool {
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

pub(super) fn statements<'a>(input: &mut Input<'_, '_, 'a>, scope: Scope) -> Parsed<Block<'a>> {
    let state = input.shared();
    let (start, surroundings) = (state.statements.len(), state.bulk.surroundings);
    let outer = std::mem::take(&mut state.awaited);
    loop {
        match input.kind() {
            kind if ends_block(kind) => break,
            Kind::Semicolon => drop(input.advance()),
            Kind::DoubleColon => labels(input, scope)?,
            first => {
                let count = input.shared().statements.len() - start;
                let next = bulk::statements(input, count).map_or_else(|| statement(input), Ok)?;
                input.shared().statements.push(next);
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
    let state = input.shared();
    let statements = state.arena.alloc_slice_copy(&state.statements[start..]);
    state.statements.truncate(start);
    state.bulk.surroundings = surroundings;
    Ok(Block {
        statements,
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
        Kind::Name if starts_continue(input) => continue_statement,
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
pub(super) fn opener(input: &mut Input) -> (usize, u32) {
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

/// Reads a name, and adds a variable of that name to those being declared together.
pub(super) fn declare(input: &mut Input, bindings: &mut Vec<Binding>) -> Parsed<Binding> {
    let name = input.expect(Kind::Name)?;
    input
        .resolver()
        .check_room(bindings.len() + 1)
        .map_err(|limit| input.fail(&limit))?;
    let binding = input.resolver().declare(name.literal);
    input
        .shared()
        .mention(name, |_| Some(Mentioned::Declared(binding)));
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

fn jump<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let keyword = input.position();
    if input.advance().kind == Kind::Goto {
        let name = input.expect(Kind::Name)?;
        return Ok(StatementKind::Goto(
            input.resolver().jump(name.literal, keyword + 1),
        ));
    }
    if !input.resolver().is_in_loop() {
        input.resolver().jump(Literal::NIL, keyword);
    }
    Ok(StatementKind::Break)
}

/// A run of labels and semicolons. What follows it decides whether they end the block.
#[inline(never)]
fn labels(input: &mut Input, scope: Scope) -> Parsed<()> {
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
            Ok(label) => state.statements.push(Statement {
                kind: StatementKind::Label(label),
                line: name.line,
            }),
            Err(error) => state.bad_label(error, index, at)?,
        }
    }
    Ok(())
}
