//! The modules of the bundles that have been loaded, which `require` finds before any file.

use perilune_bytecode::bundle::{Bundle, ENTRY, paths_of};
use perilune_vm::library::*;
use perilune_vm::{Error, ErrorKind, Function, Result, Scope, Str, Table, Value};

use super::PACKAGE;
use crate::support::{charge_bytes, registry_table};

/// The registry's name for the modules by path. Each is a table of the three fields below.
const BUNDLED: &str = "_BUNDLED";
const CHUNK: &str = "chunk";
const ENVIRONMENT: &str = "environment";
const HAS_RUN: &str = "has_run";

/// The bundle's entry as a function. Its modules replace those of earlier bundles with their paths.
pub fn instantiate<'s>(cx: &Scope<'s>, bundle: &Bundle, env: Value<'s>) -> Result<Function<'s>> {
    let missing = || Error::new(ErrorKind::Syntax, format!("the bundle has no {ENTRY}"));
    let entry = cx.instantiate(bundle.modules.get(ENTRY).ok_or_else(missing)?.clone(), env)?;
    if !has_own_require(cx, env)? {
        return Ok(entry);
    }
    let bundled = registry_table(cx, BUNDLED)?;
    for (path, code) in &bundle.modules {
        cx.nested(|cx| {
            let (module, is_entry) = (cx.table()?, path == ENTRY);
            let chunk = if is_entry {
                entry
            } else {
                cx.instantiate(code.clone(), env)?
            };
            module.set_field(cx, CHUNK, chunk)?;
            module.set_field(cx, ENVIRONMENT, env)?;
            module.set_field(cx, HAS_RUN, is_entry)?;
            bundled.set(cx, path.as_str(), module)
        })?;
    }
    Ok(entry)
}

/// Whether code in `env` has the VM's `require`. Code that has been denied it must not get to supply
/// the modules of code that has.
fn has_own_require<'s>(cx: &Scope<'s>, env: Value<'s>) -> Result<bool> {
    if env == cx.globals().into() {
        return Ok(true);
    }
    match cx.get(env, "require") {
        Ok(Value::Function(require)) if require.code().is_none() => {
            let package = cx.registry().get(cx, PACKAGE)?;
            Ok(!package.is_nil() && require.upvalue(cx, 0) == Some(package))
        }
        Err(error) if error.kind() != ErrorKind::Runtime => Err(error),
        _ => Ok(false),
    }
}

/// The chunk of a module, and its path.
pub(super) fn find<'s>(cx: &Scope<'s>, name: &[u8]) -> Result<Option<(Function<'s>, Str<'s>)>> {
    const MAX_NAME: usize = 4096;
    let bundled = cx.registry().get(cx, BUNDLED)?;
    let (Value::Table(bundled), ..=MAX_NAME) = (bundled, name.len()) else {
        return Ok(None);
    };
    charge_bytes(cx, name.len())?;
    for path in str::from_utf8(name).into_iter().flat_map(paths_of) {
        if let Value::Table(module) = bundled.get(cx, path.as_str())? {
            return Ok(Some((fresh_chunk(cx, module)?, cx.str(path)?)));
        }
    }
    Ok(None)
}

/// A chunk that has run may have assigned its `_ENV`, which a file that is loaded again would not see.
fn fresh_chunk<'s>(cx: &Scope<'s>, module: Table<'s>) -> Result<Function<'s>> {
    let chunk: Function = module.field(cx, CHUNK)?;
    match chunk.code() {
        Some((code, _)) if module.get(cx, HAS_RUN)?.is_truthy() => {
            cx.charge(code.functions.len())?;
            cx.instantiate(code, module.get(cx, ENVIRONMENT)?)
        }
        _ => module.set_field(cx, HAS_RUN, true).map(|()| chunk),
    }
}
