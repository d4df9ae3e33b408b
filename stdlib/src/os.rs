//! The `os` library, manual §6.9, and the results by which scripts learn of system errors.

pub(crate) mod calendar;
mod date_format;
mod time;

use std::process::ExitStatus;
use std::{env, io};

use perilune_bytecode::{clock, number::widen_int};
use perilune_vm::library::*;
use perilune_vm::{
    Error, ErrorKind, Float, Flow, Int, Native, Result, Scope, Str, Table, Value, native,
};

use crate::io::{file, standard};
use crate::support::{catch, choice, join, text_or};
use crate::{process, system};

/// The registry field by which `os.exit` asks the host to drop the VM, and so run finalizers.
pub const CLOSE_ON_EXIT: &str = "_CLOSE_ON_EXIT";

/// How fast the clock of a deterministic VM goes.
const STEPS_PER_SECOND: f64 = 1e8;

pub(crate) static FUNCTIONS: &[Native] = &[
    native!("os.clock", clock),
    native!("os.date", time::date),
    native!("os.difftime", time::difference),
    native!("os.execute", execute),
    native!("os.exit", exit),
    native!("os.getenv", get_environment),
    native!("os.remove", remove),
    native!("os.rename", rename),
    native!("os.setlocale", set_locale),
    native!("os.time", time::time),
    native!("os.tmpname", temporary_name),
];

pub(crate) fn open<'s>(cx: &Scope<'s>) -> Result<Table<'s>> {
    cx.library(FUNCTIONS)
}

/// Returns nil, a message that starts with `name` if there is one, and the error number.
pub(crate) fn report_failure(
    cx: &Scope<'_>,
    error: &io::Error,
    name: Option<&[u8]>,
) -> Result<Flow> {
    let reason = system::error_text(error);
    let message = match name {
        Some(name) => join(cx, &[name, b": ", reason.as_bytes()])?,
        None => cx.str(reason)?,
    };
    cx.finish((Value::Nil, message, Int::from(system::error_number(error))))
}

/// Returns true, or as [`report_failure`].
pub(crate) fn report(cx: &Scope<'_>, outcome: io::Result<()>, name: Option<&[u8]>) -> Result<Flow> {
    outcome.map_or_else(
        |error| report_failure(cx, &error, name),
        |()| cx.finish(true),
    )
}

/// Returns how a command ended.
pub(crate) fn report_exit(cx: &Scope<'_>, outcome: io::Result<ExitStatus>) -> Result<Flow> {
    let status = match outcome {
        Ok(status) => status,
        Err(error) => return report_failure(cx, &error, None),
    };
    let (cause, number) = match system::fatal_signal(status) {
        Some(signal) => ("signal", signal),
        None => ("exit", status.code().unwrap_or(-1)),
    };
    cx.finish((status.success().then_some(true), cause, Int::from(number)))
}

/// For a function whose results belong to the machine.
pub(crate) fn refuse_if_deterministic(cx: &Scope<'_>) -> Result<()> {
    match cx.is_deterministic() {
        true => Err(cx.error("this function is not available in deterministic mode")),
        false => Ok(()),
    }
}

fn clock(cx: &Scope<'_>, (): ()) -> Result<Float> {
    if cx.is_deterministic() {
        cx.charge(8)?;
        return Ok((cx.steps_taken() as f64 / STEPS_PER_SECOND) as Float);
    }
    if !clock::exists() {
        return Err(cx.error(clock::MISSING));
    }
    // It is a call to the system.
    cx.charge(8)?;
    Ok(system::processor_time().as_secs_f64() as Float)
}

fn execute<'s>(cx: &Scope<'s>, command: Option<Str<'s>>) -> Result<Flow> {
    refuse_if_deterministic(cx)?;
    standard::flush(cx)?;
    let outcome = process::run(cx, text_or(command, "exit 0"))?;
    match command {
        Some(_) => report_exit(cx, outcome),
        None => cx.finish(outcome.is_ok_and(|status| status.success())),
    }
}

/// The process belongs to the host, so this raises an error that no script can catch.
fn exit(cx: &Scope<'_>, (): ()) -> Result<()> {
    let status = match cx.arg(1) {
        Value::Bool(success) => i32::from(!success),
        _ => cx.check::<Option<Int>>(1)?.map_or(0, widen_int) as i32,
    };
    let closes = cx.arg(2).is_truthy();
    if closes {
        close_main_variables(cx)?;
        cx.registry().set_field(cx, CLOSE_ON_EXIT, true)?;
    }
    standard::flush_output(cx);
    file::flush_all(cx)?;
    standard::release_input(cx)?;
    if !closes && process::may_exit(cx) {
        std::process::exit(status);
    }
    Err(Error::new(
        ErrorKind::Exit(status),
        format!("exit with status {status}"),
    ))
}

/// The error of one `__close` goes to the next, and no further.
fn close_main_variables(cx: &Scope<'_>) -> Result<()> {
    let mut problem = Value::Nil;
    while let Some(value) = cx.main_thread().take_closable(cx) {
        let closer = cx.metafield(value, "__close");
        if let Err(error) = cx.protected_call(closer, (value, problem), false) {
            problem = catch(cx, error)?;
        }
    }
    Ok(())
}

fn get_environment<'s>(cx: &Scope<'s>, name: Str<'s>) -> Result<Option<Vec<u8>>> {
    Ok(system::os_str(&name)
        .ok()
        .filter(|_| !cx.is_deterministic())
        .and_then(env::var_os)
        .map(|value| value.into_encoded_bytes()))
}

fn remove<'s>(cx: &Scope<'s>, name: Str<'s>) -> Result<Flow> {
    let outcome = system::os_str(&name).and_then(system::remove);
    report(cx, outcome, Some(&name))
}

fn rename<'s>(cx: &Scope<'s>, (old, new): (Str<'s>, Str<'s>)) -> Result<Flow> {
    report(
        cx,
        system::os_str(&old).and_then(|old| system::rename(old, system::os_str(&new)?)),
        None,
    )
}

/// A locale is state of the whole process, so scripts always have the C locale.
fn set_locale<'s>(cx: &Scope<'s>, locale: Option<Str<'s>>) -> Result<Option<&'static str>> {
    let categories = ["all", "collate", "ctype", "monetary", "numeric", "time"];
    choice(cx, 2, Some(()), &categories.map(|name| (name, ())))?;
    Ok(matches!(text_or(locale, ""), b"" | b"C" | b"POSIX").then_some("C"))
}

fn temporary_name(cx: &Scope<'_>, (): ()) -> Result<Vec<u8>> {
    refuse_if_deterministic(cx)?;
    let path = system::temporary_name().map_err(|error| {
        let reason = system::error_text(&error);
        cx.error(format!("unable to generate a unique filename ({reason})"))
    })?;
    Ok(path.into_os_string().into_encoded_bytes())
}
