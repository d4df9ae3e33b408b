//! The command and its tools on a folder of mods, or on one mod and those that it depends on.

use std::path::{Path, PathBuf};

use perilune::Scope;
use perilune::mods::{Folder, Index, Manifest, ModError, Mods, Problem};

use perilune_vm::library::*;

use super::failure::{Failure, Outcome, write_error};

/// The mods that a path stands for, and the errors of adding them. It is a folder of mods or a mod's
/// folder, or with `is_sandboxed` the entry script of a mod that has dependencies. Those may be in `others`.
pub fn at(path: &Path, is_sandboxed: bool, others: &[PathBuf]) -> Option<(Mods, Vec<ModError>)> {
    let (mut mods, mut members) = (Mods::new(), Index::mods_in(path));
    let mut errors = if members.is_empty() {
        let folder = Index::mod_of(path)?;
        if folder != path {
            let manifest = Manifest::read(&Folder::new(folder.join("."))).ok()??;
            let is_alone =
                manifest.dependencies.is_empty() && manifest.optional_dependencies.is_empty();
            (is_sandboxed && !is_alone && folder.join(manifest.entry) == path).then_some(())?;
        }
        members.push(Path::new(".").join(folder));
        Vec::from_iter(mods.add_folder(&members[0]).err())
    } else {
        mods.add_folders(path).ok()?
    };
    let index = Index::with_folders(others);
    for member in members {
        errors.extend(mods.add_dependencies_of(member, &index));
    }
    Some((mods, errors))
}

/// Loads them under the command's own limits and no others.
pub fn run(cx: &Scope, (mut mods, mut errors): (Mods, Vec<ModError>)) -> Outcome {
    mods.set_step_budget(u64::MAX);
    mods.set_call_budget(None);
    mods.set_memory_limit(None);
    errors.extend(mods.load(cx));
    // They stay loaded, for whoever looks at the heap afterwards.
    cx.registry()
        .set_field(cx, "_MODS", cx.userdata(mods, None, 0)?)?;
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
