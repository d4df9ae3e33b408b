//! `record Item, Bag from "items"`: taking declarations from the source of another module.

use super::expression::resolve;
use super::statement::declare;
use super::{Input, Parsed, Rules, State};
use crate::ast::{Call, Expr, ExprKind, Import, ImportSource, StatementKind, Step};
use crate::imports::{Failure, Sources};
use crate::lexer::{Kind, Token};
use crate::literal::Literal;
use crate::records::RecordId;

/// `name {',' name} 'from' string`, after `record`.
#[inline(never)]
pub(super) fn import<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<StatementKind<'a>> {
    let (mut names, mut bindings) = (Vec::new(), Vec::new());
    while names.is_empty() || input.accept(Kind::Comma) {
        names.push((input.position(), input.ahead(0)));
        declare(input, &mut bindings)?;
    }
    let word = input.ahead(0);
    if !input.shared().is_word(&word, "from") {
        return Err(input.fail("'from' expected"));
    }
    input.advance();
    let module = input.expect(Kind::String)?;
    let found = input.shared().imported(&names, module.literal)?;
    let (require, environment) = (
        input.shared().literals.add_string(b"require"),
        input.shared().environment,
    );
    let require = resolve(
        input,
        Token {
            literal: require,
            ..module
        },
    )?;
    let environment = resolve(
        input,
        Token {
            literal: environment,
            ..module
        },
    )?;
    let (state, line) = (input.shared(), module.line);
    let mut imports = Vec::new();
    for (binding, (id, path)) in bindings.into_iter().zip(found) {
        let sources = path.into_iter().map(|(name, key)| {
            let args = state.arena.alloc([Expr {
                kind: ExprKind::Literal(name),
                line,
                at: Expr::NOWHERE,
            }]);
            let loaded = state.link(require, Step::Call(Call { method: None, args }), line);
            ImportSource {
                module: name,
                value: state.field(
                    loaded,
                    Token {
                        literal: key,
                        ..module
                    },
                ),
            }
        });
        let sources = state.arena.alloc_slice_fill_iter(sources);
        state.resolver.activate_record(binding, id);
        imports.push(Import {
            module_at: module.start,
            id,
            binding,
            environment,
            sources,
        });
    }
    Ok(StatementKind::Import(
        state.arena.alloc_slice_copy(&imports),
    ))
}

/// A record, and each module and key by which it is passed on, up to the module that declares it.
type Found = (RecordId, Vec<(Literal, Literal)>);

impl State<'_, '_> {
    /// The records of `names`, each of which comes with the index of its token.
    fn imported(&mut self, names: &[(usize, Token)], module: Literal) -> Parsed<Vec<Found>> {
        let (mut all, mut told) = (Vec::new(), String::new());
        for &(word, Token { literal: name, .. }) in names {
            let id = match self.find_import(module, name) {
                Ok(found) => {
                    all.push(found);
                    continue;
                }
                // A survey tells of a bad module once.
                Err(Failure::Module(reason) | Failure::Elsewhere(reason)) if reason == told => {
                    self.known.records.add(name)
                }
                Err(failure) => {
                    told = failure.reason().into();
                    let (name, module) = (self.literals.name(name), self.literals.name(module));
                    let text = format!("cannot import record '{name}' from '{module}': {told}");
                    let id = self.missing_record(text, word)?.id;
                    if let Some(last) = self.excused.as_mut().and_then(|all| all.last_mut()) {
                        last.fault.is_repeated = matches!(failure, Failure::Elsewhere(_));
                    }
                    id
                }
            };
            all.push((id, vec![(module, name)]));
        }
        Ok(all)
    }

    fn find_import(&mut self, module: Literal, name: Literal) -> Result<Found, Failure> {
        let [path, key] = [module, name].map(|text| self.literals.string(text).unwrap_or_default());
        if self.awaited.contains_key(&name) {
            return Err(Failure::Record(
                "an earlier field names it, so the import must come before that".into(),
            ));
        } else if self.is_outline {
            return Ok((
                self.known.add_imported(name, path, key),
                vec![(module, name)],
            ));
        }
        let may_suggest = self.may_suggest();
        let mut sources = Sources {
            imports: self.imports,
            options: self.options,
            floor: self.floor,
        };
        let (origin, steps) = sources.find(path, key, may_suggest)?;
        let id = self.take(origin).map_err(Failure::Elsewhere)?;
        let mut intern = |text: &[u8]| self.literals.add_copy(text, self.arena);
        Ok((
            id,
            steps
                .iter()
                .map(|(module, key)| (intern(module), intern(key)))
                .collect(),
        ))
    }
}
