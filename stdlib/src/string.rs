//! The `string` library (manual §6.4), and the metatable that all strings share.

pub(crate) mod arithmetic;
mod format;
mod pack;
mod pattern;
pub(crate) mod search;

use perilune_bytecode::number;
use perilune_vm::library::*;
use perilune_vm::{
    Buffer, Function, Int, Intrinsic, Native, Number, Result, Scope, Str, Table, Value, native,
    steps,
};

use crate::support::charge_bytes;

/// The longest string whose length both a script and an allocator can express.
const MAX_LENGTH: usize = if Int::BITS < isize::BITS {
    Int::MAX as usize
} else {
    isize::MAX as usize
};

pub(crate) static FUNCTIONS: &[Native] = &[
    Intrinsic::StringByte.of(native!("string.byte", byte)),
    Intrinsic::StringChar.of(native!("string.char", char)),
    native!("string.dump", dump),
    native!("string.find", search::find),
    native!("string.format", format::format),
    native!("string.gmatch", search::gmatch),
    native!("string.gsub", search::gsub),
    Intrinsic::StringLen.of(native!("string.len", len)),
    native!("string.lower", lower),
    native!("string.match", search::first_match),
    native!("string.pack", pack::pack),
    native!("string.packsize", pack::packsize),
    native!("string.rep", rep),
    native!("string.reverse", reverse),
    Intrinsic::StringSub.of(native!("string.sub", sub)),
    native!("string.unpack", pack::unpack),
    native!("string.upper", upper),
];

pub(crate) fn open<'s>(cx: &Scope<'s>) -> Result<Table<'s>> {
    let library = cx.library(FUNCTIONS)?;
    let metatable = cx.library(arithmetic::METAMETHODS)?;
    metatable.set_field(cx, "__index", library)?;
    cx.set_metatable(cx.str("")?.into(), Some(metatable))?;
    Ok(library)
}

/// Writes `bytes` and charges for them.
#[inline]
pub(crate) fn append(cx: &Scope, out: &mut Buffer, bytes: &[u8]) -> Result<()> {
    charge_bytes(cx, bytes.len())?;
    out.prepare(cx, bytes.len())?.extend_from_slice(bytes);
    Ok(())
}

fn append_number(out: &mut Buffer, value: Number) -> Result<()> {
    const LONGEST_NUMERAL: usize = 32;
    number::write(value, out.reserve(LONGEST_NUMERAL)?);
    Ok(())
}

/// Writes a string or number as `..` would. False for any other value.
#[inline]
pub(crate) fn append_text(cx: &Scope, out: &mut Buffer, value: Value) -> Result<bool> {
    match value {
        Value::Str(text) => append(cx, out, &text)?,
        Value::Int(int) => append_number(out, Number::Int(int))?,
        Value::Float(float) => {
            cx.charge(number::writing_steps(Number::Float(float)))?;
            append_number(out, Number::Float(cx.maths().settle(float)))?
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// A position counted from the start, given one that may count from the end. It is 0 if it lies
/// before the string, and may lie beyond it.
#[inline]
pub(crate) fn absolute_position(position: Int, length: usize) -> usize {
    let distance = usize::try_from(position.unsigned_abs()).unwrap_or(usize::MAX);
    if position >= 0 {
        distance
    } else {
        (length + 1).saturating_sub(distance)
    }
}

/// The offset at which a slice from `position` starts, which may lie beyond the string.
#[inline]
fn start_offset(position: Int, length: usize) -> usize {
    absolute_position(position, length).saturating_sub(1)
}

#[inline]
fn slice(text: &[u8], first: Int, last: Int) -> &[u8] {
    let end = absolute_position(last, text.len()).min(text.len());
    text.get(start_offset(first, text.len())..end)
        .unwrap_or_default()
}

/// Makes sure that a result for each of `count` bytes can be returned.
pub(crate) fn prepare_results(cx: &Scope, count: usize) -> Result<()> {
    if !cx.has_room(count) {
        return Err(cx.error("stack overflow (string slice too long)"));
    }
    Ok(())
}

fn byte<'s>(
    cx: &Scope<'s>,
    (text, first, last): (Str<'s>, Option<Int>, Option<Int>),
) -> Result<()> {
    let first = first.unwrap_or(1);
    let bytes = slice(&text, first, last.unwrap_or(first));
    prepare_results(cx, bytes.len())?;
    bytes.iter().try_for_each(|&byte| cx.push(Int::from(byte)))
}

fn char<'s>(cx: &Scope<'s>, (): ()) -> Result<Str<'s>> {
    cx.charge(steps::values(cx.arg_count()))?;
    let mut out = cx.buffer();
    out.prepare(cx, cx.arg_count())?;
    for position in 1..=cx.arg_count() {
        let code = u8::try_from(cx.check::<Int>(position)?);
        out.push(code.map_err(|_| cx.arg_error(position, "value out of range"))?)?;
    }
    out.finish(cx)
}

fn dump<'s>(cx: &Scope<'s>, (function, strip): (Function<'s>, bool)) -> Result<Str<'s>> {
    let Some((module, index)) = function.code() else {
        return Err(cx.error("unable to dump given function"));
    };
    let bytes = perilune_bytecode::format::encode(&module.extract(index, strip));
    cx.charge(bytes.len())?;
    cx.str(bytes)
}

fn len<'s>(_: &Scope<'s>, text: Str<'s>) -> Result<usize> {
    Ok(text.len())
}

/// A new string of `bytes`.
#[inline]
fn collect<'s>(cx: &Scope<'s>, bytes: impl ExactSizeIterator<Item = u8>) -> Result<Str<'s>> {
    charge_bytes(cx, bytes.len())?;
    let mut out = cx.buffer();
    out.prepare(cx, bytes.len())?.extend(bytes);
    out.finish(cx)
}

fn lower<'s>(cx: &Scope<'s>, text: Str<'s>) -> Result<Str<'s>> {
    collect(cx, text.iter().map(u8::to_ascii_lowercase))
}

fn upper<'s>(cx: &Scope<'s>, text: Str<'s>) -> Result<Str<'s>> {
    collect(cx, text.iter().map(u8::to_ascii_uppercase))
}

fn reverse<'s>(cx: &Scope<'s>, text: Str<'s>) -> Result<Str<'s>> {
    collect(cx, text.iter().rev().copied())
}

fn rep<'s>(
    cx: &Scope<'s>,
    (text, count, separator): (Str<'s>, Int, Option<Str<'s>>),
) -> Result<Str<'s>> {
    let separator = separator.as_deref().unwrap_or_default();
    if count <= 0 {
        return cx.str("");
    }
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    let length = match (text.len() + separator.len()).checked_mul(count) {
        Some(padded @ ..=MAX_LENGTH) => padded - separator.len(),
        _ => return Err(cx.error("resulting string too large")),
    };
    let mut out = cx.buffer();
    let bytes = out.prepare(cx, length)?;
    charge_bytes(cx, length)?;
    bytes.extend_from_slice(&text);
    if count > 1 {
        bytes.extend_from_slice(separator);
    }
    while bytes.len() < length {
        bytes.extend_from_within(..bytes.len().min(length - bytes.len()));
    }
    out.finish(cx)
}

fn sub<'s>(cx: &Scope<'s>, (text, first, last): (Str<'s>, Int, Option<Int>)) -> Result<Str<'s>> {
    let end = absolute_position(last.unwrap_or(-1), text.len()).min(text.len());
    cx.substring(text, start_offset(first, text.len()).min(end)..end)
}
