//! The globals that a mod starts with: what is safe of the libraries, made read-only.

use perilune_vm::library::*;
use perilune_vm::{Error, ErrorKind, Flow, Native, Result, Scope, Str, Table, Value, native};

use crate::base::loaders;
use crate::support::{choice, kilobytes_used, registry_table};
use crate::{load, math, package};

/// The globals that are passed on as they are, if the VM has them.
#[rustfmt::skip]
const SHARED: &[&str] = &[
    "_VERSION", "assert", "error", "getmetatable", "ipairs", "next", "pairs", "pcall", "print",
    "rawequal", "rawget", "rawlen", "rawset", "select", "setmetatable", "tonumber", "tostring",
    "type", "xpcall", "coroutine", "string", "table", "utf8",
    "array", "mat3", "mat4", "quat", "vec2", "vec3", "vec4",
];
const SAFE_IN_OS: &[&str] = &["clock", "date", "difftime", "time"];
const MODULES: &[&str] = &["perilune.random", "perilune.reflect", "perilune.serial"];

pub(crate) static COLLECT_GARBAGE: Native = native!("collectgarbage", collect_garbage);
pub(crate) static WARN: Native = native!("warn", warn);
/// Its upvalues are the globals and the mod's lease.
pub(crate) static LOAD: Native = native!("load", load_text);

/// A new table of globals, which lacks only `require`. The libraries become read-only for everyone.
pub fn globals<'s>(cx: &Scope<'s>, lease: Lease) -> Result<Table<'s>> {
    let (host, globals) = (cx.globals(), cx.library(&[])?);
    let share = |name: &[u8], value| {
        freeze(cx, value)?;
        globals.set_field(cx, name, value)
    };
    for &name in SHARED {
        share(name.as_bytes(), host.get(cx, name)?)?;
    }
    if let Value::Table(shared) = host.get(cx, "math")? {
        // With a generator of its own, one mod cannot seed another's numbers.
        let own = shared.shallow_clone(cx)?;
        math::random::install(cx, own)?;
        share(b"math", own.into())?;
    }
    if let Value::Table(whole) = host.get(cx, "os")? {
        let safe = cx.table()?;
        for &name in SAFE_IN_OS {
            safe.set_field(cx, name, whole.get(cx, name)?)?;
        }
        share(b"os", safe.into())?;
    }
    share(b"debug", cx.library(crate::debug::FOR_MODS)?.into())?;
    let (prescribed, mut key) = (cx.prescribed(), Value::Nil);
    while let Some((Value::Str(name), record)) = prescribed.next(cx, key)? {
        share(&name, record)?;
        key = name.into();
    }
    cx.type_metatables()
        .into_iter()
        .try_for_each(|metatable| freeze(cx, metatable))?;
    globals.set_field(cx, "collectgarbage", &COLLECT_GARBAGE)?;
    globals.set_field(cx, "warn", &WARN)?;
    let (name, lease) = (
        format!("lease of {}", lease.name()),
        cx.userdata(lease, None, 0)?,
    );
    cx.name_weakly(&name, lease)?;
    globals.set_field(
        cx,
        "load",
        cx.closure(&LOAD, &[globals.into(), lease.into()])?,
    )?;
    globals.set_field(cx, "_G", globals)?;
    Ok(globals)
}

/// One of the library's own modules, read-only, or nil.
pub fn module<'s>(cx: &Scope<'s>, name: &str) -> Result<Value<'s>> {
    let loader = registry_table(cx, package::PRELOAD)?.get(cx, name)?;
    if !MODULES.contains(&name) || loader.is_nil() {
        return Ok(Value::Nil);
    }
    let module = cx.call_one(loader, name)?;
    freeze(cx, module).map(|()| module)
}

/// Makes read-only every table that can be reached from `value` through keys, values and metatables.
pub fn freeze<'s>(cx: &Scope<'s>, value: Value<'s>) -> Result<()> {
    let (mut waiting, mut seen) = (vec![value], std::collections::HashSet::new());
    while let Some(value) = waiting.pop() {
        if !matches!(value, Value::Table(_) | Value::Userdata(_)) || !seen.insert(value.address()) {
            continue;
        }
        waiting.extend(cx.metatable(value).map(Value::Table));
        if let Value::Table(table) = value {
            if table == cx.globals() {
                return Err(
                    cx.error("what is shared with mods must not lead to the host's globals")
                );
            }
            table.set_read_only(cx, true)?;
            let mut key = Value::Nil;
            while let Some((next, value)) = table.next(cx, key)? {
                waiting.extend([next, value]);
                key = next;
            }
        }
    }
    Ok(())
}

/// The collector is the game's, so a mod can only ask about it.
fn collect_garbage(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let done = Value::Int(0);
    let answers = [
        ("collect", done),
        ("count", Value::Float(kilobytes_used(cx)?)),
        ("step", Value::Bool(true)),
        ("stop", done),
        ("restart", done),
        ("isrunning", Value::Bool(true)),
        ("setpause", done),
        ("setstepmul", done),
        ("incremental", cx.str("incremental")?.into()),
        ("generational", cx.str("incremental")?.into()),
    ];
    cx.finish(choice(cx, 1, Some(done), &answers)?)
}

/// Whether warnings show is up to the game.
fn warn<'s>(cx: &Scope<'s>, first: Str<'s>) -> Result<()> {
    if first.starts_with(b"@") {
        Ok(())
    } else {
        crate::base::warning::warn(cx, first)
    }
}

/// `load`, for text only, with the mod's globals unless it is given others.
fn load_text(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let env = if cx.arg_count() >= 4 {
        cx.arg(4)
    } else {
        cx.upvalue(0)
    };
    let mode = match cx.check::<Option<Str>>(3)? {
        Some(mode) if !mode.iter().take(2).any(|&letter| letter == b't') => &b""[..],
        _ => b"t",
    };
    let loaded = loaders::with_source(cx, |source, name| {
        let module = load::untrusted(cx, source, name, mode, &|_| {
            Err(Error::new(
                ErrorKind::Runtime,
                "only a file can import a record",
            ))
        });
        let lease = match cx.upvalue(1) {
            Value::Userdata(lease) => lease.borrow::<Lease>(),
            _ => None,
        };
        let lease = lease.ok_or_else(|| cx.error("the sandbox has been tampered with"))?;
        lease.adopt(cx, cx.instantiate(module?.into(), env)?)
    });
    loaders::report(cx, loaded?)
}
