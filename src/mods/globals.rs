//! Each mod's globals by its name, for the debugger and for snapshots of the heap.

use perilune_vm::library::weak_table;

use crate::{Result, Scope, Table, Value};

const KEY: &str = "_MOD_GLOBALS";

pub fn note<'s>(cx: &Scope<'s>, name: &str, globals: Table<'s>) -> Result<()> {
    let all = match cx.registry().get(cx, KEY)? {
        Value::Table(all) => all,
        _ => weak_table(cx, "v")?,
    };
    all.set(cx, name, globals)?;
    cx.registry().set_field(cx, KEY, all)
}

#[cfg(any(feature = "cli", feature = "debugger"))]
pub fn of<'s>(cx: &Scope<'s>, name: &str) -> Option<Value<'s>> {
    let Ok(Value::Table(all)) = cx.registry().get(cx, KEY) else {
        return None;
    };
    all.get(cx, name).ok().filter(|globals| !globals.is_nil())
}

pub fn all<'s>(cx: &Scope<'s>) -> Vec<(std::sync::Arc<str>, Table<'s>)> {
    let (mut found, mut key) = (Vec::new(), Value::Nil);
    if let Ok(Value::Table(all)) = cx.registry().get(cx, KEY) {
        while let Ok(Some((Value::Str(name), Value::Table(globals)))) = all.next(cx, key) {
            found.push((String::from_utf8_lossy(&name).into(), globals));
            key = name.into();
        }
    }
    found
}
