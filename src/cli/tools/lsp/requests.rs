//! The answers to an editor's requests.

use lsp_server::ErrorCode;
use perilune_compiler::check::{FileId, Occurrence, Sort, Surroundings};
use serde_json::{Value, json};

use super::server::{Server, invalid};
use super::text::Lines;
use super::{Answer, Refusal};

const KEYWORDS: &str = "and break continue do else elseif end false for function goto if in local nil not or record repeat return then true until while";
/// The most symbols that a search of the workspace gives.
const MAX_SYMBOLS: usize = 1000;

pub const TOKEN_TYPES: [&str; 8] = [
    "variable",
    "parameter",
    "function",
    "method",
    "property",
    "class",
    "namespace",
    "type",
];

/// The protocol's numbers for a sort: as a semantic token, a completion and a symbol.
fn numbers(sort: Sort) -> [usize; 3] {
    match sort {
        Sort::Variable => [0, 6, 13],
        Sort::Constant => [0, 21, 14],
        Sort::Parameter => [1, 6, 13],
        Sort::Function => [2, 3, 12],
        Sort::Method => [3, 2, 6],
        Sort::Field => [4, 5, 8],
        Sort::Record => [5, 7, 5],
        Sort::Module => [6, 9, 2],
        Sort::Type => [7, 25, 26],
    }
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// What has been typed of a module's name, if `before` ends inside one.
fn module_being_typed(before: &[u8]) -> Option<&str> {
    let length = before
        .iter()
        .rev()
        .take_while(|&byte| is_word(byte) || b".-".contains(byte))
        .count();
    let ([start @ .., b'"' | b'\''], name) = before.split_at(before.len() - length) else {
        return None;
    };
    let start = start.trim_ascii_end();
    let start = start.strip_suffix(b"(").unwrap_or(start).trim_ascii_end();
    str::from_utf8(name)
        .ok()
        .filter(|_| start.ends_with(b"require") || start.ends_with(b" from"))
}

impl Server {
    pub fn answer(&mut self, method: &str, params: &Value) -> Answer {
        match method.strip_prefix("textDocument/").unwrap_or(method) {
            "codeAction" => self.code_actions(params),
            "completion" => self.complete(params),
            "hover" => self.hover(params),
            "signatureHelp" => self.signature(params),
            "definition" => {
                let (id, at) = self.place(params)?;
                Ok(self
                    .locations(self.workspace.project.guess().definitions(id, at))
                    .into())
            }
            "references" => {
                let (id, at) = self.place(params)?;
                let mut found = self.workspace.project.guess().references(id, at);
                found.retain(|it| {
                    !it.is_declaration || params["context"]["includeDeclaration"] != false
                });
                Ok(self.locations(found).into())
            }
            "documentHighlight" => {
                let (id, at) = self.place(params)?;
                let (found, lines) = (
                    self.workspace.project.guess().references(id, at),
                    self.lines(id),
                );
                Ok(found
                    .iter()
                    .filter(|it| it.file == id)
                    .map(|it| json!({ "range": lines.range(it.span.range()) }))
                    .collect())
            }
            "prepareRename" => {
                let (id, at, found) = self.renamable(params)?;
                let here = found.iter().find(|it| {
                    it.file == id && (it.span.start..=it.span.end).contains(&(at as u32))
                });
                Ok(here.map(|it| self.lines(id).range(it.span.range())).into())
            }
            "rename" => self.rename(params),
            "documentSymbol" => {
                let id = self.file(params)?;
                Ok(self.symbols([id], "").into())
            }
            "workspace/symbol" => {
                self.workspace.update();
                Ok(self
                    .symbols(
                        self.workspace.project.file_ids(),
                        params["query"].as_str().unwrap_or_default(),
                    )
                    .into())
            }
            "semanticTokens/full" => self.semantic_tokens(params),
            "inlayHint" => self.hints(params),
            _ => Err(Refusal(
                ErrorCode::MethodNotFound,
                format!("unknown method '{method}'"),
            )),
        }
    }

    fn lines(&self, id: FileId) -> Lines<'_> {
        Lines::new(self.workspace.project.source(id))
    }

    /// The file and the byte that a request is about.
    fn place(&mut self, params: &Value) -> Answer<(FileId, usize)> {
        let id = self.file(params)?;
        Ok((
            id,
            self.lines(id)
                .offset(&params["position"])
                .ok_or_else(|| invalid("position"))?,
        ))
    }

    fn locations(&self, found: Vec<Occurrence>) -> Vec<Value> {
        let mut all = Vec::new();
        for group in found.chunk_by(|one, other| one.file == other.file) {
            if let (Some(uri), lines) = (self.uri(group[0].file), self.lines(group[0].file)) {
                all.extend(
                    group
                        .iter()
                        .map(|it| json!({ "uri": uri, "range": lines.range(it.span.range()) })),
                );
            }
        }
        all
    }

    fn complete(&mut self, params: &Value) -> Answer {
        let (id, at) = self.place(params)?;
        let source = self.workspace.project.source(id).clone();
        let start = at
            - source[..at]
                .iter()
                .rev()
                .take_while(|byte| is_word(byte))
                .count();
        let end = at + source[at..].iter().take_while(|byte| is_word(byte)).count();
        if let Some(name) = module_being_typed(&source[..at]) {
            let parts = self
                .workspace
                .module_parts(id, &name[..name.rfind('.').map_or(0, |dot| dot + 1)]);
            return Ok(parts
                .iter()
                .map(|part| json!({ "label": part, "kind": numbers(Sort::Module)[1] }))
                .collect());
        } else if Surroundings::of(&source, at).is_in_text {
            return Ok(json!([]));
        }
        let found = self
            .workspace
            .completions(id, start..end)
            .into_iter()
            .enumerate();
        let items = found.map(|(index, it)| json!({ "label": it.name, "kind": numbers(it.sort)[1], "detail": it.detail, "sortText": format!("{index:06}") }));
        let is_member = matches!(source[..start].trim_ascii_end(), [.., b'.' | b':']);
        let keywords = KEYWORDS
            .split(' ')
            .filter(|_| !is_member)
            .map(|word| json!({ "label": word, "kind": 14 }));
        Ok(items.chain(keywords).collect())
    }

    fn hover(&mut self, params: &Value) -> Answer {
        let (id, at) = self.place(params)?;
        let answer = self.workspace.project.guess().describe_at(id, at).map(|about| {
            let text = format!("```lua\n{}\n```\n{}", about.code, about.docs);
            json!({ "contents": { "kind": "markdown", "value": text.trim_end() }, "range": self.lines(id).range(about.span.range()) })
        });
        Ok(answer.into())
    }

    fn signature(&mut self, params: &Value) -> Answer {
        let ((id, at), project) = (self.place(params)?, &self.workspace.project);
        let answer = Surroundings::of(project.source(id), at).call.and_then(|(callee, index)| {
            let signature = project.guess().signature_at(id, callee)?;
            let last = signature.parameters.iter().position(|parameter| parameter == "...");
            let mut start = signature.name.len() + 1;
            let parameters = signature.parameters.iter().map(|parameter| {
                start += parameter.len() + 2;
                json!({ "label": [start - parameter.len() - 2, start - 2] })
            });
            Some(json!({
                "signatures": [{ "label": signature.to_string(), "parameters": parameters.collect::<Vec<_>>() }],
                "activeSignature": 0,
                "activeParameter": index.min(last.unwrap_or(index)),
            }))
        });
        Ok(answer.into())
    }

    /// The place of a request, and the names to change, which for a key in quotes lie inside those.
    fn renamable(&mut self, params: &Value) -> Answer<(FileId, usize, Vec<Occurrence>)> {
        let ((id, at), project) = (self.place(params)?, &self.workspace.project);
        let mut analysis = project.guess();
        if !analysis.can_rename(id, at) {
            return Err(Refusal(
                ErrorCode::RequestFailed,
                "only a name that a script declares can be renamed".into(),
            ));
        }
        let mut found = analysis.references(id, at);
        for Occurrence { file, span, .. } in &mut found {
            let written = &project.source(*file)[span.range()];
            let quote = written.iter().take_while(|byte| !is_word(byte)).count() as u32;
            (span.start, span.end) = (
                span.start + quote,
                span.end.saturating_sub(quote).max(span.start + quote),
            );
        }
        Ok((id, at, found))
    }

    fn rename(&mut self, params: &Value) -> Answer {
        let name = params["newName"]
            .as_str()
            .ok_or_else(|| invalid("newName"))?;
        let is_reserved =
            KEYWORDS.split(' ').any(|word| word == name) && !matches!(name, "continue" | "record");
        if is_reserved
            || !name.as_bytes().iter().all(is_word)
            || !name.starts_with(|first: char| !first.is_ascii_digit())
        {
            return Err(Refusal(
                ErrorCode::RequestFailed,
                format!("'{name}' is not a name"),
            ));
        }
        let (id, at, found) = self.renamable(params)?;
        if self.workspace.project.guess().would_clash(id, at, name) {
            return Err(Refusal(
                ErrorCode::RequestFailed,
                format!("'{name}' is in use there already"),
            ));
        }
        let mut changes = json!({});
        for location in self.locations(found) {
            let edits = &mut changes[location["uri"].as_str().unwrap_or_default()];
            let edit = json!({ "range": location["range"], "newText": name });
            match edits {
                Value::Array(edits) => edits.push(edit),
                _ => *edits = json!([edit]),
            }
        }
        Ok(json!({ "changes": changes }))
    }

    /// Those whose names have the letters of `query`, in order.
    fn symbols(&self, files: impl IntoIterator<Item = FileId>, query: &str) -> Vec<Value> {
        let (mut analysis, mut all) = (self.workspace.project.guess(), Vec::new());
        let is_match = |name: &str| {
            let mut letters = name.chars();
            query
                .chars()
                .all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
        };
        for id in files {
            let (Some(uri), lines, ..MAX_SYMBOLS) = (self.uri(id), self.lines(id), all.len())
            else {
                continue;
            };
            all.extend(analysis.outline(id).into_iter().filter(|entry| is_match(entry.name)).map(|entry| {
                let location = json!({ "uri": uri, "range": lines.range(entry.span.range()) });
                json!({ "name": entry.name, "kind": numbers(entry.sort)[2], "location": location, "containerName": entry.container.unwrap_or_default() })
            }));
        }
        all
    }

    fn semantic_tokens(&mut self, params: &Value) -> Answer {
        let id = self.file(params)?;
        let (lines, mut data, mut last) = (self.lines(id), Vec::new(), (0, 0));
        for name in self.workspace.project.guess().names(id) {
            let (line, column) = lines.locate(name.span.range().start);
            let modifiers =
                usize::from(name.is_declaration) | usize::from(name.sort == Sort::Constant) << 1;
            let from = if line == last.0 { last.1 } else { 0 };
            data.extend([
                line - last.0,
                column - from,
                name.span.range().len(),
                numbers(name.sort)[0],
                modifiers,
            ]);
            last = (line, column);
        }
        Ok(json!({ "data": data }))
    }

    fn hints(&mut self, params: &Value) -> Answer {
        let id = self.file(params)?;
        let lines = self.lines(id);
        let [start, end] = ["start", "end"].map(|key| lines.offset(&params["range"][key]));
        let shown = start.unwrap_or(0)..=end.unwrap_or(usize::MAX);
        let spans = self
            .workspace
            .project
            .guess()
            .lookups(id)
            .into_iter()
            .map(|span| span.range().end);
        let tooltip = "This field is looked up by name. Give the variable its record as a type, and it gets a static slot.";
        let hints = spans.filter(|end| shown.contains(end));
        Ok(hints.map(|end| json!({ "position": lines.position(end), "label": "lookup", "paddingLeft": true, "tooltip": tooltip })).collect())
    }
}
