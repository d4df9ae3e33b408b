//! `load`, `loadfile` and `dofile`.

use perilune_bytecode::MAX_CHUNK;
use perilune_vm::library::*;
use perilune_vm::{Buffer, Error, ErrorKind, Flow, Function, Result, Scope, Str, Value};

use crate::load::{self, ANY_MODE};
use crate::support::{catch, coerce_to_str, text_or};

pub(super) fn load(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let (mode, env) = (text_or(cx.check(3)?, ANY_MODE), environment(cx, 4));
    report(
        cx,
        with_source(cx, |source, name| load::chunk(cx, source, name, mode, env))?,
    )
}

/// Gives `compile` the source and the name that are the first arguments of a `load`. The outer
/// error is a bad argument, and the inner one is for `load` to return.
pub(crate) fn with_source<'s>(
    cx: &Scope<'s>,
    compile: impl Fn(&[u8], &[u8]) -> Result<Function<'s>>,
) -> Result<Result<Function<'s>>> {
    let name: Option<Str> = cx.check(2)?;
    Ok(match coerce_to_str(cx, cx.arg(1))? {
        Some(source) => compile(&source, &name.unwrap_or(source)),
        None => read_pieces(cx, cx.check(1)?)
            .and_then(|source| compile(&source, text_or(name, "=(load)"))),
    })
}

fn read_pieces<'s>(cx: &Scope<'s>, reader: Function<'s>) -> Result<Buffer<'s>> {
    let mut source = cx.buffer();
    let mut more = true;
    while more {
        more = cx.nested(|cx| {
            let results = cx.protected_call(reader.into(), (), false)?;
            let piece = results.first().copied().unwrap_or_default();
            match coerce_to_str(cx, piece)? {
                Some(piece) => {
                    cx.charge(4 + piece.len() / 16)?;
                    if piece.len() > MAX_CHUNK - source.len() {
                        let message = crate::source::too_large().to_string();
                        return Err(Error::new(ErrorKind::Syntax, message));
                    }
                    source.prepare(cx, piece.len())?.extend_from_slice(&piece);
                    Ok(!piece.is_empty())
                }
                None if piece.is_nil() => Ok(false),
                None => Err(cx.error("reader function must return a string")),
            }
        })?;
    }
    Ok(source)
}

pub(super) fn load_file<'s>(
    cx: &Scope<'s>,
    (path, mode): (Option<Str<'s>>, Option<Str<'s>>),
) -> Result<Flow> {
    report(
        cx,
        load::file(
            cx,
            path.as_deref(),
            text_or(mode, ANY_MODE),
            environment(cx, 3),
        ),
    )
}

pub(super) fn do_file<'s>(cx: &Scope<'s>, path: Option<Str<'s>>) -> Result<Flow> {
    load::check_nesting(cx, "dofile")?;
    match load::file(
        cx,
        path.as_deref(),
        ANY_MODE.as_bytes(),
        cx.globals().into(),
    ) {
        Ok(chunk) => cx.call_then(chunk.into(), (), &perilune_vm::builtins::RETURN_RESULTS),
        // To the running script, another file's bad syntax is a runtime error.
        Err(error) => Err(cx.throw(catch(cx, error)?)),
    }
}

/// An explicit nil is an environment too.
fn environment<'s>(cx: &Scope<'s>, position: usize) -> Value<'s> {
    if position <= cx.arg_count() {
        cx.arg(position)
    } else {
        cx.globals().into()
    }
}

pub(crate) fn report<'s>(cx: &Scope<'s>, loaded: Result<Function<'s>>) -> Result<Flow> {
    match loaded {
        Ok(chunk) => cx.finish(chunk),
        Err(error) => cx.finish((Value::Nil, catch(cx, error)?)),
    }
}
