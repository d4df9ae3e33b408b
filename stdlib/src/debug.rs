//! The `debug` library, manual §6.10.

pub(crate) mod hook;
mod info;
pub(crate) mod variables;

use perilune_vm::library::*;
use perilune_vm::{Flow, Int, Native, Result, Scope, Table, Thread, Userdata, Value, native};

use crate::io::{file, read, standard};
use crate::load;
use crate::process;
use crate::support::{catch, coerce_to_str, join, metatable_arg};

/// All that a mod has of it.
pub(crate) static FOR_MODS: &[Native] = &[native!("debug.traceback", traceback)];

pub(crate) static FUNCTIONS: &[Native] = &[
    native!("debug.debug", debug),
    native!("debug.gethook", hook::get),
    native!("debug.getinfo", info::get),
    native!("debug.getlocal", variables::get_local),
    native!("debug.getmetatable", get_metatable),
    native!("debug.getregistry", get_registry),
    native!("debug.getupvalue", variables::get_upvalue),
    native!("debug.getuservalue", get_user_value),
    native!("debug.setcstacklimit", set_native_stack_limit),
    native!("debug.sethook", hook::set),
    native!("debug.setlocal", variables::set_local),
    native!("debug.setmetatable", set_metatable),
    native!("debug.setupvalue", variables::set_upvalue),
    native!("debug.setuservalue", set_user_value),
    native!("debug.traceback", traceback),
    native!("debug.upvalueid", variables::upvalue_id),
    native!("debug.upvaluejoin", variables::join_upvalues),
];

pub(crate) fn open<'s>(cx: &Scope<'s>) -> Result<Table<'s>> {
    // The manual promises these two entries, and only this library shows the registry.
    cx.registry().set(cx, Value::Int(1), cx.main_thread())?;
    cx.registry().set(cx, Value::Int(2), cx.globals())?;
    cx.library(FUNCTIONS)
}

/// The optional first argument of many functions, and the position of the argument after it.
fn thread_arg<'s>(cx: &Scope<'s>) -> (Thread<'s>, usize) {
    match cx.arg(1) {
        Value::Thread(thread) => (thread, 2),
        _ => (cx.current_thread(), 1),
    }
}

/// The index from 0 of an ordinal from 1.
fn index_of(ordinal: Int) -> Option<usize> {
    usize::try_from(ordinal).ok()?.checked_sub(1)
}

fn debug(cx: &Scope<'_>, (): ()) -> Result<()> {
    while cx.nested(run_command)? {}
    Ok(())
}

/// Prompts for a line and runs it. False once the user is done.
fn run_command(cx: &Scope<'_>) -> Result<bool> {
    let tell = |text: &[u8]| standard::flush(cx).map(|()| process::write_errors(&[text]));
    tell(b"lua_debug> ")?;
    let mut line = cx.buffer();
    let outcome = file::operate(cx, standard::input(cx)?, |input| {
        read::line(cx, input, false, &mut line)
    })?;
    if !matches!(outcome, Ok(true)) || line.trim_ascii_end() == b"cont" {
        return Ok(false);
    }
    let outcome = load::chunk(cx, &line, b"=(debug command)", b"t", cx.globals().into())
        .and_then(|command| cx.protected_call(command.into(), (), false));
    if let Err(error) = outcome {
        tell(&cx.to_str(catch(cx, error)?)?)?;
        tell(b"\n")?;
    }
    Ok(true)
}

fn get_metatable<'s>(cx: &Scope<'s>, value: Value<'s>) -> Result<Option<Table<'s>>> {
    Ok(cx.metatable(value))
}

fn set_metatable<'s>(cx: &Scope<'s>, (): ()) -> Result<Value<'s>> {
    cx.set_metatable(cx.arg(1), metatable_arg(cx, 2)?)?;
    Ok(cx.arg(1))
}

fn get_registry<'s>(cx: &Scope<'s>, (): ()) -> Result<Table<'s>> {
    Ok(cx.registry())
}

fn get_user_value(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let index = index_of(cx.check::<Option<Int>>(2)?.unwrap_or(1));
    if let Value::Userdata(userdata) = cx.arg(1)
        && let Some(value) = index.and_then(|index| userdata.user_value(cx, index))
    {
        return cx.finish((value, true));
    }
    cx.finish(Value::Nil)
}

fn set_user_value<'s>(
    cx: &Scope<'s>,
    (userdata, value, ordinal): (Userdata<'s>, Value<'s>, Option<Int>),
) -> Result<Option<Userdata<'s>>> {
    let index = index_of(ordinal.unwrap_or(1));
    Ok(index
        .is_some_and(|index| userdata.set_user_value(cx, index, value))
        .then_some(userdata))
}

/// Lua 5.4 keeps this function for old scripts: it changes nothing and always answers 200.
fn set_native_stack_limit(_: &Scope<'_>, _limit: Int) -> Result<Int> {
    Ok(200)
}

fn traceback<'s>(cx: &Scope<'s>, (): ()) -> Result<Value<'s>> {
    let (thread, first) = thread_arg(cx);
    let message = coerce_to_str(cx, cx.arg(first))?;
    if message.is_none() && !cx.arg(first).is_nil() {
        return Ok(cx.arg(first));
    }
    let level = match cx.check::<Option<Int>>(first + 1)? {
        Some(level) => usize::try_from(level).ok(),
        None => Some(usize::from(thread == cx.current_thread())),
    };
    let frames = level.map_or_else(
        || b"stack traceback:".to_vec(),
        |level| thread.traceback(cx, level),
    );
    Ok(Value::Str(match message {
        Some(message) => join(cx, &[&message, b"\n", &frames])?,
        None => cx.str(frames)?,
    }))
}
