//! Which file a chunk's name stands for.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use perilune_vm::library::CodeOrigin;
use serde_json::{Value, json};

use super::setup::Setup;

/// A script may go on making up names.
const MAX_REMEMBERED: usize = 4096;
const MAX_PATH: usize = 4096;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Source {
    /// By its real path.
    File(PathBuf),
    /// A string that was loaded, by the number that the client knows it by.
    Text(u64),
}

/// A path as it was put together, and its real one.
type Found = Option<(PathBuf, PathBuf)>;

#[derive(Default)]
pub struct Sources {
    /// By the path in a chunk's name.
    files: HashMap<PathBuf, Found>,
    texts: Vec<Vec<u8>>,
}

fn path_of(origin: &CodeOrigin) -> Option<PathBuf> {
    let name = str::from_utf8(origin.module.source.as_deref()?).ok()?;
    let Some(path) = name.strip_prefix('@') else {
        // Hosts also name a chunk by its bare file.
        let is_file = name.len() < MAX_PATH && name.ends_with(".lua") && !name.contains('\n');
        return is_file.then(|| name.trim_start_matches('=').into());
    };
    let in_mod = origin.folder.as_ref().and_then(|(owner, folder)| {
        Some(folder.join(path.strip_prefix(&**owner)?.strip_prefix('/')?))
    });
    Some(in_mod.unwrap_or_else(|| path.into()))
}

/// Tries the roots and the current folder, and then the one file of the client's whose path ends so.
fn search(path: &Path, setup: &Setup) -> Found {
    let roots = setup.roots.iter().map(|root| root.join(path));
    let on_disk = roots.chain([path.into()]).find(|it| it.is_file());
    if let Some(found) = on_disk {
        return Some((
            std::path::absolute(&found).ok()?,
            found.canonicalize().ok()?,
        ));
    }
    let parts = path
        .components()
        .filter(|it| matches!(it, Component::Normal(_)));
    let end: PathBuf = parts.collect();
    let mut alike = setup
        .spellings
        .iter()
        .filter(|(_, spelt)| spelt.ends_with(&end));
    let (real, spelt) = alike.next().filter(|_| end.file_name().is_some())?;
    alike
        .next()
        .is_none()
        .then(|| (spelt.clone(), real.clone()))
}

impl Sources {
    /// The setup has changed, and may now tell more.
    pub fn forget_files(&mut self) {
        self.files.clear();
    }

    fn file(&mut self, origin: &CodeOrigin, setup: &Setup) -> Option<&(PathBuf, PathBuf)> {
        if self.files.len() >= MAX_REMEMBERED {
            self.forget_files();
        }
        let entry = self.files.entry(path_of(origin)?);
        entry
            .or_insert_with_key(|path| search(path, setup))
            .as_ref()
    }

    fn reference(&self, name: &[u8]) -> Option<u64> {
        Some(self.texts.iter().position(|text| text == name)? as u64 + 1)
    }

    pub fn locate(&mut self, origin: &CodeOrigin, setup: &Setup) -> Option<Source> {
        let file = self
            .file(origin, setup)
            .map(|(_, real)| Source::File(real.clone()));
        file.or_else(|| {
            self.reference(origin.module.source.as_deref()?)
                .map(Source::Text)
        })
    }

    /// The protocol's `Source`.
    pub fn show(&mut self, origin: &CodeOrigin, setup: &Setup) -> Value {
        if let Some((path, real)) = self.file(origin, setup) {
            let path = setup.spellings.get(real).unwrap_or(path);
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            return json!({ "name": name, "path": path.to_string_lossy() });
        }
        let short = origin.module.short_source(0);
        let short = String::from_utf8_lossy(&short);
        match origin.module.source.as_deref() {
            None | Some([b'@' | b'=', ..]) => {
                json!({ "name": short, "presentationHint": "deemphasize" })
            }
            Some(text) => {
                if self.reference(text).is_none() {
                    self.texts.push(text.into());
                }
                json!({ "name": short, "sourceReference": self.reference(text) })
            }
        }
    }

    pub fn text(&self, reference: usize) -> Option<&[u8]> {
        Some(self.texts.get(reference.checked_sub(1)?)?)
    }
}
