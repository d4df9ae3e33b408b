//! `perilune check`: reports errors and likely mistakes, and runs nothing.

pub mod files;
mod report;
mod search;
pub mod workspace;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use clap::{Parser, ValueEnum};
use perilune::mods::{Index, ModError, Mods, Problem};
use perilune_compiler::check::Role;

use super::Outcome;
use report::Report;
use workspace::{ProjectOptions, Workspace};

/// Report all syntax errors and likely mistakes, and run nothing
#[derive(Parser)]
pub struct Options {
    /// Scripts, folders of them, or - for standard input
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// How to write the report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Exit with 1 after a warning too
    #[arg(long)]
    deny_warnings: bool,
    #[command(flatten)]
    project: ProjectOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// What is wrong with the manifests of the mods at `path`.
fn mod_errors(path: &Path, (mods, mut errors): (Mods, Vec<ModError>)) -> Vec<ModError> {
    errors.extend(mods.check());
    // One mod may be checked where those that it depends on are not.
    if Index::mods_in(path).is_empty() {
        errors.retain(|error| {
            !matches!(
                error.problem,
                Problem::MissingDependency(_) | Problem::FailedDependency(_)
            )
        });
    }
    errors
}

pub fn run(mut options: Options) -> Outcome {
    let mods: Vec<_> = options
        .paths
        .iter()
        .filter_map(|path| {
            Some((
                path,
                crate::cli::mods::at(path, false, options.project.folders())?,
            ))
        })
        .collect();
    options.project.sandbox |= mods.len() == options.paths.len();
    let files = files::list(&options.paths)?;
    let (mut workspace, mut ids) = (Workspace::new(&options.project)?, HashSet::new());
    let added = files
        .into_iter()
        .map(|file| (file.name(), workspace.add(file, Role::Script)));
    let checked: Vec<_> = added.filter(|&(_, id)| ids.insert(id)).collect();
    workspace.update();

    let (mut analysis, mut report) = (workspace.project.analyse(), Report::new(options.format));
    for (path, mods) in mods {
        for error in mod_errors(path, mods) {
            report.add_unreadable(&path.display().to_string(), &error.to_string())?;
        }
    }
    for (name, id) in checked {
        match workspace.problem(id) {
            None => report.add(
                &name,
                workspace.project.source(id),
                &analysis.diagnostics(id, |other| ids.contains(&other)),
            )?,
            Some(reason) => report.add_unreadable(&name, reason)?,
        }
    }
    report.finish(options.deny_warnings)
}
