//! `require` and the `package` library, manual §6.3.

pub(crate) mod binary;
pub(crate) mod bundles;
pub(crate) mod host;
mod path;

use perilune_vm::library::*;
use perilune_vm::{Error, ErrorKind, Flow, Native, Result, Scope, Str, Table, Value, native};

use self::path::{Search, directory_separator};
use crate::Options;
use crate::load::{self, ANY_MODE};
use crate::support::{
    catch, charge_bytes, coerce_to_str, join, joined_error, registry_table, text_or,
};

/// The registry's name for `package.loaded`.
pub(crate) const LOADED: &str = "_LOADED";
const PACKAGE: &str = "_PACKAGE";
pub(crate) const PRELOAD: &str = "_PRELOAD";

pub(crate) static FUNCTIONS: &[Native] = &[
    native!("package.loadlib", binary::load_library),
    native!("package.searchpath", search_path),
];

// `require` and the searchers have the `package` table as their upvalue.
pub(crate) static REQUIRE: Native = native!("require", require);
pub(crate) static SEARCHERS: [Native; 4] = [
    native!("search_preloaded", search_preloaded),
    native!("search_scripts", search_scripts),
    native!("search_libraries", binary::search_libraries),
    native!("search_root_libraries", binary::search_root_libraries),
];

pub(crate) fn open<'s>(cx: &Scope<'s>, options: &Options) -> Result<Table<'s>> {
    let package = cx.library(FUNCTIONS)?;
    let searchers = cx.table_with_capacity(SEARCHERS.len(), 0)?;
    for (index, searcher) in SEARCHERS.iter().enumerate() {
        searchers.set(cx, index + 1, cx.closure(searcher, &[package.into()])?)?;
    }
    package.set_field(cx, "searchers", searchers)?;
    package.set_field(cx, "path", path::SCRIPTS.initial(cx, options))?;
    package.set_field(cx, "cpath", path::LIBRARIES.initial(cx, options))?;
    package.set_field(
        cx,
        "config",
        [directory_separator(cx), "\n;\n?\n!\n-\n"].concat(),
    )?;
    package.set_field(cx, "loaded", registry_table(cx, LOADED)?)?;
    package.set_field(cx, "preload", registry_table(cx, PRELOAD)?)?;
    cx.globals()
        .set_field(cx, "require", cx.closure(&REQUIRE, &[package.into()])?)?;
    cx.registry().set_field(cx, PACKAGE, package)?;
    Ok(package)
}

/// The file that `package.path` gives for a module. This runs no script code.
pub(crate) fn find_source<'s>(cx: &Scope<'s>, name: &[u8]) -> Result<Str<'s>> {
    let failure = |reason: &[u8]| Error::new(ErrorKind::Runtime, reason);
    let Value::Table(package) = cx.registry().get(cx, PACKAGE)? else {
        return Err(failure(b"the package library is not open"));
    };
    let Value::Str(templates) = package.get(cx, "path")? else {
        return Err(failure(b"'package.path' must be a string"));
    };
    match path::search(
        cx,
        name,
        &templates,
        b".",
        directory_separator(cx).as_bytes(),
    )? {
        Search::Found(file) => Ok(file),
        Search::Missing(attempts) => {
            Err(failure(&join(cx, &[b"module not found:\n\t", &attempts])?))
        }
    }
}

fn require<'s>(cx: &Scope<'s>, name: Str<'s>) -> Result<Flow> {
    let module = cx.get(registry_table(cx, LOADED)?.into(), name)?;
    if module.is_truthy() {
        return cx.finish(module);
    }
    load::check_nesting(cx, "require")?;
    let (loader, origin) = find_loader(cx, name)?;
    cx.push(origin)?;
    cx.keep_pushed_as_args();
    cx.call_then(loader, (name, origin), &AFTER_REQUIRE)
}

pub(crate) static AFTER_REQUIRE: Native = Native::new("require.after", record_module);

/// The rest of `require`, after the loader. The searcher's second result is the last argument.
fn record_module(cx: &Scope<'_>) -> Result<Flow> {
    let name: Str = cx.check(1)?;
    let loaded = registry_table(cx, LOADED)?.into();
    let returned = cx.pushed(1);
    cx.truncate_pushed(0);
    if !returned.is_nil() {
        cx.set(loaded, name, returned)?;
    }
    let mut module = cx.get(loaded, name)?;
    if module.is_nil() {
        module = Value::Bool(true);
        cx.set(loaded, name, module)?;
    }
    cx.finish((module, cx.arg(cx.arg_count())))
}

fn find_loader<'s>(cx: &Scope<'s>, name: Str<'s>) -> Result<(Value<'s>, Value<'s>)> {
    let Value::Table(searchers) = cx.get(cx.upvalue(0), "searchers")? else {
        return Err(cx.error("'package.searchers' must be a table"));
    };
    let mut attempts = cx.buffer();
    for index in 1_usize.. {
        let searcher = searchers.get(cx, index)?;
        if searcher.is_nil() {
            break;
        }
        let mut results = cx.call(searcher, name)?.into_iter();
        let answer = results.next().unwrap_or_default();
        if let Value::Function(_) = answer {
            return Ok((answer, results.next().unwrap_or_default()));
        }
        if let Some(reason) = coerce_to_str(cx, answer)? {
            charge_bytes(cx, reason.len())?;
            attempts.extend(b"\n\t")?;
            attempts.extend(&reason)?;
        }
    }
    Err(joined_error(
        cx,
        &[b"module '", &name, b"' not found:", &attempts],
    ))
}

fn search_preloaded<'s>(cx: &Scope<'s>, name: Str<'s>) -> Result<Flow> {
    match cx.get(registry_table(cx, PRELOAD)?.into(), name)? {
        Value::Nil => cx.finish(join(cx, &[b"no field package.preload['", &name, b"']"])?),
        loader => cx.finish((loader, ":preload:")),
    }
}

fn search_scripts<'s>(cx: &Scope<'s>, name: Str<'s>) -> Result<Flow> {
    if let Some(found) = bundles::find(cx, &name)? {
        return cx.finish(found);
    }
    let file = match search_field(cx, &name, "path")? {
        Search::Found(file) => file,
        Search::Missing(attempts) => return cx.finish(bundles::explain(cx, &name, attempts)?),
    };
    match load::file(cx, Some(&file), ANY_MODE.as_bytes(), cx.globals().into()) {
        Ok(loader) => cx.finish((loader, file)),
        Err(error) => Err(loading_error(
            cx,
            &name,
            &file,
            &cx.to_str(catch(cx, error)?)?,
        )),
    }
}

fn search_field<'s>(cx: &Scope<'s>, name: &[u8], field: &str) -> Result<Search<'s>> {
    let templates = coerce_to_str(cx, cx.get(cx.upvalue(0), field)?)?;
    let templates =
        templates.ok_or_else(|| cx.error(format!("'package.{field}' must be a string")))?;
    path::search(
        cx,
        name,
        &templates,
        b".",
        directory_separator(cx).as_bytes(),
    )
}

fn loading_error(cx: &Scope<'_>, module: &[u8], file: &[u8], reason: &[u8]) -> Error {
    joined_error(
        cx,
        &[
            b"error loading module '",
            module,
            b"' from file '",
            file,
            b"':\n\t",
            reason,
        ],
    )
}

fn search_path<'s>(cx: &Scope<'s>, (name, templates): (Str<'s>, Str<'s>)) -> Result<Flow> {
    let separator = text_or(cx.check(3)?, ".");
    let replacement = text_or(cx.check(4)?, directory_separator(cx));
    match path::search(cx, &name, &templates, separator, replacement)? {
        Search::Found(file) => cx.finish(file),
        Search::Missing(attempts) => cx.finish((Value::Nil, attempts)),
    }
}
