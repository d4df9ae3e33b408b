//! Why a mod did not load.

use std::fmt;

use crate::Error;

/// A mod that could not be added, loaded or reloaded.
#[derive(Debug)]
#[non_exhaustive]
pub struct ModError {
    /// The mod's name, or its path if the manifest could not be read.
    pub name: String,
    /// What went wrong.
    pub problem: Problem,
}

/// What went wrong with a mod.
#[derive(Debug)]
#[non_exhaustive]
pub enum Problem {
    /// The manifest is missing or faulty, for this reason.
    Manifest(String),
    /// Another mod has the same name.
    Duplicate,
    /// No mod of that name has been added.
    Unknown,
    /// It depends on this mod, which has not been added.
    MissingDependency(String),
    /// It depends on this mod, which did not load.
    FailedDependency(String),
    /// Each of these mods depends on the next, and the last on the first.
    Cycle(Vec<String>),
    /// Its code did not compile, raised an error, met a limit or changed a record too much.
    Script(Error),
}

impl ModError {
    pub(super) fn new(name: &str, problem: Problem) -> ModError {
        ModError {
            name: name.into(),
            problem,
        }
    }
}

impl fmt::Display for ModError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "mod '{}' ", self.name)?;
        match &self.problem {
            Problem::Manifest(reason) => write!(out, "has a bad manifest: {reason}"),
            Problem::Duplicate => write!(out, "is there twice"),
            Problem::Unknown => write!(out, "is unknown"),
            Problem::MissingDependency(name) => {
                write!(out, "depends on '{name}', which is missing")
            }
            Problem::FailedDependency(name) => {
                write!(out, "depends on '{name}', which did not load")
            }
            Problem::Cycle(names) => {
                let first = names.first().unwrap_or(&self.name);
                write!(
                    out,
                    "is in a dependency cycle: {} -> {first}",
                    names.join(" -> ")
                )
            }
            Problem::Script(error) => write!(out, "failed: {error}"),
        }
    }
}

impl std::error::Error for ModError {}
