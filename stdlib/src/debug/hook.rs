//! `debug.sethook` and `debug.gethook`.

use perilune_vm::library::*;
use perilune_vm::{Flow, Function, HookMask, Int, Result, Scope, Str, Thread, Value};

use super::thread_arg;
use crate::support::{charge_bytes, weak_registry_table};

/// The registry's table from each coroutine to its hook, which debuggers for Lua read.
const HOOKS: &str = "_HOOKKEY";

pub(super) fn set(cx: &Scope<'_>, (): ()) -> Result<()> {
    let (thread, first) = thread_arg(cx);
    let hook = if cx.arg(first).is_nil() {
        None
    } else {
        let events: Str = cx.check(first + 1)?;
        let function: Function = cx.check(first)?;
        let count = cx.check::<Option<Int>>(first + 2)?.unwrap_or(0);
        charge_bytes(cx, events.len())?;
        let mask = HookMask {
            call: events.contains(&b'c'),
            ret: events.contains(&b'r'),
            line: events.contains(&b'l'),
            count: u32::try_from(count.max(0)).unwrap_or(u32::MAX),
        };
        (mask != HookMask::default()).then_some((function, mask))
    };
    weak_registry_table(cx, HOOKS)?.set(cx, thread, hook.map(|(function, _)| function))?;
    thread.set_hook(cx, hook);
    Ok(())
}

/// The function that `debug.sethook` last gave a thread, or nil.
pub fn script_hook<'s>(cx: &Scope<'s>, thread: Thread<'s>) -> Result<Value<'s>> {
    weak_registry_table(cx, HOOKS)?.get(cx, thread)
}

pub(super) fn get(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let thread = thread_arg(cx).0;
    let Some((function, mask)) = thread.hook(cx) else {
        return cx.finish(Value::Nil);
    };
    if script_hook(cx, thread)? == function.into() {
        cx.push(function)?;
    } else {
        cx.push("external hook")?;
    }
    let events = [(mask.call, 'c'), (mask.ret, 'r'), (mask.line, 'l')];
    let events: String = events
        .into_iter()
        .filter_map(|(on, letter)| on.then_some(letter))
        .collect();
    cx.finish((events, mask.count as usize))
}
