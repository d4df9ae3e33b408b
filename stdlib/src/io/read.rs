//! The formats of `read`, and the iterator of `lines`.

use std::io::{self, BufRead};

use perilune_bytecode::number;
use perilune_vm::library::*;
use perilune_vm::{Buffer, Flow, Function, Native, Number, Result, Scope, Userdata, Value, native};

use super::file::{self, Failure};
use super::standard;
use super::stream::{Need, Stream};
use crate::os::report_failure;
use crate::support::{charge_bytes, to_int};
use crate::system;

/// Lua's limit for the format `n`.
const MAX_NUMERAL_LENGTH: usize = 200;

#[derive(Clone, Copy)]
enum Format {
    Number,
    Line { keep_break: bool },
    All,
    Count(usize),
}

impl Format {
    /// `position` is the argument that an error blames.
    fn parse(cx: &Scope<'_>, value: Value<'_>, position: usize) -> Result<Self> {
        match value {
            Value::Int(_) | Value::Float(_) => match value.to_int() {
                Some(count) => Ok(Self::Count(usize::try_from(count).unwrap_or(usize::MAX))),
                None => Err(cx.arg_error(position, "number has no integer representation")),
            },
            Value::Str(text) => match text.strip_prefix(b"*").unwrap_or(&text).first() {
                Some(b'n') => Ok(Self::Number),
                Some(b'l') => Ok(Self::Line { keep_break: false }),
                Some(b'L') => Ok(Self::Line { keep_break: true }),
                Some(b'a') => Ok(Self::All),
                _ => Err(cx.arg_error(position, "invalid format")),
            },
            _ => Err(cx.arg_error(
                position,
                format!("string expected, got {}", value.type_name()),
            )),
        }
    }

    /// Pushes what was read, or nil; says which.
    fn read(self, cx: &Scope<'_>, file: Userdata<'_>) -> Result<bool, Failure> {
        let mut text = cx.buffer();
        let found = file::operate(cx, file, |stream| match self {
            Self::Number => Numeral {
                cx,
                stream,
                text: &mut text,
            }
            .scan(),
            Self::Line { keep_break } => line(cx, stream, keep_break, &mut text),
            Self::All => bytes(cx, stream, usize::MAX, &mut text).map(|()| true),
            Self::Count(0) => has_more(cx, stream),
            Self::Count(count) => bytes(cx, stream, count, &mut text).map(|()| !text.is_empty()),
        })??;
        let value = match self {
            _ if !found => Value::Nil,
            Self::Number => match number::parse(&text) {
                Some(Number::Int(int)) => Value::Int(int),
                Some(Number::Float(float)) => Value::Float(float),
                None => Value::Nil,
            },
            _ => text.finish(cx)?.into(),
        };
        cx.push(value)?;
        Ok(!value.is_nil())
    }
}

/// Some unread input, which is empty only at the end.
fn available<'a>(cx: &Scope<'_>, stream: &'a mut Stream, need: Need) -> Result<&'a [u8], Failure> {
    if stream.unread().is_empty() {
        if stream.device().may_wait_for_user() {
            standard::flush(cx)?;
        }
        stream.flush_own(Some(cx))?;
        while let Err(error) = stream.refill(need) {
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error.into());
            }
            // The signal may have asked the script to stop.
            cx.charge(1)?;
        }
        charge_bytes(cx, stream.unread().len())?;
    }
    Ok(stream.unread())
}

pub(crate) fn has_more(cx: &Scope<'_>, stream: &mut Stream) -> Result<bool, Failure> {
    Ok(!available(cx, stream, Need::Bytes(1))?.is_empty())
}

/// Appends up to `count` bytes to `text`.
pub(crate) fn bytes(
    cx: &Scope<'_>,
    stream: &mut Stream,
    mut count: usize,
    text: &mut Buffer<'_>,
) -> Result<(), Failure> {
    while count > 0 {
        let block = available(cx, stream, Need::Bytes(count))?;
        let taken = block.len().min(count);
        if taken == 0 {
            break;
        }
        text.prepare(cx, taken)?.extend_from_slice(&block[..taken]);
        stream.consume(taken);
        count -= taken;
    }
    Ok(())
}

/// Reads a line into the empty `text`. False at the end of input.
pub(crate) fn line(
    cx: &Scope<'_>,
    stream: &mut Stream,
    keep_break: bool,
    text: &mut Buffer<'_>,
) -> Result<bool, Failure> {
    loop {
        let block = available(cx, stream, Need::Line)?;
        if let Some(end) = memchr::memchr(b'\n', block) {
            let line = &block[..end + usize::from(keep_break)];
            text.prepare(cx, line.len())?.extend_from_slice(line);
            stream.consume(end + 1);
            return Ok(true);
        }
        let taken = block.len();
        if taken == 0 {
            return Ok(!text.is_empty());
        }
        text.prepare(cx, taken)?.extend_from_slice(block);
        stream.consume(taken);
    }
}

/// Takes from a stream the longest prefix that could begin a numeral.
struct Numeral<'a, 's> {
    cx: &'a Scope<'s>,
    stream: &'a mut Stream,
    text: &'a mut Buffer<'s>,
}

impl Numeral<'_, '_> {
    /// False if the numeral is too long.
    fn scan(&mut self) -> Result<bool, Failure> {
        while let [b' ' | b'\t'..=b'\r', ..] = available(self.cx, self.stream, Need::Bytes(1))? {
            self.stream.consume(1);
        }
        if self.stream.unread().is_empty() {
            return Ok(false);
        }
        self.accept(b"+-")?;
        let starts_with_zero = self.accept(b"0")?;
        let is_hexadecimal = starts_with_zero && self.accept(b"xX")?;
        let decimal = b"0123456789";
        let (digits, exponent): (&[u8], _) = if is_hexadecimal {
            (b"0123456789abcdefABCDEF", b"pP")
        } else {
            (decimal, b"eE")
        };
        let mut has_digits = self.accept_run(digits)? || (starts_with_zero && !is_hexadecimal);
        if self.accept(b".")? {
            has_digits |= self.accept_run(digits)?;
        }
        if has_digits && self.accept(exponent)? {
            self.accept(b"+-")?;
            self.accept_run(decimal)?;
        }
        Ok(self.text.len() <= MAX_NUMERAL_LENGTH)
    }

    /// Takes the next byte if it is in `set`. One beyond the limit is noted but stays unread.
    fn accept(&mut self, set: &[u8]) -> Result<bool, Failure> {
        // No unread input here means that its end was seen; a terminal would wait again.
        let Some(&byte) = self
            .stream
            .unread()
            .first()
            .filter(|byte| set.contains(byte))
        else {
            return Ok(false);
        };
        self.text.push(byte)?;
        if self.text.len() > MAX_NUMERAL_LENGTH {
            return Ok(false);
        }
        self.stream.consume(1);
        available(self.cx, self.stream, Need::Bytes(1))?;
        Ok(true)
    }

    fn accept_run(&mut self, set: &[u8]) -> Result<bool, Failure> {
        let mut any = false;
        while self.accept(set)? {
            any = true;
        }
        Ok(any)
    }
}

/// Pushes a value for each of `count` formats, up to the first nil; a line if there is no format.
fn by_formats<'s>(
    cx: &Scope<'s>,
    file: Userdata<'s>,
    count: usize,
    format: impl Fn(usize) -> Result<Format>,
) -> Result<(), Failure> {
    if count == 0 {
        return Format::Line { keep_break: false }.read(cx, file).map(drop);
    }
    cx.charge(count)?;
    for index in 0..count {
        let format = format(index)?;
        if !cx.nested(|cx| format.read(cx, file))? {
            break;
        }
    }
    Ok(())
}

/// `read`, whose formats are the arguments from position `first` on.
pub(super) fn by_arguments<'s>(cx: &Scope<'s>, file: Userdata<'s>, first: usize) -> Result<Flow> {
    let format = |index| Format::parse(cx, cx.arg(first + index), first + index);
    match file::separate(by_formats(cx, file, cx.arg_count() + 1 - first, format))? {
        Ok(()) => cx.finish(()),
        Err(error) => {
            cx.truncate_pushed(0);
            report_failure(cx, &error, None)
        }
    }
}

pub(crate) static NEXT_LINE: Native = native!("lines", next_line);

/// The iterator of `lines`, whose formats are the arguments after the first.
pub(super) fn iterator<'s>(
    cx: &Scope<'s>,
    file: Userdata<'s>,
    close_at_end: bool,
) -> Result<Function<'s>> {
    let count = cx.arg_count().saturating_sub(1);
    cx.charge(count)?;
    let formats = cx.table_with_capacity(count, 0)?;
    (1..=count).try_for_each(|key| formats.set(cx, key, cx.arg(key + 1)))?;
    cx.closure(
        &NEXT_LINE,
        &[
            file.into(),
            Value::Bool(close_at_end),
            Value::Int(to_int(count)),
            formats.into(),
        ],
    )
}

fn next_line(cx: &Scope<'_>, (): ()) -> Result<()> {
    let [file, close_at_end, count, formats] = [0, 1, 2, 3].map(|index| cx.upvalue(index));
    let file = file::from_value(file).filter(|&file| file::is_open(file));
    let file = file.ok_or_else(|| cx.error("file is already closed"))?;
    let count = count
        .to_int()
        .and_then(|count| usize::try_from(count).ok())
        .unwrap_or(0);
    let format = |index| Format::parse(cx, cx.get_int(formats, to_int(index + 1))?, index + 2);
    file::separate(by_formats(cx, file, count, format))?
        .map_err(|error| cx.error(system::error_text(&error)))?;
    if cx.pushed(1).is_nil() {
        cx.truncate_pushed(0);
        if close_at_end.is_truthy() {
            // All was read, so a failure to close loses nothing.
            let _ = file::with(cx, file, |stream| stream.close(None))?;
        }
    }
    Ok(())
}
