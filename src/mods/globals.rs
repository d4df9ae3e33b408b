//! Each mod's globals by its name, for a debugger that has stopped in a function which names none.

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

pub fn of<'s>(cx: &Scope<'s>, name: &str) -> Option<Value<'s>> {
    let Ok(Value::Table(all)) = cx.registry().get(cx, KEY) else {
        return None;
    };
    all.get(cx, name).ok().filter(|globals| !globals.is_nil())
}
