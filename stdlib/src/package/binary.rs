//! Binary modules: `package.loadlib` and the searchers of `package.cpath`.
//!
//! The C API does the linking. Without it they find the same files, and refuse them.

use perilune_vm::library::*;
use perilune_vm::{Flow, Function, Result, Scope, Str, Value};

use super::path::Search;
use super::{loading_error, search_field};
use crate::support::{charge_bytes, join};

/// The registry's name for the function that does the work of `package.loadlib`.
const LINKER: &str = "_LINKER";
const NOT_ENABLED: &str = "dynamic libraries not enabled; check your Lua installation";

enum Link<'s> {
    Found(Value<'s>),
    /// The reason, and the stage at which it failed.
    Failed(Str<'s>, Str<'s>),
}

impl Link<'_> {
    fn lacks_symbol(&self) -> bool {
        matches!(self, Link::Failed(_, stage) if **stage == *b"init")
    }
}

/// `linker` has the arguments and results of `package.loadlib`.
pub fn set_linker<'s>(cx: &Scope<'s>, linker: Function<'s>) -> Result<()> {
    cx.registry().set_field(cx, LINKER, linker)
}

fn link<'s>(cx: &Scope<'s>, path: Str<'s>, symbol: Str<'s>) -> Result<Link<'s>> {
    let Value::Function(linker) = cx.registry().get(cx, LINKER)? else {
        return Ok(Link::Failed(cx.str(NOT_ENABLED)?, cx.str("absent")?));
    };
    Ok(match cx.call(linker.into(), (path, symbol))?[..] {
        [Value::Nil, Value::Str(reason), Value::Str(stage)] => Link::Failed(reason, stage),
        ref results => Link::Found(results.first().copied().unwrap_or_default()),
    })
}

pub(super) fn load_library<'s>(cx: &Scope<'s>, (path, symbol): (Str<'s>, Str<'s>)) -> Result<Flow> {
    match link(cx, path, symbol)? {
        Link::Found(function) => cx.finish(function),
        Link::Failed(reason, stage) => cx.finish((Value::Nil, reason, stage)),
    }
}

/// Links a module's `luaopen_` function. In a name with a hyphen, either side may be the version.
fn link_opener<'s>(cx: &Scope<'s>, path: Str<'s>, module: &[u8]) -> Result<Link<'s>> {
    let attempt = |name: &[u8]| {
        let mut symbol = cx.buffer();
        symbol.extend(b"luaopen_")?;
        let undotted = name
            .iter()
            .map(|&byte| if byte == b'.' { b'_' } else { byte });
        symbol.reserve(name.len())?.extend(undotted);
        link(cx, path, symbol.finish(cx)?)
    };
    let Some(hyphen) = memchr::memchr(b'-', module) else {
        return attempt(module);
    };
    match attempt(&module[..hyphen])? {
        failure if failure.lacks_symbol() => attempt(&module[hyphen + 1..]),
        outcome => Ok(outcome),
    }
}

/// Looks for the module in `library`, which must have it unless it is only the root of its name.
fn search<'s>(cx: &Scope<'s>, module: &[u8], library: &[u8]) -> Result<Flow> {
    let file = match search_field(cx, library, "cpath")? {
        Search::Found(file) => file,
        Search::Missing(attempts) => return cx.finish(attempts),
    };
    match link_opener(cx, file, module)? {
        Link::Found(opener) => cx.finish((opener, file)),
        failure if failure.lacks_symbol() && library != module => cx.finish(join(
            cx,
            &[b"no module '", module, b"' in file '", &file, b"'"],
        )?),
        Link::Failed(reason, _) => Err(loading_error(cx, module, &file, &reason)),
    }
}

pub(super) fn search_libraries<'s>(cx: &Scope<'s>, name: Str<'s>) -> Result<Flow> {
    search(cx, &name, &name)
}

/// Looks for `a.b.c` in the library `a`.
pub(super) fn search_root_libraries<'s>(cx: &Scope<'s>, name: Str<'s>) -> Result<Flow> {
    charge_bytes(cx, name.len())?;
    match memchr::memchr(b'.', &name) {
        Some(end) => search(cx, &name, &name[..end]),
        None => cx.finish(()),
    }
}
