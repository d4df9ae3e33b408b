//! From the command line to an exit status.

mod arguments;
mod chunk;
mod environment;
mod excerpt;
mod failure;
mod images;
mod imports;
mod interpreter;
mod mods;
mod prompt;
mod signals;
mod tools;

use std::{cell::Cell, ffi::OsString};

use perilune::{Builder, Lua, Value};
use perilune_stdlib::{foreign::CLOSE_ON_EXIT, process};

use arguments::{Arguments, Mode};
use chunk::Chunk;
use failure::{Failure, Outcome};
use interpreter::Interpreter;

const VERSION: &str = concat!("Perilune ", env!("CARGO_PKG_VERSION"), " (Lua 5.4)\n");
const HELP: &str = include_str!("help.txt");

pub fn main(words: Vec<OsString>) -> i32 {
    let outcome = match Arguments::parse(&words) {
        Ok(arguments) => match arguments.mode {
            Mode::Help => write_text(HELP),
            Mode::Tool(tool, position) => tools::run(tool, &words, position),
            Mode::Run => run(&arguments),
        },
        Err(problem) => Err(Failure::message(format!("{problem}\n{}", HELP.trim_end()))),
    };
    outcome.map_or_else(Failure::report, |()| 0)
}

fn new_vm(arguments: &Arguments) -> Outcome<Lua> {
    let builder = Lua::builder()
        .opt_level(arguments.opt_level)
        .checked(arguments.checked)
        .plain(arguments.plain)
        .deterministic(arguments.deterministic)
        .dispatch(arguments.dispatch)
        .native_code(arguments.native_code)
        .gc_stress(arguments.gc_stress)
        .ignore_environment(arguments.ignore_environment);
    match arguments.layouts {
        Some(path) => Chunk::read(Some(path))?.prescribe(builder, Builder::build),
        None => Ok(builder.build()?),
    }
}

fn run(arguments: &Arguments) -> Outcome {
    let (image, mut lua) = (images::output(arguments)?, prepare(arguments)?);
    signals::install(lua.interrupter(), true)?;
    let (mut outcome, _) = interpret(&mut lua, arguments);
    if let (Some(image), Ok(()) | Err(Failure::Exit(0))) = (image, &outcome) {
        outcome = images::save(&mut lua, &image).and(outcome);
    }
    finish(lua, outcome)
}

/// A VM with the sandbox and the limits that were asked for.
fn prepare(arguments: &Arguments) -> Outcome<Lua> {
    let mut lua = new_vm(arguments)?;
    lua.scope(process::adopt)?;
    if arguments.image.is_none() {
        imports::extend_path(&mut lua, &arguments.import_from)?;
    }
    if arguments.sandbox {
        lua.scope(|cx| environment::enter_sandbox(cx, arguments.script_path()))?;
    } else {
        // A module for Windows names the DLL that it takes the API from, which the command is not.
        #[cfg(all(feature = "capi", unix))]
        perilune::enable_binary_modules(&mut lua)?;
    }
    if arguments.perf_map {
        lua.write_perf_map()
            .map_err(|error| Failure::io("write", b"the map for perf", &error))?;
    }
    lua.set_memory_limit(arguments.max_memory);
    if let Some(path) = arguments.image {
        images::load(&mut lua, path)?;
        imports::extend_path(&mut lua, &arguments.import_from)?;
    }
    lua.set_step_limit(arguments.max_steps);
    Ok(lua)
}

/// Also says whether a script that was named got to start.
fn interpret(lua: &mut Lua, arguments: &Arguments) -> (Outcome, bool) {
    let has_started = &Cell::new(false);
    let outcome = lua.scope(|cx| {
        Interpreter {
            cx,
            arguments,
            has_started,
        }
        .run()
    });
    lua.flush_output();
    (outcome, has_started.get())
}

/// Shows the error, if there is one, and closes the VM.
fn finish(mut lua: Lua, outcome: Outcome) -> Outcome {
    if matches!(outcome, Err(Failure::Exit(_))) && !closes_on_exit(&mut lua) {
        std::mem::forget(lua);
        return outcome;
    }
    // The error comes before whatever finalizers print.
    let outcome = outcome.map_err(|failure| Failure::Exit(failure.report()));
    lua.scope(process::allow_exit);
    match lua.close().map_err(Failure::from) {
        Err(exit @ Failure::Exit(_)) => Err(exit),
        closed => outcome.and(closed),
    }
}

/// Whether `os.exit` was asked to close the VM.
fn closes_on_exit(lua: &mut Lua) -> bool {
    lua.scope(|cx| {
        let flag = cx.registry().get(cx, CLOSE_ON_EXIT);
        flag.is_ok_and(Value::is_truthy)
    })
}

/// Writes the command's own text at once, so that it keeps its place among a script's output.
fn write_text(text: impl AsRef<[u8]>) -> Outcome {
    process::write_output(text.as_ref(), true).map_err(unwritable)
}

/// Writes what a tool has made, which is the same on every system.
fn write_output(bytes: impl AsRef<[u8]>) -> Outcome {
    process::write_output(bytes.as_ref(), false).map_err(unwritable)
}

fn unwritable(error: std::io::Error) -> Failure {
    Failure::io("write", b"stdout", &error)
}
