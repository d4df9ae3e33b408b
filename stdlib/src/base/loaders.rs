//! `load`, `loadfile` and `dofile`.

use perilune_vm::{Flow, Function, Result, Scope, Str, Value};

use crate::load::{self, ANY_MODE};
use crate::support::{catch, charge_bytes, coerce_to_str, text_or};

pub(super) fn load(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let (name, mode): (Option<Str>, _) = (cx.check(2)?, text_or(cx.check(3)?, ANY_MODE));
    let env = environment(cx, 4);
    let loaded = match coerce_to_str(cx, cx.arg(1))? {
        Some(source) => load::chunk(cx, &source, &name.unwrap_or(source), mode, env),
        None => load_pieces(cx, cx.check(1)?, text_or(name, "=(load)"), mode, env),
    };
    report(cx, loaded)
}

fn load_pieces<'s>(
    cx: &Scope<'s>,
    reader: Function<'s>,
    name: &[u8],
    mode: &[u8],
    env: Value<'s>,
) -> Result<Function<'s>> {
    let mut source = cx.buffer();
    let mut more = true;
    while more {
        more = cx.nested(|cx| {
            let results = cx.protected_call(reader.into(), (), false)?;
            let piece = results.first().copied().unwrap_or_default();
            match coerce_to_str(cx, piece)? {
                Some(piece) => {
                    charge_bytes(cx, piece.len())?;
                    source.extend(&piece).map(|()| !piece.is_empty())
                }
                None if piece.is_nil() => Ok(false),
                None => Err(cx.error("reader function must return a string")),
            }
        })?;
    }
    load::chunk(cx, &source, name, mode, env)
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
        Ok(chunk) => cx.call_then(chunk.into(), (), |cx| cx.finish(())),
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

fn report<'s>(cx: &Scope<'s>, loaded: Result<Function<'s>>) -> Result<Flow> {
    match loaded {
        Ok(chunk) => cx.finish(chunk),
        Err(error) => cx.finish((Value::Nil, catch(cx, error)?)),
    }
}
