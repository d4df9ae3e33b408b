//! The three standard streams of a VM. Each is made on first use and kept in the registry, since
//! `print` and `loadfile` need them even where `io` is not open.

use std::io::{IsTerminal, Write};

use perilune_vm::{Result, Scope, Userdata};

use super::device::Device;
use super::file;
use super::stream::{Access, Buffering, Stream};

const OUTPUT: &str = "_IO_stdout";

fn get<'s>(cx: &Scope<'s>, key: &str, create: fn() -> Stream) -> Result<Userdata<'s>> {
    if let Some(file) = file::from_value(cx.registry().get(cx, key)?) {
        return Ok(file);
    }
    let file = file::wrap(cx, create())?;
    cx.registry().set_field(cx, key, file)?;
    Ok(file)
}

pub(crate) fn input<'s>(cx: &Scope<'s>) -> Result<Userdata<'s>> {
    get(cx, "_IO_stdin", || {
        Stream::new(Device::StandardInput { waiting: 0 }, Access::Read)
    })
}

pub(crate) fn output<'s>(cx: &Scope<'s>) -> Result<Userdata<'s>> {
    get(cx, OUTPUT, || {
        let buffering = if std::io::stdout().is_terminal() {
            Buffering::Line
        } else {
            Buffering::Full
        };
        Stream::new(Device::StandardOutput, Access::Write).with_buffering(buffering)
    })
}

/// [`output`] for C code to take over. Asking Rust about its standard output would leak its buffer.
pub(super) fn output_to_share<'s>(cx: &Scope<'s>) -> Result<Userdata<'s>> {
    get(cx, OUTPUT, || {
        Stream::new(Device::StandardOutput, Access::Write)
    })
}

pub(super) fn errors<'s>(cx: &Scope<'s>) -> Result<Userdata<'s>> {
    get(cx, "_IO_stderr", || {
        Stream::new(Device::StandardErrors, Access::Write).with_buffering(Buffering::None)
    })
}

/// Flushes standard output before something else shows. Only a closed pipe is an error.
pub(crate) fn flush(cx: &Scope<'_>) -> Result<()> {
    cx.nested(|cx| file::operate(cx, output(cx)?, |stream| Ok(stream.flush()?)).map(drop))
}

/// Writes out what `print` and `io.stdout` have buffered, ignoring failure.
pub fn flush_output(cx: &Scope<'_>) {
    let _ = flush(cx);
}

/// Sends `print` and `io.stdout` to `writer`, in blocks: see [`flush_output`].
pub fn set_output(cx: &Scope<'_>, writer: Box<dyn Write + Send>) -> Result<()> {
    file::with(cx, output(cx)?, |stream| {
        *stream = Stream::new(Device::Host(writer), Access::Write)
    })
}
