//! The server's state: the workspace, and the documents that the editor has open.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use lsp_server::{ErrorCode, Request};
use perilune_compiler::check::{FileId, Role};
use perilune_compiler::folder::is_script;
use serde_json::{Value, json};

use super::text::{self, Lines};
use super::{Answer, Refusal, requests, wire};
use crate::cli::failure::Failure;
use crate::cli::tools::check::files::{self, File};
use crate::cli::tools::check::workspace::{ProjectOptions, Workspace};

/// The signatures of Lua's own libraries.
const MANUAL: &str = include_str!("manual.txt");

pub struct Document {
    pub id: FileId,
    pub version: Value,
    text: Vec<u8>,
    /// The diagnostics that the editor has.
    pub published: Option<Value>,
}

pub struct Server {
    pub workspace: Workspace,
    /// By URI, as the editor spells it.
    pub documents: BTreeMap<String, Document>,
    /// Whether anything has changed since diagnostics were published.
    pub has_changed: bool,
    folders: Vec<PathBuf>,
    can_watch: bool,
}

pub fn invalid(what: &str) -> Refusal {
    Refusal(ErrorCode::InvalidParams, format!("bad or missing '{what}'"))
}

pub fn uri_in(params: &Value) -> Answer<&str> {
    params["textDocument"]["uri"]
        .as_str()
        .ok_or_else(|| invalid("textDocument.uri"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], |list| list)
}

impl Server {
    pub fn new(options: &ProjectOptions, params: &Value) -> Answer<Self> {
        let mut workspace = Workspace::new(options).map_err(|failure| {
            let reason = match failure {
                Failure::Message(text) => String::from_utf8_lossy(&text).into(),
                _ => "the options are at fault".into(),
            };
            Refusal(ErrorCode::RequestFailed, reason)
        })?;
        workspace.add_text(MANUAL, Role::Manual);
        let watching = &params["capabilities"]["workspace"]["didChangeWatchedFiles"];
        let mut server = Self {
            workspace,
            documents: BTreeMap::new(),
            has_changed: false,
            folders: Vec::new(),
            can_watch: watching["dynamicRegistration"] == true,
        };
        let named = list(&params["workspaceFolders"])
            .iter()
            .map(|folder| &folder["uri"]);
        named
            .chain([&params["rootUri"]])
            .for_each(|uri| server.add_folder(uri));
        Ok(server)
    }

    pub fn capabilities(&self) -> Value {
        json!({
            "serverInfo": { "name": "perilune", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": {
                "textDocumentSync": { "openClose": true, "change": 2 },
                "completionProvider": { "triggerCharacters": [".", ":", "\""] },
                "signatureHelpProvider": { "triggerCharacters": ["(", ","] },
                "hoverProvider": true,
                "definitionProvider": true,
                "referencesProvider": true,
                "documentHighlightProvider": true,
                "renameProvider": { "prepareProvider": true },
                "documentSymbolProvider": true,
                "workspaceSymbolProvider": true,
                "codeActionProvider": { "codeActionKinds": ["quickfix"] },
                "inlayHintProvider": true,
                "semanticTokensProvider": {
                    "full": true,
                    "legend": { "tokenTypes": requests::TOKEN_TYPES, "tokenModifiers": ["declaration", "readonly"] },
                },
                "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
            },
        })
    }

    fn add_folder(&mut self, uri: &Value) {
        if let Some(folder) = uri
            .as_str()
            .and_then(text::path_of_uri)
            .filter(|folder| !self.folders.contains(folder))
        {
            for file in files::scripts_in(&folder) {
                self.workspace.add(file, Role::Script);
            }
            self.folders.push(folder);
        }
    }

    fn add(&mut self, path: &Path) -> FileId {
        let depth = self
            .folders
            .iter()
            .find_map(|folder| Some(path.strip_prefix(folder).ok()?.iter().count()));
        self.workspace
            .add(File::within(path, depth.unwrap_or(1)), Role::Script)
    }

    /// The file that a request is about, brought up to date.
    pub fn file(&mut self, params: &Value) -> Answer<FileId> {
        let uri = uri_in(params)?;
        let id = match self.documents.get(uri) {
            Some(document) => document.id,
            None => self.add(&text::path_of_uri(uri).ok_or_else(|| invalid("textDocument.uri"))?),
        };
        self.workspace.update();
        Ok(id)
    }

    /// `None` for the VM's own definitions.
    pub fn uri(&self, id: FileId) -> Option<String> {
        let open = self
            .documents
            .iter()
            .find(|(_, document)| document.id == id);
        open.map(|(uri, _)| uri.clone())
            .or_else(|| self.workspace.path(id).map(text::uri_of))
    }

    pub fn take_note(&mut self, method: &str, params: &Value) -> Answer<()> {
        let failed = |_| Refusal(ErrorCode::InternalError, "cannot write".into());
        match method {
            "initialized" if self.can_watch => {
                let method = "workspace/didChangeWatchedFiles";
                let options = json!({ "watchers": [{ "globPattern": "**/*.lua" }] });
                let params = json!({ "registrations": [{ "id": "scripts", "method": method, "registerOptions": options }] });
                wire::send(Request::new(
                    1.into(),
                    "client/registerCapability".into(),
                    params,
                ))
                .map_err(failed)?;
            }
            "textDocument/didOpen" => {
                let (uri, item) = (uri_in(params)?, &params["textDocument"]);
                let text = item["text"]
                    .as_str()
                    .ok_or_else(|| invalid("textDocument.text"))?
                    .into();
                // A document that was never saved has a URI of another scheme.
                let id = self.add(&text::path_of_uri(uri).unwrap_or_else(|| uri.into()));
                self.documents.insert(
                    uri.into(),
                    Document {
                        id,
                        version: item["version"].clone(),
                        text,
                        published: None,
                    },
                );
                self.edit(params)?;
            }
            "textDocument/didChange" => self.edit(params)?,
            "textDocument/didClose" => {
                let uri = uri_in(params)?;
                if let Some(document) = self.documents.remove(uri) {
                    self.change(document.id, None);
                    wire::notify(
                        "textDocument/publishDiagnostics",
                        json!({ "uri": uri, "diagnostics": [] }),
                    )
                    .map_err(failed)?;
                }
            }
            "workspace/didChangeWatchedFiles" => {
                let paths = list(&params["changes"])
                    .iter()
                    .filter_map(|change| text::path_of_uri(change["uri"].as_str()?));
                for path in paths.filter(|path| is_script(path)) {
                    let id = self.add(&path);
                    if self.documents.values().all(|document| document.id != id) {
                        self.change(id, None);
                    }
                }
                // A module that was missing may be there now.
                self.documents
                    .values()
                    .for_each(|document| self.workspace.refresh(document.id));
                self.has_changed = true;
            }
            "workspace/didChangeWorkspaceFolders" => {
                list(&params["event"]["added"])
                    .iter()
                    .for_each(|folder| self.add_folder(&folder["uri"]));
                self.has_changed = true;
            }
            _ => {}
        }
        Ok(())
    }

    fn edit(&mut self, params: &Value) -> Answer<()> {
        let document = self
            .documents
            .get_mut(uri_in(params)?)
            .ok_or_else(|| invalid("textDocument.uri"))?;
        document.version = params["textDocument"]["version"].clone();
        let outcome = list(&params["contentChanges"])
            .iter()
            .try_for_each(|change| {
                let (lines, range) = (Lines::new(&document.text), &change["range"]);
                let span = match (lines.offset(&range["start"]), lines.offset(&range["end"])) {
                    _ if range.is_null() => 0..document.text.len(),
                    (Some(start), Some(end)) if start <= end => start..end,
                    _ => return Err(invalid("range")),
                };
                document.text.splice(
                    span,
                    change["text"]
                        .as_str()
                        .ok_or_else(|| invalid("text"))?
                        .bytes(),
                );
                Ok(())
            });
        let (id, source) = (document.id, text::compilable(&document.text));
        self.change(id, Some(source));
        outcome
    }

    fn change(&mut self, id: FileId, source: Option<Vec<u8>>) {
        self.workspace.change(id, source);
        // Only an import's errors depend on another file's text.
        for document in self.documents.values() {
            if self.workspace.project.imports_records(document.id) {
                self.workspace.refresh(document.id);
            }
        }
        self.has_changed = true;
    }
}
