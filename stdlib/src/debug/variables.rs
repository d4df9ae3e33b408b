//! The `debug` functions for locals and upvalues.

use perilune_vm::library::*;
use perilune_vm::{Flow, Function, Int, Result, Scope, Thread, Value};

use super::{index_of, thread_arg};

pub(super) fn get_local(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let (thread, first) = thread_arg(cx);
    let ordinal: Int = cx.check(first + 1)?;
    if let Value::Function(function) = cx.arg(first) {
        return cx.finish(parameter_name(function, ordinal));
    }
    match thread.local(cx, level_arg(cx, thread, first)?, ordinal) {
        Some(name_and_value) => cx.finish(name_and_value),
        None => cx.finish(Value::Nil),
    }
}

pub(super) fn set_local(cx: &Scope<'_>, (): ()) -> Result<Option<Vec<u8>>> {
    let (thread, first) = thread_arg(cx);
    let level = level_arg(cx, thread, first)?;
    Ok(thread.set_local(cx, level, cx.check(first + 1)?, cx.check(first + 2)?))
}

fn level_arg<'s>(cx: &Scope<'s>, thread: Thread<'s>, position: usize) -> Result<usize> {
    usize::try_from(cx.check::<Int>(position)?)
        .ok()
        .filter(|&level| thread.frame(cx, level).is_some())
        .ok_or_else(|| cx.arg_error(position, "level out of range"))
}

pub fn parameter_name(function: Function<'_>, ordinal: Int) -> Option<Vec<u8>> {
    let (module, index) = function.code()?;
    let function = &module.functions[index as usize];
    let parameter = index_of(ordinal).filter(|&index| index < usize::from(function.params))?;
    Some(function.debug.locals.get(parameter)?.name.to_vec())
}

pub(super) fn get_upvalue<'s>(
    cx: &Scope<'s>,
    (function, ordinal): (Function<'s>, Int),
) -> Result<Flow> {
    match upvalue_index(function, ordinal) {
        Some(index) => cx.finish((upvalue_name(function, index), function.upvalue(cx, index))),
        None => cx.finish(()),
    }
}

pub(super) fn set_upvalue<'s>(
    cx: &Scope<'s>,
    (function, ordinal, value): (Function<'s>, Int, Value<'s>),
) -> Result<Flow> {
    match upvalue_index(function, ordinal) {
        Some(index) if function.set_upvalue(cx, index, value) => {
            cx.finish(upvalue_name(function, index))
        }
        _ => cx.finish(()),
    }
}

pub(super) fn upvalue_id<'s>(
    cx: &Scope<'s>,
    (function, ordinal): (Function<'s>, Int),
) -> Result<Option<Value<'s>>> {
    let id = upvalue_index(function, ordinal)
        .map_or(Ok(None), |index| cx.shown_upvalue_id(function, index))?;
    Ok(id.map(Value::LightUserdata))
}

pub(super) fn join_upvalues<'s>(
    cx: &Scope<'s>,
    (target, target_ordinal, source, source_ordinal): (Function<'s>, Int, Function<'s>, Int),
) -> Result<()> {
    let invalid = |position| cx.arg_error(position, "invalid upvalue index");
    let target_index = upvalue_index(target, target_ordinal).ok_or_else(|| invalid(2))?;
    let source_index = upvalue_index(source, source_ordinal).ok_or_else(|| invalid(4))?;
    if target.join_upvalue(cx, target_index, source, source_index) {
        return Ok(());
    }
    Err(cx.arg_error(
        if target.code().is_none() { 1 } else { 3 },
        "Lua function expected",
    ))
}

fn upvalue_index(function: Function<'_>, ordinal: Int) -> Option<usize> {
    index_of(ordinal).filter(|&index| index < function.upvalue_count())
}

/// A native function's upvalues have empty names.
pub fn upvalue_name(function: Function<'_>, upvalue: usize) -> Vec<u8> {
    let Some((module, index)) = function.code() else {
        return Vec::new();
    };
    let name = module.functions[index as usize]
        .debug
        .upvalue_names
        .get(upvalue);
    name.map_or_else(|| b"(no name)".to_vec(), |name| name.to_vec())
}
