//! `perilune compile`: makes a compiled file of a script or a folder.

use std::{
    error::Error as _,
    path::{Path, PathBuf},
};

use clap::Parser;
use perilune::{Builder, CompileError, Lua};
use perilune_compiler::folder::is_script;

use super::output::{self, Output};
use super::{Chunk, Failure, Outcome, SourceOptions};
use crate::cli::failure::write_error;

/// Compile a script, or a folder of them into one bundle
#[derive(Parser)]
pub struct Options {
    /// A script, or a folder with a main.lua
    #[arg(value_name = "FILE|DIR")]
    input: PathBuf,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT.plb")]
    output: PathBuf,
    /// Move lines and the names of variables to a debug file
    #[arg(long)]
    strip: bool,
    /// Where --strip puts the debug file [default: OUT.pld]
    #[arg(long, value_name = "FILE", requires = "strip")]
    debug_file: Option<PathBuf>,
    /// Also look in DIR for the modules that records are imported from
    #[arg(short = 'I', long, value_name = "DIR")]
    import_from: Vec<PathBuf>,
    #[command(flatten)]
    source: SourceOptions,
}

pub fn run(options: Options) -> Outcome {
    let mut compiler = options.source.make(Lua::builder(), Builder::compiler)?;
    // A single script finds what it would if it were run from here.
    let here = options.input.is_file().then(|| Path::new("."));
    for folder in options.import_from.iter().map(PathBuf::as_path).chain(here) {
        compiler = compiler.import_from(folder);
    }
    let (module, mut sources) = compiler
        .compile_with_sources(&options.input)
        .map_err(report)?;
    sources.extend(options.source.layouts.clone());
    let open = |path: &Path| {
        let output = Output::new(path)?;
        match is_source(&output, &options.input, &sources) {
            true => Err(output.refusal("it is a source")),
            false => Ok(output),
        }
    };
    let code = open(&options.output)?;
    if !options.strip {
        return output::write(&[(&code, &module.to_bytes())]);
    }
    let (module, debug_file) = module.strip();
    let beside = || code.is_file().then(|| options.output.with_extension("pld"));
    let Some(path) = options.debug_file.clone().or_else(beside) else {
        return output::write(&[(&code, &module.to_bytes())]);
    };
    let debug = open(&path)?;
    if debug.place() == code.place() || debug.replaces(code.place()) {
        return Err(debug.refusal("it is the other output"));
    }
    output::write(&[
        (&debug, &debug_file.to_bytes()),
        (&code, &module.to_bytes()),
    ])
}

fn report(error: CompileError) -> Failure {
    for (path, error) in error.failures() {
        let chunk = error.source().and_then(|_| Chunk::read(Some(path)).ok());
        let excerpt = chunk.and_then(|chunk| chunk.excerpt(error));
        write_error(&[b"perilune: ", error.message()].concat());
        excerpt.inspect(|excerpt| write_error(excerpt.as_bytes()));
    }
    match error.failures().len() {
        1 => Failure::Exit(1),
        count => Failure::message(format!("{count} files have errors, so nothing was written")),
    }
}

/// Whether it was read, or would be the next time that `input` is compiled.
fn is_source(output: &Output, input: &Path, sources: &[PathBuf]) -> bool {
    let within = output.place().strip_prefix(output::resolved(input));
    output.is_file() && within.is_ok_and(|path| is_script(path) || path == "mod.toml")
        || sources.iter().any(|source| output.replaces(source))
}
