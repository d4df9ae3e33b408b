//! `perilune check`: reports errors and likely mistakes, and runs nothing.

mod files;
mod report;

use std::{collections::HashSet, path::PathBuf};

use clap::{Parser, ValueEnum};
use perilune::mods::Problem;
use perilune::{Lua, Result, Scope, Table, Value};
use perilune_compiler::check::{self, Definitions, Examined};
use perilune_compiler::{Cache, SystemLender};

use super::{Failure, Outcome, SourceOptions};
use crate::cli::environment;
use files::{File, Search};
use report::Report;

/// Report all syntax errors and likely mistakes, and run nothing
#[derive(Parser)]
pub struct Options {
    /// Scripts, folders of them, or - for standard input
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// How to write the report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Globals that the engine defines, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    globals: Vec<String>,
    /// Take definitions from these scripts too, without checking them
    #[arg(long, value_name = "FILE|DIR")]
    definitions: Vec<PathBuf>,
    /// Exit with 1 after a warning too
    #[arg(long)]
    deny_warnings: bool,
    /// Count only the globals that Lua 5.4 has
    #[arg(long)]
    plain: bool,
    /// Count only the globals that a mod has
    #[arg(long)]
    sandbox: bool,
    #[command(flatten)]
    source: SourceOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(options: Options) -> Outcome {
    let builder = Lua::builder().plain(options.plain);
    let mut lua = options.source.build(builder)?;
    let mut program = Program {
        search: lua.scope(Search::new)?,
        settings: settings(&options.source)?,
        cache: Cache::default(),
        definitions: Definitions::default(),
        seen: HashSet::new(),
        others: Vec::new(),
    };
    let mods: Vec<_> = options
        .paths
        .iter()
        .filter_map(|path| Some((path, crate::cli::mods::at(path, false)?)))
        .collect();
    let is_mod = options.sandbox || mods.len() == options.paths.len();
    lua.scope(|cx| define_built_in(cx, is_mod, &mut program.definitions))?;
    program.definitions.add_layouts(&program.settings.layouts);
    for name in &options.globals {
        program.definitions.add_global(name.trim());
    }

    let mut checked = Vec::new();
    for file in files::list(&options.paths)? {
        if program.is_new(&file) {
            checked.push((program.examine(&file), file));
        }
    }
    for file in files::list(&options.definitions)? {
        if program.is_new(&file) {
            program.examine(&file).map_err(Failure::message)?;
        }
    }
    while let Some(file) = program.others.pop() {
        // A module that cannot be read defines nothing, and is not for this run to report.
        if program.is_new(&file) {
            _ = program.examine(&file);
        }
    }

    let mut report = Report::new(options.format);
    for (path, (mods, errors)) in mods {
        // One mod may be checked where those that it depends on are not.
        let is_alone = perilune::mods::Index::mods_in(path).is_empty();
        let mut errors: Vec<_> = errors.into_iter().chain(mods.check()).collect();
        errors.retain(|error| {
            !is_alone
                || !matches!(
                    error.problem,
                    Problem::MissingDependency(_) | Problem::FailedDependency(_)
                )
        });
        for error in errors {
            report.add_unreadable(&path.display().to_string(), &error.to_string())?;
        }
    }
    for (outcome, file) in checked {
        match outcome {
            Ok((source, examined)) => {
                let diagnostics = examined.conclude(&source, &program.definitions);
                report.add(&file.name(), &source, &diagnostics)?;
            }
            Err(reason) => report.add_unreadable(&file.name(), &reason)?,
        }
    }
    report.finish(options.deny_warnings)
}

fn settings(options: &SourceOptions) -> Outcome<perilune_compiler::Options<'static>> {
    let mut settings = perilune_compiler::Options {
        opt_level: options.opt_level,
        checked: options.checked,
        ..Default::default()
    };
    if let Some(path) = &options.layouts {
        let source = files::read(Some(path)).map_err(Failure::message)?;
        let compiled = perilune_compiler::compile_layouts(&source, b"=layouts");
        settings.layouts = compiled.map_err(|error| Failure::message(error.message))?.0;
    }
    Ok(settings)
}

/// The files that are checked, and those that they rely on.
struct Program {
    search: Search,
    settings: perilune_compiler::Options<'static>,
    cache: Cache,
    definitions: Definitions,
    seen: HashSet<Option<PathBuf>>,
    /// The modules that are required, which may define globals and methods.
    others: Vec<File>,
}

impl Program {
    fn is_new(&mut self, file: &File) -> bool {
        self.seen.insert(file.identity())
    }

    /// The source and what it shows, or why it cannot be read.
    fn examine(&mut self, file: &File) -> Result<(Vec<u8>, Examined), String> {
        let source = file.read()?;
        let system = SystemLender::default();
        let options = perilune_compiler::Options {
            lender: Some(&|bytes| system.lend(bytes)),
            cache: Some(&self.cache),
            resolver: Some(&|name| self.search.source(file, name)),
            ..self.settings.clone()
        };
        let examined = check::examine(&source, &options, &mut self.definitions);
        let required = examined.requires.iter();
        self.others
            .extend(required.filter_map(|name| self.search.find(file, name)));
        Ok((source, examined))
    }
}

/// Takes the standard names from a real VM, so that no list of them can go out of date.
fn define_built_in(cx: &Scope, is_mod: bool, definitions: &mut Definitions) -> Result<()> {
    if is_mod {
        environment::enter_sandbox(cx, None)?;
    } else {
        definitions.add_global("arg");
    }
    for (name, value) in named_values(cx, environment::globals(cx)?)? {
        definitions.add_global(&name);
        if let Value::Table(library) = value
            && library.as_record(cx).is_none()
        {
            for (member, _) in named_values(cx, library)? {
                definitions.add_to_library(&name, &member);
            }
        }
    }
    Ok(())
}

fn named_values<'s>(cx: &Scope<'s>, table: Table<'s>) -> Result<Vec<(String, Value<'s>)>> {
    let (mut found, mut key) = (Vec::new(), Value::Nil);
    while let Some((next, value)) = table.next(cx, key)? {
        if let Value::Str(name) = next {
            found.push((String::from_utf8_lossy(&name).into(), value));
        }
        key = next;
    }
    Ok(found)
}
