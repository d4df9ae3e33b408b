//! Times compiling source and loading bytecode against Lua 5.4 compiling the same source.
//!
//! The arguments are the `lua` command, and then files or folders of scripts.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use perilune::{Lua, Module, Scope, load};
use perilune_vm::library::*;
use walkdir::WalkDir;

/// The sides take turns. Each figure adds up the best time of every file, so that other work on the
/// machine drops out.
const TURNS: usize = 10;
const ROUNDS: usize = 5;

/// Prints the best seconds of each file.
const LUA_SIDE: &str = r#"
local sources, best = {}, {}
for path in os.getenv("FILES"):gmatch("[^\n]+") do
  sources[#sources + 1] = assert(io.open(path, "rb")):read("a"):gsub("^#[^\n]*", "")
end
for _ = 1, rounds do
  collectgarbage()
  collectgarbage("stop")
  local chunks = {}
  for i, source in ipairs(sources) do
    local start = os.clock()
    chunks[i] = assert(load(source, "=chunk", "t"))
    best[i] = math.min(best[i] or math.huge, os.clock() - start)
  end
end
io.write(table.concat(best, " "))
"#;

fn time_lua(command: &str, paths: &[PathBuf], best: &mut [f64]) -> Result<(), Box<dyn Error>> {
    let files: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let output = Command::new(command)
        .args(["-e", &format!("local rounds = {ROUNDS} {LUA_SIDE}")])
        .env("FILES", files.join("\n"))
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    for (best, seconds) in best
        .iter_mut()
        .zip(String::from_utf8(output.stdout)?.split(' '))
    {
        *best = best.min(seconds.parse()?);
    }
    Ok(())
}

/// Lowers `best` to the seconds for `work` on each chunk, in a new VM that keeps all the results.
fn time(
    chunks: &[Vec<u8>],
    best: &mut [f64],
    work: impl Fn(&Scope, &[u8]) -> perilune::Result<()>,
) -> perilune::Result<()> {
    (0..ROUNDS).try_for_each(|_| {
        let mut lua = Lua::new()?;
        lua.set_automatic_collection(false);
        lua.scope(|cx| {
            for (chunk, best) in chunks.iter().zip(&mut *best) {
                let start = Instant::now();
                work(cx, chunk)?;
                *best = best.min(start.elapsed().as_secs_f64());
            }
            Ok(())
        })
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).filter(|word| word != "--bench");
    let command = arguments.next().ok_or("usage: loading LUA FILE|DIR ...")?;
    let (mut paths, mut sources) = (Vec::new(), Vec::new());
    let (mut compiled, mut stripped) = (Vec::new(), Vec::new());
    for entry in arguments.flat_map(|path| WalkDir::new(path).sort_by_file_name()) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|ending| ending == "lua") {
            let source = std::fs::read(&path)?;
            let name = format!("@{}", path.display());
            let module = Lua::new()?.scope(|cx| Module::new(cx, &source, name))?;
            compiled.push(module.to_bytes());
            stripped.push(module.strip().0.to_bytes());
            sources.push(source);
            paths.push(path);
        }
    }
    let only_load = |cx: &Scope, chunk: &[u8]| load(cx, chunk, "=chunk").map(drop);
    let load_and_link = |cx: &Scope, chunk: &[u8]| load(cx, chunk, "=chunk")?.link_all(cx);
    let mut best = [(); 5].map(|()| vec![f64::MAX; paths.len()]);
    for _ in 0..TURNS {
        time_lua(&command, &paths, &mut best[0])?;
        time(&sources, &mut best[1], only_load)?;
        time(&compiled, &mut best[2], only_load)?;
        time(&compiled, &mut best[3], load_and_link)?;
        time(&stripped, &mut best[4], load_and_link)?;
    }
    let best = best.map(|times| times.iter().sum::<f64>());
    let kilobytes = |chunks: &[Vec<u8>]| chunks.iter().map(Vec::len).sum::<usize>() / 1000;
    let (source, bytecode) = (kilobytes(&sources), kilobytes(&compiled));
    println!(
        "{} files: {source} kB of source, {bytecode} kB of bytecode",
        paths.len()
    );
    let labels = [
        "Lua 5.4 compiles",
        "compile at -O2, verify",
        "load, verify",
        "load, verify, link all",
        "the same, stripped",
    ];
    for (label, seconds) in labels.iter().zip(best) {
        println!(
            "{label:<24} {:7.2} ms {:6.2} of Lua's time",
            seconds * 1e3,
            seconds / best[0]
        );
    }
    Ok(())
}
