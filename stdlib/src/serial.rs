//! `perilune.serial`: values as strings, and back. `spec/saving.md` defines the format.
//!
//! A save is flat. Where a table or array first appears it is only announced, and its contents
//! follow when its turn in a queue comes. So neither direction recurses, however deep the value.
//! The bookkeeping is in tables, which count towards the memory limit, and each value is handled in
//! a nested scope, so that the roots stay few.

mod decode;
mod encode;
mod format;
mod migrations;
mod namesakes;
mod queue;

use perilune_vm::library::*;
use perilune_vm::{Native, Result, Scope, Str, Table, Value, native};

pub(crate) static FUNCTIONS: &[Native] = &[
    native!("serial.decode", decode::decode),
    native!("serial.encode", encode::encode),
    native!("serial.version", version),
];

pub(crate) static LOADER: Native = native!("perilune.serial", open);

fn open<'s>(cx: &Scope<'s>, (): ()) -> Result<Table<'s>> {
    cx.library(FUNCTIONS)
}

fn version<'s>(cx: &Scope<'s>, save: Str<'s>) -> Result<Value<'s>> {
    Ok(format::Reader::open(cx, save.as_bytes())?
        .preface(cx)?
        .version)
}

/// Refuses a key of the options at `position` that is not `known`, since a slip would lose data.
fn check_options(cx: &Scope, position: usize, options: Table, known: &[&str]) -> Result<()> {
    options.pairs::<Value, Value>(cx).try_for_each(|pair| {
        let name = match pair?.0 {
            Value::Str(name) if known.iter().any(|known| known.as_bytes() == &*name) => {
                return Ok(());
            }
            Value::Str(name) => format!("'{}'", queue::shown(&name)),
            other => format!("of type {}", other.type_name()),
        };
        Err(cx.arg_error(
            position,
            format!("unknown option {name}; there is {}", known.join(", ")),
        ))
    })
}
