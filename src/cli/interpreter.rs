//! Does what the command line asks for, in `lua`'s order.

use std::cell::Cell;
use std::io::{self, IsTerminal};
use std::path::Path;

use perilune::{Int, Scope, Value};
use perilune_stdlib::{load, process};
use perilune_vm::library::*;
use perilune_vm::{Flow, Native, native};

use super::{
    VERSION,
    arguments::{Arguments, Step, path_of},
    chunk::Chunk,
    environment,
    failure::{Failure, Outcome},
    prompt, signals, tools, write_text,
};

pub struct Interpreter<'a, 's> {
    pub cx: &'a Scope<'s>,
    pub arguments: &'a Arguments<'a>,
    /// Set once the script has loaded.
    pub has_started: &'a Cell<bool>,
}

impl<'s> Interpreter<'_, 's> {
    pub fn run(&self) -> Outcome {
        let Self {
            cx,
            arguments,
            has_started,
        } = *self;
        if arguments.show_version {
            write_text(VERSION)?;
        }
        cx.nested(|cx| set_arg_table(cx, arguments))?;
        if !arguments.ignore_environment {
            self.run_init()?;
        }
        for step in &arguments.steps {
            cx.nested(|cx| run_step(cx, step))?;
        }
        if let Some(mods) = arguments
            .script_path()
            .and_then(|path| super::mods::at(path, arguments.sandbox, &arguments.import_from))
        {
            has_started.set(true);
            super::mods::run(cx, mods)?;
        } else if arguments.script.is_some() {
            let script = match arguments.script_path() {
                Some(folder) if folder.is_dir() => tools::compile::bundle(folder, arguments)?,
                path => read_chunk(cx, path)?,
            }
            .load(cx)?;
            has_started.set(true);
            call(cx, script.into(), &self.script_arguments()?[..])?;
        }
        if arguments.interactive {
            prompt::run(cx)
        } else if arguments.script.is_some() || arguments.show_version || arguments.executes_code()
        {
            Ok(())
        } else if io::stdin().is_terminal() {
            write_text(VERSION)?;
            prompt::run(cx)
        } else {
            execute(cx, read_chunk(cx, None)?)
        }
    }

    fn run_init(&self) -> Outcome {
        let mut names = ["LUA_INIT_5_4", "LUA_INIT"].into_iter();
        let Some((name, value)) = names.find_map(|name| Some((name, std::env::var_os(name)?)))
        else {
            return Ok(());
        };
        let chunk = match value
            .as_encoded_bytes()
            .strip_prefix(b"@")
            .and_then(path_of)
        {
            Some(path) => read_chunk(self.cx, Some(path))?,
            None => Chunk::new(format!("={name}"), value.as_encoded_bytes()),
        };
        execute(self.cx, chunk)
    }

    /// Taken from `arg`, which earlier code may have changed.
    fn script_arguments(&self) -> Outcome<Vec<Value<'s>>> {
        let cx = self.cx;
        let table @ Value::Table(_) = cx.get(environment::globals(cx)?.into(), "arg")? else {
            return Err(Failure::message("'arg' is not a table"));
        };
        let count = cx.len(table)?;
        if !cx.has_room(usize::try_from(count.max(0)).unwrap_or(usize::MAX)) {
            return Err(Failure::message("too many arguments to script"));
        }
        let values = (1..=count).map(|index| cx.get_int(table, index));
        Ok(values.collect::<Result<_, _>>()?)
    }
}

/// The script's name is at 0 and the words before it at negative indices.
fn set_arg_table(cx: &Scope, arguments: &Arguments) -> Outcome {
    let table = cx.table()?;
    let first = -(arguments.script.unwrap_or(0) as Int);
    for (index, word) in (first..).zip(arguments.words) {
        // Where the command is, and how it runs scripts, must not show in a deterministic VM.
        let is_of_command = index < 0 || arguments.script.is_none();
        if !(arguments.deterministic && is_of_command) {
            table.set(cx, index, word.as_encoded_bytes())?;
        }
    }
    Ok(environment::globals(cx)?.set_field(cx, "arg", table)?)
}

fn run_step(cx: &Scope, step: &Step) -> Outcome {
    let globals = environment::globals(cx)?.into();
    match *step {
        Step::Execute(code) => execute(cx, Chunk::new("=(command line)", code))?,
        Step::Require { global, module } => {
            let results = call(cx, cx.get(globals, "require")?, &[cx.str(module)?.into()])?;
            cx.set(globals, global, results.first().copied())?;
        }
        Step::EnableWarnings => cx.warn(b"@on"),
    }
    Ok(())
}

/// Standard input is read from where earlier code has got to.
fn read_chunk(cx: &Scope, path: Option<&Path>) -> Outcome<Chunk> {
    match path {
        Some(path) => {
            load::show_to_observer(cx, path.as_os_str().as_encoded_bytes());
            Chunk::read(Some(path))
        }
        None => process::with_input(cx, Chunk::from_input)?,
    }
}

fn execute(cx: &Scope, chunk: Chunk) -> Outcome {
    cx.nested(|cx| {
        let function = chunk.load(cx)?;
        drop(chunk);
        call(cx, function.into(), &[]).map(drop)
    })
}

/// Calls its upvalue. `lua` has one C function below every chunk, and scripts count the levels down to
/// it to learn whether they were run or required. Profiles leave out a function with no name.
static CALLER: Native = native!("", call_upvalue);

fn call_upvalue(cx: &Scope, (): ()) -> perilune::Result<Flow> {
    let arguments: Vec<_> = (1..=cx.arg_count())
        .map(|position| cx.arg(position))
        .collect();
    cx.call_then(
        cx.upvalue(0),
        &arguments[..],
        &perilune_vm::builtins::RETURN_RESULTS,
    )
}

/// Calls into a script, which Ctrl-C may stop, and flushes what it printed.
pub fn call<'s>(
    cx: &Scope<'s>,
    function: Value<'s>,
    arguments: &[Value<'s>],
) -> Outcome<Vec<Value<'s>>> {
    let caller = cx.closure(&CALLER, &[function])?.into();
    let result = signals::interruptible(|| cx.protected_call(caller, arguments, true));
    let outcome = result.map_err(|error| Failure::thrown(cx, error));
    perilune_stdlib::flush_output(cx);
    outcome
}
