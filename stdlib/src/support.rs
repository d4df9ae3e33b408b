//! Argument, string and registry helpers that several libraries share.

use perilune_vm::library::*;
use perilune_vm::{Error, Float, Int, Result, Scope, Str, Table, Value};

/// How many bytes of work make one step of the budget.
const BYTES_PER_STEP: usize = 16;

#[inline]
pub(crate) fn charge_bytes(cx: &Scope<'_>, bytes: usize) -> Result<()> {
    cx.charge(bytes / BYTES_PER_STEP)
}

/// A count or position as a script integer.
pub(crate) fn to_int(count: usize) -> Int {
    Int::try_from(count).unwrap_or(Int::MAX)
}

/// The text of an optional string argument.
pub(crate) fn text_or<'s>(text: Option<Str<'s>>, default: &'static str) -> &'s [u8] {
    text.map_or(default.as_bytes(), Str::as_bytes)
}

/// A string or a number as a string, without asking any metamethod.
pub(crate) fn coerce_to_str<'s>(cx: &Scope<'s>, value: Value<'s>) -> Result<Option<Str<'s>>> {
    match value {
        Value::Str(text) => Ok(Some(text)),
        _ => match value.to_number() {
            Some(number) => {
                cx.charge(perilune_bytecode::number::writing_steps(number))?;
                let mut text = Vec::new();
                cx.maths().write(number, &mut text);
                cx.str(text).map(Some)
            }
            None => Ok(None),
        },
    }
}

/// The kilobytes in use. Finding that out visits the free cells that are at hand.
pub(crate) fn kilobytes_used(cx: &Scope<'_>) -> Result<Float> {
    cx.charge(128)?;
    Ok(cx.shown_memory() as Float / 1024.0)
}

/// Joins pieces whose size a script may control.
pub(crate) fn join<'s>(cx: &Scope<'s>, pieces: &[&[u8]]) -> Result<Str<'s>> {
    let mut text = cx.buffer();
    for piece in pieces {
        charge_bytes(cx, piece.len())?;
        text.prepare(cx, piece.len())?.extend_from_slice(piece);
    }
    text.finish(cx)
}

/// An error at the calling line, whose message is `pieces` joined.
pub(crate) fn joined_error(cx: &Scope<'_>, pieces: &[&[u8]]) -> Error {
    join(cx, pieces).map_or_else(|error| error, |message| cx.error(message.as_bytes()))
}

/// An argument error that says `problem 'text'`.
pub(crate) fn quoting_error(cx: &Scope<'_>, position: usize, problem: &str, text: &[u8]) -> Error {
    join(cx, &[problem.as_bytes(), b" '", text, b"'"]).map_or_else(
        |error| error,
        |message| cx.arg_error(position, message.as_bytes()),
    )
}

/// The meaning of the string argument at `position`, which must be one of `choices`.
pub(crate) fn choice<T: Copy>(
    cx: &Scope<'_>,
    position: usize,
    default: Option<T>,
    choices: &[(&str, T)],
) -> Result<T> {
    if let Some(default) = default.filter(|_| cx.arg(position).is_nil()) {
        return Ok(default);
    }
    let name: Str = cx.check(position)?;
    match choices
        .iter()
        .find(|(choice, _)| choice.as_bytes() == name.as_bytes())
    {
        Some(&(_, meaning)) => Ok(meaning),
        None => Err(quoting_error(cx, position, "invalid option", &name)),
    }
}

/// The argument at `position` as a metatable, where nil removes one.
pub(crate) fn metatable_arg<'s>(cx: &Scope<'s>, position: usize) -> Result<Option<Table<'s>>> {
    match cx.arg(position) {
        Value::Table(metatable) => Ok(Some(metatable)),
        Value::Nil if position <= cx.arg_count() => Ok(None),
        _ => Err(cx.type_error(position, "nil or table")),
    }
}

/// Returns the arguments from `first` on as results.
pub(crate) fn push_args(cx: &Scope<'_>, first: usize) -> Result<()> {
    (first..=cx.arg_count()).try_for_each(|position| cx.push(cx.arg(position)))
}

/// The value of an error that scripts may see. The others must reach the host.
pub(crate) fn catch<'s>(cx: &Scope<'s>, error: Error) -> Result<Value<'s>> {
    if error.is_catchable() {
        error.to_value(cx)
    } else {
        Err(error)
    }
}

/// The registry's table called `name`, made on first use.
pub(crate) fn registry_table<'s>(cx: &Scope<'s>, name: &str) -> Result<Table<'s>> {
    if let Value::Table(table) = cx.registry().get(cx, name)? {
        return Ok(table);
    }
    let table = cx.table()?;
    cx.registry().set_field(cx, name, table)?;
    Ok(table)
}

/// Like [`registry_table`], with weak keys.
pub(crate) fn weak_registry_table<'s>(cx: &Scope<'s>, name: &str) -> Result<Table<'s>> {
    let table = registry_table(cx, name)?;
    if !table.has_metatable() {
        let metatable = cx.table()?;
        metatable.set_field(cx, "__mode", "k")?;
        cx.set_metatable(table.into(), Some(metatable))?;
    }
    Ok(table)
}
