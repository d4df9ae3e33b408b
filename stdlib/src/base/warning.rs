//! `warn`, and the default handler, which writes to standard error once it has seen `@on`.

use perilune_vm::library::*;
use perilune_vm::{Result, Scope, Str};

use crate::io::{file, standard};
use crate::process;
use crate::support::charge_bytes;

const ON: &[u8] = b"@on";
const OFF: &[u8] = b"@off";

pub fn install(cx: &Scope<'_>) -> Result<()> {
    let output = file::share(cx, standard::output(cx)?)?;
    let mut enabled = false;
    cx.set_warning_handler(Box::new(move |message| match message {
        ON | OFF => enabled = message == ON,
        _ if enabled => {
            // A warning has nobody to tell of a failed write.
            if let Ok(mut output) = output.try_lock() {
                let _ = output.flush(None);
            }
            process::write_errors(&[b"Lua warning: ", message, b"\n"]);
        }
        _ => {}
    }));
    Ok(())
}

pub(crate) fn warn<'s>(cx: &Scope<'s>, first: Str<'s>) -> Result<()> {
    let is_control = cx.arg_count() == 1 && first.starts_with(b"@");
    if is_control && ![ON, OFF].contains(&first.as_bytes()) {
        return Ok(());
    }
    let mut message = cx.buffer();
    for position in 1..=cx.arg_count() {
        let piece: Str = cx.check(position)?;
        charge_bytes(cx, piece.len())?;
        message.extend(&piece)?;
    }
    cx.warn(&message);
    Ok(())
}
