//! Why a mod did not load.

use std::fmt;

use crate::Error;

/// A mod that could not be added, loaded, reloaded or unloaded.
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
    /// A dependency's version does not meet its requirement.
    WrongVersion(Box<Disagreement>),
    /// Its version does not meet the requirement of a mod that has loaded.
    Unsuitable(Box<Disagreement>),
    /// One of the two says that it cannot load with the other.
    Conflict(Box<Disagreement>),
    /// It cannot be unloaded from inside a call of its own.
    Running,
    /// It must load before this mod, which has loaded.
    TooLate(String),
    /// Each of these mods must load after the next, and the last after the first.
    Cycle(Vec<String>),
    /// Its code did not compile, raised an error, met a limit or changed a record too much.
    Script(Error),
}

/// Two mods whose versions do not go together.
#[derive(Debug)]
#[non_exhaustive]
pub struct Disagreement {
    /// This mod's version.
    pub version: String,
    /// The other mod's name.
    pub other: String,
    /// The other mod's version.
    pub other_version: String,
    /// The versions that would do, or for a conflict those that would not.
    pub requirement: String,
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
            Problem::Running => write!(out, "cannot be unloaded while it is running"),
            Problem::Unknown => write!(out, "is unknown"),
            Problem::MissingDependency(name) => {
                write!(out, "depends on '{name}', which is missing")
            }
            Problem::FailedDependency(name) => {
                write!(out, "depends on '{name}', which did not load")
            }
            Problem::WrongVersion(pair) => {
                let Disagreement {
                    version,
                    other,
                    other_version,
                    requirement,
                } = &**pair;
                let note = uncomparable(other_version);
                write!(
                    out,
                    "{version} needs '{other}' {requirement}, but '{other}' is {other_version}{note}"
                )
            }
            Problem::Unsuitable(pair) => {
                let Disagreement {
                    version,
                    other,
                    other_version,
                    requirement,
                } = &**pair;
                let note = uncomparable(version);
                write!(
                    out,
                    "is {version}{note}, but '{other}' {other_version} has loaded and needs {requirement}"
                )
            }
            Problem::Conflict(pair) => {
                write!(
                    out,
                    "{} conflicts with '{}' {}",
                    pair.version, pair.other, pair.other_version
                )
            }
            Problem::TooLate(name) => write!(out, "must load before '{name}', which has loaded"),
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

fn uncomparable(version: &str) -> &'static str {
    super::version::parse(version).map_or(", which is no version number", |_| "")
}

impl std::error::Error for ModError {}
