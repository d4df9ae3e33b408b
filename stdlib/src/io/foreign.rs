//! Files that C code can use too. Such a file has no buffers of ours, so either side may go next.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::Child;

use perilune_vm::library::*;
use perilune_vm::{Flow, Function, Result, Scope, Userdata, Value};

use super::device::Device;
use super::stream::{Access, Buffering, Stream};
use super::{file, standard};

/// The registry's name for the function of [`observe_buffered_files`].
const OBSERVER: &str = "_IO_observer";

/// A `luaL_Stream`.
pub trait ForeignFile: Write + Seek + Send {
    /// Where C code finds it.
    fn address(&self) -> usize;
    fn is_open(&self) -> bool;
    /// Appends `limit` bytes to `block`, or those up to and with `last`, or all that are left.
    fn fetch(&mut self, block: &mut Vec<u8>, limit: usize, last: Option<u8>) -> io::Result<()>;
    /// Makes `byte` the next to be read, and says whether there was room. C promises that only for one.
    fn unread(&mut self, byte: u8) -> bool;
    fn set_buffering(&mut self, buffering: Buffering) -> io::Result<()>;
    /// Marks it as closed, and gives the function that a call with the file then closes it by.
    fn take_closer<'s>(&mut self, cx: &Scope<'s>) -> Value<'s>;
}

/// What a file stood for until C code asked for it.
pub enum Handover {
    Closed,
    Input,
    Output,
    Errors,
    File {
        file: File,
        access: Access,
        is_text: bool,
    },
    Process {
        child: Child,
        is_text: bool,
    },
}

/// The file as a `luaL_Stream`, which `convert` makes of it the first time. `None` if it is no
/// file, is in use, or writes to the host.
pub fn share_file(
    file: Userdata<'_>,
    convert: impl FnOnce(Handover) -> Box<dyn ForeignFile>,
) -> Option<usize> {
    file::try_with(file, |stream| {
        if !matches!(stream.device(), Device::Foreign(_) | Device::Host(_)) {
            stream.replace_device(|device, access, is_text| {
                Device::Foreign(convert(match device {
                    Device::File(file) => Handover::File {
                        file,
                        access,
                        is_text,
                    },
                    Device::Process(child) => Handover::Process { child, is_text },
                    Device::Input | Device::SharedInput => Handover::Input,
                    Device::Output | Device::SharedOutput => Handover::Output,
                    Device::Errors => Handover::Errors,
                    _ => Handover::Closed,
                }))
            });
        }
        stream.foreign().map(|foreign| foreign.address())
    })?
}

/// What makes a userdata of C's a file for this library.
pub fn file_data(foreign: Box<dyn ForeignFile>) -> impl Send + 'static {
    file::File::new(Stream::new(Device::Foreign(foreign), Access::Both))
}

/// Standard output, which the caller is to share, and standard input and errors.
pub fn standard_files<'s>(cx: &Scope<'s>) -> Result<[Userdata<'s>; 3]> {
    Ok([
        standard::output(cx)?,
        standard::input(cx)?,
        standard::errors(cx)?,
    ])
}

/// Has `work` make standard files of its own, which `print` and `loadfile` will not use.
pub fn with_other_standard_files<'s, T>(
    cx: &Scope<'s>,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let registry = cx.registry();
    let mut kept = [Value::Nil; 3];
    for (key, file) in standard::KEYS.into_iter().zip(&mut kept) {
        *file = registry.get(cx, key)?;
        // Storing over a value needs no memory, so putting it back cannot fail.
        registry.set_field(cx, key, false)?;
    }
    let outcome = work();
    for (key, file) in standard::KEYS.into_iter().zip(kept) {
        registry.set_field(cx, key, file)?;
    }
    outcome
}

/// Shows `observer` each file, as a script opens it, whose buffers C could not do without: output that
/// `exit` is to flush, and input that no seek can put back.
pub fn observe_buffered_files<'s>(cx: &Scope<'s>, observer: Function<'s>) -> Result<()> {
    cx.registry().set_field(cx, OBSERVER, observer)
}

pub(super) fn show_to_observer<'s>(cx: &Scope<'s>, file: Userdata<'s>) -> Result<()> {
    let observer = cx.registry().get(cx, OBSERVER)?;
    let is_wanted = |stream: &mut Stream| stream.is_writable() || stream.device().is_sequential();
    if !matches!(observer, Value::Nil) && file::with(cx, file, is_wanted)? {
        cx.call_one(observer, file)?;
    }
    Ok(())
}

/// Closes the file and returns what its closer does, if it is open and C's.
pub(super) fn close<'s>(cx: &Scope<'s>, file: Userdata<'s>) -> Result<Option<Flow>> {
    let closer = file::with(cx, file, |stream| {
        let foreign = stream.foreign().filter(|foreign| foreign.is_open())?;
        Some(foreign.take_closer(cx))
    })?;
    closer
        .map(|closer| cx.finish(&cx.call(closer, file)?[..]))
        .transpose()
}
