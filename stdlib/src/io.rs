//! The `io` library, manual §6.8: its functions and the methods of files.

pub(crate) mod device;
pub(crate) mod file;
pub(crate) mod foreign;
mod host;
pub(crate) mod read;
pub(crate) mod standard;
pub(crate) mod stream;
pub(crate) mod text;
pub(crate) mod write;

use std::io::SeekFrom;
use std::process::Stdio;

use perilune_bytecode::number::{narrow_int, widen_int};
use perilune_vm::library::*;
use perilune_vm::{Flow, Int, Native, Result, Scope, Str, Table, Userdata, Value, native};

use self::device::Device;
use self::file::Mode;
use self::stream::{Access, Buffering, Stream};
use self::text::Translation;
use crate::os::{report, report_exit, report_failure};
use crate::support::{choice, coerce_to_str, joined_error, registry_table, text_or};
use crate::{process, system};

pub(crate) static FUNCTIONS: &[Native] = &[
    native!("io.close", close),
    native!("io.flush", |cx, ()| flush(cx, OUTPUT.open_file(cx)?)),
    native!("io.input", |cx, ()| INPUT.select(cx)),
    native!("io.lines", lines),
    native!("io.open", open_file),
    native!("io.output", |cx, ()| OUTPUT.select(cx)),
    native!("io.popen", open_process),
    native!("io.read", |cx, ()| read::by_arguments(
        cx,
        INPUT.open_file(cx)?,
        1
    )),
    native!("io.tmpfile", temporary_file),
    native!("io.type", file_type),
    native!("io.write", |cx, ()| write::arguments(
        cx,
        OUTPUT.open_file(cx)?,
        1
    )),
];

pub(crate) static METHODS: &[Native] = &[
    native!("file.close", |cx, ()| close_file(cx, file::check_open(cx)?)),
    native!("file.flush", |cx, ()| flush(cx, file::check_open(cx)?)),
    native!("file.lines", |cx, ()| read::iterator(
        cx,
        file::check_open(cx)?,
        false
    )),
    native!("file.read", |cx, ()| read::by_arguments(
        cx,
        file::check_open(cx)?,
        2
    )),
    native!("file.seek", seek),
    native!("file.setvbuf", set_buffering),
    native!("file.write", |cx, ()| write::arguments(
        cx,
        file::check_open(cx)?,
        2
    )),
];

pub(crate) static METAMETHODS: &[Native] = &[
    native!("file.__close", release),
    native!("file.__gc", release),
    native!("file.__tostring", to_string),
];

pub(crate) fn open<'s>(cx: &Scope<'s>) -> Result<Table<'s>> {
    cx.add_type_rule::<file::File>();
    let metatable = registry_table(cx, file::TYPE_NAME)?;
    metatable.set_field(cx, "__name", file::TYPE_NAME)?;
    metatable.set_field(cx, "__index", cx.library(METHODS)?)?;
    cx.add_functions(metatable, METAMETHODS)?;
    let library = cx.library(FUNCTIONS)?;
    let (input, output) = (standard::input(cx)?, standard::output(cx)?);
    for (name, file) in [
        ("stdin", input),
        ("stdout", output),
        ("stderr", standard::errors(cx)?),
    ] {
        cx.set_metatable(file.into(), Some(metatable))?;
        library.set_field(cx, name, file)?;
    }
    cx.registry().set_field(cx, INPUT.key, input)?;
    cx.registry().set_field(cx, OUTPUT.key, output)?;
    Ok(library)
}

/// The default input or output file.
struct DefaultFile {
    /// Its place in the registry.
    key: &'static str,
    role: &'static str,
    mode: Mode,
}

const INPUT: DefaultFile = DefaultFile {
    key: "_IO_input",
    role: "input",
    mode: Mode::READ,
};
const OUTPUT: DefaultFile = DefaultFile {
    key: "_IO_output",
    role: "output",
    mode: Mode::WRITE,
};

impl DefaultFile {
    fn get<'s>(&self, cx: &Scope<'s>) -> Result<Value<'s>> {
        cx.registry().get(cx, self.key)
    }

    fn open_file<'s>(&self, cx: &Scope<'s>) -> Result<Userdata<'s>> {
        match self.get(cx)? {
            Value::Userdata(file) if file::is_open(file) => Ok(file),
            _ => Err(cx.error(format!("default {} file is closed", self.role))),
        }
    }

    /// `io.input` and `io.output`.
    fn select<'s>(&self, cx: &Scope<'s>) -> Result<Value<'s>> {
        if !cx.arg(1).is_nil() {
            let file = match coerce_to_str(cx, cx.arg(1))? {
                Some(path) => open_or_raise(cx, &path, self.mode)?,
                None => file::check_open(cx)?,
            };
            cx.registry().set_field(cx, self.key, file)?;
        }
        self.get(cx)
    }
}

fn open_or_raise<'s>(cx: &Scope<'s>, path: &[u8], mode: Mode) -> Result<Userdata<'s>> {
    let stream = file::open(cx, path, mode)?.map_err(|error| {
        joined_error(
            cx,
            &[
                b"cannot open file '",
                path,
                b"' (",
                system::error_text(&error).as_bytes(),
                b")",
            ],
        )
    })?;
    file::new(cx, stream)
}

fn report_opened(
    cx: &Scope<'_>,
    opened: std::io::Result<Stream>,
    name: Option<&[u8]>,
) -> Result<Flow> {
    match opened {
        Ok(stream) => cx.finish(file::new(cx, stream)?),
        Err(error) => report_failure(cx, &error, name),
    }
}

fn open_file<'s>(cx: &Scope<'s>, (path, mode): (Str<'s>, Option<Str<'s>>)) -> Result<Flow> {
    let mode = Mode::parse(text_or(mode, "r")).ok_or_else(|| cx.arg_error(2, "invalid mode"))?;
    report_opened(cx, file::open(cx, &path, mode)?, Some(&path))
}

fn open_process<'s>(cx: &Scope<'s>, (command, mode): (Str<'s>, Option<Str<'s>>)) -> Result<Flow> {
    crate::os::refuse_if_deterministic(cx)?;
    let (direction, is_text) = match text_or(mode, "r") {
        [direction @ .., form @ (b'b' | b't')] if cfg!(windows) => (direction, *form == b't'),
        direction => (direction, true),
    };
    let (access, input, output) = match direction {
        b"r" => (Access::Read, Stdio::inherit(), Stdio::piped()),
        b"w" => (Access::Write, Stdio::piped(), Stdio::inherit()),
        _ => return Err(cx.arg_error(2, "invalid mode")),
    };
    standard::flush(cx)?;
    file::flush_all(cx)?;
    let child = process::start(cx, &command, input, output)?;
    let stream = child.map(|child| Stream::new(Device::Process(child), access));
    let stream = stream.map(|stream| stream.with_translation(Translation::new(is_text)));
    report_opened(cx, stream, Some(&command))
}

fn temporary_file(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let opened = system::temporary_file().map(|file| Stream::new(Device::File(file), Access::Both));
    report_opened(cx, opened, None)
}

fn lines<'s>(cx: &Scope<'s>, path: Option<Str<'s>>) -> Result<Flow> {
    match path {
        Some(path) => {
            let file = open_or_raise(cx, &path, Mode::READ)?;
            // The fourth value makes a `for` loop close the file however it ends.
            cx.finish((
                read::iterator(cx, file, true)?,
                Value::Nil,
                Value::Nil,
                file,
            ))
        }
        None => cx.finish(read::iterator(
            cx,
            file::require_open(cx, INPUT.get(cx)?)?,
            false,
        )?),
    }
}

fn close(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let file = if cx.arg_count() == 0 {
        OUTPUT.get(cx)?
    } else {
        cx.arg(1)
    };
    close_file(cx, file::require_open(cx, file)?)
}

fn close_file<'s>(cx: &Scope<'s>, file: Userdata<'s>) -> Result<Flow> {
    if let Some(results) = foreign::close(cx, file)? {
        return Ok(results);
    }
    if file::with(cx, file, |stream| stream.device().is_standard())? {
        return cx.finish((Value::Nil, "cannot close standard file"));
    }
    match file::operate(cx, file, |stream| stream.close(Some(cx)))? {
        Ok(Some(status)) => report_exit(cx, Ok(status)),
        outcome => report(cx, outcome.map(drop), None),
    }
}

/// `__gc` and `__close`, which have nobody to tell of a failure.
fn release(cx: &Scope<'_>, (): ()) -> Result<()> {
    let file = file::check(cx, cx.arg(1))?;
    if foreign::close(cx, file)?.is_some() {
        cx.truncate_pushed(0);
        return Ok(());
    }
    file::with(cx, file, |stream| {
        if !stream.device().is_standard() {
            let _ = stream.close(None);
        }
    })
}

fn flush<'s>(cx: &Scope<'s>, file: Userdata<'s>) -> Result<Flow> {
    let outcome = file::operate(cx, file, |stream| {
        stream.unread_ahead();
        stream.flush(Some(cx))
    })?;
    report(cx, outcome, None)
}

fn seek(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    type Origin = fn(i64) -> SeekFrom;
    // The system rejects what a negative offset wraps to.
    let start: Origin = |offset| SeekFrom::Start(offset.cast_unsigned());
    let origins = [
        ("set", start),
        ("cur", SeekFrom::Current),
        ("end", SeekFrom::End),
    ];
    let file = file::check_open(cx)?;
    let origin = choice(cx, 2, Some(SeekFrom::Current as Origin), &origins)?;
    let offset = cx.check::<Option<Int>>(3)?.map_or(0, widen_int);
    match file::operate(cx, file, |stream| stream.seek(cx, origin(offset)))? {
        Ok(position) => match narrow_int(position.cast_signed()) {
            Some(position) => cx.finish(position),
            None => Err(cx.error("file position does not fit in an integer")),
        },
        Err(error) => report_failure(cx, &error, None),
    }
}

fn set_buffering(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let file = file::check_open(cx)?;
    let choices = [
        ("no", Buffering::None),
        ("line", Buffering::Line),
        ("full", Buffering::Full),
    ];
    let buffering = choice(cx, 2, None, &choices)?;
    let _size_hint: Option<Int> = cx.check(3)?;
    report(
        cx,
        file::operate(cx, file, |stream| stream.set_buffering(cx, buffering))?,
        None,
    )
}

fn file_type<'s>(_: &Scope<'s>, value: Value<'s>) -> Result<Option<&'static str>> {
    Ok(file::from_value(value).map(|file| {
        if file::is_open(file) {
            "file"
        } else {
            "closed file"
        }
    }))
}

fn to_string(cx: &Scope<'_>, (): ()) -> Result<String> {
    let file = file::check(cx, cx.arg(1))?;
    Ok(
        match cx.shown_address(cx.arg(1))?.filter(|_| file::is_open(file)) {
            Some(address) => format!("file ({address:#x})"),
            None => "file (closed)".to_owned(),
        },
    )
}
