//! Where the command's code runs: among the VM's globals, or with `--sandbox` among a mod's.

use std::path::Path;

use perilune::mods::{Folder, Sandbox};
use perilune::{Function, Result, Scope, Table, Value};
use perilune_stdlib::load;
use perilune_vm::library::*;

const SANDBOX: &str = "_SANDBOX";

/// From now on, code runs as a mod would whose folder is the script's, or else the current one.
pub fn enter_sandbox(cx: &Scope, script: Option<&Path>) -> Result<()> {
    let folder = script
        .and_then(Path::parent)
        .filter(|folder| *folder != Path::new(""));
    let folder = folder.unwrap_or(Path::new("."));
    let sandbox = Sandbox::new(cx, &folder.to_string_lossy(), Folder::new(folder))?;
    // The command's own options limit it.
    sandbox.set_call_budget(None);
    sandbox.set_memory_limit(None);
    cx.registry()
        .set_field(cx, SANDBOX, cx.userdata(sandbox, None, 0)?)
}

fn sandbox(cx: &Scope) -> Option<Sandbox> {
    let Ok(Value::Userdata(sandbox)) = cx.registry().get(cx, SANDBOX) else {
        return None;
    };
    sandbox
        .borrow_mut::<Sandbox>()
        .map(|sandbox| sandbox.clone())
}

pub fn globals<'s>(cx: &Scope<'s>) -> Result<Table<'s>> {
    sandbox(cx).map_or(Ok(cx.globals()), |sandbox| sandbox.globals(cx))
}

pub fn load<'s>(cx: &Scope<'s>, bytes: &[u8], name: &[u8]) -> Result<Function<'s>> {
    match sandbox(cx) {
        Some(sandbox) => sandbox.load(cx, bytes, name),
        None => load::chunk(cx, bytes, name, b"bt", cx.globals().into()),
    }
}
