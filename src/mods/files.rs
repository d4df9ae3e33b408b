//! Where a mod's files come from.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::letter_case::{self, Listings};

pub(super) const MAX_FILE_BYTES: u64 = 64 << 20;

/// The files of one mod: a [`Folder`], a [`Bundle`](super::Bundle), a [`Module`](crate::Module), or
/// an archive of the game's own. A script may be source or bytecode.
pub trait Files: Send + Sync + 'static {
    /// The contents of a file, or `None` if there is none. `path` is relative, with `/` between
    /// parts, and no part is empty or starts with a dot. Letter case matters.
    fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>>;

    /// The path of a file that differs from `path` only in letter case, for the message that `path`
    /// is missing.
    fn in_other_case(&self, path: &str) -> Option<String> {
        let _ = path;
        None
    }

    /// The folder or file on disk that they come from, for a watcher.
    fn location(&self) -> Option<&Path> {
        None
    }
}

/// Files in memory, by path.
impl Files for HashMap<String, Vec<u8>> {
    fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.get(path).cloned())
    }

    fn in_other_case(&self, path: &str) -> Option<String> {
        letter_case::find(self.keys(), path)
    }
}

/// The ordinary files in a folder. A link that leads out of it is an error, and letter case matters
/// on every system.
#[derive(Clone)]
pub struct Folder(PathBuf, Arc<Listings>);

impl Folder {
    /// The folder at `path`, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Folder {
        Folder(path.into(), Arc::default())
    }
}

impl Files for Folder {
    fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        let file = match self.0.join(path).canonicalize() {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return Ok(None);
            }
            file => file?,
        };
        if self.in_other_case(path).is_some() {
            self.1.forget();
            if self.in_other_case(path).is_some() {
                return Ok(None);
            }
        }
        if !file.starts_with(self.0.canonicalize()?) {
            return Err(io::Error::other("it leads outside the mod's folder"));
        }
        // Opening a pipe would wait for ever.
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(None);
        } else if metadata.len() > MAX_FILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = Vec::new();
        File::open(file)?
            .take(MAX_FILE_BYTES)
            .read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    fn in_other_case(&self, path: &str) -> Option<String> {
        self.1.other_spelling(&self.0, path)
    }

    fn location(&self) -> Option<&Path> {
        Some(&self.0)
    }
}

impl std::fmt::Debug for Folder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Folder").field(&self.0).finish()
    }
}

/// Whether `name` means the same on every system, as a mod's name or as part of a path.
pub(super) fn is_plain(name: &str) -> bool {
    let is_allowed = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '-');
    (1..=255).contains(&name.len()) && name.chars().all(is_allowed)
}

/// Whether `path` is as [`Files::read`] is promised.
pub(super) fn is_inside(path: &str) -> bool {
    path.len() <= 1024 && path.split(['/', '.']).all(is_plain)
}
