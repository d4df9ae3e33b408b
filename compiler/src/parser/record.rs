//! Record declarations.

use super::operator::expression;
use super::statement::{declare, finish_function};
use super::types::{annotation, reach};
use super::{Input, Parsed, Rules, State, import};
use crate::ast::{self, Block, Expr, ExprKind, RecordField, Statement, StatementKind};
use crate::lexer::{Kind, Token};
use crate::limits::{MAX_ANCESTORS, MAX_FIELDS};
use crate::literal::Literal;
use crate::records::{Field, NamedRecord, RecordId, is_flag};
use crate::resolve::Binding;
use perilune_bytecode::{FieldDefault, Type};
use std::collections::BTreeMap;

/// A record that a field has named, and that its block has yet to declare.
#[derive(Clone, Copy)]
pub(super) struct Awaited {
    pub id: RecordId,
    /// The hidden local that holds its table until then.
    pub holder: Binding,
    pub token: usize,
}

impl State<'_, '_> {
    fn is_word(&self, token: &Token, word: &str) -> bool {
        token.kind == Kind::Name && self.literals.string(token.literal) == Some(word.as_bytes())
    }

    /// Whether a declaration starts at the token `at`. No Lua statement starts with two names.
    #[inline]
    pub(super) fn starts_record(&self, at: usize) -> bool {
        matches!(&self.tokens[at..], [first, Token { kind: Kind::Name, .. }, third, ..]
            if self.is_word(first, "record")
                && (matches!(third.kind, Kind::OpenBrace | Kind::Colon) || self.is_word(third, "from")))
    }
}

/// `'record' name ('from' string | [':' name] '{' [field {separator field} [separator]] '}')`
pub(super) fn record_statement<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let line = input.advance().line;
    let word = input.position();
    let binding = declare(input, &mut Vec::new())?;
    let name = input.shared().tokens[word].literal;
    if input.accept(Kind::Name) {
        return import::import(input, word, binding);
    }
    let parent = if input.accept(Kind::Colon) {
        Some(parent(input)?)
    } else {
        None
    };
    let state = input.shared();
    let awaited = state.awaited.remove(&name);
    let id = awaited.map_or_else(|| state.known.records.add(name), |awaited| awaited.id);
    if let Some(parent) = parent {
        state.known.records.inherit(id, parent.id);
    }
    state.resolver.activate_record(binding, id);

    let opener = input.position();
    let opener_line = input.expect(Kind::OpenBrace)?.line;
    let (mut fields, mut holders) = (Vec::new(), Vec::new());
    while input.kind() != Kind::CloseBrace {
        fields.push(field(input, id, &mut holders)?);
        if !input.accept(Kind::Comma) && !input.accept(Kind::Semicolon) {
            break;
        }
    }
    input.close(Kind::CloseBrace, opener, opener_line)?;
    input.shared().known.records.complete(id);
    let arena = input.arena();
    Ok(StatementKind::Record(arena.alloc(ast::Record {
        id,
        binding,
        made_in: awaited.map(|awaited| awaited.holder),
        holders: arena.alloc_slice_copy(&holders),
        parent,
        fields: arena.alloc_slice_copy(&fields),
        line,
    })))
}

#[inline(never)]
fn parent(input: &mut Input) -> Parsed<NamedRecord> {
    let word = input.position();
    let name = input.expect(Kind::Name)?.literal;
    let state = input.shared();
    let found = state.record_named(name);
    let records = &state.known.records;
    let name = state.literals.name(name);
    let text = match found {
        None => return state.missing_record(format!("unknown record '{name}'"), word),
        // In a survey, an import that failed is as incomplete.
        Some(parent) if !records[parent.id].is_complete && state.has_excused() => {
            return Ok(parent);
        }
        Some(parent) if !records[parent.id].is_complete => {
            format!("record '{name}' cannot be a parent inside its own declaration")
        }
        Some(parent) if records.lineage(parent.id).count() > MAX_ANCESTORS => {
            format!("too many ancestors (limit is {MAX_ANCESTORS}) of a record")
        }
        Some(parent) => return reach(input, found).map(|()| parent),
    };
    Err(state.misuse(text, word, word))
}

/// `name [':' type] ['<' 'transient' '>'] ['=' expression]`
#[inline(never)]
fn field<'a>(
    input: &mut Input<'_, '_, 'a>,
    owner: RecordId,
    holders: &mut Vec<Binding>,
) -> Parsed<RecordField<'a>> {
    let name = field_name(input, owner)?;
    let written = annotation(input, |input, word| await_record(input, word, holders))?;
    let is_transient = input.accept(Kind::Less);
    if is_transient {
        let word = input.position();
        let attribute = input.expect(Kind::Name)?;
        if !input.shared().is_word(&attribute, "transient") {
            input.shared().unknown_attribute(word, word)?;
        }
        input.expect(Kind::Greater)?;
    }
    let default = if input.accept(Kind::Assign) {
        Some(default(input, name)?)
    } else {
        None
    };
    let mut ty = written.map_or(Type::ANY, |written| written.ty);
    ty.is_optional |= !ty.is_array && ty.kind.starts_as_nil();
    let record = written.and_then(|written| written.record);
    let field = Field {
        name,
        ty,
        record: record.map(|record| record.id),
        default: match default.map(|default| default.kind) {
            None => FieldDefault::None,
            Some(ExprKind::Literal(_)) => FieldDefault::Value,
            Some(_) => FieldDefault::Thunk,
        },
        is_transient,
    };
    input.shared().known.records.add_field(owner, field);
    Ok(RecordField { record, default })
}

#[inline(never)]
fn field_name(input: &mut Input, owner: RecordId) -> Parsed<Literal> {
    let word = input.position();
    let name = input.expect(Kind::Name)?.literal;
    let state = input.shared();
    let records = &state.known.records;
    let record = state.literals.name(records[owner].name);
    if records.find(owner, name).is_some() {
        let field = state.literals.name(name);
        let text = format!("record '{record}' already has a field '{field}'");
        state.mistake(text, word, word)?;
    } else if records.field_count(owner) >= MAX_FIELDS {
        let text = format!("too many fields (limit is {MAX_FIELDS}) in record '{record}'");
        return Err(state.misuse(text, word, word));
    }
    Ok(name)
}

/// Reports the records that a block has named and not declared.
#[cold]
pub(super) fn report_undeclared(
    input: &mut Input,
    undeclared: BTreeMap<Literal, Awaited>,
) -> Parsed<()> {
    let mut names: Vec<_> = undeclared.values().map(|awaited| awaited.token).collect();
    names.sort_unstable();
    names
        .into_iter()
        .try_for_each(|name| input.shared().unknown_type(name).map(drop))
}

/// Takes the token `word` to name a record that the block declares later.
fn await_record(input: &mut Input, word: usize, holders: &mut Vec<Binding>) -> Parsed<NamedRecord> {
    input
        .resolver()
        .check_room(1)
        .map_err(|limit| input.fail(&limit))?;
    let state = input.shared();
    let name = state.tokens[word].literal;
    let awaited = state.awaited.entry(name).or_insert_with(|| {
        let holder = state
            .resolver
            .declare(state.literals.add_string(b"(record)"));
        state.resolver.activate(&[holder]);
        holders.push(holder);
        Awaited {
            id: state.known.records.add(name),
            holder,
            token: word,
        }
    });
    Ok(NamedRecord {
        id: awaited.id,
        binding: Some(awaited.holder),
    })
}

/// A literal, or else a function that evaluates the default of the field `name`.
fn default<'a>(input: &mut Input<'_, '_, 'a>, name: Literal) -> Parsed<Expr<'a>> {
    let (line, arena) = (input.line(), input.arena());
    input.resolver().enter_function(line);
    // A default can hold another declaration, through frames that are larger than most.
    input.descend()?;
    let value = expression(input)?;
    let state = input.shared();
    state.depth -= 1;
    let mut statements = Vec::new();
    let mut result = ExprKind::Paren(arena.alloc(value));
    if state.options.checked && state.literals.string(name).is_some_and(is_flag) {
        // Passing through a local of the field's name has the value tested.
        let flag = state.resolver.declare(name);
        statements.push(StatementKind::Local {
            variables: arena.alloc([flag]),
            values: arena.alloc([value]),
        });
        result = ExprKind::Local(flag);
    }
    statements.push(StatementKind::Return(
        arena.alloc([Expr { kind: result, line }]),
    ));
    let body = Block {
        statements: arena
            .alloc_slice_fill_iter(statements.into_iter().map(|kind| Statement { kind, line })),
        last_line: input.last_line(),
    };
    let thunk = finish_function(input, &[], None, body, line)?;
    Ok(match value.kind {
        ExprKind::Literal(_) => value,
        _ => Expr {
            kind: ExprKind::Function(thunk),
            line,
        },
    })
}
