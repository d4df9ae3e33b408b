//! Writing to files.

use std::io;

use perilune_vm::library::*;
use perilune_vm::{Error, Flow, Result, Scope, Str, Userdata, Value};

use super::device::Device;
use super::{file, standard};
use crate::os::report_failure;
use crate::support::charge_bytes;

/// What follows a part of a call's output.
#[derive(Clone, Copy)]
enum Then {
    More,
    Return,
    Flush,
}

fn put(cx: &Scope<'_>, file: Userdata<'_>, pieces: &[&[u8]], then: Then) -> Result<io::Result<()>> {
    charge_bytes(cx, pieces.iter().map(|piece| piece.len()).sum())?;
    file::operate(cx, file, |stream| {
        if matches!(stream.device(), Device::Errors) {
            standard::flush(cx)?;
        }
        pieces
            .iter()
            .try_for_each(|piece| stream.write(cx, piece))?;
        match then {
            Then::More => Ok(()),
            Then::Return => stream.end_call(Some(cx)),
            Then::Flush => stream.flush(Some(cx)),
        }
    })
}

/// Ends a call that fails part way. What it has written so far counts.
fn give_up(file: Userdata<'_>, error: Error) -> Error {
    file::try_with(file, |stream| drop(stream.end_call(None)));
    error
}

/// Writes the arguments as a line, and flushes it. As in Lua, no failure of the device is reported.
pub(crate) fn print(cx: &Scope<'_>, (): ()) -> Result<()> {
    let (output, count) = (standard::output(cx)?, cx.arg_count());
    if count == 0 {
        return put(cx, output, &[b"\n"], Then::Flush).map(drop);
    }
    let printed = (1..=count).try_for_each(|position| {
        let text = cx.to_str(cx.arg(position))?;
        let before: &[u8] = if position > 1 { b"\t" } else { b"" };
        match position == count {
            true => put(cx, output, &[before, &text, b"\n"], Then::Flush).map(drop),
            false => put(cx, output, &[before, &text], Then::More).map(drop),
        }
    });
    printed.map_err(|error| give_up(output, error))
}

/// Writes the arguments from position `first` on, and returns the file.
pub(super) fn arguments<'s>(cx: &Scope<'s>, file: Userdata<'s>, first: usize) -> Result<Flow> {
    match put_arguments(cx, file, first).map_err(|error| give_up(file, error))? {
        Ok(()) => cx.finish(file),
        Err(error) => report_failure(cx, &error, None),
    }
}

fn put_arguments(cx: &Scope<'_>, file: Userdata<'_>, first: usize) -> Result<io::Result<()>> {
    let last = cx.arg_count();
    cx.charge(last)?;
    let mut numeral = Vec::new();
    for position in first..=last {
        let text = match cx.arg(position) {
            Value::Int(_) | Value::Float(_) => {
                numeral.clear();
                cx.maths().write(cx.check(position)?, &mut numeral);
                // Unlike `tostring`, Lua 5.4 writes a whole float without its mark.
                numeral.strip_suffix(b".0").unwrap_or(&numeral)
            }
            _ => cx.check::<Str>(position)?.as_bytes(),
        };
        let then = if position == last {
            Then::Return
        } else {
            Then::More
        };
        if let Err(error) = put(cx, file, &[text], then)? {
            return Ok(Err(error));
        }
    }
    Ok(Ok(()))
}
