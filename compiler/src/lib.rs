//! Perilune's compiler, from Lua source to stored bytecode. Internal: use the `perilune` crate.
//!
//! `lexer` → `parser`, which resolves names as it goes → `lower` → `passes` → `allocate` → `emit`.
#![forbid(unsafe_code)]

mod allocate;
mod ast;
pub mod check;
mod cost;
mod emit;
mod error;
pub mod folder;
mod hints;
mod ir;
mod layouts;
mod lexer;
pub mod limits;
mod literal;
mod lower;
mod parser;
mod passes;
mod records;
mod resolve;

pub use error::SyntaxError;
pub use layouts::{CONSTANT_GLOBALS, Layouts};

use ast::Tree;
use bumpalo::Bump;
use error::Fault;
use literal::Literals;
use perilune_bytecode::{Lender, Module, Resolver};

/// How hard the compiler works. Results, errors and tracebacks are the same at every level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum OptLevel {
    /// Keeps the `debug` library exact.
    O0,
    /// Folds constants, threads jumps and drops unreachable code.
    O1,
    /// Also tests `while` loops at the bottom, propagates locals that hold a fixed number, and
    /// infers the layouts of plain tables.
    #[default]
    O2,
}

#[derive(Clone, Default)]
pub struct Options<'r> {
    pub opt_level: OptLevel,
    /// Tests each store to a name such as `bAlive`.
    pub checked: bool,
    pub layouts: Layouts,
    /// For `record Item from "items"`.
    pub resolver: Option<Resolver<'r>>,
    /// For a limit on the compiler's memory.
    pub lender: Option<Lender<'r>>,
}

/// Compiles a chunk from which any byte-order mark and `#!` line have been removed.
/// `chunk_name` is as `load` takes it, such as `@main.lua`.
pub fn compile(source: &[u8], chunk_name: &[u8], options: &Options) -> Result<Module, SyntaxError> {
    let (arena, mut literals) = (Bump::new(), Literals::new());
    parser::parse(source, &arena, &mut literals, options)
        .and_then(|tree| generate(&tree, &mut literals, chunk_name, options))
        .map_err(|fault| fault.into_error(source, chunk_name))
}

/// Compiles a file of `record` declarations with constant defaults. The module, when it runs,
/// returns the records in order. Of the globals, it needs only [`CONSTANT_GLOBALS`].
pub fn compile_layouts(source: &[u8], chunk_name: &[u8]) -> Result<(Layouts, Module), SyntaxError> {
    let (arena, mut literals, options) = (Bump::new(), Literals::new(), Options::default());
    parser::parse(source, &arena, &mut literals, &options)
        .and_then(|tree| {
            let (layouts, main) = Layouts::read(tree.main, &tree.records, &literals, &arena)?;
            let module = generate(&Tree { main, ..tree }, &mut literals, chunk_name, &options)?;
            Ok((layouts, module))
        })
        .map_err(|fault| fault.into_error(source, chunk_name))
}

fn generate<'a>(
    tree: &Tree<'a>,
    literals: &mut Literals<'a>,
    chunk_name: &[u8],
    options: &Options,
) -> Result<Module, Box<Fault>> {
    let propagates = passes::may_propagate(options.opt_level, literals);
    let optimiser = passes::Optimiser::new(options.opt_level, propagates);
    let mut emitter = emit::Emitter::default();
    let mut chunk = lower::Chunk::new(tree.main, propagates);
    let mut functions = Vec::new();
    while let Some(&function) = chunk.queue.get(functions.len()) {
        let mut body = lower::lower(function, tree, literals, options, &mut chunk);
        // Lowering leaves out what it cannot afford.
        options.afford(0)?;
        optimiser.run(&mut body, &tree.names, literals);
        let registers = allocate::allocate(&body, function)?;
        let emitted = emitter.emit(&body, function, &registers, tree, literals)?;
        if options.lender.is_some() {
            options.afford(cost::of_function(&emitted))?;
        }
        functions.push(emitted);
    }
    Ok(Module {
        source: Some(chunk_name.into()),
        stamp: None,
        functions,
    })
}
