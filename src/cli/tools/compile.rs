//! `perilune compile`: makes a compiled file of a script or a folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::{
    error::Error as _,
    path::{Path, PathBuf},
};

use clap::Parser;
use perilune::{Builder, CompileError, Lua};
use tempfile::TempPath;

use super::{Chunk, Failure, Outcome, SourceOptions, write_output};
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
    let mut module = compiler.compile(&options.input).map_err(report)?;
    let mut outputs = Vec::new();
    if options.strip {
        let debug_file;
        (module, debug_file) = module.strip();
        let beside =
            || is_replaceable(&options.output).then(|| options.output.with_extension("pld"));
        let path = options.debug_file.clone().or_else(beside);
        outputs.extend(path.map(|path| (path, debug_file.to_bytes())));
    }
    outputs.push((options.output.clone(), module.to_bytes()));
    check_destinations(&options, &outputs)?;
    // All is on the disk before anything is replaced.
    let staged = outputs.iter().map(|(path, bytes)| {
        let staged = is_replaceable(path).then(|| stage(path, bytes));
        staged.transpose().map_err(|error| unwritable(path, &error))
    });
    let staged = staged.collect::<Outcome<Vec<_>>>()?;
    for ((path, bytes), staged) in outputs.iter().zip(staged) {
        let written = match staged {
            Some(staged) => staged
                .persist(resolved(path))
                .map_err(|failed| failed.error),
            None if path == "-" => Ok(write_output(bytes)?),
            None => fs::write(path, bytes),
        };
        written.map_err(|error| unwritable(path, &error))?;
    }
    Ok(())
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

/// Refuses to write over a source, or one output over the other.
fn check_destinations(options: &Options, outputs: &[(PathBuf, Vec<u8>)]) -> Outcome {
    let input = resolved(&options.input);
    let mut taken = vec![input.clone(), input.join("mod.toml")];
    taken.extend(options.source.layouts.as_deref().map(resolved));
    for (path, _) in outputs {
        let place = resolved(path);
        let is_script = place.extension().is_some_and(|ending| ending == "lua");
        if place.is_dir() {
            return Err(unwritable(path, &io::ErrorKind::IsADirectory.into()));
        } else if taken.contains(&place) || is_script && place.starts_with(&input) {
            let problem = io::Error::other("it is a source, or the other output");
            return Err(unwritable(path, &problem));
        }
        taken.push(place);
    }
    Ok(())
}

/// With links followed, also if the file itself does not exist.
fn resolved(path: &Path) -> PathBuf {
    let within_folder = || {
        let folder = std::path::absolute(path).ok()?.parent()?.canonicalize();
        Some(folder.ok()?.join(path.file_name()?))
    };
    path.canonicalize()
        .ok()
        .or_else(within_folder)
        .unwrap_or(path.into())
}

/// A device or a pipe is written to instead.
fn is_replaceable(path: &Path) -> bool {
    path != "-" && path.metadata().map_or(true, |metadata| metadata.is_file())
}

/// Writes a temporary file that can be renamed to `path`.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let path = resolved(path);
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    file.as_file_mut().write_all(bytes)?;
    if let Ok(previous) = path.metadata() {
        file.as_file().set_permissions(previous.permissions())?;
    }
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::io("write", path.as_os_str().as_encoded_bytes(), error)
}
