//! The checker: all the syntax errors of a file, and warnings about a file that has none.
//!
//! Whether a name is a mistake depends on the other files of a program. So each file is examined alone,
//! which gives its summary. An [`Analysis`] of the [`Project`] works out from those what it is asked:
//! the warnings of a file, or the answers for an editor.

mod analysis;
mod annotations;
mod claims;
mod completion;
mod expressions;
mod members;
mod outline;
mod overview;
mod presence;
mod project;
mod queries;
mod recover;
mod repairs;
mod summary;
mod types;
mod unknown;
mod walk;

pub use crate::spelling::nearest;
pub use analysis::Analysis;
pub use completion::{Completion, Surroundings};
pub use project::{FileId, Module, Project, Role};
pub use queries::{Occurrence, Sort};
pub use summary::Span;

use crate::error::{Fault, line_span};
use crate::generate::Generator;
use crate::lexer::{self, Kind, Token};
use crate::limits::MAX_SOURCE;
use crate::literal::Literals;
use crate::parser::{self, Reading};
use crate::resolve::Resolver;
use crate::{Options, hints};
use bumpalo::Bump;
use hashbrown::HashSet;
use perilune_bytecode::Instr;
use std::ops::Range;
use summary::{Claim, Form, Summary, Symbols};
use walk::Walk;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    /// The file does not compile. All others are warnings.
    Syntax,
    UnknownField,
    TypeError,
    UndefinedGlobal,
    LocalRecord,
    UnknownModule,
    MissingLocal,
    MaybeNil,
}

impl Code {
    pub fn name(self) -> &'static str {
        match self {
            Self::Syntax => "syntax",
            Self::UnknownField => "unknown-field",
            Self::TypeError => "type-error",
            Self::UndefinedGlobal => "undefined-global",
            Self::LocalRecord => "local-record",
            Self::UnknownModule => "unknown-module",
            Self::MissingLocal => "missing-local",
            Self::MaybeNil => "maybe-nil",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub code: Code,
    pub message: String,
    /// The bytes at fault; empty at the end of the source.
    pub span: Range<usize>,
    /// Another place that explains it, with a label.
    pub related: Option<(Range<usize>, String)>,
    pub hint: Option<String>,
    /// A name to write in place of the span.
    pub suggestion: Option<String>,
}

impl Diagnostic {
    pub fn new(code: Code, message: impl Into<String>, span: Range<usize>) -> Self {
        Self {
            code,
            message: message.into(),
            span,
            related: None,
            hint: None,
            suggestion: None,
        }
    }

    fn of_fault(fault: Fault, source: &[u8]) -> Self {
        let span = fault.span.unwrap_or_else(|| line_span(source, fault.line));
        let is_of_type = [&b"unknown type"[..], b"unknown record"]
            .iter()
            .any(|start| fault.text.starts_with(start) && !fault.text.ends_with(b"?"));
        let hint =
            is_of_type.then_some("if it is the engine's, name its layouts file with --layouts");
        Self {
            related: fault.related,
            hint: hints::for_encoding(source)
                .or(fault.hint)
                .or(hint)
                .map(String::from),
            ..Self::new(Code::Syntax, String::from_utf8_lossy(&fault.text), span)
        }
    }

    fn suggest(mut self, name: Option<&str>) -> Self {
        if let Some(name) = name {
            self.message += &format!("; did you mean '{name}'?");
            self.suggestion = Some(name.into());
        }
        self
    }
}

/// Reads a chunk from which any byte-order mark and `#!` line have been removed.
fn examine(source: &[u8], options: &Options, role: Role, symbols: &mut Symbols) -> Summary {
    let (arena, mut literals) = (Bump::new(), Literals::new());
    let lexed = match source.len() > MAX_SOURCE || hints::for_encoding(source).is_some() {
        true => parser::parse(
            Reading::new(source, &arena, &mut literals, options),
            &mut Resolver::default(),
        )
        .map(drop),
        false => Ok(()),
    };
    let (mut tokens, lexical) =
        match lexed.and_then(|()| lexer::tokenize_all(source, &arena, &mut literals, options)) {
            Ok(lexed) => lexed,
            Err(fault) => return with_errors(Summary::default(), vec![*fault], source),
        };
    let local_records: Vec<_> = local_records(source, &tokens).collect();
    let input = recover::Input {
        source,
        arena: &arena,
        options,
    };
    let (tree, mut faults) = input.parse(&mut tokens, &lexical, &mut literals);
    let mut summary = Summary::default();
    if let Some(tree) = tree {
        let mut walk = Walk::new(&tree, &tokens, &literals, options, symbols);
        if matches!(role, Role::Definitions | Role::Manual)
            || source.trim_ascii_start().starts_with(b"---@meta")
        {
            walk.read_annotations(source);
        }
        walk.chunk();
        faults.extend(walk.fault.map(|fault| *fault));
        summary = walk.found;
        if faults.is_empty() {
            match Generator::default().generate(&tree, &mut literals, b"", options) {
                Ok(module) => note_lookups(&mut summary, &module, &tokens, symbols),
                Err(fault) => faults.push(*fault),
            }
        }
    }
    summary.certain = local_records;
    with_errors(summary, faults, source)
}

fn with_errors(mut summary: Summary, faults: Vec<Fault>, source: &[u8]) -> Summary {
    summary.is_broken = !faults.is_empty();
    for fault in faults {
        let list = if fault.is_repeated {
            &mut summary.repeated
        } else {
            &mut summary.certain
        };
        list.push(Diagnostic::of_fault(fault, source));
    }
    summary
}

/// Finds the fields for which the code has no slot. A method has two copies, and the one with slots counts.
fn note_lookups(
    summary: &mut Summary,
    module: &perilune_bytecode::Module,
    tokens: &[Token],
    symbols: &Symbols,
) {
    let mut proved = HashSet::new();
    for function in &module.functions {
        for (instr, &line) in function.code.iter().zip(&function.debug.lines) {
            if let Instr::GetSlot { key, .. }
            | Instr::SetSlot { key, .. }
            | Instr::GetUpSlot { key, .. }
            | Instr::SetUpSlot { key, .. } = *instr
            {
                proved.extend(function.string(key).map(|name| (line, name)));
            }
        }
    }
    for claim in &summary.claims {
        if let Claim::Exists(term, span, ..) = *claim
            && let Form::Field(object, name) = summary.terms[term]
            && object != summary::Term::GLOBALS
            && let Some(token) =
                tokens.get(tokens.partition_point(|token| token.start < span.start))
            && !proved.contains(&(token.line, symbols[name].as_bytes()))
        {
            summary.lookups.push((span, term));
        }
    }
}

/// `local record Name`, which Lua reads as a variable and the start of another statement.
fn local_records(source: &[u8], tokens: &[Token]) -> impl Iterator<Item = Diagnostic> {
    tokens.array_windows().filter_map(|[local, record, name]| {
        let is_declaration = (local.kind, name.kind) == (Kind::Local, Kind::Name)
            && source[record.span()] == *b"record"
            && record.line == name.line;
        is_declaration.then(|| Diagnostic {
            hint: Some("a record is always local; leave out 'local'".into()),
            ..Diagnostic::new(
                Code::LocalRecord,
                "'local record' declares a variable named 'record', and no record",
                local.span().start..record.span().end,
            )
        })
    })
}
