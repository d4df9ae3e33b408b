//! The checker: all the syntax errors of a file, and warnings about a file that has none.
//!
//! Whether a name is a mistake depends on the other files of a program. So each file is examined
//! alone, which adds to the [`Definitions`], and its doubts are settled once all have been.

mod definitions;
mod doubts;
mod expressions;
mod outline;
mod recover;
mod repairs;
mod types;
mod walk;

pub use definitions::Definitions;

use crate::error::{Fault, line_span};
use crate::generate::Generator;
use crate::lexer::{self, Kind, Token};
use crate::limits::MAX_SOURCE;
use crate::literal::Literals;
use crate::parser::{self, Reading};
use crate::resolve::Resolver;
use crate::{Options, hints};
use bumpalo::Bump;
use doubts::Doubt;
use std::ops::Range;

/// The comment that silences the warnings of its line.
const IGNORE: &[u8] = b"-- check: ignore";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    /// The file does not compile. All others are warnings.
    Syntax,
    UnknownField,
    TypeError,
    UndefinedGlobal,
    LocalRecord,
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

/// What one file shows by itself.
#[derive(Default)]
pub struct Examined {
    /// The modules that it requires by a literal name.
    pub requires: Vec<Vec<u8>>,
    certain: Vec<Diagnostic>,
    doubts: Vec<Doubt>,
    /// What stopped the walk.
    fault: Option<Box<Fault>>,
}

/// Reads a chunk from which any byte-order mark and `#!` line have been removed, and adds what it
/// defines to `definitions`.
pub fn examine(source: &[u8], options: &Options, definitions: &mut Definitions) -> Examined {
    let (arena, mut literals) = (Bump::new(), Literals::new());
    let mut examined = Examined::default();
    let faults = if source.len() > MAX_SOURCE || hints::for_encoding(source).is_some() {
        let reading = Reading::new(source, &arena, &mut literals, options);
        let parsed = parser::parse(reading, &mut Resolver::default());
        Vec::from_iter(parsed.err().map(|fault| *fault))
    } else {
        let (mut tokens, lexical) =
            match lexer::tokenize_all(source, &arena, &mut literals, options) {
                Ok(lexed) => lexed,
                Err(fault) => {
                    examined.certain.push(Diagnostic::of_fault(*fault, source));
                    return examined;
                }
            };
        let local_records: Vec<_> = local_records(source, &tokens).collect();
        let input = recover::Input {
            source,
            arena: &arena,
            options,
        };
        let (tree, mut faults) = input.parse(&mut tokens, &lexical, &mut literals);
        if let Some(tree) = tree {
            examined = walk::examine(&tree, &tokens, &literals, options, definitions);
            faults.extend(examined.fault.take().map(|fault| *fault));
            if faults.is_empty() {
                let generated = Generator::default().generate(&tree, &mut literals, b"", options);
                faults.extend(generated.err().map(|fault| *fault));
            }
        }
        // A tree that took repairs is a guess: good for definitions, but not for warnings.
        if !faults.is_empty() {
            examined.certain.clear();
            examined.doubts.clear();
        }
        examined.certain.extend(local_records);
        faults
    };
    let errors = faults.into_iter();
    examined
        .certain
        .extend(errors.map(|fault| Diagnostic::of_fault(fault, source)));
    examined
}

impl Examined {
    /// All that is wrong with the file, in order of position.
    pub fn conclude(self, source: &[u8], definitions: &Definitions) -> Vec<Diagnostic> {
        let mut all = self.certain;
        all.extend(doubts::settle(self.doubts, definitions));
        let mut marks = memchr::memmem::find_iter(source, IGNORE).peekable();
        all.sort_by_key(|diagnostic| (diagnostic.span.start, diagnostic.code));
        all.dedup();
        all.retain(|diagnostic| {
            let start = diagnostic.span.start;
            while marks.next_if(|&mark| mark < start).is_some() {}
            let is_on_its_line = |&mark| lexer::line_end(&source[..mark], start) == mark;
            diagnostic.code == Code::Syntax || !marks.peek().is_some_and(is_on_its_line)
        });
        all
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
