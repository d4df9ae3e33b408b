//! The public API, as an engine uses it.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, mpsc},
    thread,
};

use perilune::{
    Dispatch, ErrorKind, Float, Int, Libraries, Lua, Result, Scope, Str, Value, glam::Vec3A,
};
use perilune_vm::library::*;
use perilune_vm::{Native, native};

fn exec(lua: &mut Lua, source: &str) -> Result<()> {
    lua.exec(source, "=test")
}

#[test]
fn values_pass_both_ways() -> Result<()> {
    let mut lua = Lua::new()?;
    exec(
        &mut lua,
        "function move(unit, by) return unit.at + by, unit.name end",
    )?;
    lua.scope(|cx| {
        let unit = cx.table()?;
        unit.set_field(cx, "at", Vec3A::X)?;
        unit.set_field(cx, "name", "scout")?;
        let results = cx.call(cx.globals().get(cx, "move")?, (unit, Vec3A::Y))?;
        let moved = Value::Vec3(Vec3A::new(1.0, 1.0, 0.0));
        assert_eq!(results, [moved, cx.str("scout")?.into()]);
        Ok(())
    })
}

#[test]
fn natives_check_their_arguments() -> Result<()> {
    fn scale(_: &Scope, (number, factor): (Float, Option<Float>)) -> Result<Float> {
        Ok(number * factor.unwrap_or(2.0))
    }
    static ENGINE: &[Native] = &[native!("engine.scale", scale)];

    let mut lua = Lua::new()?;
    lua.scope(|cx| cx.globals().set_field(cx, "engine", cx.library(ENGINE)?))?;
    exec(
        &mut lua,
        "assert(engine.scale(2) == 4 and engine.scale(2, 3) == 6)",
    )?;
    let error = exec(&mut lua, "engine.scale(1, {})").unwrap_err();
    let expected = "test:1: bad argument #2 to 'scale' (number expected, got table)";
    assert_eq!(error.message(), expected.as_bytes());
    Ok(())
}

#[test]
fn closures_keep_host_state() -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let mut lua = Lua::new()?;
    lua.scope(|cx| {
        let send = cx.function(move |cx| {
            sender.send(cx.check::<Str>(1)?.to_vec()).unwrap();
            cx.finish(true)
        })?;
        cx.globals().set_field(cx, "send", send)
    })?;
    exec(&mut lua, "assert(send('one') and send(2))")?;
    drop(lua);
    assert_eq!(receiver.iter().collect::<Vec<_>>(), [&b"one"[..], b"2"]);
    Ok(())
}

#[test]
fn a_handle_outlives_collections_and_belongs_to_its_vm() -> Result<()> {
    let mut lua = Lua::builder().gc_stress(true).build()?;
    let handle = lua.scope(|cx| -> Result<_> {
        let make = perilune::load(
            cx,
            "local n = 0 return function() n = n + 1 return n end",
            "=f",
        )?;
        Ok(cx.keep(cx.call_one(make.into(), ())?))
    })?;
    for expected in 1..4 {
        exec(&mut lua, "collectgarbage()")?;
        let count: Result<Option<Int>> =
            lua.scope(|cx| Ok(cx.call_one(handle.get(cx)?, ())?.to_int()));
        assert_eq!(count?, Some(expected));
    }
    assert!(Lua::new()?.scope(|cx| handle.get(cx).is_err()));
    Ok(())
}

#[test]
fn userdata_is_dropped_when_collected_or_with_the_vm() -> Result<()> {
    let shared = Arc::new(());
    let mut lua = Lua::new()?;
    for name in ["first", "second"] {
        lua.scope(|cx| {
            let userdata = cx.userdata(shared.clone(), None, 0)?;
            cx.globals().set_field(cx, name, userdata)
        })?;
    }
    exec(&mut lua, "first = nil collectgarbage()")?;
    assert_eq!(Arc::strong_count(&shared), 2);
    drop(lua);
    assert_eq!(Arc::strong_count(&shared), 1);
    Ok(())
}

#[test]
fn errors_are_typed() -> Result<()> {
    let mut lua = Lua::new()?;
    let mut error = |source| exec(&mut lua, source).unwrap_err();
    assert_eq!(error("x = = 1").kind(), ErrorKind::Syntax);
    assert_eq!(error("pcall(os.exit, 3)").kind(), ErrorKind::Exit(3));
    let thrown = error("error('no')");
    assert_eq!(thrown.kind(), ErrorKind::Runtime);
    assert_eq!(thrown.message(), b"test:1: no");
    assert!(thrown.traceback().unwrap().starts_with(b"stack traceback:"));
    Ok(())
}

#[test]
fn a_host_chooses_the_libraries() -> Result<()> {
    let libraries = Libraries::BASE | Libraries::MATH;
    let mut lua = Lua::builder().libraries(libraries).build()?;
    exec(
        &mut lua,
        "assert(math.pi and not (io or os or debug or require or vec3))",
    )
}

#[test]
fn output_can_be_captured() -> Result<()> {
    struct Capture(Arc<Mutex<Vec<u8>>>);
    impl Write for Capture {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let captured = Arc::default();
    let mut lua = Lua::new()?;
    lua.set_output(Capture(Arc::clone(&captured)))?;
    exec(&mut lua, "print(1, 'a') io.write(2.5)")?;
    assert_eq!(*captured.lock().unwrap(), b"1\ta\n2.5");
    Ok(())
}

#[test]
fn the_memory_limit_stops_a_hoarder() -> Result<()> {
    let mut lua = Lua::new()?;
    lua.set_memory_limit(Some(8 << 20));
    for hoarder in [
        "local list while true do list = {list} end",
        "local text = 'x' while true do text = text .. text end",
        "local text = ('x'):rep(1 << 30)",
        "local all, source = {}, ('return function() end, [[%s]]'):format(('x'):rep(1 << 18))
         for i = 1, 100 do all[i] = (load(source, '=large') or string.rep('x', 1 << 30))() end",
        "local all = {} while true do all[#all + 1] = {} end",
        "local all = {} for i = 1, math.huge do all[i] = coroutine.wrap(coroutine.yield) all[i]() end",
    ] {
        assert_eq!(
            exec(&mut lua, hoarder).unwrap_err().kind(),
            ErrorKind::Memory
        );
        exec(&mut lua, "assert(#('x'):rep(1 << 20) == 1 << 20)")?;
    }
    Ok(())
}

#[test]
fn the_step_limit_cannot_be_caught() -> Result<()> {
    let mut lua = Lua::new()?;
    for runaway in [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "('a'):rep(40):find(('a*'):rep(40) .. 'b')",
    ] {
        lua.set_step_limit(Some(100_000));
        assert_eq!(
            exec(&mut lua, runaway).unwrap_err().kind(),
            ErrorKind::StepLimit
        );
        lua.set_step_limit(None);
        exec(&mut lua, "for _ = 1, 200000 do end")?;
    }
    Ok(())
}

#[test]
fn a_vm_moves_to_another_thread_and_is_interrupted() -> Result<()> {
    let (sender, started) = mpsc::channel();
    let mut lua = Lua::builder().dispatch(Dispatch::Loop).build()?;
    assert_eq!(lua.dispatch(), Dispatch::Loop);
    lua.scope(|cx| {
        let announce = cx.function(move |cx| cx.finish(sender.send(()).is_ok()))?;
        cx.globals().set_field(cx, "announce", announce)
    })?;
    let interrupter = lua.interrupter();
    let worker = thread::spawn(move || (exec(&mut lua, "announce() while true do end"), lua));
    started.recv().unwrap();
    interrupter.interrupt();
    let (result, mut lua) = worker.join().unwrap();
    assert!(result.unwrap_err().message().ends_with(b"interrupted!"));
    exec(&mut lua, "for _ = 1, 200000 do end")
}

#[test]
fn bytecode_from_one_vm_runs_in_another() -> Result<()> {
    let bytecode = Lua::new()?.scope(|cx| -> Result<_> {
        let dump = perilune::load(cx, "return string.dump(load('answer = 42'))", "=dump")?;
        Ok(cx.to_str(cx.call_one(dump.into(), ())?)?.to_vec())
    })?;
    let mut lua = Lua::new()?;
    assert!(lua.exec(&bytecode[..bytecode.len() - 1], "=cut").is_err());
    lua.exec(&bytecode, "=whole")?;
    exec(&mut lua, "assert(answer == 42)")
}

#[test]
fn garbage_never_causes_a_memory_error() -> Result<()> {
    for work in [
        "local function dive(n) return n > 0 and dive(n - 1) or 0 end dive(2000)",
        "local function dive(n) return n > 0 and pcall(dive, n - 1) end assert(dive(500))",
        "coroutine.wrap(table.pack)(('x'):rep(5000):byte(1, -1))",
        "local t = {} for i = 1, 500 do t[i], t['k' .. i] = i, setmetatable({}, {}) end",
        "assert(load(('x = function() end '):rep(500)))()",
    ] {
        let mut lua = Lua::new()?;
        lua.set_memory_limit(Some(2 << 20));
        let fill = "pcall(function() local list while true do list = {list} end end)";
        exec(
            &mut lua,
            &format!("local function work() {work} end {fill} work()"),
        )?;
    }
    Ok(())
}
