//! Saves at sizes and under limits that a script test cannot set.

use perilune::{ErrorKind, Libraries, Lua, Result};

use crate::support::run;

fn with_serial(source: &str) -> Result<Lua> {
    let mut lua = Lua::new()?;
    lua.exec("serial = require 'perilune.serial'", "=test")?;
    lua.exec(source, "=test").map(|()| lua)
}

#[test]
fn a_million_linked_nodes_need_no_recursion() {
    let script = "
        local serial, list = require 'perilune.serial', nil
        for id = 1, 1000000 do list = { id = id, next = list } end
        local node, count = serial.decode(serial.encode(list)), 0
        while node do assert(node.id == 1000000 - count) node, count = node.next, count + 1 end
        print(count)";
    run(&["-e", script]).prints("1000000\n");
}

#[test]
fn both_directions_charge_by_size() -> Result<()> {
    for value in [
        "{ ('x'):rep(20000):byte(1, -1) }",
        "('x'):rep(1000000)",
        "array.new('vec4', 100000)",
    ] {
        let mut lua = with_serial(&format!("value = {value} saved = serial.encode(value)"))?;
        for call in ["serial.encode(value)", "serial.decode(saved)"] {
            lua.set_step_limit(Some(10_000));
            let error = lua.exec(call, "=test").unwrap_err();
            assert_eq!(error.kind(), ErrorKind::StepLimit, "{call} of {value}");
        }
    }
    Ok(())
}

#[test]
fn both_directions_keep_to_the_memory_limit() -> Result<()> {
    let setup = "value = {} for i = 1, 50000 do value[i] = {} end saved = serial.encode(value)";
    let mut lua = with_serial(setup)?;
    let used = lua.scope(|cx| cx.collect().map(|()| cx.memory_used()))?;
    lua.set_memory_limit(Some(used + (1 << 20)));
    for call in ["serial.encode(value)", "serial.decode(saved)"] {
        assert_eq!(
            lua.exec(call, "=test").unwrap_err().kind(),
            ErrorKind::Memory
        );
    }
    lua.exec(
        "assert(serial.decode(serial.encode { 7 })[1] == 7)",
        "=test",
    )
}

#[test]
fn a_host_can_leave_the_libraries_out() -> Result<()> {
    let libraries = Libraries::all() - Libraries::OBJECTS;
    let mut lua = Lua::builder().libraries(libraries).build()?;
    lua.exec(
        "assert(not table.clone and not next(package.preload))",
        "=test",
    )
}
