//! The names in a folder as they are really spelt, which many file systems do not insist on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

/// The one of `paths` that differs from `wanted` only in letter case; of several, the least.
pub(crate) fn find<'p>(
    paths: impl IntoIterator<Item = &'p String>,
    wanted: &str,
) -> Option<String> {
    let letters = |path: &'p str| path.chars().flat_map(char::to_lowercase);
    let folded: Vec<_> = wanted.chars().flat_map(char::to_lowercase).collect();
    let is_like = |path: &&'p String| *path != wanted && letters(path).eq(folded.iter().copied());
    paths.into_iter().filter(is_like).min().cloned()
}

/// Remembers each folder's names until it changes, since a mod may require thousands of files.
#[derive(Default)]
pub(super) struct Listings(Mutex<HashMap<PathBuf, Listing>>);

struct Listing {
    modified: Option<SystemTime>,
    by_lower_case: HashMap<String, Vec<String>>,
}

impl Listing {
    fn of(folder: &Path, modified: Option<SystemTime>) -> Listing {
        let mut by_lower_case = HashMap::<_, Vec<_>>::new();
        let entries = folder.read_dir().into_iter().flatten().flatten();
        for name in entries.filter_map(|entry| entry.file_name().into_string().ok()) {
            by_lower_case
                .entry(name.to_lowercase())
                .or_default()
                .push(name);
        }
        Listing {
            modified,
            by_lower_case,
        }
    }
}

impl Listings {
    /// `path` as the folders below `root` spell it, if that is another way.
    pub fn other_spelling(&self, root: &Path, path: &str) -> Option<String> {
        let mut listings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut folder, mut parts) = (root.join("."), Vec::new());
        for part in path.split('/') {
            let modified = folder.metadata().ok()?.modified().ok();
            if listings
                .get(&folder)
                .is_none_or(|known| known.modified != modified)
            {
                listings.insert(folder.clone(), Listing::of(&folder, modified));
            }
            let names = listings[&folder].by_lower_case.get(&part.to_lowercase())?;
            let name = names.iter().min_by_key(|&name| (name != part, name))?;
            folder.push(name);
            parts.push(name.clone());
        }
        Some(parts.join("/")).filter(|actual| actual != path)
    }

    /// A folder's time can miss a change that came within a tick of the last.
    pub fn forget(&self) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clear();
    }
}
