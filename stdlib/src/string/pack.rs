//! `string.pack`, `packsize` and `unpack`.

mod layout;

use layout::{Field, Kind, Layout, LayoutError, MAX_SIZE, MAX_WIDTH};
use memchr::memchr;
use perilune_vm::library::*;
use perilune_vm::{Buffer, Int, Result, Scope, Str};

use super::{append, start_offset};
use crate::support::charge_bytes;

fn layout<'s>(cx: &Scope<'s>, format: Str<'s>) -> Result<Layout<'s>> {
    cx.charge(format.len())?;
    Ok(Layout::new(format.as_bytes(), cx.is_deterministic()))
}

fn next_field(cx: &Scope, layout: &mut Layout, offset: usize) -> Result<Option<Field>> {
    layout.next_field(offset).map_err(|error| match error {
        LayoutError::NothingToAlignTo | LayoutError::OddAlignment => {
            cx.arg_error(1, error.to_string())
        }
        _ => cx.error(error.to_string()),
    })
}

fn write_zeros(cx: &Scope, out: &mut Buffer, count: usize) -> Result<()> {
    charge_bytes(cx, count)?;
    out.prepare(cx, count)?
        .extend(std::iter::repeat_n(0, count));
    Ok(())
}

pub(super) fn pack<'s>(cx: &Scope<'s>, format: Str<'s>) -> Result<Str<'s>> {
    let mut layout = layout(cx, format)?;
    let mut out = cx.buffer();
    let mut position = 1;
    while let Some(field) = next_field(cx, &mut layout, out.len())? {
        write_zeros(cx, &mut out, field.padding)?;
        position += usize::from(field.kind != Kind::Filler);
        write_field(cx, &field, position, &mut out)?;
    }
    out.finish(cx)
}

fn write_field(cx: &Scope, field: &Field, position: usize, out: &mut Buffer) -> Result<()> {
    let require = |holds, message| {
        if holds {
            Ok(())
        } else {
            Err(cx.arg_error(position, message))
        }
    };
    match field.kind {
        Kind::Signed | Kind::Unsigned => {
            let value = cx.check(position)?;
            let is_signed = field.kind == Kind::Signed;
            require(
                field.holds(value),
                if is_signed {
                    "integer overflow"
                } else {
                    "unsigned overflow"
                },
            )?;
            field.write_integer(value, out.prepare(cx, MAX_WIDTH)?);
            Ok(())
        }
        Kind::Float => {
            field.write_float(
                cx.maths().settle(cx.check(position)?),
                out.prepare(cx, MAX_WIDTH)?,
            );
            Ok(())
        }
        Kind::Fixed => {
            let text: Str = cx.check(position)?;
            require(text.len() <= field.size, "string longer than given size")?;
            append(cx, out, &text)?;
            write_zeros(cx, out, field.size - text.len())
        }
        Kind::Counted => {
            let text: Str = cx.check(position)?;
            let length = text.len() as Int;
            require(
                field.holds(length),
                "string length does not fit in given size",
            )?;
            field.write_integer(length, out.prepare(cx, MAX_WIDTH)?);
            append(cx, out, &text)
        }
        Kind::Terminated => {
            let text: Str = cx.check(position)?;
            append(cx, out, &text)?;
            require(memchr(0, &text).is_none(), "string contains zeros")?;
            out.push(0)
        }
        Kind::Filler => write_zeros(cx, out, field.size),
    }
}

pub(super) fn packsize<'s>(cx: &Scope<'s>, format: Str<'s>) -> Result<usize> {
    let mut layout = layout(cx, format)?;
    let mut total = 0;
    while let Some(field) = next_field(cx, &mut layout, total)? {
        if matches!(field.kind, Kind::Counted | Kind::Terminated) {
            return Err(cx.arg_error(1, "variable-length format"));
        }
        if field.padding + field.size > MAX_SIZE - total {
            return Err(cx.arg_error(1, "format result too large"));
        }
        total += field.padding + field.size;
    }
    Ok(total)
}

pub(super) fn unpack<'s>(
    cx: &Scope<'s>,
    (format, data, init): (Str<'s>, Str<'s>, Option<Int>),
) -> Result<usize> {
    let mut layout = layout(cx, format)?;
    let Some(mut rest) = data.get(start_offset(init.unwrap_or(1), data.len())..) else {
        return Err(cx.arg_error(3, "initial position out of string"));
    };
    while let Some(field) = next_field(cx, &mut layout, data.len() - rest.len())? {
        if !cx.has_room(2) {
            return Err(cx.error("stack overflow (too many results)"));
        }
        take(cx, &mut rest, field.padding)?;
        read_field(cx, &field, &mut rest)?;
    }
    Ok(data.len() - rest.len() + 1)
}

fn take<'a>(cx: &Scope, rest: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    let bytes = rest
        .split_off(..count)
        .ok_or_else(|| cx.arg_error(2, "data string too short"))?;
    charge_bytes(cx, count)?;
    Ok(bytes)
}

/// Pushes the field's value, if it has one.
fn read_field(cx: &Scope, field: &Field, rest: &mut &[u8]) -> Result<()> {
    let bytes = take(cx, rest, field.size)?;
    let integer = || {
        let too_large = || format!("{}-byte integer does not fit into Lua Integer", field.size);
        field
            .read_integer(bytes)
            .ok_or_else(|| cx.error(too_large()))
    };
    match field.kind {
        Kind::Signed | Kind::Unsigned => cx.push(integer()?),
        Kind::Float => cx.push(field.read_float(bytes)),
        Kind::Fixed => cx.push(bytes),
        Kind::Counted => cx.push(take(cx, rest, integer()?.try_into().unwrap_or(usize::MAX))?),
        Kind::Terminated => {
            let Some(length) = memchr(0, rest) else {
                charge_bytes(cx, rest.len())?;
                return Err(cx.arg_error(2, "unfinished string for format 'z'"));
            };
            cx.push(&take(cx, rest, length + 1)?[..length])
        }
        Kind::Filler => Ok(()),
    }
}
