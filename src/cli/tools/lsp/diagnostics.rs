//! Diagnostics, and the fixes that come with them.

use std::ops::Range;

use perilune_compiler::check::{Code, Diagnostic};
use serde_json::{Value, json};

use super::server::{Server, uri_in};
use super::text::Lines;
use super::{Answer, wire};
use crate::cli::failure::Outcome;

/// What other languages write, and what Lua does.
const HABITS: [(&str, &str); 6] = [
    ("!==", "~="),
    ("!=", "~="),
    ("&&", "and"),
    ("||", "or"),
    ("++", " += 1"),
    ("//", "--"),
];

/// The bytes to replace, and with what.
fn fix(diagnostic: &Diagnostic, source: &[u8]) -> Option<(Range<usize>, String)> {
    let Range { start, end } = diagnostic.span;
    match diagnostic.code {
        Code::Syntax if diagnostic.hint.is_some() => HABITS.iter().find_map(|&(wrong, right)| {
            // The error may be at the second half of it.
            let at = [start, start.saturating_sub(1)]
                .into_iter()
                .find(|&at| source[at..].starts_with(wrong.as_bytes()))?;
            Some((at..at + wrong.len(), right.into()))
        }),
        Code::Syntax => {
            let (_, near) = diagnostic
                .message
                .strip_suffix("'?")?
                .rsplit_once("did you mean '")?;
            Some((start..end, near.into()))
        }
        Code::LocalRecord => Some((start..end, "record".into())),
        Code::MissingLocal => {
            let before = source[..start].trim_ascii_end();
            let at = before.strip_suffix(b"function").map_or(start, <[u8]>::len);
            (!before.ends_with(b",")).then(|| (at..at, "local ".into()))
        }
        _ => Some((start..end, diagnostic.suggestion.clone()?)),
    }
}

fn entry(diagnostic: &Diagnostic, uri: &str, lines: &Lines) -> Value {
    let hint = diagnostic.hint.as_ref().map(|hint| format!("\n{hint}"));
    let related = diagnostic.related.iter();
    let related = related.map(|(span, label)| json!({ "location": { "uri": uri, "range": lines.range(span.clone()) }, "message": label }));
    json!({
        "range": lines.range(diagnostic.span.clone()),
        "severity": if diagnostic.code == Code::Syntax { 1 } else { 2 },
        "code": diagnostic.code.name(),
        "source": "perilune",
        "message": diagnostic.message.clone() + &hint.unwrap_or_default(),
        "relatedInformation": related.collect::<Vec<_>>(),
    })
}

impl Server {
    /// Sends the diagnostics of each open document whose text or whose diagnostics have changed.
    pub fn publish(&mut self) -> Outcome {
        self.follow_engine()?;
        self.workspace.update();
        if !std::mem::take(&mut self.has_changed) {
            return Ok(());
        }
        let project = &self.workspace.project;
        let mut analysis = project.analyse();
        for (uri, document) in &mut self.documents {
            let lines = Lines::new(project.source(document.id));
            let found = analysis.diagnostics(document.id, |_| false);
            let entries: Vec<_> = found
                .iter()
                .map(|diagnostic| entry(diagnostic, uri, &lines))
                .collect();
            let params = json!({ "uri": uri, "version": document.version, "diagnostics": entries });
            if document.published.replace(params.clone()).as_ref() != Some(&params) {
                wire::notify("textDocument/publishDiagnostics", params)?;
            }
        }
        Ok(())
    }

    pub fn code_actions(&mut self, params: &Value) -> Answer {
        let (id, uri, project) = (self.file(params)?, uri_in(params)?, &self.workspace.project);
        let (source, range) = (project.source(id), &params["range"]);
        let lines = Lines::new(source);
        let [start, end] = ["start", "end"].map(|key| lines.offset(&range[key]).unwrap_or(0));
        let found = project.analyse().diagnostics(id, |_| false);
        let near = found
            .iter()
            .filter(|it| it.span.start <= end && start <= it.span.end);
        let actions = near.filter_map(|diagnostic| {
            let (span, text) = fix(diagnostic, source)?;
            Some(json!({
                "title": format!("Write '{}'", text.trim()),
                "kind": "quickfix",
                "isPreferred": true,
                "diagnostics": [entry(diagnostic, uri, &lines)],
                "edit": { "changes": { uri: [{ "range": lines.range(span), "newText": text }] } },
            }))
        });
        Ok(actions.collect())
    }
}
