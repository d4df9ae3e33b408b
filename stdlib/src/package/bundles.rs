//! The modules of the bundles that have been loaded, which `require` finds before any file.

use std::sync::Arc;

use perilune_bytecode::bundle::{Bundle, ENTRY, paths_of};
use perilune_bytecode::{Verified, format};
use perilune_vm::library::*;
use perilune_vm::{Error, ErrorKind, Function, Result, Scope, Str, Table, Value};

use super::PACKAGE;
use crate::support::{charge_bytes, join, registry_table};

/// The registry's name for the modules by path. Each is a table of the fields below.
const BUNDLED: &str = "_BUNDLED";
const CHUNK: &str = "chunk";
const ENVIRONMENT: &str = "environment";
const HAS_RUN: &str = "has_run";
const FILE: &str = "file";

/// The registry's name for the same paths, by their lower case.
const SPELLINGS: &str = "_BUNDLED_SPELLINGS";
const MAX_NAME: usize = 4096;

/// Which modules of earlier bundles a bundle may replace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival<'a> {
    /// None.
    New,
    /// Those that came from the file with this name, of which it is a new build.
    FromFile(&'a [u8]),
    /// Any.
    Replacing,
}

/// The paths at which `require` would look for the module that is at `path`.
pub fn rival_paths(path: &str) -> [String; 2] {
    let stem = path.strip_suffix(".lua").unwrap_or(path);
    let stem = stem.strip_suffix("/init").unwrap_or(stem);
    [format!("{stem}.lua"), format!("{stem}/init.lua")]
}

/// The bundle's entry as a function. Unless that fails, `require` finds its modules from now on.
pub fn instantiate<'s>(
    cx: &Scope<'s>,
    bundle: &Bundle,
    env: Value<'s>,
    arrival: Arrival,
) -> Result<Function<'s>> {
    let missing = || Error::new(ErrorKind::Syntax, format!("the bundle has no {ENTRY}"));
    let entry = cx.instantiate(bundle.modules.get(ENTRY).ok_or_else(missing)?.clone(), env)?;
    if !has_own_require(cx, env)? {
        return Ok(entry);
    }
    let (bundled, spellings) = (registry_table(cx, BUNDLED)?, registry_table(cx, SPELLINGS)?);
    let mut arriving = Vec::new();
    for (path, code) in &bundle.modules {
        if cx.nested(|cx| is_welcome(cx, bundled, bundle, path, arrival))? {
            arriving.push((path, code));
        }
    }
    for (path, code) in arriving {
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
            if let Arrival::FromFile(file) = arrival {
                module.set_field(cx, FILE, file)?;
            }
            for rival in rival_paths(path)
                .iter()
                .filter(|&rival| !bundle.modules.contains_key(rival))
            {
                bundled.set(cx, rival, Value::Nil)?;
            }
            spellings.set(cx, path.to_lowercase(), path)?;
            bundled.set(cx, path, module)
        })?;
    }
    Ok(entry)
}

/// Whether the module at `path` is to be offered, as opposed to one that is there already.
fn is_welcome(
    cx: &Scope,
    bundled: Table,
    bundle: &Bundle,
    path: &str,
    arrival: Arrival,
) -> Result<bool> {
    let mut is_welcome = true;
    for rival in rival_paths(path) {
        let Value::Table(earlier) = bundled.get(cx, &rival)? else {
            continue;
        };
        let file: Option<&[u8]> = earlier.field(cx, FILE)?;
        if arrival == Arrival::Replacing || file.map(Arrival::FromFile) == Some(arrival) {
            continue;
        }
        let old = earlier
            .field::<Function>(cx, CHUNK)?
            .code()
            .map(|(code, _)| code);
        let is_same = |(old, new): (&Arc<Verified>, &Arc<Verified>)| {
            Arc::ptr_eq(old, new) || format::encode(old) == format::encode(new)
        };
        // Every bundle has an entry, which its loader runs without `require`.
        if path != ENTRY
            && !old
                .as_ref()
                .zip(bundle.modules.get(&rival))
                .is_some_and(is_same)
        {
            let earlier = file.map_or("an earlier bundle".into(), |file| {
                format!("'{}'", String::from_utf8_lossy(file))
            });
            let problem = format!("the bundle's '{path}' would replace '{rival}' of {earlier}");
            return Err(Error::new(ErrorKind::Syntax, problem));
        }
        is_welcome = false;
    }
    Ok(is_welcome)
}

/// Adds to the places where a module was not found, if a bundle has it in another letter case.
pub(super) fn explain<'s>(cx: &Scope<'s>, name: &[u8], attempts: Str<'s>) -> Result<Str<'s>> {
    if let (Value::Table(spellings), ..=MAX_NAME) = (cx.registry().get(cx, SPELLINGS)?, name.len())
    {
        for path in str::from_utf8(name).into_iter().flat_map(paths_of) {
            if let Value::Str(actual) = spellings.get(cx, path.to_lowercase())? {
                let pieces: [&[u8]; 4] = [
                    &attempts,
                    b"\n\ta bundle has '",
                    &actual,
                    b"', but letter case matters",
                ];
                return cx.str(&*join(cx, &pieces)?);
            }
        }
    }
    Ok(attempts)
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
