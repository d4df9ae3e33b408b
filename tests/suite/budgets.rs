//! Runaway scripts, budgets for one call, pausing, interrupts and failing allocations.

use std::{fs, path::Path};

use perilune::{ErrorKind, Function, Int, Lua, Progress, Result, Scope, Task, Value};
use perilune_vm::library::*;

use crate::support::{Folder, run};

fn function<'s>(cx: &Scope<'s>, source: &str) -> Function<'s> {
    perilune::load(cx, source, "=test").unwrap()
}

fn call<'s>(cx: &Scope<'s>, source: &str) -> Result<Vec<Value<'s>>> {
    cx.protected_call(function(cx, source).into(), (), true)
}

/// The results, and how often the task was paused. `between` runs in each pause.
fn finish<'s>(
    cx: &Scope<'s>,
    mut task: Task,
    slice: u64,
    between: impl Fn(),
) -> Result<(Vec<Value<'s>>, usize)> {
    for pauses in 0.. {
        match task.run(cx, slice)? {
            Progress::Finished(results) => return Ok((results, pauses)),
            _ => between(),
        }
    }
    unreachable!()
}

#[test]
fn every_runaway_script_meets_a_limit() {
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/runaway")).unwrap() {
        let path = file.unwrap().path();
        for mode in ["--native=hot", "--native=all"] {
            let limits = ["--sandbox", "--max-memory=64M", "--max-steps=5000000"];
            let ran = run(&[&limits[..], &[mode, path.to_str().unwrap()]].concat());
            let names_limit =
                ran.errors.contains("step limit") || ran.errors.contains("not enough memory");
            assert!(
                ran.status == Some(1) && names_limit,
                "{path:?} {mode}: {ran:?}"
            );
        }
    }
}

#[test]
fn the_command_has_a_sandbox_and_limits() {
    run(&[
        "--sandbox",
        "-e",
        "print(io, debug.sethook, os.exit, dofile, package, load('return io')())",
    ])
    .prints("nil\tnil\tnil\tnil\tnil\tnil\n");
    run(&["--max-steps", "1000", "-e", "for i = 1, 2000 do end"]).fails_with(&["step limit"]);
    run(&["--max-memory=1M", "-e", "local s = ('x'):rep(2e6)"]).fails_with(&["not enough memory"]);
    run(&["--max-memory", "lots"]).fails_with(&["takes a size"]);
    let folder = Folder::new()
        .with("main.lua", "print(require 'other', ...)")
        .with("other.lua", "return io == nil");
    folder
        .run(&["--sandbox", "main.lua", "word"])
        .prints("true\tword\n");
}

#[test]
fn working_memory_shares_the_limit_with_the_heap() {
    let limited = |source: &str| run(&["--max-memory=8M", "-e", source]);
    let hoard = "collectgarbage 'stop' local piece, hoard = ('x'):rep(1e5), {}
        for i = 1, 65 do hoard[i] = piece .. i end";
    for work in [
        "('x'):rep(2e6)",
        "piece:gsub('x', '%0%0%0%0%0%0%0%0%0%0'):upper()",
        "('%99d'):rep(2e4):format(piece:byte(1, 2e4))",
        "table.concat(setmetatable({}, { __index = type }), '', 1, 4e5)",
        "assert(load('f' .. ('\"\"'):rep(1e4)))",
    ] {
        limited(&format!("{hoard} local _ = {work}")).fails_with(&["not enough memory"]);
        // Garbage in the way is collected.
        limited(&format!("{hoard} hoard = nil local _ = {work}")).prints("");
    }
}

#[test]
fn a_budget_covers_one_call() -> Result<()> {
    Lua::new()?.scope(|cx| {
        let spin = "while true do pcall(table.sort, {1, 2}, function() while true do end end) end";
        let start = cx.steps_taken();
        let error = cx
            .with_step_budget(10_000, || cx.with_step_budget(u64::MAX, || call(cx, spin)))
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StepLimit);
        assert!((10_000..11_000).contains(&(cx.steps_taken() - start)));
        call(cx, "for i = 1, 1e5 do end").map(drop)
    })
}

#[test]
fn a_script_cannot_catch_an_interrupt() -> Result<()> {
    let mut lua = Lua::new()?;
    let (interrupter, (sender, receiver)) = (lua.interrupter(), std::sync::mpsc::channel());
    let other = std::thread::spawn(move || receiver.recv().map(|()| interrupter.interrupt()));
    lua.scope(|cx| {
        let started = cx.function(move |cx| cx.finish(sender.send(()).is_ok()))?;
        cx.globals().set_field(cx, "started", started)?;
        let error = call(
            cx,
            "while true do pcall(coroutine.wrap(function() started() while true do end end)) end",
        );
        assert_eq!(error.unwrap_err().kind(), ErrorKind::Interrupted);
        other.join().unwrap().unwrap();
        call(cx, "for i = 1, 1e5 do end").map(drop)
    })
}

#[test]
fn a_task_pauses_anywhere_and_the_vm_goes_on() -> Result<()> {
    let source = "local count, total = ..., 0
        local slow = setmetatable({}, { __index = function(_, n) for _ = 1, 3 do end return n end })
        worker = coroutine.create(function()
          for n in coroutine.wrap(function() for i = 1, count do coroutine.yield(slow[i]) end end) do
            local _ <close> = setmetatable({}, { __close = function() total = total + n end })
            assert(not pcall(function() for _ = 1, 3 do end error {} end))
            table.sort({ 3, 1, 2 }, function(a, b) for _ = 1, 3 do end return a < b end)
          end
        end)
        assert(coroutine.resume(worker))
        return total, 'done'";
    let meddle = "assert(not worker or coroutine.status(worker) ~= 'running') collectgarbage()";
    for slice in [0, 1, 7, 100] {
        Lua::builder()
            .gc_stress(slice == 100)
            .build()?
            .scope(|cx| {
                let task = Task::new(cx, function(cx, source), 10 as Int)?;
                let (results, pauses) =
                    finish(cx, task, slice, || drop(call(cx, meddle).unwrap()))?;
                assert_eq!(results, [Value::Int(55), cx.str("done")?.into()]);
                assert!(pauses > 5);
                Result::<()>::Ok(())
            })?;
    }
    Ok(())
}

#[test]
fn a_task_pauses_though_libraries_take_all_its_steps() -> Result<()> {
    Lua::new()?.scope(|cx| {
        for body in [
            "('x'):rep(1e5)",
            "('x'):gsub('x', function() for _ = 1, 1e4 do end end)",
        ] {
            let source = format!("co = coroutine.running() while true do local _ = {body} end");
            let mut task = Task::new(cx, function(cx, &source), ())?;
            assert!(matches!(task.run(cx, 100)?, Progress::Paused));
            call(
                cx,
                "assert(not coroutine.resume(co) and not pcall(coroutine.close, co))",
            )?;
            let error = cx
                .with_step_budget(1000, || task.run(cx, u64::MAX))
                .unwrap_err();
            assert!(error.kind() == ErrorKind::StepLimit && error.traceback().is_some());
            assert!(task.has_ended() && task.run(cx, 1).is_err());
        }
        Ok(())
    })
}

const VARIED: &str = r#"
    record Unit { name: string, path: [vec3], hp: int = 3 }
    record Boss : Unit { rage: table = {} }
    local all, seen = {}, setmetatable({}, { __mode = "k" })
    local function depth(n, ...) if n == 0 then return select('#', ...) end return 1 + depth(n - 1, n, ...) end
    for i = 1, 40 do
      local unit = Boss { name = ("boss"):rep(i * 4), path = { vec3(i) }, ["extra" .. i] = quat.identity() }
      unit.path:resize(i * 8)
      all[i], all[unit.name], seen[unit] = unit, &unit.hp, i
      setmetatable({}, { __gc = function() all.last = {} end })
    end
    local co = coroutine.wrap(function(...)
      local _ <close> = setmetatable({}, { __close = function() all.closed = tostring(all) end })
      coroutine.yield(depth(60, ...))
    end)
    co(1, 2)
    co()
    table.sort(all, function(a, b) return a.name > b.name end)
    local text = all[1].name:gsub("%a", function(letter) return letter:upper() .. 1.5 end)
    xpcall(error, debug.traceback, text)
    assert(load("return ..., " .. ("%q"):format(text)))(table.concat({ text:byte(1, -1) }, ","))
    collectgarbage()
    result = #all + #text"#;

#[test]
fn each_allocation_may_fail() {
    // One failure is followed by a collection and a second try; more become an error.
    let attempt = |mode, successes, failures| {
        let mut lua = Lua::builder().native_code(mode).build().unwrap();
        lua.scope(|cx| cx.fail_allocations(successes, failures));
        let outcome = lua.exec(VARIED, "=varied");
        let has_failed = lua.scope(|cx| cx.fail_allocations(0, 0)) < failures;
        if let Err(error) = outcome {
            assert!(
                has_failed && error.to_string().contains("not enough memory"),
                "{successes}: {error:?}"
            );
            lua.exec(VARIED, "=varied").unwrap();
        }
        lua.exec("assert(result == 2600)", "=check").unwrap();
        has_failed
    };
    // The counter sees only its own thread, so the compiler must not have another.
    let [off, all] = [perilune::NativeCode::Off, perilune::NativeCode::All];
    attempt(all, 0, 0);
    for (mode, failures) in [(off, 2), (off, usize::MAX), (all, 2)] {
        let mut has_failed = true;
        let tried = (0..).take_while(|&successes| {
            let counts =
                allocation_counter::measure(|| has_failed = attempt(mode, successes, failures));
            assert_eq!(
                counts.bytes_current, 0,
                "a leak after {successes} allocations"
            );
            has_failed
        });
        assert!(tried.count() > 100);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn holes_between_blocks_count_against_the_memory_limit() {
    // Each round leaves holes that are too small for the next.
    let source = "local function resident(key)
          return tonumber(io.open('/proc/self/status'):read 'a':match(key .. ':%s*(%d+)')) >> 10
        end
        local start, keep, length, held = resident 'VmRSS', {}, 64, 0
        local function round()
          local batch, size = {}, length * 16 + 80
          for i = 1, ((52 << 20) - held) // size do batch[i] = array.new('any', length) end
          for i = 8, #batch, 8 do keep[#keep + 1], held = batch[i], held + size end
        end
        for _ = 1, 6 do pcall(round) length *= 8 end
        local peak = resident 'VmHWM' - start
        assert(peak > 40 and peak < 102, peak)";
    run(&["--max-memory", "64M", "-e", source]).prints("");
}

#[test]
fn what_a_script_has_hoarded_and_dropped_is_free_again() {
    let source = "local function room()
          local blocks = {}
          pcall(function() while true do blocks[#blocks + 1] = array.new('u8', 1 << 16) end end)
          return #blocks
        end
        local function hoard(make)
          local kept, owner = {}, {}
          assert(not pcall(function() for i = 1, 1e7 do kept[i] = make(owner, i) end end))
        end
        local before = room()
        hoard(function(owner, i) return &owner[-i] end)
        hoard(function(_, i) return 'text' .. i end)
        assert(before > 200 and room() >= before * 0.95)";
    run(&["--sandbox", "--max-memory", "16M", "-e", source]).prints("");
}
