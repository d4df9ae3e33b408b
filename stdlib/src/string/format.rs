//! `string.format`: pairs each directive with its argument.

mod directive;
mod float;

use directive::{Directive, LONGEST_INTEGER, LONGEST_NUMBER, write_digits};
use perilune_bytecode::number;
use perilune_vm::library::*;
use perilune_vm::{Buffer, Error, Float, Int, Number, Result, Scope, Str, Value};

use super::{append, append_number};
use crate::support::charge_bytes;

pub(super) fn format<'s>(cx: &Scope<'s>, template: Str<'s>) -> Result<Str<'s>> {
    let mut rest = template.as_bytes();
    cx.charge(cx.arg_count())?;
    charge_bytes(cx, rest.len())?;
    let mut out = cx.buffer();
    out.prepare(cx, rest.len())?;
    let mut position = 1;
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        if rest.get(percent + 1) == Some(&b'%') {
            out.extend(&rest[..=percent])?;
            rest = &rest[percent + 2..];
            continue;
        }
        out.prepare(cx, percent)?
            .extend_from_slice(&rest[..percent]);
        position += 1;
        if position > cx.arg_count() {
            return Err(cx.arg_error(position, "no value"));
        }
        let Some((directive, length)) = Directive::read(&rest[percent + 1..]) else {
            return Err(cx.error("invalid format (too long)"));
        };
        let source;
        (source, rest) = rest[percent..].split_at(length + 1);
        write_argument(cx, &directive, source, position, &mut out)?;
    }
    out.prepare(cx, rest.len())?.extend_from_slice(rest);
    out.finish(cx)
}

/// `source` is the directive as it was written.
fn write_argument(
    cx: &Scope,
    directive: &Directive,
    source: &[u8],
    position: usize,
    out: &mut Buffer,
) -> Result<()> {
    let validate = || match directive.is_valid {
        true => Ok(()),
        false => Err(quoting_error(
            cx,
            "invalid conversion specification: ",
            source,
            "",
        )),
    };
    match directive.letter {
        b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
            let value = cx.check(position)?;
            validate()?;
            directive.write_integer(value, out.prepare(cx, LONGEST_INTEGER)?);
        }
        b'a' | b'A' | b'e' | b'E' | b'f' | b'g' | b'G' => {
            let value = cx.maths().settle(cx.check(position)?);
            validate()?;
            let start = out.len();
            directive.write_float(value, out.prepare(cx, LONGEST_NUMBER)?);
            cx.charge(out.len() - start + 2 * number::writing_steps(Number::Float(value)))?;
        }
        b'c' => {
            validate()?;
            let code: Int = cx.check(position)?;
            directive.write_text(&[code as u8], out.prepare(cx, LONGEST_INTEGER)?);
        }
        b'p' => {
            validate()?;
            let address = cx
                .shown_address(cx.arg(position))?
                .filter(|&address| address != 0);
            let text = address.map_or("(null)".into(), |address| format!("{address:#x}"));
            directive.write_text(text.as_bytes(), out.prepare(cx, LONGEST_INTEGER)?);
        }
        b's' => {
            let text = cx.to_str(cx.arg(position))?;
            if source == b"%s" {
                return append(cx, out, &text);
            }
            charge_bytes(cx, text.len())?;
            if text.contains(&0) {
                return Err(cx.arg_error(position, "string contains zeros"));
            }
            validate()?;
            directive.write_text(&text, out.prepare(cx, text.len().max(LONGEST_INTEGER))?);
        }
        b'q' if directive.is_valid => write_literal(cx, position, out)?,
        b'q' => return Err(cx.error("specifier '%q' cannot have modifiers")),
        _ => {
            return Err(quoting_error(
                cx,
                "invalid conversion ",
                source,
                " to 'format'",
            ));
        }
    }
    Ok(())
}

#[cold]
fn quoting_error(cx: &Scope, before: &str, source: &[u8], after: &str) -> Error {
    cx.error([before.as_bytes(), b"'", source, b"'", after.as_bytes()].concat())
}

/// `%q`: source text that reads back as the same value.
fn write_literal(cx: &Scope, position: usize, out: &mut Buffer) -> Result<()> {
    match cx.arg(position) {
        Value::Str(text) => {
            cx.charge(text.len() / 4)?;
            write_quoted(cx, &text, out)
        }
        // In decimal it would be read as a float and then negated.
        Value::Int(Int::MIN) => out.extend(format!("{:#x}", Int::MIN).as_bytes()),
        Value::Float(Float::INFINITY) => out.extend(b"1e9999"),
        Value::Float(Float::NEG_INFINITY) => out.extend(b"-1e9999"),
        Value::Float(float) if float.is_nan() => out.extend(b"(0/0)"),
        Value::Float(float) => {
            let hexadecimal = Directive {
                letter: b'a',
                ..Directive::default()
            };
            hexadecimal.write_float(float, out.prepare(cx, LONGEST_NUMBER)?);
            Ok(())
        }
        Value::Int(int) => append_number(out, Number::Int(int)),
        Value::Nil => out.extend(b"nil"),
        Value::Bool(truth) => out.extend(if truth { b"true" } else { b"false" }),
        _ => Err(cx.arg_error(position, "value has no literal form")),
    }
}

fn write_quoted(cx: &Scope, mut text: &[u8], out: &mut Buffer) -> Result<()> {
    let needs_escape = |byte: &u8| matches!(byte, b'"' | b'\\') || byte.is_ascii_control();
    const LONGEST_ESCAPE: usize = 4;
    out.push(b'"')?;
    while let Some(index) = text.iter().position(needs_escape) {
        out.prepare(cx, index + LONGEST_ESCAPE)?
            .extend_from_slice(&text[..index]);
        out.push(b'\\')?;
        let byte = text[index];
        text = &text[index + 1..];
        if matches!(byte, b'"' | b'\\' | b'\n') {
            out.push(byte)?;
        } else {
            let precedes_digit = text.first().is_some_and(u8::is_ascii_digit);
            write_digits::<10>(byte, if precedes_digit { 3 } else { 1 }, out.reserve(3)?);
        }
    }
    out.prepare(cx, text.len() + 1)?.extend_from_slice(text);
    out.push(b'"')
}
