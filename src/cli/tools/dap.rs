//! `perilune dap`: a debug adapter on standard input and output.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use clap::Parser;
use perilune::debug_adapter;

use super::{Failure, Outcome};
use crate::cli::arguments::{Arguments, Mode};

/// Serve an editor's debugger: launch a script or a folder of mods, or attach to a game
#[derive(Parser)]
struct Options {}

/// The adapter starts the command again with `--launched`, and then a command line for the script.
pub fn run(program: &OsStr, words: Vec<OsString>) -> Outcome {
    if words.get(1).is_some_and(|word| word == "--launched") {
        return run_launched(&[&[program.to_owned()], &words[2..]].concat());
    }
    super::parse::<Options>(words)?;
    debug_adapter::serve(&|| {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["dap", "--launched"]);
        Ok(command)
    });
    Ok(())
}

fn run_launched(words: &[OsString]) -> Outcome {
    let arguments = Arguments::parse(words).map_err(Failure::message)?;
    if !matches!(arguments.mode, Mode::Run) {
        return Err(Failure::message("'options' are those for running a script"));
    }
    let mut lua = crate::cli::prepare(&arguments)?;
    debug_adapter::await_adapter(&mut lua)
        .map_err(|error| Failure::io("wait for", b"the debugger", &error))?;
    let (outcome, _) = crate::cli::interpret(&mut lua, &arguments);
    crate::cli::finish(lua, outcome)
}
