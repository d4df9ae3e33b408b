//! `perilune disasm`: lists bytecode.

use std::path::PathBuf;

use clap::Parser;
use perilune::Lua;

use super::{Chunk, Failure, Outcome, SourceOptions, write_output};

/// List the bytecode of a script or a compiled file, and run nothing
#[derive(Parser)]
pub struct Options {
    /// Source or bytecode, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    source: SourceOptions,
}

pub fn run(options: Options) -> Outcome {
    let mut lua = options.source.build(Lua::builder())?;
    let chunk = Chunk::read(Some(&*options.file).filter(|&path| path != "-"))?;
    let code = lua.scope(|cx| chunk.load(cx).map(|function| function.code()))?;
    let (module, _) = code.ok_or_else(|| Failure::message("the chunk has no bytecode"))?;
    write_output(perilune_bytecode::disassemble(&module))
}
