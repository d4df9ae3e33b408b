//! The host's own source of modules.

use perilune_vm::library::*;
use perilune_vm::{Error, Flow, Function, Native, Result, Scope, Str, Table, Value, native};

use super::PACKAGE;
use crate::load::{self, ANY_MODE};
use crate::support::join;

/// The registry's name for the host's function.
const LOADER: &str = "_HOST_LOADER";

pub(crate) static SEARCHER: Native = native!("search_host", search_host);

/// `loader` takes a module's name, and gives its chunk or nil. It replaces any earlier one.
pub fn set_module_loader<'s>(cx: &Scope<'s>, loader: Function<'s>) -> Result<()> {
    let package: Option<Table> = cx.registry().field(cx, PACKAGE)?;
    let package = package.ok_or_else(|| Error::runtime("the package library is not open"))?;
    if cx.registry().get(cx, LOADER)?.is_nil() {
        // It comes after `package.preload`, and before the files.
        let searchers: Table = package.field(cx, "searchers")?;
        for key in (2..=searchers.raw_len()).rev() {
            searchers.set(cx, key + 1, searchers.get(cx, key)?)?;
        }
        searchers.set(cx, 2, &SEARCHER)?;
    }
    cx.registry().set_field(cx, LOADER, loader)
}

/// The chunk that the host has for a module.
pub(crate) fn find_chunk<'s>(cx: &Scope<'s>, name: &[u8]) -> Result<Option<Str<'s>>> {
    match cx.registry().get(cx, LOADER)? {
        Value::Function(loader) => loader.call(cx, name),
        _ => Ok(None),
    }
}

fn search_host<'s>(cx: &Scope<'s>, name: Str<'s>) -> Result<Flow> {
    let Some(chunk) = find_chunk(cx, &name)? else {
        return cx.finish(join(cx, &[b"no module '", &name, b"' from the host"])?);
    };
    let (bytes, chunk_name) = (load::strip_file_prefix(&chunk), join(cx, &[b"@", &name])?);
    cx.finish((
        load::chunk(
            cx,
            bytes,
            &chunk_name,
            ANY_MODE.as_bytes(),
            cx.globals().into(),
        )?,
        name,
    ))
}
