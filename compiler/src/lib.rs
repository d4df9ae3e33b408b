//! Perilune's compiler, from Lua source to stored bytecode. Internal: use the `perilune` crate.
//!
//! `lexer` → `parser`, which resolves names as it goes → `lower` → `passes` → `allocate` → `emit`.
//! Bulk data goes from the lexer through `direct` to `emit`.
#![forbid(unsafe_code)]

mod allocate;
mod ast;
mod cache;
pub mod check;
mod cost;
mod declarations;
mod direct;
mod emit;
mod error;
pub mod folder;
mod generate;
mod hints;
mod imports;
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
mod spelling;
mod stack;

pub use cache::Cache;
pub use cost::SystemLender;
pub use error::SyntaxError;
pub use layouts::{CONSTANT_GLOBALS, Layouts};

use cache::Workspace;
use literal::Literals;
use parser::Reading;
use perilune_bytecode::{Lender, Module, Resolver};

/// The room that a larger chunk has used is not kept for the next.
const MAX_SMALL_SOURCE: usize = 2 << 10;

/// How hard the compiler works. Results, errors and tracebacks are the same at every level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum OptLevel {
    /// Keeps the `debug` library exact.
    O0,
    /// Folds constants, threads jumps, drops unreachable code and packs bulk data.
    O1,
    /// Also tests `while` loops at the bottom, and infers the layouts of plain tables.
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
    /// For a compiler that is given more than one chunk.
    pub cache: Option<&'r Cache>,
    pub route: Route,
}

/// Which text takes the direct route, where it can. Only tests have a reason to choose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Route {
    #[default]
    DirectForBulk,
    AlwaysDirect,
    NeverDirect,
}

/// Compiles a chunk from which any byte-order mark and `#!` line have been removed.
/// `chunk_name` is as `load` takes it, such as `@main.lua`.
pub fn compile(source: &[u8], chunk_name: &[u8], options: &Options) -> Result<Module, SyntaxError> {
    let kept = options.cache.and_then(Cache::take_workspace);
    // The first request shows whether there is any memory at all.
    let module = options.afford(0).and_then(|()| {
        let mut workspace = kept.unwrap_or_default();
        let Workspace {
            arena,
            index,
            resolver,
            generator,
        } = &mut *workspace;
        let mut literals = Literals::reusing(index.take().unwrap_or_default());
        let mut reading = Reading::new(source, arena, &mut literals, options);
        reading.route = options.route;
        let tree = parser::parse(reading, resolver)?;
        let module = generator.generate(&tree, &mut literals, chunk_name, options)?;
        if let Some(cache) = options.cache.filter(|_| source.len() <= MAX_SMALL_SOURCE) {
            (resolver.names, *index) = (tree.names, Some(literals.into_index()));
            cache.keep_workspace(workspace);
        }
        Ok(module)
    });
    module.map_err(|fault| fault.into_error(source, chunk_name))
}

/// Compiles a file of `record` declarations with constant defaults. The module, when it runs,
/// returns the records in order. Of the globals, it needs only [`CONSTANT_GLOBALS`].
pub fn compile_layouts(source: &[u8], chunk_name: &[u8]) -> Result<(Layouts, Module), SyntaxError> {
    Layouts::compile(source, chunk_name).map_err(|fault| fault.into_error(source, chunk_name))
}
