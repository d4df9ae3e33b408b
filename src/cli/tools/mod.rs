//! The command's tools, each picked by its name in place of a script's.

mod check;
pub mod compile;
mod dap;
mod diff;
mod disasm;
mod lsp;
pub mod output;
mod profile;
mod retrace;

use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use clap::{Args, Parser};
use perilune::{Builder, Lua, OptLevel};

use super::{
    chunk::Chunk,
    failure::{Failure, Outcome},
    write_output,
};

/// Takes the command's name, and then its own name, as messages show it, with its arguments.
pub type Tool = fn(&OsStr, Vec<OsString>) -> Outcome;

pub fn find(word: &[u8]) -> Option<Tool> {
    Some(match word {
        b"check" => |_, words| check::run(parse(words)?),
        b"compile" => |_, words| compile::run(parse(words)?),
        b"dap" => dap::run,
        b"diff" => |_, words| diff::run(parse(words)?),
        b"disasm" => |_, words| disasm::run(parse(words)?),
        b"lsp" => |_, words| lsp::run(parse(words)?),
        b"profile" => |program, words| profile::run(program, parse(words)?),
        b"retrace" => |_, words| retrace::run(parse(words)?),
        _ => return None,
    })
}

/// Runs the tool whose name is at `position`. Its options may stand on both sides of the name.
pub fn run(tool: Tool, words: &[OsString], position: usize) -> Outcome {
    let mut name = OsString::from("perilune ");
    name.push(&words[position]);
    tool(
        &words[0],
        [&[name], &words[1..position], &words[position + 1..]].concat(),
    )
}

fn parse<T: Parser>(words: Vec<OsString>) -> Outcome<T> {
    T::try_parse_from(words).or_else(|problem| {
        let text = problem.to_string().replace("Usage: ", "usage: ");
        if problem.use_stderr() {
            let text = text.strip_prefix("error: ").unwrap_or(&text);
            return Err(Failure::message(text.trim_end()));
        }
        write_output(text)?;
        Err(Failure::Exit(0))
    })
}

/// The options of every tool that compiles source.
#[derive(Args, Clone)]
struct SourceOptions {
    /// Optimisation level: 0, 1 or 2
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = opt_level, overrides_with = "opt_level")]
    opt_level: OptLevel,
    /// Test each store to a flag, such as bAlive
    #[arg(long)]
    checked: bool,
    /// Make the records in FILE globals and types in every script
    #[arg(long, value_name = "FILE")]
    layouts: Option<PathBuf>,
    /// Also look in DIR for modules
    #[arg(short = 'I', long, value_name = "DIR")]
    import_from: Vec<PathBuf>,
}

impl SourceOptions {
    /// Makes a VM that compiles with these options.
    fn build(&self, builder: Builder) -> Outcome<Lua> {
        self.make(builder, Builder::build)
    }

    fn make<T>(&self, builder: Builder, finish: fn(Builder) -> perilune::Result<T>) -> Outcome<T> {
        let builder = builder.opt_level(self.opt_level).checked(self.checked);
        match &self.layouts {
            Some(path) => Chunk::read(Some(path))?.prescribe(builder, finish),
            None => Ok(finish(builder)?),
        }
    }
}

fn opt_level(level: &str) -> Result<OptLevel, &'static str> {
    match level {
        "0" => Ok(OptLevel::O0),
        "1" => Ok(OptLevel::O1),
        "2" => Ok(OptLevel::O2),
        _ => Err("the levels are 0, 1 and 2"),
    }
}
