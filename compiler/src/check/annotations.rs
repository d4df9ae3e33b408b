//! The comments by which a definitions file gives types, as the Lua language server has them.
//!
//! What is not understood counts as `any`.

use super::summary::{Field, Form, Function, RecordIndex, Span, Symbol, Term, Wanted};
use super::walk::Walk;
use crate::lexer::{after_newline, line_end};
use hashbrown::HashMap;
use perilune_bytecode::{Type, TypeKind};

/// What the comments just above a line say.
#[derive(Default)]
struct Notes {
    class: Option<RecordIndex>,
    ty: Option<Wanted>,
    parameters: HashMap<Symbol, Wanted>,
    results: Vec<Wanted>,
    is_overloaded: bool,
}

#[derive(Default)]
pub struct Annotations(HashMap<u32, Notes>);

impl Annotations {
    pub fn describe(&self, function: &mut Function) {
        let Some(notes) = self.0.get(&function.lines.start) else {
            return;
        };
        for (name, wanted) in &mut function.parameters {
            *wanted = notes.parameters.get(name).copied().unwrap_or(*wanted);
        }
        if function.results.is_empty() {
            function.results.clone_from(&notes.results);
        }
        function.is_overloaded = notes.is_overloaded;
    }
}

/// Splits at the first of the `separators` that lies outside all brackets.
fn split_outside<'t>(text: &'t str, separators: &[char]) -> (&'t str, &'t str) {
    let mut depth = 0;
    for (at, letter) in text.char_indices() {
        depth += i32::from("(<{[".contains(letter)) - i32::from(")>}]".contains(letter));
        if depth <= 0 && separators.contains(&letter) {
            return (text[..at].trim(), text[at + 1..].trim());
        }
    }
    (text.trim(), "")
}

/// The type at the start of `text`, without the words that describe it.
fn leading_type(text: &str) -> &str {
    let (first, rest) = split_outside(text, &[' ', '\t']);
    if first.ends_with('|') || rest.starts_with('|') {
        text
    } else {
        first
    }
}

impl Walk<'_, '_> {
    pub fn read_annotations(&mut self, source: &[u8]) {
        let (mut notes, mut start, mut line) = (None, 0, 1);
        while start < source.len() {
            let end = line_end(source, start);
            let text = str::from_utf8(&source[start..end]).unwrap_or_default();
            match text.trim_start().strip_prefix("---").map(str::trim_start) {
                Some(comment) => {
                    if let Some(tagged) = comment.strip_prefix('@') {
                        let span = |part: &str| {
                            let at = part
                                .as_ptr()
                                .addr()
                                .saturating_sub(source.as_ptr().addr())
                                .min(end);
                            Span::of(at..at + part.len())
                        };
                        self.read_tag(tagged, span, notes.get_or_insert_default());
                    }
                }
                None => self
                    .annotations
                    .0
                    .extend(notes.take().map(|notes| (line, notes))),
            }
            (start, line) = (after_newline(source, end), line + 1);
        }
    }

    fn read_tag(&mut self, text: &str, span: impl Fn(&str) -> Span, notes: &mut Notes) {
        let text = text.split_once(" # ").map_or(text, |(tagged, _)| tagged);
        let (tag, mut rest) = split_outside(text, &[' ', '\t']);
        for word in ["(exact) ", "public ", "private ", "protected ", "package "] {
            rest = rest
                .strip_prefix(word)
                .filter(|_| matches!(tag, "class" | "field"))
                .unwrap_or(rest);
        }
        let (written, after) = split_outside(rest, &[' ', '\t', ':']);
        let (name, is_optional) = (written.trim_end_matches('?'), written.ends_with('?'));
        match (tag, notes.class) {
            ("meta", _) if !name.is_empty() => self.found.describes = Some(self.symbols.add(name)),
            ("class", _) => {
                let parents = rest[written.len()..]
                    .trim_start()
                    .strip_prefix(':')
                    .map(str::trim);
                let parent = parents.map_or(Term::NIL, |parent| {
                    self.annotation(leading_type(parent), false).record
                });
                let symbol = self.symbols.add(name);
                let index = *notes.class.insert(self.add_record(symbol, span(name)));
                let class = &mut self.found.records[index];
                (class.parent, class.is_class, class.is_open) = (parent, true, false);
                let term = self.term(Form::Record(index));
                self.mention(span(name), term, true);
            }
            ("field", Some(class)) if name.starts_with('[') => {
                self.found.records[class].is_open = true
            }
            ("field", Some(class)) => {
                let wanted = self.annotation(leading_type(after), is_optional);
                let value = self
                    .function_type(after)
                    .unwrap_or_else(|| self.term(Form::Typed(wanted)));
                let field = Field {
                    name: self.symbols.add(name),
                    span: span(name),
                    value,
                    wanted,
                };
                self.add_field(class, field);
            }
            ("overload", Some(class)) => self.found.records[class].is_open = true,
            ("overload", None) => notes.is_overloaded = true,
            ("type", _) => notes.ty = Some(self.annotation(leading_type(rest), false)),
            ("param", _) => {
                let wanted = self.annotation(leading_type(after), is_optional);
                notes.parameters.insert(self.symbols.add(name), wanted);
            }
            ("return", _) => notes.results.extend(self.result_types(rest)),
            _ => {}
        }
    }

    fn result_types(&mut self, mut text: &str) -> Vec<Wanted> {
        let mut results = Vec::new();
        while !text.is_empty() {
            let (first, rest) = split_outside(text, &[',']);
            let ty = leading_type(first);
            results.push(self.annotation(ty, false));
            // After a description, a comma is only punctuation.
            text = if ty == first { rest } else { "" };
        }
        results
    }

    /// `fun(name: type, ...): types`
    fn function_type(&mut self, text: &str) -> Option<Term> {
        let (head, results) = split_outside(text, &[':']);
        let mut list = head.strip_prefix("fun(")?.strip_suffix(')')?;
        let mut function = Function {
            results: self.result_types(results),
            ..Function::default()
        };
        while !list.is_empty() {
            let (parameter, rest) = split_outside(list, &[',']);
            let (name, ty) = split_outside(parameter, &[':']);
            let wanted = self.annotation(ty, name.ends_with('?'));
            match name.trim_end_matches('?') {
                "..." => function.is_vararg = true,
                name => function.parameters.push((self.symbols.add(name), wanted)),
            }
            list = rest;
        }
        let id = self.found.functions.push(function);
        Some(self.term(Form::Function(id)))
    }

    fn annotation(&mut self, text: &str, is_optional: bool) -> Wanted {
        let required = text.strip_suffix('?').or(text.strip_suffix("|nil"));
        let (name, is_optional) = (required.unwrap_or(text), is_optional || required.is_some());
        let is_word = |letter: char| letter.is_ascii_alphanumeric() || "_.-".contains(letter);
        let kind = match name {
            "integer" => TypeKind::Int,
            "" | "any" | "nil" | "unknown" | "self" | "..." => return Wanted::ANY,
            _ if name.starts_with("fun(") => TypeKind::Function,
            _ if !name.chars().all(is_word) => return Wanted::ANY,
            _ => TypeKind::from_name(name.as_bytes())
                .filter(|kind| !kind.is_packed_only())
                .unwrap_or(TypeKind::Record),
        };
        let record = match kind {
            TypeKind::Record => Form::Named(self.symbols.add(name)),
            _ => Form::Unknown,
        };
        let ty = Type {
            kind,
            depth: 0,
            is_optional,
        };
        Wanted {
            ty,
            record: self.term(record),
            is_marked: is_optional,
            is_loose: true,
        }
    }

    /// What a statement on `line` stores: `value`, unless a comment says what that stands for.
    pub fn annotated(&mut self, line: u32, value: Term) -> Term {
        match self.annotations.0.get(&line) {
            Some(&Notes {
                class: Some(class), ..
            }) => self.term(Form::Record(class)),
            Some(&Notes {
                ty: Some(wanted), ..
            }) => self.term(Form::Typed(wanted)),
            _ => value,
        }
    }
}
