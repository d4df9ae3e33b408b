//! `perilune compile`: makes a compiled file of a script or a folder.

use std::{
    error::Error as _,
    path::{Path, PathBuf},
};

use clap::Parser;
use perilune::mods::Index;
use perilune::{Builder, CompileError, Compiler, Lua, Module};
use perilune_compiler::folder::is_script;

use super::output::{self, Output};
use super::{Chunk, Failure, Outcome, SourceOptions};
use crate::cli::{arguments::Arguments, failure::write_error, imports, mods};

/// Compile a script, or a folder of them into one bundle
#[derive(Parser)]
pub struct Options {
    /// A script, a folder with a main.lua, or a folder of mods
    #[arg(value_name = "FILE|DIR")]
    input: PathBuf,
    /// The file to write, or - for standard output; for mods, the folder for their bundles
    #[arg(short, long, value_name = "OUT.plb")]
    output: PathBuf,
    /// Move lines and the names of variables to a debug file
    #[arg(long)]
    strip: bool,
    /// Where --strip puts the debug file [default: OUT.pld]
    #[arg(long, value_name = "FILE", requires = "strip")]
    debug_file: Option<PathBuf>,
    #[command(flatten)]
    source: SourceOptions,
}

pub(super) fn compiler_for(options: &SourceOptions) -> Outcome<Compiler> {
    let mut compiler = options.make(Lua::builder(), Builder::compiler)?;
    // Last come the places where it would look if it were run from here.
    let others = imports::installed_folders()?;
    for folder in options.import_from.iter().cloned().chain(others) {
        compiler = compiler.import_from(folder);
    }
    Ok(compiler)
}

/// The bundle of a folder that is to run.
pub fn bundle(folder: &Path, arguments: &Arguments) -> Outcome<Chunk> {
    let options = SourceOptions {
        opt_level: arguments.opt_level,
        checked: arguments.checked,
        layouts: arguments.layouts.map(PathBuf::from),
        import_from: arguments.import_from.clone(),
    };
    let name = [b"@", folder.as_os_str().as_encoded_bytes()].concat();
    let compiled = compiler_for(&options)?.compile_with_sources(folder);
    Ok(Chunk::new(name, compiled.map_err(report)?.0.to_bytes()))
}

pub fn run(options: Options) -> Outcome {
    let compiler = compiler_for(&options.source)?;
    let members = Index::mods_in(&options.input);
    if members.is_empty() {
        let compiled = compiler
            .compile_with_sources(&options.input)
            .map_err(report)?;
        return write(&files(
            &options,
            (&options.input, &options.output),
            compiled,
        )?);
    } else if options.debug_file.is_some() {
        return Err(Failure::message("--debug-file takes one mod at a time"));
    }
    if let Some((mods, mut errors)) = mods::at(&options.input, false, &options.source.import_from) {
        errors.extend(mods.check());
        mods::report(&errors)?;
    }
    let mut all = Vec::new();
    for folder in members.iter().filter(|member| member.is_dir()) {
        all.push((
            folder,
            compiler.compile_with_sources(folder).map_err(report)?,
        ));
    }
    std::fs::create_dir_all(&options.output).map_err(|error| {
        Failure::io(
            "create",
            options.output.as_os_str().as_encoded_bytes(),
            &error,
        )
    })?;
    let mut outputs = Vec::new();
    for (folder, compiled) in all {
        let bundle = options
            .output
            .join(folder.file_name().unwrap_or_default())
            .with_added_extension("plb");
        outputs.extend(files(&options, (folder, &bundle), compiled)?);
    }
    write(&outputs)
}

fn write(files: &[(Output, Vec<u8>)]) -> Outcome {
    let files: Vec<_> = files
        .iter()
        .map(|(output, bytes)| (output, &bytes[..]))
        .collect();
    output::write(&files)
}

/// What is to be written for the module that `input` gave, which goes to `path`.
fn files(
    options: &Options,
    (input, path): (&Path, &Path),
    (module, mut sources): (Module, Vec<PathBuf>),
) -> Outcome<Vec<(Output, Vec<u8>)>> {
    sources.extend(options.source.layouts.clone());
    let open = |path: &Path| {
        let output = Output::new(path)?;
        match is_source(&output, input, &sources) {
            true => Err(output.refusal("it is a source")),
            false => Ok(output),
        }
    };
    let code = open(path)?;
    if !options.strip {
        return Ok(vec![(code, module.to_bytes())]);
    }
    let (module, debug_file) = module.strip();
    let beside = || code.is_file().then(|| path.with_extension("pld"));
    let Some(path) = options.debug_file.clone().or_else(beside) else {
        return Ok(vec![(code, module.to_bytes())]);
    };
    let debug = open(&path)?;
    if debug.place() == code.place() || debug.replaces(code.place()) {
        return Err(debug.refusal("it is the other output"));
    }
    Ok(vec![
        (debug, debug_file.to_bytes()),
        (code, module.to_bytes()),
    ])
}

pub(super) fn report(error: CompileError) -> Failure {
    for (path, error) in error.failures() {
        let chunk = error.source().and_then(|_| Chunk::read(Some(path)).ok());
        let excerpt = chunk.and_then(|chunk| chunk.excerpt(error));
        write_error(&[b"perilune: ", error.message()].concat());
        excerpt.inspect(|excerpt| write_error(excerpt.as_bytes()));
    }
    match error.failures().len() {
        1 => Failure::Exit(1),
        count => Failure::message(format!("{count} files have errors")),
    }
}

/// Whether it was read, or would be the next time that `input` is compiled.
fn is_source(output: &Output, input: &Path, sources: &[PathBuf]) -> bool {
    let within = output.place().strip_prefix(output::resolved(input));
    output.is_file() && within.is_ok_and(|path| is_script(path) || path == "mod.toml")
        || sources.iter().any(|source| output.replaces(source))
}
