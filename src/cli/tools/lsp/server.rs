//! The server's state: the workspace, and the documents that the editor has open.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::SystemTime,
};

use lsp_server::{ErrorCode, Request};
use perilune_compiler::check::{FileId, Role};
use perilune_compiler::folder::is_script;
use serde_json::{Value, json};

use super::text::{self, Lines};
use super::{Answer, Refusal, requests, wire};
use crate::cli::failure::{Failure, Outcome};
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
    options: ProjectOptions,
    folders: Vec<PathBuf>,
    /// The engine's files as they were when the workspace was made. `None` if that is out of date anyway.
    stamps: Option<Stamps>,
    can_watch: bool,
}

/// Files, each with the time of its last change and its length.
type Stamps = Vec<(PathBuf, Option<(SystemTime, u64)>)>;

fn stamps(options: &ProjectOptions) -> Stamps {
    let stamp = |path: PathBuf| {
        let facts = path.metadata().ok();
        (
            path,
            facts.and_then(|it| Some((it.modified().ok()?, it.len()))),
        )
    };
    options.engine_files().into_iter().map(stamp).collect()
}

/// Where there are only mods, scripts have a mod's globals, as for `check`.
fn workspace_of(options: &ProjectOptions, folders: &[PathBuf]) -> Result<Workspace, String> {
    let mut options = options.clone();
    let is_of_mods =
        |folder: &PathBuf| crate::cli::mods::at(folder, false, options.folders()).is_some();
    options.sandbox |= !folders.is_empty() && folders.iter().all(is_of_mods);
    let mut workspace = Workspace::new(&options).map_err(|failure| match failure {
        Failure::Message(text) => String::from_utf8_lossy(&text).into_owned(),
        _ => "the options are at fault".into(),
    })?;
    workspace.add_text(MANUAL, Role::Manual);
    for file in folders.iter().flat_map(|folder| files::scripts_in(folder)) {
        workspace.add(file, Role::Script);
    }
    Ok(workspace)
}

fn folders_in(folders: &Value) -> impl Iterator<Item = PathBuf> {
    list(folders)
        .iter()
        .filter_map(|folder| text::path_of_uri(folder["uri"].as_str()?))
}

/// A document that was never saved has a URI of another scheme.
fn path_of_document(uri: &str) -> PathBuf {
    text::path_of_uri(uri).unwrap_or_else(|| uri.into())
}

fn is_manifest(path: &Path) -> bool {
    path.ends_with("mod.toml")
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
        let mut folders: Vec<_> = folders_in(&params["workspaceFolders"]).collect();
        if folders.is_empty() {
            folders.extend(params["rootUri"].as_str().and_then(text::path_of_uri));
        }
        let watching = &params["capabilities"]["workspace"]["didChangeWatchedFiles"];
        Ok(Self {
            stamps: Some(stamps(options)),
            workspace: workspace_of(options, &folders)
                .map_err(|reason| Refusal(ErrorCode::RequestFailed, reason))?,
            documents: BTreeMap::new(),
            has_changed: false,
            options: options.clone(),
            folders,
            can_watch: watching["dynamicRegistration"] == true,
        })
    }

    /// Makes the workspace anew if the engine's files, a manifest or the folders have changed. While
    /// the layouts have an error, the old ones hold.
    pub fn follow_engine(&mut self) -> Outcome {
        let stamps = Some(stamps(&self.options));
        if std::mem::replace(&mut self.stamps, stamps) == self.stamps {
            return Ok(());
        }
        match workspace_of(&self.options, &self.folders) {
            Ok(workspace) => self.workspace = workspace,
            Err(reason) => {
                return wire::notify(
                    "window/showMessage",
                    json!({ "type": 2, "message": reason }),
                );
            }
        }
        let mut documents = std::mem::take(&mut self.documents);
        for (uri, document) in &mut documents {
            document.id = self.add(&path_of_document(uri));
            self.workspace
                .change(document.id, Some(text::compilable(&document.text)));
        }
        (self.documents, self.has_changed) = (documents, true);
        Ok(())
    }

    pub fn capabilities(&self) -> Value {
        json!({
            "serverInfo": { "name": "perilune", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": {
                "textDocumentSync": { "openClose": true, "change": 2, "save": true },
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
                let options = json!({ "watchers": [{ "globPattern": "**/*.lua" }, { "globPattern": "**/mod.toml" }] });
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
                let id = self.add(&path_of_document(uri));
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
                if paths.clone().any(|path| is_manifest(&path)) {
                    self.stamps = None;
                }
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
                let removed: Vec<_> = folders_in(&params["event"]["removed"]).collect();
                self.folders.retain(|folder| !removed.contains(folder));
                self.folders.extend(folders_in(&params["event"]["added"]));
                self.stamps = None;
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
