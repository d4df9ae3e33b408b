//! `perilune retrace`: puts files and lines into the errors of stripped code.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use clap::Parser;
use perilune_bytecode::DebugFile;
use perilune_stdlib::source;

use super::{Failure, Outcome, write_output};

/// Copy text, with a file and line for each place in stripped code
#[derive(Parser)]
pub struct Options {
    /// The debug file that `perilune compile --strip` wrote
    #[arg(value_name = "OUT.pld")]
    debug_file: PathBuf,
    /// Errors and tracebacks, among any other text
    #[arg(default_value = "-")]
    log: PathBuf,
}

pub fn run(options: Options) -> Outcome {
    let debug_file = read_debug_file(&options.debug_file)?;
    let name = options.log.as_os_str().as_encoded_bytes();
    let mut log: Box<dyn BufRead> = match name {
        b"-" => Box::new(io::stdin().lock()),
        _ => {
            let file = File::open(&options.log).map_err(|error| Failure::io("open", name, &error));
            Box::new(BufReader::new(file?))
        }
    };
    let mut unknown = 0;
    // By the line, so that it can follow a running game.
    while let line = source::line(&mut log).map_err(|error| Failure::io("read", name, &error))?
        && !line.is_empty()
    {
        let (text, missed) = debug_file.translate(&line);
        write_output(text)?;
        unknown += missed;
    }
    match unknown {
        0 => Ok(()),
        _ => Err(Failure::message(format!(
            "{} lacks {unknown} of the places; is it from another build?",
            options.debug_file.display()
        ))),
    }
}

pub fn read_debug_file(path: &Path) -> Outcome<DebugFile> {
    let name = path.as_os_str().as_encoded_bytes();
    let bytes = File::open(path).and_then(source::from_file);
    let bytes = bytes.map_err(|error| Failure::io("open", name, &error))?;
    DebugFile::decode(&bytes).map_err(|problem| {
        Failure::message(format!("{}: bad debug file ({problem})", path.display()))
    })
}
