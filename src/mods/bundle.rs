//! A mod that is one compiled file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use perilune_bytecode::{bundle, format::HEADER_BYTES};

use super::files::{Files, MAX_FILE_BYTES};

/// The files in a bundle from `perilune compile`. It is read again once it has changed, so the mod
/// can be reloaded.
pub struct Bundle {
    path: PathBuf,
    contents: Mutex<Option<Contents>>,
}

struct Contents {
    /// It has the length and checksum, and so tells one version of the file from another.
    header: Vec<u8>,
    files: HashMap<String, Vec<u8>>,
}

impl Bundle {
    /// The bundle at `path`, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Bundle {
        Bundle {
            path: path.into(),
            contents: Mutex::default(),
        }
    }

    fn start(&self, length: u64) -> io::Result<Vec<u8>> {
        // Opening a pipe would wait for ever.
        let metadata = self.path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("the bundle is no ordinary file"));
        } else if metadata.len() > MAX_FILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = Vec::new();
        File::open(&self.path)?
            .take(length)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl Files for Bundle {
    fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        let mut known = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        let header = self.start(HEADER_BYTES as u64)?;
        if known.as_ref().is_none_or(|known| known.header != header) {
            let bytes = self.start(MAX_FILE_BYTES)?;
            let files = bundle::files(&bytes).map_err(io::Error::other)?.into_iter();
            *known = Some(Contents {
                header: bytes[..HEADER_BYTES].into(),
                files: files
                    .map(|(path, contents)| (path.into(), contents.into()))
                    .collect(),
            });
        }
        Ok(known
            .as_ref()
            .and_then(|known| known.files.get(path).cloned()))
    }

    fn in_other_case(&self, path: &str) -> Option<String> {
        let known = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        known.as_ref()?.files.in_other_case(path)
    }

    fn location(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

impl std::fmt::Debug for Bundle {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Bundle").field(&self.path).finish()
    }
}
