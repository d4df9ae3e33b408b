//! The run behind `perilune disasm --linked`. The linker chooses forms from the values that it
//! meets, so code has to run before there are any to show. This run changes nothing outside its VM.

use std::{io, path::Path};

use perilune::{Lua, Profile, ProfileMode};

use super::{Failure, Outcome, SourceOptions};
use crate::cli::{chunk::Chunk, environment};

const MAX_STEPS: u64 = 3_000_000;
const MAX_MEMORY: usize = 256 << 20;

/// Gives the profile, and a line that says why the run ended if that was early.
pub fn warm_up(options: &SourceOptions, path: &Path, chunk: &Chunk) -> Outcome<(Profile, String)> {
    let mut lua = options.build(Lua::builder().ignore_environment(true))?;
    lua.set_output(io::sink())?;
    let function = lua.scope(|cx| {
        environment::enter_sandbox(cx, Some(path))?;
        environment::globals(cx)?.set_field(cx, "arg", cx.table()?)?;
        Ok::<_, Failure>(cx.keep(chunk.load(cx)?.into()))
    })?;
    lua.set_memory_limit(Some(MAX_MEMORY));
    lua.set_step_limit(Some(MAX_STEPS));
    lua.start_profile(ProfileMode::Full);
    let outcome = lua.scope(|cx| cx.protected_call(function.get(cx)?, (), false).map(drop));
    let note = outcome.err().map_or(String::new(), |error| {
        let message = String::from_utf8_lossy(error.message()).replace(char::is_control, " ");
        format!("-- the sandboxed run ended early: {message:.200}\n")
    });
    Ok((super::stop(&mut lua)?, note))
}
