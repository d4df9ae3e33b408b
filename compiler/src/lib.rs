//! Perilune's compiler, from Lua source to stored bytecode. Internal: use the `perilune` crate.
//!
//! `lexer` → `parser`, which resolves names as it goes → `lower` → `passes` → `allocate` → `emit`.
#![forbid(unsafe_code)]

mod allocate;
mod ast;
mod emit;
mod error;
mod hints;
mod ir;
mod lexer;
pub mod limits;
mod literal;
mod lower;
mod parser;
mod passes;
mod resolve;

pub use error::SyntaxError;

use bumpalo::Bump;
use error::Fault;
use literal::Literals;
use perilune_bytecode::Module;

/// How hard the compiler works. Results, errors and tracebacks are the same at every level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum OptLevel {
    /// Keeps the `debug` library exact.
    O0,
    /// Folds constants, threads jumps and drops unreachable code.
    O1,
    /// Also tests `while` loops at the bottom, and propagates locals that hold a fixed number.
    #[default]
    O2,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub opt_level: OptLevel,
}

/// Compiles a chunk from which any byte-order mark and `#!` line have been removed.
/// `chunk_name` is as `load` takes it, such as `@main.lua`.
pub fn compile(source: &[u8], chunk_name: &[u8], options: &Options) -> Result<Module, SyntaxError> {
    let functions = compile_functions(source, options.opt_level);
    let functions = functions.map_err(|fault| fault.into_error(source, chunk_name))?;
    Ok(Module {
        source: Some(chunk_name.into()),
        functions,
    })
}

fn compile_functions(
    source: &[u8],
    level: OptLevel,
) -> Result<Vec<perilune_bytecode::Function>, Box<Fault>> {
    if source.len() > limits::MAX_SOURCE {
        return Err(Fault::on_line(
            format!("chunk is too large (limit is {} bytes)", limits::MAX_SOURCE),
            1,
        ));
    }
    let arena = Bump::new();
    let mut literals = Literals::new();
    let (main, names) = parser::parse(source, &arena, &mut literals)?;
    let optimiser = passes::Optimiser::new(level, &literals);
    let mut emitter = emit::Emitter::default();
    // A queue, so that a function is finished before its children, which capture its registers.
    let mut queue = vec![main];
    let mut functions = Vec::new();
    while let Some(&function) = queue.get(functions.len()) {
        let mut body = lower::lower(function, &names, &literals, level, &mut queue);
        optimiser.run(&mut body, &names, &mut literals);
        let registers = allocate::allocate(&body, function)?;
        functions.push(emitter.emit(&body, function, &registers, &names, &literals)?);
    }
    Ok(functions)
}
