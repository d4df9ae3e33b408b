//! `debug.getinfo`.

use perilune_bytecode::chunk_id;
use perilune_vm::library::*;
use perilune_vm::{FrameInfo, Function, Int, Result, Scope, Table, Value};

use super::thread_arg;
use crate::support::{charge_bytes, text_or};

pub(super) fn get<'s>(cx: &Scope<'s>, (): ()) -> Result<Option<Table<'s>>> {
    let (thread, first) = thread_arg(cx);
    let options = text_or(cx.check(first + 1)?, "flnSrtu");
    if options.starts_with(b">") {
        return Err(cx.arg_error(first + 1, "invalid option '>'"));
    }
    let frame = match cx.arg(first) {
        Value::Function(function) => Some(FrameInfo {
            function,
            current_line: None,
            name: None,
            is_tail_call: false,
            transfer: (0, 0),
        }),
        _ => usize::try_from(cx.check::<Int>(first)?)
            .ok()
            .and_then(|level| thread.frame(cx, level)),
    };
    let Some(frame) = frame else { return Ok(None) };
    let info = cx.table()?;
    for &option in options {
        cx.charge(1)?;
        match option {
            b'S' => describe_source(cx, frame.function, info)?,
            b'l' => info.set_field(cx, "currentline", line_or_none(frame.current_line))?,
            b'u' => describe_parameters(cx, frame.function, info)?,
            b'n' => {
                let name = frame.name.as_ref();
                info.set_field(cx, "name", name.map(|(_, name)| name.as_slice()))?;
                info.set_field(cx, "namewhat", name.map_or("", |&(kind, _)| kind))?;
            }
            b'r' => {
                info.set_field(cx, "ftransfer", frame.transfer.0)?;
                info.set_field(cx, "ntransfer", frame.transfer.1)?;
            }
            b't' => info.set_field(cx, "istailcall", frame.is_tail_call)?,
            b'L' => info.set_field(cx, "activelines", active_lines(cx, frame.function)?)?,
            b'f' => info.set_field(cx, "func", frame.function)?,
            _ => return Err(cx.arg_error(first + 1, "invalid option")),
        }
    }
    Ok(Some(info))
}

fn line_or_none(line: Option<u32>) -> Int {
    line.map_or(-1, |line| line as Int)
}

fn describe_source<'s>(cx: &Scope<'s>, function: Function<'s>, info: Table<'s>) -> Result<()> {
    let code = function.code();
    let (source, lines, what): (&[u8], _, _) = match &code {
        Some((module, index)) => {
            let function = &module.functions[*index as usize];
            let what = if function.first_line == 0 {
                "main"
            } else {
                "Lua"
            };
            (
                module.source.as_deref().unwrap_or(b"=?"),
                Some((function.first_line, function.last_line)),
                what,
            )
        }
        None => (b"=[C]", None, "C"),
    };
    charge_bytes(cx, source.len())?;
    let (first_line, last_line) = lines.unzip();
    info.set_field(cx, "source", source)?;
    info.set_field(cx, "short_src", chunk_id(source))?;
    info.set_field(cx, "linedefined", line_or_none(first_line))?;
    info.set_field(cx, "lastlinedefined", line_or_none(last_line))?;
    info.set_field(cx, "what", what)
}

fn describe_parameters<'s>(cx: &Scope<'s>, function: Function<'s>, info: Table<'s>) -> Result<()> {
    let (count, is_vararg) = function.code().map_or((0, true), |(module, index)| {
        let function = &module.functions[index as usize];
        (usize::from(function.params), function.is_vararg)
    });
    info.set_field(cx, "nups", function.upvalue_count())?;
    info.set_field(cx, "nparams", count)?;
    info.set_field(cx, "isvararg", is_vararg)
}

fn active_lines<'s>(cx: &Scope<'s>, function: Function<'s>) -> Result<Option<Table<'s>>> {
    let Some((module, index)) = function.code() else {
        return Ok(None);
    };
    let lines = &module.functions[index as usize].debug.lines;
    cx.charge(lines.len())?;
    let active = cx.table()?;
    lines
        .iter()
        .try_for_each(|&line| active.set(cx, line as Int, true))?;
    Ok(Some(active))
}
