//! What an editor asks about the place where the user is typing.

use super::analysis::{Analysis, Value};
use super::project::{FileId, Project};
use super::queries::Sort;
use super::summary::{Form, Mention, Symbol, Term};
use super::types::lanes;
use crate::Options;
use crate::lexer::{self, Kind};
use crate::literal::Literals;
use bumpalo::Bump;
use hashbrown::HashSet;
use perilune_bytecode::TypeKind;
use std::ops::Range;

/// Stands for the name that is being typed, so that the text has a tree.
const PLACEHOLDER: &str = "__being_typed__";

pub struct Completion {
    pub name: String,
    pub sort: Sort,
    /// Its type or signature.
    pub detail: String,
}

/// What the tokens before a place show.
pub struct Surroundings {
    /// Whether the place is in a comment or a string.
    pub is_in_text: bool,
    /// The byte at which the name of the function starts whose arguments enclose it, and how many
    /// arguments come before it, with the receiver of a method.
    pub call: Option<(usize, usize)>,
}

impl Surroundings {
    pub fn of(source: &[u8], at: usize) -> Self {
        let (before, arena, options) = (
            [&source[..at], b"x"].concat(),
            Bump::new(),
            Options::default(),
        );
        let tokens = lexer::tokenize_all(&before, &arena, &mut Literals::new(), &options);
        let tokens = tokens.map(|(tokens, _)| tokens).unwrap_or_default();
        // For each bracket or block that is open, the call that it is of.
        let mut open = Vec::<Option<(usize, usize)>>::new();
        for (index, token) in tokens.iter().enumerate() {
            match (token.kind, &tokens[..index]) {
                (Kind::OpenParen, [rest @ .., name]) if name.kind == Kind::Name => {
                    let is_method = rest.last().is_some_and(|token| token.kind == Kind::Colon);
                    open.push(Some((name.span().start, is_method.into())));
                }
                (
                    Kind::OpenParen
                    | Kind::OpenBrace
                    | Kind::OpenBracket
                    | Kind::Function
                    | Kind::Do
                    | Kind::If,
                    _,
                ) => open.push(None),
                (Kind::CloseParen | Kind::CloseBrace | Kind::CloseBracket | Kind::End, _) => {
                    _ = open.pop()
                }
                (Kind::Comma, _) if let Some(Some((_, count))) = open.last_mut() => *count += 1,
                _ => {}
            }
        }
        let is_name = matches!(tokens[..], [.., last, _] if last.kind == Kind::Name && last.span().end == before.len());
        Self {
            is_in_text: !is_name,
            call: open.pop().flatten(),
        }
    }
}

impl Project {
    /// The names that may stand in place of the bytes `word` of a file.
    pub fn completions(
        &mut self,
        file: FileId,
        word: Range<usize>,
        options: &Options,
    ) -> Vec<Completion> {
        let source = self.source(file).clone();
        let is_method = source[..word.start].ends_with(b":");
        // The repair of a half-typed statement may drop the name or fail, unless the statement is finished.
        let found = ["", "()", " then end", " do end", ")"]
            .into_iter()
            .find_map(|ending| {
                let text = [
                    &source[..word.start],
                    PLACEHOLDER.as_bytes(),
                    ending.as_bytes(),
                    &source[word.end..],
                ]
                .concat();
                self.supposing(file, text, options, |analysis| {
                    let mention = analysis
                        .mention_at(file, word.start)
                        .filter(|it| it.span.range().start == word.start)?;
                    Some(analysis.completions(file, mention, is_method))
                })
            });
        let (mut all, mut seen) = (found.unwrap_or_default(), HashSet::new());
        all.retain(|it| {
            it.name != PLACEHOLDER && !it.name.starts_with('(') && seen.insert(it.name.clone())
        });
        all
    }
}

impl Analysis<'_> {
    fn completions(&mut self, file: FileId, mention: Mention, is_method: bool) -> Vec<Completion> {
        let summary = self.summary(file);
        match summary.terms[mention.term] {
            Form::Field(Term::GLOBALS, _) => {
                // In `Record { name }`, the name is likelier to be a field than a value.
                let keys = summary.items.iter().find(|item| item.0 == mention.span);
                let mut all = keys
                    .map(|&(_, instance)| self.fields_of(file, instance))
                    .unwrap_or_default();
                all.extend(self.variables_at(file, mention));
                all.extend(self.members_of(self.globals(file)));
                all
            }
            Form::Field(object, _) => {
                let object = self.value(file, object);
                let mut all = self.members_of(object);
                all.retain(|it| {
                    !it.name.starts_with("__")
                        && (!is_method
                            || matches!(it.sort, Sort::Method | Sort::Function)
                            || it.detail == "any")
                });
                all
            }
            Form::Record(_) => self.types(file),
            Form::Variable(id)
                if let [value] = summary.variables[id].values[..]
                    && let Form::Import(module, _) = summary.terms[value] =>
            {
                let found = self.module_file(file, module);
                found
                    .map(|found| self.records_of(found))
                    .unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }

    fn completion(&mut self, name: Symbol, value: Value, otherwise: Sort) -> Completion {
        let detail = match value {
            Value::Function(file, id) => self.signature("function", file, id).to_string(),
            _ => self.type_of(value),
        };
        Completion {
            name: self.text(name).into(),
            sort: self.sort_of_value(value, otherwise),
            detail,
        }
    }

    fn variables_at(&mut self, file: FileId, mention: Mention) -> Vec<Completion> {
        let variables = &self.summary(file).variables;
        let in_scope = std::iter::successors(mention.scope, |&id| variables[id].outer)
            .map(|id| &variables[id]);
        // The tree has no statement for a constant that needs no register.
        let constants = variables
            .values()
            .filter(|it| it.is_constant && it.outer.is_none() && it.span < mention.span);
        let describe = |variable: &super::summary::Variable| {
            let value = self.variable_value(file, variable);
            self.completion(variable.name, value, Sort::Variable)
        };
        in_scope.chain(constants).map(describe).collect()
    }

    fn fields_of(&mut self, file: FileId, instance: Term) -> Vec<Completion> {
        let Value::Instance(record) = self.value(file, instance) else {
            return Vec::new();
        };
        let mut all = self.members_of(Value::Instance(record));
        all.retain(|it| {
            self.project
                .symbols
                .find(&it.name)
                .is_some_and(|name| self.declared(record, name).is_some())
        });
        all
    }

    fn members_of(&mut self, object: Value) -> Vec<Completion> {
        let lanes = object.kind().and_then(lanes).unwrap_or_default().iter();
        let mut all: Vec<_> = lanes
            .map(|&lane| Completion {
                name: lane.into(),
                sort: Sort::Field,
                detail: "float".into(),
            })
            .collect();
        let is_provided = matches!(object, Value::Globals(_)) || self.library_of(object).is_some();
        for owner in self.owners(object) {
            // The manual also has what this VM leaves out.
            if is_provided && matches!(owner, Value::Record(_)) {
                continue;
            }
            let mut names = self.names_of(owner);
            names.sort_by_key(|&name| self.text(name));
            for name in names {
                let value = self.field(object, name);
                all.push(self.completion(
                    name,
                    value,
                    if matches!(object, Value::Globals(_)) {
                        Sort::Variable
                    } else {
                        Sort::Field
                    },
                ));
            }
        }
        all
    }

    fn records_of(&self, file: FileId) -> Vec<Completion> {
        let records = self
            .summary(file)
            .variables
            .values()
            .filter(|variable| variable.is_record);
        records
            .map(|variable| Completion {
                name: self.text(variable.name).into(),
                sort: Sort::Record,
                detail: "record".into(),
            })
            .collect()
    }

    fn types(&self, file: FileId) -> Vec<Completion> {
        let built_in = TypeKind::ALL
            .iter()
            .filter(|&&kind| kind != TypeKind::Record)
            .map(|kind| (kind.name(), Sort::Type));
        let prescribed = self
            .prescribed
            .keys()
            .map(|&name| (self.text(name), Sort::Record));
        let others = prescribed.chain(built_in).map(|(name, sort)| Completion {
            name: name.into(),
            sort,
            detail: "type".into(),
        });
        self.records_of(file).into_iter().chain(others).collect()
    }
}
