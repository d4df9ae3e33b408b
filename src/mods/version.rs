//! Whether the versions of two mods go together.

use semver::{Version, VersionReq};

use super::{Disagreement, Manifest, Problem};

/// The requirement that every version meets, also one that is no number.
pub(super) const ANY: &str = "*";

pub(super) fn check(requirement: &str) -> Result<(), semver::Error> {
    VersionReq::parse(requirement).map(drop)
}

/// `1` and `1.2` stand for `1.0.0` and `1.2.0`.
pub(super) fn parse(version: &str) -> Option<Version> {
    let version = version.trim().trim_start_matches(['v', 'V']);
    let (numbers, rest) = version.split_at(version.find(['-', '+']).unwrap_or(version.len()));
    let zeros = ".0".repeat(2_usize.saturating_sub(numbers.matches('.').count()));
    Version::parse(&[numbers, &zeros, rest].concat()).ok()
}

/// `None` if the version cannot be compared.
fn meets(version: &str, requirement: &str) -> Option<bool> {
    if requirement.trim() == ANY {
        return Some(true);
    }
    Some(
        VersionReq::parse(requirement)
            .ok()?
            .matches(&parse(version)?),
    )
}

/// What `dependant` requires of `dependency`, if that is not met.
fn unmet<'m>(dependant: &'m Manifest, dependency: &Manifest) -> Option<&'m String> {
    let requirement = dependant.requirements.get(&dependency.name);
    requirement.filter(|requirement| meets(&dependency.version, requirement) != Some(true))
}

/// The versions that `one` cannot load with, if that of `other` is among them.
fn rejected<'m>(one: &'m Manifest, other: &Manifest) -> Option<&'m String> {
    let versions = one.conflicts.get(&other.name);
    versions.filter(|versions| meets(&other.version, versions) != Some(false))
}

/// Whether `own` may load beside `other`. What a running mod has asked for binds newcomers too.
pub(super) fn agree(
    own: &Manifest,
    other: &Manifest,
    other_is_loaded: bool,
) -> Result<(), Problem> {
    let over = |requirement: &String| {
        Box::new(Disagreement {
            version: own.version.clone(),
            other: other.name.clone(),
            other_version: other.version.clone(),
            requirement: requirement.clone(),
        })
    };
    if let Some(requirement) = unmet(own, other) {
        Err(Problem::WrongVersion(over(requirement)))
    } else if let Some(requirement) = unmet(other, own).filter(|_| other_is_loaded) {
        Err(Problem::Unsuitable(over(requirement)))
    } else if let Some(versions) =
        rejected(own, other).or(rejected(other, own).filter(|_| other_is_loaded))
    {
        Err(Problem::Conflict(over(versions)))
    } else {
        Ok(())
    }
}
