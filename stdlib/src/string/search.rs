//! `string.find`, `match`, `gmatch` and `gsub`.

use memchr::{memchr, memmem};
use perilune_vm::library::*;
use perilune_vm::{
    Buffer, Error, Flow, Function, Int, IntoValue, Native, Number, Result, Scope, Str, Value,
    native,
};

use super::pattern::{self, Capture, Host, Matcher, PatternError};
use super::{append, append_number, append_text, start_offset};
use crate::support::charge_bytes;

type ScriptMatcher<'a, 's> = Matcher<'a, Scope<'s>>;

impl Host for Scope<'_> {
    type Error = Error;

    fn charge(&self, steps: usize) -> Result<()> {
        Scope::charge(self, steps)
    }

    #[cold]
    fn reject(&self, error: PatternError) -> Error {
        self.error(error.to_string())
    }
}

impl<'s> IntoValue<'s> for Capture<'_> {
    #[inline(always)]
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        match self {
            Capture::Text(text) => {
                charge_bytes(cx, text.len())?;
                cx.str(text).map(Value::Str)
            }
            Capture::Position(position) => position.into_value(cx),
        }
    }
}

/// Pushes the captures, and the whole match if there are fewer than `least`.
#[inline]
fn push_captures(cx: &Scope, matcher: &ScriptMatcher, least: usize) -> Result<()> {
    for index in 0..matcher.capture_count().max(least) {
        cx.push(matcher.capture(index)?)?;
    }
    Ok(())
}

pub(super) fn find<'s>(
    cx: &Scope<'s>,
    (subject, pattern, init, plain): (Str<'s>, Str<'s>, Option<Int>, bool),
) -> Result<()> {
    let (subject, pattern) = (subject.as_bytes(), pattern.as_bytes());
    let from = start_offset(init.unwrap_or(1), subject.len());
    let Some(rest) = subject.get(from..) else {
        return cx.push(Value::Nil);
    };
    if plain || pattern::is_plain(pattern) {
        let found = match pattern {
            [byte] => memchr(*byte, rest),
            _ => memmem::find(rest, pattern),
        };
        charge_bytes(cx, found.unwrap_or(rest.len()) + pattern.len())?;
        let Some(offset) = found else {
            return cx.push(Value::Nil);
        };
        cx.push(from + offset + 1)?;
        return cx.push(from + offset + pattern.len());
    }
    let mut matcher = Matcher::new(cx, subject, pattern, true);
    let Some(found) = matcher.search(from, false)? else {
        return cx.push(Value::Nil);
    };
    cx.push(found.start + 1)?;
    cx.push(found.end)?;
    push_captures(cx, &matcher, 0)
}

pub(super) fn first_match<'s>(
    cx: &Scope<'s>,
    (subject, pattern, init): (Str<'s>, Str<'s>, Option<Int>),
) -> Result<()> {
    let mut matcher = Matcher::new(cx, &subject, &pattern, true);
    match matcher.search(start_offset(init.unwrap_or(1), subject.len()), false)? {
        Some(_) => push_captures(cx, &matcher, 1),
        None => cx.push(Value::Nil),
    }
}

/// Its upvalues are the subject, the pattern and the offset to go on from. Until the first match
/// the offset is complemented, because an empty match is still allowed there.
pub(crate) static NEXT_MATCH: Native = native!("string.gmatch_step", next_match);

pub(super) fn gmatch<'s>(
    cx: &Scope<'s>,
    (subject, pattern, init): (Str<'s>, Str<'s>, Option<Int>),
) -> Result<Function<'s>> {
    let from = start_offset(init.unwrap_or(1), subject.len()).min(subject.len() + 1);
    cx.closure(
        &NEXT_MATCH,
        &[subject.into(), pattern.into(), Value::Int(!(from as Int))],
    )
}

fn next_match(cx: &Scope, (): ()) -> Result<()> {
    let (Value::Str(subject), Value::Str(pattern), Value::Int(offset)) =
        (cx.upvalue(0), cx.upvalue(1), cx.upvalue(2))
    else {
        return Ok(());
    };
    let resuming = offset >= 0;
    let from = if resuming { offset } else { !offset } as usize;
    let mut matcher = Matcher::new(cx, &subject, &pattern, false);
    let Some(found) = matcher.search(from, resuming)? else {
        return Ok(());
    };
    cx.set_upvalue(2, Value::Int(found.end as Int));
    push_captures(cx, &matcher, 1)
}

pub(super) fn gsub<'s>(cx: &Scope<'s>, (original, pattern): (Str<'s>, Str<'s>)) -> Result<Flow> {
    let limit = cx.check::<Option<Int>>(4)?.unwrap_or(Int::MAX);
    let replacement = match cx.arg(3) {
        Value::Int(_) | Value::Float(_) => Value::Str(cx.check(3)?),
        value @ (Value::Str(_) | Value::Table(_) | Value::Function(_)) => value,
        _ => return Err(cx.type_error(3, "string/function/table")),
    };
    let subject = original.as_bytes();
    let mut matcher = Matcher::new(cx, subject, &pattern, true);
    let mut out = cx.buffer();
    let mut count: Int = 0;
    let mut from = 0;
    // How much of the subject `out` accounts for; none until something is replaced.
    let mut copied = None;
    while count < limit
        && let Some(found) = matcher.search(from, count > 0)?
    {
        let kept = &subject[copied.unwrap_or(0)..found.start];
        let replaced = if let Value::Str(template) = replacement {
            matcher.spend(template.len())?;
            append(cx, &mut out, kept)?;
            expand(cx, &matcher, &template, &mut out)?;
            true
        } else {
            cx.nested(|cx| substitute(cx, &matcher, replacement, kept, &mut out))?
        };
        if replaced {
            copied = Some(found.end);
        }
        from = found.end;
        count += 1;
    }
    let Some(copied) = copied else {
        return cx.finish((original, count));
    };
    append(cx, &mut out, &subject[copied..])?;
    cx.finish((out.finish(cx)?, count))
}

/// Writes a replacement string with its `%` escapes filled in.
fn expand(
    cx: &Scope,
    matcher: &ScriptMatcher,
    mut template: &[u8],
    out: &mut Buffer,
) -> Result<()> {
    out.prepare(cx, template.len())?;
    while let Some(escape) = template.iter().position(|&byte| byte == b'%') {
        out.extend(&template[..escape])?;
        let capture = match template.get(escape + 1) {
            Some(b'%') => Capture::Text(b"%"),
            Some(b'0') => Capture::Text(matcher.matched()),
            Some(digit @ b'1'..=b'9') => matcher.capture(usize::from(digit - b'1'))?,
            _ => return Err(cx.error("invalid use of '%' in replacement string")),
        };
        match capture {
            Capture::Text(text) => append(cx, out, text)?,
            Capture::Position(position) => append_number(out, Number::Int(position as Int))?,
        }
        template = &template[escape + 2..];
    }
    out.extend(template)
}

/// Asks a table or function for a replacement, and writes `kept` and that. False if it gives none.
fn substitute<'s>(
    cx: &Scope<'s>,
    matcher: &ScriptMatcher,
    source: Value<'s>,
    kept: &[u8],
    out: &mut Buffer,
) -> Result<bool> {
    // The matcher's host is an outer scope, which may not be used here.
    let capture = |index| {
        matcher
            .try_capture(index)
            .map_err(|error| cx.reject(error))?
            .into_value(cx)
    };
    let value = match (source, matcher.capture_count()) {
        (Value::Table(_), _) => cx.get(source, capture(0)?)?,
        (_, 0 | 1) => cx.call_one(source, capture(0)?)?,
        (_, 2) => cx.call_one(source, (capture(0)?, capture(1)?))?,
        (_, 3) => cx.call_one(source, (capture(0)?, capture(1)?, capture(2)?))?,
        (_, count) => {
            let captures = (0..count).map(capture).collect::<Result<Vec<_>>>()?;
            cx.call_one(source, captures.as_slice())?
        }
    };
    if !value.is_truthy() {
        return Ok(false);
    }
    append(cx, out, kept)?;
    if !append_text(cx, out, value)? {
        return Err(cx.error(format!(
            "invalid replacement value (a {})",
            value.type_name()
        )));
    }
    Ok(true)
}
