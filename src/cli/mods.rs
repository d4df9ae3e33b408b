//! The command and its tools on a folder of mods, or on one mod and those that it depends on.

use std::path::Path;

use perilune::Scope;
use perilune::mods::{Folder, Index, Manifest, ModError, Mods, Problem};

use super::failure::{Failure, Outcome, write_error};

/// The mods that a path stands for, and the errors of adding them. It is a folder of mods or a mod's
/// folder, or with `is_sandboxed` the entry script of a mod that has dependencies.
pub fn at(path: &Path, is_sandboxed: bool) -> Option<(Mods, Vec<ModError>)> {
    let mut mods = Mods::new();
    let errors = if Index::mods_in(path).is_empty() {
        let folder = Index::mod_of(path)?;
        if folder != path {
            let manifest = Manifest::read(&Folder::new(folder.join("."))).ok()??;
            let is_alone =
                manifest.dependencies.is_empty() && manifest.optional_dependencies.is_empty();
            (is_sandboxed && !is_alone && folder.join(manifest.entry) == path).then_some(())?;
        }
        mods.add_with_dependencies(folder)
    } else {
        mods.add_folders(path).ok()?
    };
    Some((mods, errors))
}

/// Loads them under the command's own limits and no others.
pub fn run(cx: &Scope, (mut mods, mut errors): (Mods, Vec<ModError>)) -> Outcome {
    mods.set_step_budget(u64::MAX);
    mods.set_call_budget(None);
    mods.set_memory_limit(None);
    errors.extend(mods.load(cx));
    perilune_stdlib::flush_output(cx);
    report(&errors)
}

pub fn report(errors: &[ModError]) -> Outcome {
    for error in errors {
        write_error(format!("perilune: {error}").as_bytes());
        if let Problem::Script(error) = &error.problem
            && let Some(traceback) = error.traceback()
        {
            write_error(traceback);
        }
    }
    if errors.is_empty() {
        Ok(())
    } else {
        Err(Failure::Exit(1))
    }
}
