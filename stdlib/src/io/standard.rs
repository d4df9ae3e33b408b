//! The three standard streams of a VM. They are kept in the registry, since `print` and `loadfile`
//! need them even where `io` is not open.

use std::io::{self, IsTerminal, Write};

use perilune_vm::{Result, Scope, Userdata};

use super::device::Device;
use super::file;
use super::host::HostWriter;
use super::stream::{Access, Buffering, Stream};
use super::text::Translation;

/// Their names in the registry.
pub(super) const KEYS: [&str; 3] = ["_IO_stdin", "_IO_stdout", "_IO_stderr"];

fn get<'s>(cx: &Scope<'s>, key: &str, create: fn() -> Stream) -> Result<Userdata<'s>> {
    if let Some(file) = file::from_value(cx.registry().get(cx, key)?) {
        return Ok(file);
    }
    let file = file::wrap(cx, create())?;
    cx.registry().set_field(cx, key, file)?;
    Ok(file)
}

/// Makes output and input at once, so that no snapshot, checksum or image depends on whether they have been used.
pub(crate) fn open(cx: &Scope<'_>) -> Result<()> {
    output(cx)?;
    input(cx).map(drop)
}

pub(crate) fn input<'s>(cx: &Scope<'s>) -> Result<Userdata<'s>> {
    get(cx, KEYS[0], || {
        Stream::new(Device::SharedInput, Access::Read).with_translation(Translation::new(true))
    })
}

pub(crate) fn output<'s>(cx: &Scope<'s>) -> Result<Userdata<'s>> {
    get(cx, KEYS[1], || {
        // Its line breaks are those of the host's `println!`.
        let translation = Translation::standard(io::stdout, false);
        Stream::new(Device::SharedOutput, Access::Write).with_translation(translation)
    })
}

pub(super) fn errors<'s>(cx: &Scope<'s>) -> Result<Userdata<'s>> {
    get(cx, KEYS[2], || {
        Stream::new(Device::Errors, Access::Write)
            .with_buffering(Buffering::None)
            .with_translation(Translation::standard(io::stderr, true))
    })
}

/// Has standard input and output bypass Rust's buffers, and buffers them as C does.
pub(crate) fn take_from_host(cx: &Scope<'_>) -> Result<()> {
    let buffering = match io::stdout().is_terminal() {
        true => Buffering::Line,
        false => Buffering::Full,
    };
    let own_output = Stream::new(Device::Output, Access::Write)
        .with_buffering(buffering)
        .with_translation(Translation::standard(io::stdout, true));
    file::with(cx, output(cx)?, |stream| *stream = own_output)?;
    let own_input =
        Stream::new(Device::Input, Access::Read).with_translation(Translation::new(true));
    file::with(cx, input(cx)?, |stream| *stream = own_input)
}

/// Leaves the input that no script has used for the next process that reads it.
pub(crate) fn release_input(cx: &Scope<'_>) -> Result<()> {
    file::try_with(input(cx)?, |stream| {
        if let Device::Input = stream.device() {
            stream.unread_ahead();
        }
    });
    Ok(())
}

/// Flushes standard output before something else shows. What the system refuses is no error here.
pub(crate) fn flush(cx: &Scope<'_>) -> Result<()> {
    cx.nested(|cx| file::operate(cx, output(cx)?, |stream| stream.flush(Some(cx))).map(drop))
}

/// Flushes what `io.write` has left in a buffer, ignoring failure.
pub fn flush_output(cx: &Scope<'_>) {
    cx.nested(|cx| {
        if let Ok(output) = output(cx) {
            file::try_with(output, |stream| drop(stream.flush(None)));
        }
    });
}

/// Sends `print` and `io.stdout` to `writer`.
pub fn set_output(cx: &Scope<'_>, writer: Box<dyn Write + Send>) -> Result<()> {
    let replacement = Stream::new(Device::Host(HostWriter::new(writer)), Access::Write);
    file::with(cx, output(cx)?, |stream| *stream = replacement)
}
