//! The runs behind `perilune disasm --linked` and `--native`. Forms and machine code are chosen from
//! the values that code meets, so it has to run before there are any to show. These runs change
//! nothing outside their VM.

use std::{io, path::Path};

use perilune::{CompiledFunction, Lua, Profile, ProfileMode};
use perilune_vm::library::*;

use super::{Failure, Outcome, SourceOptions};
use crate::cli::{chunk::Chunk, environment};

const MAX_STEPS: u64 = 3_000_000;
/// What is hot has to be watched, compiled and tried.
const MAX_NATIVE_STEPS: u64 = 200_000_000;
const MAX_MEMORY: usize = 256 << 20;

/// Gives the profile, and a line that says why the run ended if that was early.
pub fn warm_up(options: &SourceOptions, path: &Path, chunk: &Chunk) -> Outcome<(Profile, String)> {
    let start = |lua: &mut Lua| lua.start_profile(ProfileMode::Full);
    run_sandboxed(options, path, chunk, MAX_STEPS, start, super::stop)
}

/// The same for the functions that have got machine code, with their listings.
pub fn heat_up(
    options: &SourceOptions,
    path: &Path,
    chunk: &Chunk,
) -> Outcome<(Vec<CompiledFunction>, String)> {
    let trial = NativeTrial {
        keeps_listings: true,
        ..NativeTrial::default()
    };
    let start = |lua: &mut Lua| lua.scope(|cx| cx.set_native_trial(trial));
    run_sandboxed(options, path, chunk, MAX_NATIVE_STEPS, start, |lua| {
        Ok(lua.compiled_functions())
    })
}

fn run_sandboxed<T>(
    options: &SourceOptions,
    path: &Path,
    chunk: &Chunk,
    steps: u64,
    start: impl FnOnce(&mut Lua),
    finish: impl FnOnce(&mut Lua) -> Outcome<T>,
) -> Outcome<(T, String)> {
    let mut lua = options.build(Lua::builder().ignore_environment(true))?;
    lua.set_output(io::sink())?;
    let function = lua.scope(|cx| {
        environment::enter_sandbox(cx, Some(path))?;
        environment::globals(cx)?.set_field(cx, "arg", cx.table()?)?;
        Ok::<_, Failure>(cx.keep(chunk.load(cx)?.into()))
    })?;
    lua.set_memory_limit(Some(MAX_MEMORY));
    lua.set_step_limit(Some(steps));
    start(&mut lua);
    let outcome = lua.scope(|cx| cx.protected_call(function.get(cx)?, (), false).map(drop));
    let note = outcome.err().map_or(String::new(), |error| {
        let message = String::from_utf8_lossy(error.message()).replace(char::is_control, " ");
        format!("-- the sandboxed run ended early: {message:.200}\n")
    });
    Ok((finish(&mut lua)?, note))
}
