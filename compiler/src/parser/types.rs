//! Type annotations, and the records that they name.

use super::{Input, Parsed, Rules, State};
use crate::declarations::Origin;
use crate::imports::Sources;
use crate::lexer::Kind;
use crate::literal::Literal;
use crate::records::{Annotation, NamedRecord, RecordId};
use crate::resolve::{Binding, Mentioned};
use perilune_bytecode::{Type, TypeKind};

/// `[':' type]`. `undeclared` is asked about a name, by its token, that is no
/// type here. A colon that no type follows is left for Lua's own error.
pub(super) fn annotation<'t, 'a>(
    input: &mut Input<'t, '_, 'a>,
    undeclared: impl FnOnce(&mut Input<'t, '_, 'a>, usize) -> Parsed<NamedRecord>,
) -> Parsed<Option<Annotation>> {
    accept_colon(input)
        .then(|| written_type(input, undeclared))
        .transpose()
}

/// Takes a colon if a type follows it.
fn accept_colon(input: &mut Input) -> bool {
    matches!(
        input.ahead(1).kind,
        Kind::Name | Kind::Function | Kind::OpenBracket
    ) && input.accept(Kind::Colon)
}

/// `[':' type {',' type}]`, after the parameters of a function.
#[inline(never)]
pub(super) fn result_types<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<&'a [Binding]> {
    if !accept_colon(input) {
        return Ok(&[]);
    }
    let mut results = Vec::new();
    while results.is_empty() || input.accept(Kind::Comma) {
        input
            .resolver()
            .check_room(results.len() + 1)
            .map_err(|limit| input.fail(&limit))?;
        let written = written_type(input, |input, word| input.shared().unknown_type(word))?;
        let state = input.shared();
        let name = state
            .arena
            .alloc_str(&format!("result #{}", results.len() + 1));
        let result = state
            .resolver
            .declare(state.literals.add_string(name.as_bytes()));
        state.resolver.names.variables[result].annotation =
            Some(written).filter(|it| it.ty != Type::ANY);
        results.push(result);
    }
    Ok(input.arena().alloc_slice_copy(&results))
}

/// `{'['} name {']'} ['?']`
fn written_type<'t, 'a>(
    input: &mut Input<'t, '_, 'a>,
    undeclared: impl FnOnce(&mut Input<'t, '_, 'a>, usize) -> Parsed<NamedRecord>,
) -> Parsed<Annotation> {
    let mut depth = 0;
    while input.accept(Kind::OpenBracket) {
        if depth == Type::MAX_DEPTH {
            return Err(input.fail(&format!("too many nested arrays (limit is {depth})")));
        }
        depth += 1;
    }
    let (word, token) = (input.position(), input.ahead(0));
    let (kind, record) = if input.accept(Kind::Function) {
        (TypeKind::Function, None)
    } else {
        let name = input.expect(Kind::Name)?.literal;
        let built_in = input
            .shared()
            .literals
            .string(name)
            .and_then(TypeKind::from_name);
        match (input.shared().record_named(name, word)?, built_in) {
            (Some(record), _) => (TypeKind::Record, Some(record)),
            (None, Some(kind)) => (kind, None),
            (None, None) => (TypeKind::Record, Some(undeclared(input, word)?)),
        }
    };
    input
        .shared()
        .mention(token, |_| Some(Mentioned::Record(record?.id)));
    for _ in 0..depth {
        input.expect(Kind::CloseBracket)?;
    }
    if depth == 0 && kind.is_packed_only() {
        let text = format!(
            "'{0}' is a type only for the elements of an array, as in '[{0}]'",
            kind.name()
        );
        input.shared().mistake(text, word, word)?;
    }
    let is_optional = input.accept(Kind::Question) || (kind == TypeKind::Any && depth == 0);
    reach(input, record)?;
    Ok(Annotation {
        ty: Type {
            kind,
            depth,
            is_optional,
        },
        record,
    })
}

/// Reads the annotation of a variable, if it has one.
#[inline(never)]
pub(super) fn annotate(input: &mut Input, binding: Binding) -> Parsed<()> {
    let found = annotation(input, |input, word| input.shared().unknown_type(word))?;
    input.resolver().names.variables[binding].annotation =
        found.filter(|found| found.ty != Type::ANY);
    Ok(())
}

/// Gives the current function access to a record that it will test against.
pub(super) fn reach(input: &mut Input, record: Option<NamedRecord>) -> Parsed<()> {
    while let Some(Err(error)) = record.map(|record| input.resolver().reach(record)) {
        let at = input.position();
        input.shared().bad_use(error, at)?;
    }
    input.pay_for_captures()
}

impl State<'_, '_> {
    /// The innermost record called `name`, which is the token `word`, or else the prescribed one.
    pub(super) fn record_named(
        &mut self,
        name: Literal,
        word: usize,
    ) -> Parsed<Option<NamedRecord>> {
        if let found @ Some(_) = self.resolver.record_named(name) {
            return Ok(found);
        }
        let origin = self
            .literals
            .string(name)
            .and_then(|name| self.options.layouts.find(name));
        let id = origin
            .map(|origin| self.take_record(origin, word))
            .transpose()?;
        Ok(id.map(|id| NamedRecord { id, binding: None }))
    }

    fn take_record(&mut self, origin: Origin, word: usize) -> Parsed<RecordId> {
        let taken = self.take(origin);
        taken.map_err(|reason| self.misuse(reason, word, word))
    }

    pub(super) fn take(&mut self, origin: Origin) -> Result<RecordId, String> {
        let mut sources = Sources {
            imports: self.imports,
            options: self.options,
            floor: self.floor,
        };
        self.known
            .take(origin, self.arena, self.literals, &mut sources)
    }

    /// The checker knows a prescribed record also where it is only a global.
    pub(super) fn take_mentioned_layouts(&mut self) {
        let layouts = &self.options.layouts;
        if layouts.declarations().is_some() {
            let mentioned = self
                .literals
                .strings()
                .filter_map(|(_, name)| layouts.find(name));
            for origin in mentioned.collect::<Vec<_>>() {
                // A refusal also fails the checker's next request.
                _ = self.take(origin);
            }
        }
    }
}
