//! Record declarations.

use super::function::{enter_function, finish_function};
use super::operator::expression;
use super::statement::declare;
use super::types::{annotation, reach};
use super::{Input, Parsed, Rules, State, import};
use crate::ast::{self, Block, Expr, ExprKind, RecordField, Statement, StatementKind};
use crate::cost;
use crate::lexer::Kind;
use crate::limits::{MAX_ANCESTORS, MAX_FIELDS};
use crate::literal::Literal;
use crate::records::{Field, NamedRecord, RecordId, is_flag};
use crate::resolve::{Binding, Mentioned};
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
    /// A refusal fails the next token.
    fn pay(&mut self, bytes: usize) {
        _ = self.tokens.lexer.tab.owe(bytes);
    }

    /// Whether a declaration starts at the token `at`. No Lua statement starts with two names.
    #[inline]
    pub(super) fn starts_record(&self, at: usize) -> bool {
        let [first, second, third] = [0, 1, 2].map(|distance| self.tokens.near(at + distance));
        second.kind == Kind::Name
            && self.is_word(first, "record")
            && (matches!(
                third.kind,
                Kind::OpenBrace | Kind::Colon | Kind::Comma | Kind::Less
            ) || self.is_word(third, "from"))
    }
}

/// `'record' name [':' name] ['<sealed>'] '{' [field {separator field} [separator]] '}'`, or an import.
pub(super) fn record_statement<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let line = input.advance().line;
    if matches!(input.ahead(1).kind, Kind::Name | Kind::Comma) {
        return import::import(input);
    }
    let name = input.ahead(0).literal;
    let binding = declare(input, &mut Vec::new())?;
    let mut is_sealed = attribute(input, "sealed")?;
    let parent = if input.accept(Kind::Colon) {
        let (token, parent) = (input.ahead(0), parent(input)?);
        input
            .shared()
            .mention(token, |_| Some(Mentioned::Record(parent.id)));
        Some(parent)
    } else {
        None
    };
    is_sealed = is_sealed || attribute(input, "sealed")?;
    let state = input.shared();
    state.pay(cost::DECLARATION);
    let awaited = state.awaited.remove(&name);
    let id = awaited.map_or_else(|| state.known.records.add(name), |awaited| awaited.id);
    if let Some(parent) = parent {
        state.known.records.inherit(id, parent.id);
    }
    if is_sealed {
        state.known.records.seal(id);
    }
    state.resolver.activate_record(binding, id);

    let opener = input.position();
    let opener_line = input.expect(Kind::OpenBrace)?.line;
    let (mut fields, mut overrides, mut holders) = (Vec::new(), Vec::new(), Vec::new());
    while input.kind() != Kind::CloseBrace {
        match field(input, id, &mut holders)? {
            (field, false) => fields.push(field),
            (field, true) => overrides.push(field),
        }
        if !input.accept(Kind::Comma) && !input.accept(Kind::Semicolon) {
            break;
        }
    }
    input.close(Kind::CloseBrace, opener, opener_line)?;
    input.shared().known.records.complete(id);
    fields.extend(overrides);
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
    let found = state.record_named(name, word)?;
    let records = &state.known.records;
    let name = state.literals.name(name);
    let text = match found {
        None => return state.unknown_record(word),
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

/// `['<' name '>']`, where the name can only be `wanted`.
fn attribute(input: &mut Input, wanted: &str) -> Parsed<bool> {
    if !input.accept(Kind::Less) {
        return Ok(false);
    }
    let word = input.position();
    let found = input.expect(Kind::Name)?;
    let state = input.shared();
    if !state.is_word(&found, wanted) {
        let text = format!(
            "unknown attribute '{}'; only '<{wanted}>' can stand here",
            state.literals.name(found.literal)
        );
        state.mistake(text, word, word)?;
    }
    input.expect(Kind::Greater).map(|_| true)
}

/// `name [':' type] ['<transient>'] ['=' expression]`, and whether it only gives a new default.
#[inline(never)]
fn field<'a>(
    input: &mut Input<'_, '_, 'a>,
    owner: RecordId,
    holders: &mut Vec<(Binding, RecordId)>,
) -> Parsed<(RecordField<'a>, bool)> {
    let (word, at) = (input.position(), input.ahead(0).start);
    let (name, inherited) = field_name(input, owner)?;
    let written = annotation(input, |input, word| await_record(input, word, holders))?;
    let is_transient = attribute(input, "transient")?;
    let ty = written.map_or(Type::ANY, |written| written.ty.stored());
    let record = written.and_then(|written| written.record);
    if let Some(inherited) = inherited {
        let is_same = (inherited.ty, inherited.record) == (ty, record.map(|record| record.id));
        if input.kind() != Kind::Assign || is_transient || written.is_some() && !is_same {
            let state = input.shared();
            let [record, name] =
                [state.known.records[owner].name, name].map(|name| state.literals.name(name));
            let text = format!(
                "record '{record}' already has a field '{name}'; a child can only give it a new default, as in '{name} = value'"
            );
            state.mistake(text, word, word)?;
        }
    }
    let default = if input.accept(Kind::Assign) {
        Some(default(input, name)?)
    } else {
        None
    };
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
    let records = &mut input.shared().known.records;
    match inherited {
        Some(_) => records.add_override(
            owner,
            Field {
                ty: Type::ANY,
                record: None,
                ..field
            },
        ),
        None => records.add_field(owner, field),
    }
    let record = record.filter(|_| inherited.is_none());
    let is_marked = written.is_some_and(|written| written.ty.is_optional);
    Ok((
        RecordField {
            record,
            at,
            is_marked,
            default,
        },
        inherited.is_some(),
    ))
}

/// The name, and the field of that name if `owner` inherits one.
#[inline(never)]
fn field_name(input: &mut Input, owner: RecordId) -> Parsed<(Literal, Option<Field>)> {
    let word = input.position();
    let name = input.expect(Kind::Name)?.literal;
    let state = input.shared();
    let records = &state.known.records;
    let record = state.literals.name(records[owner].name);
    let inherited = records[owner]
        .parent
        .and_then(|parent| Some(*records.find(parent, name)?.1));
    let is_repeated = match inherited {
        Some(_) => records[owner]
            .overrides
            .iter()
            .any(|field| field.name == name),
        None => records.find(owner, name).is_some(),
    };
    if is_repeated {
        let field = state.literals.name(name);
        let text = format!("record '{record}' already has a field '{field}'");
        return state.mistake(text, word, word).map(|()| (name, None));
    } else if inherited.is_none() && records.field_count(owner) >= MAX_FIELDS {
        let text = format!("too many fields (limit is {MAX_FIELDS}) in record '{record}'");
        return Err(state.misuse(text, word, word));
    }
    Ok((name, inherited))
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
fn await_record(
    input: &mut Input,
    word: usize,
    holders: &mut Vec<(Binding, RecordId)>,
) -> Parsed<NamedRecord> {
    input
        .resolver()
        .check_room(1)
        .map_err(|limit| input.fail(&limit))?;
    let state = input.shared();
    let name = state.tokens.near(word).literal;
    let awaited = state.awaited.entry(name).or_insert_with(|| {
        let holder = state
            .resolver
            .declare(state.literals.add_string(b"(record)"));
        state.resolver.activate(&[holder]);
        let id = state.known.records.add(name);
        holders.push((holder, id));
        Awaited {
            id,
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
    input.shared().pay(cost::of_token(Kind::Function));
    let enclosing = enter_function(input, line);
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
    statements.push(StatementKind::Return(arena.alloc([Expr {
        kind: result,
        line,
        at: Expr::NOWHERE,
    }])));
    let body = Block {
        statements: arena
            .alloc_slice_fill_iter(statements.into_iter().map(|kind| Statement { kind, line })),
        last_line: input.last_line(),
    };
    let thunk = finish_function(input, Some(enclosing), &[], None, body, line)?;
    Ok(match value.kind {
        ExprKind::Literal(_) => value,
        _ => Expr {
            kind: ExprKind::Function(thunk),
            line,
            at: Expr::NOWHERE,
        },
    })
}
