//! Module files that many chunks import from, which are read again only if they may have changed.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use perilune_bytecode::ModuleSource;

/// How long after one write another may still get the same time, where times have fractions of a
/// second and where they have none.
const FINE_TICK: Duration = Duration::from_millis(25);
const COARSE_TICK: Duration = Duration::from_secs(3);
const MAX_FILES: usize = 1 << 14;

/// What differs once a file has been written to or replaced.
#[derive(PartialEq)]
struct Stamp {
    length: u64,
    changed: SystemTime,
    identity: (u64, u64),
}

/// A tool can set back the time of a write, but not that of a change of status.
#[cfg(unix)]
fn last_change(file: &Metadata) -> Option<(SystemTime, (u64, u64))> {
    use std::os::unix::fs::MetadataExt;
    let time = Duration::new(
        file.ctime().try_into().ok()?,
        file.ctime_nsec().try_into().ok()?,
    );
    Some((
        SystemTime::UNIX_EPOCH.checked_add(time)?,
        (file.dev(), file.ino()),
    ))
}

#[cfg(not(unix))]
fn last_change(file: &Metadata) -> Option<(SystemTime, (u64, u64))> {
    Some((file.modified().ok()?, (0, 0)))
}

impl Stamp {
    /// `None` if the file is so new that a further change might not show.
    fn of(path: &Path) -> Option<Stamp> {
        let file = fs::metadata(path).ok().filter(Metadata::is_file)?;
        let (changed, identity) = last_change(&file)?;
        let fraction = changed
            .duration_since(SystemTime::UNIX_EPOCH)
            .ok()?
            .subsec_nanos();
        let tick = if fraction == 0 {
            COARSE_TICK
        } else {
            FINE_TICK
        };
        let length = file.len();
        (changed.elapsed().ok()? > tick).then_some(Stamp {
            length,
            changed,
            identity,
        })
    }
}

struct Known {
    stamp: Option<Stamp>,
    chunk_name: Vec<u8>,
    source: Weak<Vec<u8>>,
}

/// It keeps no text alive. That is for the compiler, along with what it has made of the text.
#[derive(Default)]
pub struct SourceFiles(HashMap<PathBuf, Known>);

impl SourceFiles {
    /// What `read` gives for the file at `path`. For the same text it gives the very same bytes.
    pub fn get<E>(
        &mut self,
        path: &Path,
        read: impl FnOnce() -> Result<ModuleSource, E>,
    ) -> Result<ModuleSource, E> {
        let (stamp, known) = (Stamp::of(path), self.0.get(path));
        let earlier = known.and_then(|known| known.source.upgrade());
        if let (Some(known), Some(source)) = (known, &earlier)
            && stamp.is_some()
            && stamp == known.stamp
        {
            let (chunk_name, source) = (known.chunk_name.clone(), source.clone());
            return Ok(ModuleSource {
                owner: None,
                chunk_name,
                source,
            });
        }
        let mut module = read()?;
        if let Some(earlier) = earlier.filter(|earlier| *earlier == module.source) {
            module.source = earlier;
        }
        if self.0.len() == MAX_FILES {
            self.0.clear();
        }
        let (chunk_name, source) = (module.chunk_name.clone(), Arc::downgrade(&module.source));
        self.0.insert(
            path.into(),
            Known {
                stamp,
                chunk_name,
                source,
            },
        );
        Ok(module)
    }
}
