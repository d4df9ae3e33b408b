//! Times each way across the boundary between Rust and scripts, beside mlua. Both sides run the
//! same scripts, and the loop around each operation counts as part of it.

mod waiting;

use std::error::Error;

use cpu_time::ProcessTime;

const OPERATIONS: i64 = 2_000_000;
const MACHINES: i64 = 1000;
const REPEATS: usize = 15;

/// Each function returns its count of operations, which shows that they all took place.
const SCRIPT: &str = "
function call_host(count)
  local add, sum = add, 0
  for _ = 1, count do sum = add(sum, 1) end
  return sum
end

function call_method(count)
  local counter, sum = counter, 0
  for _ = 1, count do sum = counter:advance(sum) end
  return sum
end

function read_field(count)
  local counter, sum = counter, 0
  for _ = 1, count do sum = sum + counter.step end
  return sum
end

function script_add(a, b) return a + b end
";

/// A title, and the script function that holds the loop unless the host does.
const CASES: [(&str, Option<&str>); 4] = [
    ("script calls host", Some("call_host")),
    ("host calls script", None),
    ("userdata method", Some("call_method")),
    ("userdata field read", Some("read_field")),
];

struct Counter {
    step: i64,
}

impl perilune::UserData for Counter {
    const NAME: &str = "Counter";

    fn register(registry: &mut perilune::UserDataRegistry<Self>) {
        registry.add_method("advance", |_, this, sum: i64| Ok(sum + this.step));
        registry.add_field_method_get("step", |_, this| Ok(this.step));
    }
}

impl mlua::UserData for Counter {
    fn register(registry: &mut mlua::UserDataRegistry<Self>) {
        use mlua::{UserDataFields, UserDataMethods};
        registry.add_method("advance", |_, this, sum: i64| Ok(sum + this.step));
        registry.add_field_method_get("step", |_, this| Ok(this.step));
    }
}

fn perilune_vm() -> perilune::Result<perilune::Lua> {
    let mut lua = perilune::Lua::new()?;
    lua.scope(|cx| {
        cx.set_global(
            "add",
            cx.create_function(|_, (a, b): (i64, i64)| Ok(a + b))?,
        )?;
        cx.set_global("counter", Counter { step: 1 })
    })?;
    lua.exec(SCRIPT, "=embedding").map(|()| lua)
}

fn mlua_vm() -> mlua::Result<mlua::Lua> {
    let lua = mlua::Lua::new();
    lua.globals().set(
        "add",
        lua.create_function(|_, (a, b): (i64, i64)| Ok(a + b))?,
    )?;
    lua.globals().set("counter", Counter { step: 1 })?;
    lua.load(SCRIPT).exec().map(|()| lua)
}

fn run_perilune(lua: &mut perilune::Lua, script_loop: Option<&str>) -> perilune::Result<i64> {
    if let Some(name) = script_loop {
        return lua.call(name, OPERATIONS);
    }
    // A kept callback and a scope for each call, as in an engine's event loop.
    let add: perilune::Callback = lua.scope(|cx| cx.global("script_add"))?;
    (0..OPERATIONS).try_fold(0, |sum, _| lua.scope(|cx| add.call(cx, (sum, 1))))
}

fn run_mlua(lua: &mlua::Lua, script_loop: Option<&str>) -> mlua::Result<i64> {
    if let Some(name) = script_loop {
        return lua.globals().get::<mlua::Function>(name)?.call(OPERATIONS);
    }
    let add: mlua::Function = lua.globals().get("script_add")?;
    (0..OPERATIONS).try_fold(0, |sum, _| add.call((sum, 1)))
}

/// CPU nanoseconds for one operation.
fn time<E>(count: i64, run: impl FnOnce() -> Result<i64, E>) -> Result<f64, E> {
    let start = ProcessTime::now();
    assert_eq!(run()?, count);
    Ok(start.elapsed().as_secs_f64() * 1e9 / count as f64)
}

/// Makes and closes VMs with all their libraries.
fn make_perilunes() -> perilune::Result<i64> {
    (0..MACHINES).try_fold(0, |count, _| perilune::Lua::new().map(|_| count + 1))
}

/// The same through the C API, so that nothing of mlua's own counts.
fn make_luas() -> mlua::Result<i64> {
    for _ in 0..MACHINES {
        // SAFETY: the state is new, and is closed once.
        unsafe {
            let state = mlua::ffi::luaL_newstate();
            assert!(!state.is_null());
            mlua::ffi::luaL_openlibs(state);
            mlua::ffi::lua_close(state);
        }
    }
    Ok(MACHINES)
}

/// Prints a row for two runs of `count` operations, which take turns.
fn compare(
    title: &str,
    count: i64,
    mut ours: impl FnMut() -> perilune::Result<i64>,
    mut theirs: impl FnMut() -> mlua::Result<i64>,
) -> Result<(), Box<dyn Error>> {
    let (mut our_best, mut their_best) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..REPEATS {
        our_best = our_best.min(time(count, &mut ours)?);
        their_best = their_best.min(time(count, &mut theirs)?);
    }
    let ratio = our_best / their_best;
    println!("| {title} | {our_best:.1} | {their_best:.1} | {ratio:.2} |");
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut ours, theirs) = (perilune_vm()?, mlua_vm()?);
    println!("| CPU ns, best of {REPEATS} | Perilune | mlua | Ratio |\n|---|--:|--:|--:|");
    for (title, script_loop) in CASES {
        compare(
            title,
            OPERATIONS,
            || run_perilune(&mut ours, script_loop),
            || run_mlua(&theirs, script_loop),
        )?;
    }
    compare(
        "new VM, beside `luaL_newstate`",
        MACHINES,
        make_perilunes,
        make_luas,
    )?;
    waiting::compare_times()?;
    waiting::compare_memory()
}
