//! Machine code gives what the interpreter gives, in the same steps, whatever it has guessed.
//!
//! `PERILUNE_HOT_SEEDS=first..end` runs other random programs than the usual few.

use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use perilune::{ErrorKind, Lua, NativeCode, OptLevel, Progress, Task};
use perilune_differential::{Dialect, first_difference, generate, generate_hot};
use perilune_vm::library::{NativeTrial, NativeTrials};

use crate::support::{Folder, run};

#[derive(Clone, Default)]
struct Printed(Arc<Mutex<Vec<u8>>>);

impl Write for Printed {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
struct Way {
    mode: NativeCode,
    level: OptLevel,
    failing_guard: Option<u32>,
    false_feedback: Option<u64>,
    budget: u64,
}

const ALL: Way = Way {
    mode: NativeCode::All,
    level: OptLevel::O2,
    failing_guard: None,
    false_feedback: None,
    budget: u64::MAX,
};

fn has_machine_code() -> bool {
    Lua::new().unwrap().native_code() == NativeCode::Hot
}

/// What a program prints, then its error with the traceback, and its steps.
fn outcome(source: &str, way: Way) -> Vec<u8> {
    let mut lua = Lua::builder()
        .native_code(way.mode)
        .opt_level(way.level)
        .build()
        .unwrap();
    let printed = Printed::default();
    lua.set_output(printed.clone()).unwrap();
    let ending = lua.scope(|cx| {
        cx.set_native_trial(NativeTrial {
            failing_guard: way.failing_guard,
            false_feedback: way.false_feedback,
            ..NativeTrial::default()
        });
        let function = perilune::load(cx, source, "=case").unwrap();
        let error = cx
            .with_step_budget(way.budget, || function.call::<()>(cx, ()))
            .err();
        format!("{error:?}\n{} steps\n", cx.steps_taken())
    });
    lua.flush_output();
    [&printed.0.lock().unwrap()[..], ending.as_bytes()].concat()
}

/// Runs a program in ways that share their level and their budget, and gives the interpreter's outcome.
#[track_caller]
fn compare(name: &str, source: &str, ways: impl IntoIterator<Item = Way>) -> String {
    let mut expected = None;
    for way in ways {
        let mode = NativeCode::Off;
        let expected = expected.get_or_insert_with(|| outcome(source, Way { mode, ..way }));
        if let Some(difference) = first_difference(expected, &outcome(source, way)) {
            panic!("{name}, {way:?}: {difference}");
        }
    }
    String::from_utf8_lossy(&expected.unwrap()).into_owned()
}

fn failing(guard: u32) -> Way {
    let failing_guard = Some(guard);
    Way {
        failing_guard,
        ..ALL
    }
}

fn misled(seed: u64) -> Way {
    let false_feedback = Some(seed);
    Way {
        false_feedback,
        ..ALL
    }
}

fn seeds() -> Range<u64> {
    std::env::var("PERILUNE_HOT_SEEDS").map_or(1..25, |range| {
        let (first, end) = range.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    })
}

#[test]
fn random_programs_that_get_hot_and_change() {
    for seed in seeds() {
        let (name, source) = (format!("hot program {seed}"), generate_hot(seed));
        let level = [OptLevel::O2, OptLevel::O2, OptLevel::O0][seed as usize % 3];
        let mode = NativeCode::Hot;
        let ways = [
            ALL,
            Way { mode, ..ALL },
            failing(seed as u32 * 7),
            misled(seed),
        ];
        let printed = compare(&name, &source, ways.map(|way| Way { level, ..way }));
        assert!(printed.contains("finished\nNone"), "{name}: {printed}");
        let budget = 20_000 + seed * 7919 % 100_000;
        compare(&name, &source, [Way { budget, ..ALL }]);
    }
}

#[test]
fn the_other_random_programs() {
    for seed in seeds().step_by(2) {
        // A collection that a script asks for costs by what is in the heap.
        let source = format!(
            "local function collectgarbage() end {}",
            generate(seed, Dialect::Perilune)
        );
        compare(
            &format!("program {seed}"),
            &source,
            [ALL, misled(seed), failing(seed as u32)],
        );
    }
}

/// Each line is the body of a loop that gets hot.
fn kernels() -> impl Iterator<Item = (&'static str, String)> {
    let (head, cases) = include_str!("native.lua").split_once("\n--\n").unwrap();
    let program = move |case| {
        format!(
            "{head}\nlocal function pass(i, ...) {case} end for i = 1, 60 do print(pcall(pass, i, 2.5, 'x')) end"
        )
    };
    cases.lines().map(move |case| (case, program(case)))
}

#[test]
fn each_guard_in_turn_leaves_the_right_state() {
    for (case, source) in kernels() {
        let printed = compare(case, &source, (0..48).map(failing));
        assert!(printed.starts_with("true"), "{case}: {printed}");
    }
}

#[test]
fn false_feedback_changes_nothing_but_speed() {
    for (case, source) in kernels() {
        compare(case, &source, (0..12).map(misled));
    }
}

#[test]
fn a_budget_ends_inlined_code_at_the_same_place() {
    let source = "local function leaf(t) t.n = t.n + 1 return math.sin(t.n) end
        local function middle(t) for _ = 1, 3 do leaf(t) end return { t.n } end
        local t = { n = 0 }
        while true do print(middle(t)[1]) end";
    for budget in 900..960 {
        assert!(compare("budget", source, [Way { budget, ..ALL }]).contains("step limit"));
    }
}

#[test]
fn faults_that_other_compilers_have_had() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hot");
    let scripts = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let scripts: Vec<_> = scripts
        .filter(|path| path.extension().unwrap() == "lua")
        .collect();
    assert!(!scripts.is_empty());
    for script in scripts {
        let expected = std::fs::read_to_string(script.with_extension("expected")).unwrap();
        for mode in ["--native=hot", "--native=all"] {
            run(&[mode, script.to_str().unwrap()]).prints(&expected);
        }
    }
}

const SPINNER: &str =
    "function spin(n) local sum = 0 for i = 1, n do sum = sum + i % 7 end return sum end";

/// Runs `spin` until the compiler's thread has had its turn.
fn heated() -> Lua {
    let mut lua = Lua::new().unwrap();
    lua.exec(SPINNER, "=spinner").unwrap();
    while has_machine_code()
        && !lua
            .compiled_functions()
            .iter()
            .any(|function| function.bytes > 0)
    {
        assert_eq!(lua.call::<i64>("spin", 70_000).unwrap(), 210_000);
    }
    lua
}

#[test]
fn only_what_is_hot_is_compiled() {
    let mut cold = Lua::new().unwrap();
    cold.exec(format!("{SPINNER} spin(1000)"), "=cold").unwrap();
    assert!(cold.compiled_functions().is_empty());

    let mut lua = heated();
    let functions = lua.compiled_functions();
    let places: Vec<_> = functions
        .iter()
        .map(|it| (&it.source[..], it.line))
        .collect();
    assert_eq!(places, [("spinner", 1)][..has_machine_code().into()]);
    lua.set_native_code(NativeCode::Off);
    assert_eq!(lua.call::<i64>("spin", 700_000).unwrap(), 2_100_000);
    assert!(lua.compiled_functions().is_empty());
}

#[test]
fn machine_code_can_be_interrupted_paused_and_hooked() {
    let mut lua = heated();
    let interrupter = lua.interrupter();
    let stopper = std::thread::spawn(move || interrupter.interrupt());
    assert_eq!(
        lua.call::<i64>("spin", perilune::Int::MAX)
            .unwrap_err()
            .kind(),
        ErrorKind::Interrupted
    );
    stopper.join().unwrap();

    let pauses = |lua: &mut Lua| {
        lua.scope(|cx| {
            let mut task = Task::new(cx, cx.global("spin").unwrap(), 70_000).unwrap();
            (0..).find(|_| matches!(task.run(cx, 1000).unwrap(), Progress::Finished(_)))
        })
    };
    let mut interpreted = Lua::builder().native_code(NativeCode::Off).build().unwrap();
    interpreted.exec(SPINNER, "=spinner").unwrap();
    assert_eq!(pauses(&mut lua), pauses(&mut interpreted));

    let counting = "local lines = 0 debug.sethook(function() lines = lines + 1 end, 'l') spin(50) debug.sethook() assert(lines > 40)";
    lua.exec(counting, "=hooked").unwrap();
}

#[test]
fn tables_that_are_never_made_still_bring_a_collection() {
    let source = "local done, sum = false, 0
        setmetatable({}, { __gc = function() done = true end })
        repeat local t = { 1 } sum = sum + t[1] until done print 'collected'";
    run(&["--native=all", "-e", source]).prints("collected\n");
}

#[test]
fn machine_code_keeps_no_object_alive() {
    let source = "local weak = setmetatable({}, { __mode = 'v' })
        local function call(f, object) return f(object) + object:get() end
        do
          local class, held = { get = function() return 1 end }, { 1 }
          class.__index = class
          local function f() return held[1] end
          for _ = 1, 100 do call(f, setmetatable({}, class)) end
          weak[1], weak[2], weak[3] = class, held, f
        end
        collectgarbage()
        print(next(weak), call(function() return 2 end, { get = function() return 3 end }))";
    run(&["--native=all", "-e", source]).prints("nil\t5\n");
}

#[test]
fn a_script_cannot_have_it_compile_without_end() {
    let mut lua = Lua::builder().native_code(NativeCode::All).build().unwrap();
    let source = "function get(object) return object.value end
        for round = 1, 3000 do
          local class = { value = round }
          class.__index = class
          for _ = 1, 6 do assert(get(setmetatable({}, class)) == round) end
          collectgarbage 'step'
        end";
    lua.exec(source, "=changing").unwrap();
    assert!(
        lua.compiled_functions()
            .iter()
            .all(|function| function.compilations <= 100)
    );
}

#[test]
fn the_tools_show_machine_code() {
    let source = "local function half(x)\n  return x / 2\nend\nlocal sum = 0\nwhile true do sum = sum + half(sum) end";
    let listed = Folder::new()
        .with("main.lua", source)
        .run(&["disasm", "--native", "main.lua"]);
    let pieces: &[&str] = match has_machine_code() {
        true => &[
            "function main.lua:0",
            "region at line 5",
            "loop",
            "mul.f64",
            "spend",
        ],
        false => &["this build has no machine code"],
    };
    assert!(
        pieces.iter().all(|piece| listed.output.contains(piece)),
        "{listed:?}"
    );
    run(&["--native", "some"]).fails_with(&["takes 'off', 'hot' or 'all'"]);
}

#[test]
fn a_profile_has_the_compiled_functions_and_their_exits() {
    let source = "local function size(x)\n  return x * 2\nend\n\
        local values = {}\n\
        for i = 1, 200 do values[i] = i < 100 and i or 0.5 end\n\
        for i = 1, 200 do size(values[i]) end";
    let folder = Folder::new().with("main.lua", source);
    let report = |format| {
        let words = [
            "profile", "--sample", "--native", "all", "--format", format, "main.lua",
        ];
        folder.run(&words).output
    };
    let json: serde_json::Value = serde_json::from_str(&report("json")).unwrap();
    let has = |list: &str, key: &str, value: serde_json::Value| {
        let rows = json["machine_code"][list].as_array().unwrap();
        rows.iter()
            .any(|row| row["file"] == "main.lua" && row[key] == value)
    };
    assert_eq!(has("functions", "line", 1.into()), has_machine_code());
    let reason = "a value had another type";
    assert_eq!(
        has("exits", "reason", reason.into()),
        has_machine_code(),
        "{json}"
    );
    assert_eq!(
        report("text").contains("compiled  function"),
        has_machine_code()
    );
}
