//! The `utf8` library (manual §6.5).
//!
//! Lua encodes values up to 2^31 - 1 in up to six bytes. Decoding accepts only Unicode scalar
//! values unless it is asked to be lax, and never an overlong sequence.

use perilune_vm::library::*;
use perilune_vm::{Flow, Int, Native, Result, Scope, Str, Table, Value, native};

use crate::string::{absolute_position, prepare_results};
use crate::support::charge_bytes;

const CHARACTER_PATTERN: &[u8] = b"[\0-\x7F\xC2-\xFD][\x80-\xBF]*";
const INVALID: &str = "invalid UTF-8 code";
/// The first value that is too large for one byte, for two, and so on.
const LIMITS: [u32; 6] = [1 << 7, 1 << 11, 1 << 16, 1 << 21, 1 << 26, 1 << 31];

pub(crate) static FUNCTIONS: &[Native] = &[
    native!("utf8.char", char),
    native!("utf8.codepoint", codepoint),
    native!("utf8.codes", codes),
    native!("utf8.len", len),
    native!("utf8.offset", offset),
];
pub(crate) static NEXT_STRICT: Native = native!("utf8.codes_step", next_code::<false>);
pub(crate) static NEXT_LAX: Native = native!("utf8.codes_lax_step", next_code::<true>);

pub(crate) fn open<'s>(cx: &Scope<'s>) -> Result<Table<'s>> {
    let library = cx.library(FUNCTIONS)?;
    library.set_field(cx, "charpattern", CHARACTER_PATTERN)?;
    Ok(library)
}

fn is_continuation(text: &[u8], offset: usize) -> bool {
    text.get(offset).is_some_and(|byte| byte & 0xC0 == 0x80)
}

/// The value that `text` starts with, and its length in bytes.
#[inline]
fn decode(text: &[u8], lax: bool) -> Option<(Int, usize)> {
    let lead = *text.first()?;
    let length = match lead.leading_ones() as usize {
        0 => return Some((lead.into(), 1)),
        length @ 2..=6 => length,
        _ => return None,
    };
    let code = (1..length).try_fold(u32::from(lead) & 0x7F >> length, |code, index| {
        is_continuation(text, index).then(|| code << 6 | u32::from(text[index] & 0x3F))
    })?;
    let is_valid = code >= LIMITS[length - 2] && (lax || char::from_u32(code).is_some());
    is_valid.then_some((code as Int, length))
}

/// None if the value has no encoding.
fn encode(code: Int, bytes: &mut [u8; LIMITS.len()]) -> Option<&[u8]> {
    let mut code = u32::try_from(code).ok()?;
    let continuations = LIMITS.iter().position(|&limit| code < limit)?;
    for byte in bytes[1..=continuations].iter_mut().rev() {
        *byte = 0x80 | (code & 0x3F) as u8;
        code >>= 6;
    }
    let marker = if continuations == 0 {
        0
    } else {
        !(0x7F >> continuations)
    };
    bytes[0] = marker | code as u8;
    Some(&bytes[..=continuations])
}

fn char<'s>(cx: &Scope<'s>, (): ()) -> Result<Str<'s>> {
    cx.charge(cx.arg_count())?;
    let mut out = cx.buffer();
    let mut bytes = [0; LIMITS.len()];
    for position in 1..=cx.arg_count() {
        out.prepare(cx, LIMITS.len())?;
        let encoded = encode(cx.check(position)?, &mut bytes);
        out.extend(encoded.ok_or_else(|| cx.arg_error(position, "value out of range"))?)?;
    }
    out.finish(cx)
}

fn codepoint<'s>(
    cx: &Scope<'s>,
    (text, first, last, lax): (Str<'s>, Option<Int>, Option<Int>, bool),
) -> Result<()> {
    let first = absolute_position(first.unwrap_or(1), text.len());
    let last = last.map_or(first, |last| absolute_position(last, text.len()));
    if first == 0 {
        return Err(cx.arg_error(2, "out of bounds"));
    }
    if last > text.len() {
        return Err(cx.arg_error(3, "out of bounds"));
    }
    let mut at = first - 1;
    prepare_results(cx, last.saturating_sub(at))?;
    while at < last {
        let (code, length) = decode(&text[at..], lax).ok_or_else(|| cx.error(INVALID))?;
        cx.push(code)?;
        at += length;
    }
    Ok(())
}

fn codes<'s>(cx: &Scope<'s>, (text, lax): (Str<'s>, bool)) -> Result<Flow> {
    if is_continuation(&text, 0) {
        return Err(cx.arg_error(1, INVALID));
    }
    cx.finish((
        if lax { &NEXT_LAX } else { &NEXT_STRICT },
        text,
        Value::Int(0),
    ))
}

fn next_code<'s, const LAX: bool>(cx: &Scope<'s>, text: Str<'s>) -> Result<Flow> {
    // The position of the character before is the offset of its second byte.
    let Ok(from) = usize::try_from(cx.charged(cx.arg(2))?.to_int().unwrap_or(0)) else {
        return cx.finish(());
    };
    let at = skip_continuations(&text, from);
    charge_bytes(cx, at - from)?;
    if at >= text.len() {
        return cx.finish(());
    }
    match decode(&text[at..], LAX) {
        Some((code, length)) if !is_continuation(&text, at + length) => cx.finish((at + 1, code)),
        _ => Err(cx.error(INVALID)),
    }
}

fn skip_continuations(text: &[u8], mut at: usize) -> usize {
    while is_continuation(text, at) {
        at += 1;
    }
    at
}

/// The offset at which the character that holds the byte at `at` starts.
fn character_start(text: &[u8], mut at: usize) -> usize {
    while at > 0 && is_continuation(text, at) {
        at -= 1;
    }
    at
}

fn len<'s>(
    cx: &Scope<'s>,
    (text, first, last, lax): (Str<'s>, Option<Int>, Option<Int>, bool),
) -> Result<Flow> {
    let first = absolute_position(first.unwrap_or(1), text.len());
    let last = absolute_position(last.unwrap_or(-1), text.len());
    if !(1..=text.len() + 1).contains(&first) {
        return Err(cx.arg_error(2, "initial position out of bounds"));
    }
    if last > text.len() {
        return Err(cx.arg_error(3, "final position out of bounds"));
    }
    let (text, mut at, mut count) = (text.as_bytes(), first - 1, 0_usize);
    while at < last
        && let Some((_, length)) = decode(&text[at..], lax)
    {
        at += length;
        count += 1;
    }
    charge_bytes(cx, at + 1 - first)?;
    if at < last {
        cx.finish((Value::Nil, at + 1))
    } else {
        cx.finish(count)
    }
}

fn offset<'s>(
    cx: &Scope<'s>,
    (text, count, position): (Str<'s>, Int, Option<Int>),
) -> Result<Option<usize>> {
    let text = text.as_bytes();
    let default = if count >= 0 { 1 } else { text.len() + 1 };
    let position = position.map_or(default, |position| absolute_position(position, text.len()));
    if !(1..=text.len() + 1).contains(&position) {
        return Err(cx.arg_error(3, "position out of bounds"));
    }
    let from = position - 1;
    if count != 0 && is_continuation(text, from) {
        return Err(cx.error("initial position is a continuation byte"));
    }
    let found = match count {
        0 => Some(character_start(text, from)),
        1.. => (1..count).try_fold(from, |at, _| {
            (at < text.len()).then(|| skip_continuations(text, at + 1))
        }),
        _ => (count..0).try_fold(from, |at, _| {
            Some(character_start(text, at.checked_sub(1)?))
        }),
    };
    let reached = found.unwrap_or(if count > 0 { text.len() } else { 0 });
    charge_bytes(cx, reached.abs_diff(from))?;
    Ok(found.map(|at| at + 1))
}
