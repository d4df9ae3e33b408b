//! Syntax errors.

use perilune_bytecode::chunk_id;
use std::fmt;
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// Lua's one-line form, as `load` returns it.
    pub message: Vec<u8>,
    pub line: u32,
    /// The bytes at fault; empty at the end of the source.
    pub span: Range<usize>,
    /// Another place that explains the error, with a label for it.
    pub related: Option<(Range<usize>, String)>,
    /// The likely cause.
    pub hint: Option<String>,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.message))
    }
}

impl std::error::Error for SyntaxError {}

/// An error that does not yet name its chunk.
#[derive(Clone)]
pub(crate) struct Fault {
    pub text: Vec<u8>,
    pub line: u32,
    /// The whole line if absent.
    pub span: Option<Range<usize>>,
    pub related: Option<(Range<usize>, String)>,
    pub hint: Option<&'static str>,
    /// Whether it only repeats an error of a module that is imported.
    pub is_repeated: bool,
}

impl Fault {
    pub fn on_line(text: impl Into<Vec<u8>>, line: u32) -> Box<Self> {
        Box::new(Self {
            text: text.into(),
            line,
            span: None,
            related: None,
            hint: None,
            is_repeated: false,
        })
    }

    /// `quoted` is the text at fault, or `None` at the end of the source.
    pub fn near(text: &str, quoted: Option<&[u8]>, line: u32, span: Range<usize>) -> Box<Self> {
        let text =
            match quoted.map(|quoted| quoted.split(|&byte| byte == 0).next().unwrap_or_default()) {
                None => [text.as_bytes(), b" near <eof>"].concat(),
                Some([]) => text.into(),
                Some(quoted) => [text.as_bytes(), b" near '", quoted, b"'"].concat(),
            };
        Box::new(Self {
            text,
            line,
            span: Some(span),
            related: None,
            hint: None,
            is_repeated: false,
        })
    }

    pub fn into_error(self, source: &[u8], chunk_name: &[u8]) -> SyntaxError {
        let Self {
            text,
            line,
            span,
            related,
            hint,
            ..
        } = self;
        SyntaxError {
            message: [
                chunk_id(chunk_name),
                format!(":{line}: ").into_bytes(),
                text,
            ]
            .concat(),
            line,
            span: span.unwrap_or_else(|| line_span(source, line)),
            related,
            hint: crate::hints::for_encoding(source)
                .or(hint)
                .map(String::from),
        }
    }
}

/// The wording for a limit of the function that starts on `first_line`.
pub(crate) fn too_many(what: &str, limit: usize, first_line: u32) -> String {
    match first_line {
        0 => format!("too many {what} (limit is {limit}) in main function"),
        line => format!("too many {what} (limit is {limit}) in function at line {line}"),
    }
}

pub(crate) fn line_span(source: &[u8], line: u32) -> Range<usize> {
    let end_of = |start| crate::lexer::line_end(source, start);
    let start = (1..line).fold(0, |start, _| {
        crate::lexer::after_newline(source, end_of(start))
    });
    start..end_of(start)
}
