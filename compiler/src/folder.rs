//! Which files of a folder are its scripts.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// A script, or a place where scripts may be that cannot be searched.
pub struct Found {
    pub path: PathBuf,
    /// 1 for what is in the folder itself.
    pub depth: usize,
    pub problem: Option<Problem>,
}

pub enum Problem {
    /// A link leads to a folder that it is in.
    Circle,
    System(io::Error),
}

/// The `.lua` files in and below `root`, in order of name, whatever the case of that ending. Links
/// are followed, and names that start with a dot are left out.
pub fn scripts(root: &Path) -> impl Iterator<Item = Found> {
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name();
    let shown = entries
        .into_iter()
        .filter_entry(|entry| is_shown(entry.path(), entry.depth()));
    shown.filter_map(move |entry| match entry {
        Ok(entry) => (entry.file_type().is_file() && is_script(entry.path())).then(|| Found {
            depth: entry.depth(),
            path: entry.into_path(),
            problem: None,
        }),
        Err(error) => {
            let (path, depth) = (error.path().unwrap_or(root).to_owned(), error.depth());
            let problem = error.into_io_error().map_or(Problem::Circle, Problem::System);
            // A link that leads nowhere matters only if it stands for a script.
            let is_stray = matches!(&problem, Problem::System(error) if error.kind() == io::ErrorKind::NotFound);
            (is_shown(&path, depth) && (!is_stray || is_script(&path))).then_some(Found {
                path,
                depth,
                problem: Some(problem),
            })
        }
    })
}

pub fn is_script(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ending.eq_ignore_ascii_case("lua")
}

fn is_shown(path: &Path, depth: usize) -> bool {
    let name = path.file_name().unwrap_or_default();
    depth == 0 || !name.as_encoded_bytes().starts_with(b".")
}
