//! `perilune.mod`: what a mod's scripts know of their own loading.

use perilune_vm::library::*;
use perilune_vm::{Native, native};

use super::require::{Home, Part};
use crate::{Function, Result, Scope, Table};

pub const NAME: &str = "perilune.mod";

/// The upvalue of each is the home.
pub(crate) static FUNCTIONS: [Native; 2] = [
    native!("mod.is_reloading", is_reloading),
    native!("mod.on_unload", on_unload),
];

pub fn new<'s>(cx: &Scope<'s>, home: Home<'s>) -> Result<Table<'s>> {
    let module = cx.table()?;
    module.set_field(cx, "name", home.origin()?.lease.name())?;
    module.set_field(cx, "state", cx.table()?)?;
    for native in &FUNCTIONS {
        module.set_field(
            cx,
            native.short_name(),
            cx.closure(native, &[home.value()])?,
        )?;
    }
    Ok(module)
}

fn is_reloading(cx: &Scope<'_>, (): ()) -> Result<bool> {
    let origin = Home::of(cx.upvalue(0))?.origin()?;
    Ok(origin.is_loading && origin.loads > 1)
}

fn on_unload<'s>(cx: &Scope<'s>, hook: Function<'s>) -> Result<()> {
    let hooks = Home::of(cx.upvalue(0))?.table(cx, Part::Hooks)?;
    hooks.set(cx, hooks.raw_len() + 1, hook)
}

/// Runs the hooks, the last first, and forgets them. A faulty one only warns, or no reload could mend it.
pub fn run_hooks<'s>(cx: &Scope<'s>, home: Home<'s>, steps: u64) -> Result<()> {
    let hooks = home.table(cx, Part::Hooks)?;
    let module: Table = home.table(cx, Part::Modules)?.field(cx, NAME)?;
    cx.with_step_budget(steps, || {
        for index in (1..=hooks.raw_len()).rev() {
            let outcome = cx.nested(|cx| {
                cx.protected_call(hooks.get(cx, index)?, module.get(cx, "state")?, false)
                    .map(drop)
            });
            if let Err(error) = outcome {
                cx.warn(&[b"error in on_unload (", error.message(), b")"].concat());
                if !error.is_catchable() {
                    break;
                }
            }
        }
    });
    home.clear(cx, Part::Hooks)
}
