//! `perilune disasm`: lists bytecode.

use std::path::{Path, PathBuf};

use clap::Parser;
use perilune::{CompiledFunction, Lua, NativeCode, mods::Index};
use perilune_bytecode::bundle::{self, Bundle};
use perilune_bytecode::{DebugFile, Module, disassemble_with_source, format};
use perilune_stdlib::load;
use perilune_vm::library::*;

use super::{Chunk, Failure, Outcome, SourceOptions, compile, profile, retrace, write_output};
use crate::cli::imports;

/// List the bytecode of a script or a compiled file
#[derive(Parser)]
pub struct Options {
    /// Source or bytecode, or - for standard input
    file: PathBuf,
    /// Show the lines of a compiled file from the script or folder that it was made of
    #[arg(long = "source", value_name = "FILE|DIR")]
    sources: Option<PathBuf>,
    /// Give a stripped file its lines and names back
    #[arg(long, value_name = "OUT.pld")]
    debug_file: Option<PathBuf>,
    /// Show the form that each instruction is linked to, after a short, silent run in a sandbox
    #[arg(long)]
    linked: bool,
    /// Show the optimised form of what becomes machine code, after a silent run in a sandbox
    #[arg(long, conflicts_with_all = ["linked", "sources", "debug_file"])]
    native: bool,

    #[command(flatten)]
    source: SourceOptions,
}

pub fn run(options: Options) -> Outcome {
    let mut lua = options.source.build(Lua::builder())?;
    let own = options
        .file
        .parent()
        .map(|folder| Path::new(".").join(folder));
    let folders: Vec<_> = own
        .into_iter()
        .chain(options.source.import_from.clone())
        .collect();
    imports::extend_path(&mut lua, &folders)?;
    let chunk = Chunk::read(Some(&*options.file).filter(|&path| path != "-"))?;
    if options.native {
        let (functions, note) = profile::heat_up(&options.source, &options.file, &chunk)?;
        return write_output(note + &native_listing(&functions, lua.native_code()));
    }
    let debug_file = options
        .debug_file
        .as_deref()
        .map(retrace::read_debug_file)
        .transpose()?;
    let warmed = options
        .linked
        .then(|| profile::warm_up(&options.source, &options.file, &chunk))
        .transpose()?;
    let list = |module: &Module, source: Option<&Chunk>| {
        let restored = restored(module, debug_file.as_ref())?;
        let text = source.map_or(&[][..], Chunk::bytes);
        let shown = restored.as_ref().unwrap_or(module);
        write_output(match &warmed {
            Some((profile, note)) => {
                let module = perilune::Module::from_bytes(&format::encode(module))?;
                let file = debug_file
                    .as_ref()
                    .map(|file| perilune::DebugFile::from_bytes(&file.encode()));
                note.clone() + &profile.linked_listing(&module, file.transpose()?.as_ref(), text)
            }
            None => disassemble_with_source(shown, text),
        })
    };
    let read = |path: PathBuf| Chunk::read(Some(&path));
    if bundle::is_bundle(chunk.bytes()) {
        let bundle = Bundle::decode(chunk.bytes())
            .map_err(|problem| lua.scope(|cx| load::bad_format(cx, chunk.name(), problem)))?;
        for (index, (path, module)) in bundle.modules.iter().enumerate() {
            let gap = if index == 0 { "" } else { "\n" };
            write_output(format!("{gap}module {}\n", path.escape_debug()))?;
            let file = options
                .sources
                .as_deref()
                .map(|folder| inside(folder, path));
            list(module, file.map(read).transpose()?.as_ref())?;
        }
        return Ok(());
    }
    let is_in_mod = Index::mod_of(&options.file).is_some() && options.file != Path::new("-");
    // Only the compiler of folders follows imports into a mod's dependencies.
    let compiled = if is_in_mod && !options.linked && !format::is_binary(chunk.bytes()) {
        let module = compile::compiler_for(&options.source)?.compile(&options.file);
        Some(Chunk::new(
            chunk.name(),
            module.map_err(compile::report)?.to_bytes(),
        ))
    } else {
        None
    };
    let code = lua.scope(|cx| {
        compiled
            .as_ref()
            .unwrap_or(&chunk)
            .load(cx)
            .map(|function| function.code())
    })?;
    let (module, _) = code.ok_or_else(|| Failure::message("the chunk has no bytecode"))?;
    let given = options.sources.map(read).transpose()?;
    let own = Some(&chunk).filter(|chunk| !format::is_binary(chunk.bytes()));
    list(&module, own.or(given.as_ref()))
}

fn native_listing(functions: &[CompiledFunction], mode: NativeCode) -> String {
    let list = |function: &CompiledFunction| {
        let (source, line, bytes) = (
            function.source.escape_debug(),
            function.line,
            function.bytes,
        );
        format!(
            "function {source}:{line}, {bytes} bytes\n{}",
            function.listing
        )
    };
    let listings: Vec<_> = functions
        .iter()
        .filter(|it| it.bytes > 0)
        .map(list)
        .collect();
    match mode {
        NativeCode::Off => "-- this build has no machine code\n".into(),
        _ if listings.is_empty() => "-- nothing ran for long enough to be compiled\n".into(),
        _ => listings.join("\n"),
    }
}

fn restored(module: &Module, debug_file: Option<&DebugFile>) -> Outcome<Option<Module>> {
    let other_build = || Failure::message("the debug file is from another build");
    let restore = |file: &DebugFile| file.restore(module).ok_or_else(other_build);
    debug_file.map(restore).transpose()
}

/// A bundle may be anyone's, so its paths do not get to leave the folder.
fn inside(folder: &Path, path: &str) -> PathBuf {
    let is_plain = |part: &std::path::Component| matches!(part, std::path::Component::Normal(_));
    folder.join(
        Path::new(path)
            .components()
            .filter(is_plain)
            .collect::<PathBuf>(),
    )
}
