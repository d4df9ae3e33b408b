//! The files that tools write. Each is replaced in one step, and a failure leaves all as they were.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::{NamedTempFile, TempPath};

use super::{Failure, Outcome, write_output};

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

#[derive(Clone)]
pub struct Output {
    /// As the user gave it.
    name: PathBuf,
    /// With links followed.
    place: PathBuf,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    File,
    /// A device or a pipe, which is written to and not replaced.
    Device,
    StandardOutput,
    StandardErrors,
}

impl Output {
    /// Fails now if writing is sure to, and changes nothing. `-` is standard output.
    pub fn new(name: &Path) -> Outcome<Self> {
        let place = resolved(name);
        let kind = match name == "-" {
            true => Kind::StandardOutput,
            false => examine(name, &place).map_err(|error| unwritable(name, &error))?,
        };
        let name = name.into();
        Ok(Self { name, place, kind })
    }

    pub fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    /// The path with links followed.
    pub fn place(&self) -> &Path {
        &self.place
    }

    /// Whether `path` is a name of the file that this would replace.
    pub fn replaces(&self, path: &Path) -> bool {
        // Comparing opens both, and a pipe would wait. Where that fails, the paths must tell.
        self.is_file()
            && path.is_file()
            && same_file::is_same_file(&self.place, path)
                .unwrap_or_else(|_| resolved(path) == self.place)
    }

    pub fn refusal(&self, reason: &str) -> Failure {
        unwritable(&self.name, &io::Error::other(reason))
    }

    fn check<T>(&self, outcome: io::Result<T>) -> Outcome<T> {
        outcome.map_err(|error| unwritable(&self.name, &error))
    }

    /// A finished file that can be renamed to this one.
    fn stage(&self, mut contents: impl io::Read) -> io::Result<TempPath> {
        let mut file = temporary_beside(&self.place)?;
        if let Ok(previous) = self.place.metadata()
            && previous.permissions() != file.as_file().metadata()?.permissions()
        {
            file.as_file().set_permissions(previous.permissions())?;
        }
        io::copy(&mut contents, file.as_file_mut())?;
        file.as_file().sync_all()?;
        Ok(file.into_temp_path())
    }

    fn copy_previous(&self) -> io::Result<Option<TempPath>> {
        match File::open(&self.place) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            previous => self.stage(previous?).map(Some),
        }
    }

    fn put(&self, file: Option<TempPath>) -> io::Result<()> {
        match file {
            Some(file) => Ok(file.persist(&self.place)?),
            None => fs::remove_file(&self.place),
        }
    }
}

/// Writes every output, or else changes no file.
pub fn write(outputs: &[(&Output, &[u8])]) -> Outcome {
    let mut files = Vec::new();
    // What cannot be taken back goes first.
    for &(output, bytes) in outputs {
        match output.kind {
            Kind::File => files.push((output, bytes)),
            Kind::Device => output.check(fs::write(&output.name, bytes))?,
            Kind::StandardOutput => write_output(bytes)?,
            Kind::StandardErrors => output.check(io::stderr().write_all(bytes))?,
        }
    }
    let mut staged = Vec::new();
    for (index, &(output, bytes)) in files.iter().enumerate() {
        let may_be_undone = index + 1 < files.len();
        let previous = match may_be_undone {
            true => output.check(output.copy_previous())?,
            false => None,
        };
        staged.push((output, output.check(output.stage(bytes))?, previous));
    }
    let mut replaced: Vec<(&Output, _)> = Vec::new();
    for (output, new, previous) in staged {
        if let Err(failure) = output.check(output.put(Some(new))) {
            for (output, previous) in replaced {
                output.check(output.put(previous))?;
            }
            return Err(failure);
        }
        replaced.push((output, previous));
    }
    Ok(())
}

fn examine(name: &Path, place: &Path) -> io::Result<Kind> {
    match name.metadata() {
        Ok(metadata) if metadata.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(metadata) if !metadata.is_file() => return Ok(Kind::Device),
        // WASI has no permissions, and `std` calls every file there read-only.
        Ok(metadata) if metadata.permissions().readonly() && !cfg!(target_os = "wasi") => {
            return Err(io::Error::other("it is read-only"));
        }
        Ok(_) => {
            // Renaming would ask only whether the folder may be written.
            let file = Handle::from_file(File::options().append(true).open(name)?).ok();
            // Replacing the file behind `/dev/stdout` would lose what has been written to that.
            if file.is_some() && file == Handle::stdout().ok() {
                return Ok(Kind::StandardOutput);
            } else if file.is_some() && file == Handle::stderr().ok() {
                return Ok(Kind::StandardErrors);
            }
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        Err(_) if name.to_string_lossy().ends_with(std::path::is_separator) => {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        Err(_) => {}
    }
    temporary_beside(place).map(|_| Kind::File)
}

/// Unlike the crate's own, this file gets the permissions that any new one would.
fn temporary_beside(place: &Path) -> io::Result<NamedTempFile> {
    let folder = place.parent().unwrap_or(place);
    tempfile::Builder::new().make_in(folder, |path| File::create_new(path))
}

/// With links followed, also if the file that they lead to does not exist.
pub fn resolved(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or(path.into());
    for _ in 0..MAX_LINKS {
        match path.read_link() {
            Ok(target) => path = path.with_file_name(target),
            Err(_) => break,
        }
    }
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or(path)
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::io("write", path.as_os_str().as_encoded_bytes(), error)
}
