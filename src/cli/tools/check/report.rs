//! The report of a check, as text or as JSON.

use std::{
    io::{self, IsTerminal},
    ops::Range,
};

use annotate_snippets::Level;
use perilune_compiler::check::{Code, Diagnostic};
use serde_json::{Value, json};

use super::Format;
use crate::cli::{
    excerpt::{self, Lines, Marks},
    failure::{Failure, Outcome},
    write_output,
};

pub struct Report {
    format: Format,
    entries: Vec<Value>,
    files: usize,
    errors: usize,
    warnings: usize,
}

impl Report {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            entries: Vec::new(),
            files: 0,
            errors: 0,
            warnings: 0,
        }
    }

    pub fn add(&mut self, file: &str, source: &[u8], diagnostics: &[Diagnostic]) -> Outcome {
        self.files += 1;
        let lines = Lines::new(source);
        for diagnostic in diagnostics {
            let (severity, level, count) = match diagnostic.code {
                Code::Syntax => ("error", Level::ERROR, &mut self.errors),
                _ => ("warning", Level::WARNING, &mut self.warnings),
            };
            *count += 1;
            let code = diagnostic.code.name();
            if self.format == Format::Json {
                self.entries
                    .push(entry(file, severity, code, diagnostic, &lines));
                continue;
            }
            let marks = Marks {
                level,
                span: &diagnostic.span,
                related: &diagnostic.related,
                hint: &diagnostic.hint,
            };
            let excerpt = excerpt::draw(&lines, marks, io::stdout().is_terminal());
            let (line, column) = lines.locate(excerpt::visible(source, &diagnostic.span).start);
            let message = on_one_line(&diagnostic.message);
            write_output(format!(
                "{file}:{line}:{column}: {severity}: {message}\n{excerpt}\n\n"
            ))?;
        }
        Ok(())
    }

    pub fn add_unreadable(&mut self, file: &str, reason: &str) -> Outcome {
        (self.files, self.errors) = (self.files + 1, self.errors + 1);
        if self.format == Format::Text {
            return write_output(format!("{file}: error: {reason}\n\n"));
        }
        let diagnostic = Diagnostic::new(Code::Syntax, reason, 0..0);
        let entry = entry(file, "error", "unreadable", &diagnostic, &Lines::new(b""));
        self.entries.push(entry);
        Ok(())
    }

    pub fn finish(self, denies_warnings: bool) -> Outcome {
        let Self {
            files,
            errors,
            warnings,
            ..
        } = self;
        let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        match self.format {
            Format::Text if errors + warnings == 0 => {}
            Format::Text => write_output(format!(
                "{} and {} in {}\n",
                counted(errors, "error"),
                counted(warnings, "warning"),
                counted(files, "file")
            ))?,
            Format::Json => {
                let document = json!({
                    "version": 1,
                    "files": files,
                    "errors": errors,
                    "warnings": warnings,
                    "diagnostics": self.entries,
                });
                write_output(format!("{document}\n"))?;
            }
        }
        match errors > 0 || denies_warnings && warnings > 0 {
            true => Err(Failure::Exit(1)),
            false => Ok(()),
        }
    }
}

/// A message may quote a long string, or bytes that a terminal would obey.
fn on_one_line(message: &str) -> String {
    let shown = |character: char| match character.is_control() {
        true => character.escape_default().to_string(),
        false => character.into(),
    };
    message.chars().map(shown).collect()
}

fn entry(file: &str, severity: &str, code: &str, diagnostic: &Diagnostic, lines: &Lines) -> Value {
    let placed = |span: &Range<usize>, message: &str| {
        let span = excerpt::visible(lines.source, span);
        let (start, end) = (lines.locate(span.start), lines.locate(span.end));
        json!({
            "message": message,
            "line": start.0,
            "column": start.1,
            "end_line": end.0,
            "end_column": end.1,
        })
    };
    let mut entry = placed(&diagnostic.span, &diagnostic.message);
    let related = diagnostic.related.as_ref();
    entry["file"] = file.into();
    entry["severity"] = severity.into();
    entry["code"] = code.into();
    entry["hint"] = json!(diagnostic.hint);
    entry["suggestion"] = json!(diagnostic.suggestion);
    entry["related"] = json!(related.map(|(span, label)| placed(span, label)));
    entry
}
