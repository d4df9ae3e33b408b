//! Type annotations, and the records that they name.

use super::{Input, Parsed, Rules, State};
use crate::lexer::Kind;
use crate::literal::Literal;
use crate::records::{Annotation, NamedRecord};
use crate::resolve::Binding;
use perilune_bytecode::{Type, TypeKind};

/// `[':' (name | '[' name ']') ['?']]`. `undeclared` is asked about a name, by its token, that is no
/// type here. A colon that no type follows is left for Lua's own error.
pub(super) fn annotation<'t, 'a>(
    input: &mut Input<'t, '_, 'a>,
    undeclared: impl FnOnce(&mut Input<'t, '_, 'a>, usize) -> Parsed<NamedRecord>,
) -> Parsed<Option<Annotation>> {
    let colon = input.position();
    if input.kind() != Kind::Colon
        || !matches!(
            input.shared().tokens[colon + 1].kind,
            Kind::Name | Kind::Function | Kind::OpenBracket
        )
    {
        return Ok(None);
    }
    input.advance();
    let is_array = input.accept(Kind::OpenBracket);
    let word = input.position();
    let (kind, record) = if input.accept(Kind::Function) {
        (TypeKind::Function, None)
    } else {
        let name = input.expect(Kind::Name)?.literal;
        let built_in = input
            .shared()
            .literals
            .string(name)
            .and_then(TypeKind::from_name);
        match (input.shared().record_named(name), built_in) {
            (Some(record), _) => (TypeKind::Record, Some(record)),
            (None, Some(kind)) => (kind, None),
            (None, None) => (TypeKind::Record, Some(undeclared(input, word)?)),
        }
    };
    if is_array {
        input.expect(Kind::CloseBracket)?;
    } else if kind.is_packed_only() {
        let text = format!(
            "'{0}' is a type only for the elements of an array, as in '[{0}]'",
            kind.name()
        );
        input.shared().mistake(text, word, word)?;
    }
    let is_optional = input.accept(Kind::Question) || (kind == TypeKind::Any && !is_array);
    reach(input, record)?;
    Ok(Some(Annotation {
        ty: Type {
            kind,
            is_array,
            is_optional,
        },
        record,
    }))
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
    let reached = record.map_or(Ok(()), |record| input.resolver().reach(record));
    reached.map_err(|limit| input.fail(&limit))?;
    input.pay_for_captures()
}

impl State<'_, '_> {
    /// The innermost record of this name, or else the prescribed one.
    pub(super) fn record_named(&mut self, name: Literal) -> Option<NamedRecord> {
        self.resolver.record_named(name).or_else(|| {
            let layouts = &self.options.layouts;
            let position = layouts.position(self.literals.string(name)?)?;
            let known = &mut *self.known;
            if known.prescribed.is_empty() {
                known.prescribed = layouts.enter(&mut known.records, self.literals, self.arena);
            }
            Some(NamedRecord {
                id: known.prescribed[position],
                binding: None,
            })
        })
    }
}
