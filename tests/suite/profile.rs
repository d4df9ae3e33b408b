//! The profiler as a host uses it: known counts, planted hot spots, and no effect on scripts.

use std::{fs, path::Path, thread, time::Duration};

use perilune::mods::{Folder as ModFolder, Sandbox};
use perilune::{Dispatch, ErrorKind, Lua, Profile, ProfileMode};
use serde_json::Value;

use crate::support::Folder;

const MODES: [ProfileMode; 4] = [
    ProfileMode::Full,
    ProfileMode::Sampling,
    ProfileMode::Timeline,
    ProfileMode::Heap,
];

fn record(lua: &mut Lua, mode: ProfileMode, source: &str) -> Profile {
    lua.start_profile(mode);
    lua.exec(source, "@game.lua").unwrap();
    lua.stop_profile().unwrap()
}

fn json(profile: &Profile) -> Value {
    serde_json::from_str(&profile.json()).unwrap()
}

fn profile(mode: ProfileMode, source: &str) -> Value {
    let mut lua = Lua::new().unwrap();
    lua.set_output(std::io::sink()).unwrap();
    json(&record(&mut lua, mode, source))
}

fn count(source: &str) -> Value {
    profile(ProfileMode::Full, source)
}

fn rows<'v>(profile: &'v Value, list: &str) -> impl Iterator<Item = &'v Value> + use<'v> {
    profile[list].as_array().unwrap().iter()
}

#[track_caller]
fn row<'v>(profile: &'v Value, list: &str, key: &str, wanted: impl Into<Value>) -> &'v Value {
    let wanted = wanted.into();
    let found = rows(profile, list).find(|row| row[key] == wanted);
    found.unwrap_or_else(|| panic!("no {key} {wanted} in {:#}", profile[list]))
}

fn total(profile: &Value, list: &str, key: &str) -> u64 {
    rows(profile, list)
        .map(|row| row[key].as_u64().unwrap())
        .sum()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn instructions_and_sequences_are_counted_exactly() {
    let passes = |passes: u32| {
        count(&format!(
            "local a, b = 0, 0 for i = 1, {passes} do a = a + i b = b ~ a end return b"
        ))
    };
    let (short, long) = (passes(10_000), passes(30_000));
    let growth = |of: &dyn Fn(&Value) -> u64| of(&long) - of(&short);
    assert_eq!(
        growth(&|profile| profile["instructions"].as_u64().unwrap()),
        3 * 20_000
    );
    assert_eq!(
        growth(&|profile| total(profile, "pairs", "count")),
        2 * 20_000
    );
    assert_eq!(
        growth(&|profile| total(profile, "triples", "count")),
        20_000
    );
    assert_eq!(long["falls"], 0);
    assert_eq!(long["instructions"], total(&long, "forms", "count"));
    assert_eq!(long["dispatches"], total(&long, "handlers", "count"));
}

#[test]
fn only_fusing_differs_between_the_dispatches() {
    let source = "local p = { x = 0, y = 1 } for i = 1, 1000 do p.x = p.x + p.y end";
    let [looped, fastest] = [Dispatch::Loop, Dispatch::fastest()].map(|dispatch| {
        let mut lua = Lua::builder().dispatch(dispatch).build().unwrap();
        json(&record(&mut lua, ProfileMode::Full, source))
    });
    for key in ["instructions", "forms", "fields"] {
        assert_eq!(looped[key], fastest[key], "{key}");
    }
    assert_eq!(looped["dispatches"], looped["instructions"]);
    let saved = number(&fastest["instructions"]) - number(&fastest["dispatches"]);
    assert_eq!(saved, total(&fastest, "pairs", "fused") as f64);
    assert_eq!(saved > 900.0, Dispatch::fastest() == Dispatch::Threaded);
}

#[test]
fn calls_are_counted_wherever_they_come_from() {
    let profile = count(
        "local function spin(n) repeat n = n - 1 until n == 0 end
        local Game = { tick = function() spin(3) end }
        function Game:pause() coroutine.yield() end
        function global() spin(2) end
        local resume = coroutine.wrap(function() while true do Game:pause() end end)
        for _ = 1, 100 do Game.tick() pcall(global) resume() end
        string.gsub(('x'):rep(25), '.', global)
        debug.sethook(function() end, 'l')
        spin(1)",
    );
    for (name, calls) in [
        ("spin", 226),
        ("tick", 100),
        ("Game.pause", 100),
        ("global", 125),
        ("main chunk", 1),
    ] {
        assert_eq!(
            row(&profile, "functions", "name", name)["calls"],
            calls,
            "{name}"
        );
    }
}

#[test]
fn falls_are_counted_by_fast_path() {
    let profile = count(
        "local list, found = { 1, 2, 3 }, 0
        for i = 1, 1000 do if list[i > 750 and 'none' or 1] then found = found + 1 end end",
    );
    let form = rows(&profile, "forms")
        .find(|form| form["falls"] == 250)
        .unwrap();
    assert_eq!(
        (total(form, "fell_to", "count"), &profile["falls"]),
        (250, &250.into())
    );
}

#[test]
fn field_accesses_are_classified_by_site() {
    let profile = count(
        "record Ship { hp: int }
        local ship: Ship, list = Ship {}, { { plain = 1 }, setmetatable({}, { __index = function() end }) }
        for _ = 1, 1000 do
          local _ = ship.hp, list[1].plain, list[2].proxied
        end",
    );
    let counts = |field| {
        ["static", "cached", "lookup"].map(|kind| {
            row(&profile, "field_sites", "field", field)[kind]
                .as_u64()
                .unwrap()
        })
    };
    assert_eq!(
        [counts("hp"), counts("plain"), counts("proxied")],
        [[1000, 0, 0], [0, 998, 2], [0, 0, 1000]]
    );
    let worst = &profile["field_sites"][0];
    assert_eq!(
        (&worst["line"], &worst["misses"][0]["cause"]),
        (&4.into(), &"metamethod".into())
    );
    for kind in ["static", "cached", "lookup"] {
        assert_eq!(
            profile["fields"][kind],
            total(&profile, "field_sites", kind)
        );
    }
}

#[test]
fn a_site_with_many_layouts_says_so() {
    let source =
        "local shapes = { { x = 1 }, { a = 1, x = 1 }, { b = 1, x = 1 }, { c = 1, x = 1 } }
        for i = 1, 1000 do local _ = shapes[i % 4 + 1].x end";
    let text = record(&mut Lua::new().unwrap(), ProfileMode::Full, source).text();
    assert!(
        text.contains("game.lua:2 .x: 4 layouts seen here\n"),
        "{text}"
    );
    assert!(
        text.contains("fix: build these tables with the same fields"),
        "{text}"
    );
}

fn style(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/styles/{name}.lua"));
    fs::read_to_string(path).unwrap()
}

/// Which keys meet in a shared cache depends on addresses, so this takes the median of three VMs.
#[test]
fn ordinary_styles_seldom_look_fields_up() {
    for name in [
        "closures",
        "globals",
        "inheritance",
        "modules",
        "prototypes",
    ] {
        let mut vms = [(); 3].map(|()| Lua::new().unwrap());
        let mut shares = vms.each_mut().map(|lua| {
            let profile = json(&record(lua, ProfileMode::Full, &style(name)));
            let [statics, cached, lookups] =
                ["static", "cached", "lookup"].map(|kind| number(&profile["fields"][kind]));
            lookups / (statics + cached + lookups)
        });
        shares.sort_by(f64::total_cmp);
        assert!(shares[1] <= 0.05, "{name}: {shares:?}");
    }
}

#[test]
fn annotated_fields_are_all_static() {
    let profile = count(&style("records"));
    assert!(number(&profile["fields"]["static"]) > 400_000.0);
    for site in rows(&profile, "field_sites")
        .filter(|site| site["field"] != "step" && site["field"] != "vec3")
    {
        assert_eq!(
            (&site["cached"], &site["lookup"]),
            (&0.into(), &0.into()),
            "{site}"
        );
    }
}

#[test]
fn allocations_are_counted_by_site_and_type() {
    let source = "kept = {}
        for i = 1, 3000 do
          local garbage = { x = i }
          local name = string.rep('long', 500) .. i
          if i % 3 == 0 then kept[i // 3] = function() return i end end
        end";
    let profile = count(source);
    let made = |line: u32, kind: &str| {
        let sites = rows(&profile, "allocation_sites")
            .filter(|site| site["line"] == line && site["type"] == kind);
        sites
            .map(|site| site["count"].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!(
        [made(3, "table"), made(5, "function"), made(5, "upvalue")],
        [3000, 1000, 1000]
    );
    assert!((3001..=6000).contains(&made(4, "string")));
    assert_eq!(profile["allocation_sites"][0]["line"], 4);
    assert!(number(&profile["allocation_sites"][0]["bytes"]) > 3000.0 * 2000.0);
    assert_eq!(
        profile["allocations"]["bytes"],
        total(&profile, "allocation_types", "bytes")
    );
    assert_eq!(
        row(&profile, "live_at_stop", "type", "upvalue")["count"],
        1000
    );
    assert!(number(&profile["gc"]["cycles"]) > 1.0 && number(&profile["gc"]["max_pause_ms"]) > 0.0);
    let sampled = self::profile(ProfileMode::Sampling, source);
    assert_eq!(
        row(&sampled, "allocation_types", "type", "table")["count"],
        3001
    );
    assert!(sampled["instructions"].is_null());
}

#[test]
fn the_peak_has_what_died_before_the_end() {
    let profile = count("local list = {} for i = 1, 20000 do list[i] = {} end collectgarbage()");
    let tables = |list| number(&row(&profile, list, "type", "table")["count"]);
    assert_eq!(tables("live_at_peak") - tables("live_at_stop"), 20_001.0);
}

/// The hot line is neither a call nor the end of a loop, and it runs in a coroutine.
#[test]
fn a_planted_hot_line_comes_first() {
    let source = "local function cold(x) return x + 1 end
        local function hot(x)
          x = x + 1
          x = (((((x ^ 0.9 + 2) ^ 0.8 + 2) ^ 0.7 + 2) ^ 0.6 + 2) ^ 0.9 + 2) ^ 0.8
          return x + 1
        end
        local function worker() for i = 1, 200000 do hot(cold(i)) end end
        coroutine.wrap(worker)()";
    for mode in MODES {
        let profile = record(&mut Lua::new().unwrap(), mode, source);
        let (folded, profile) = (profile.folded(), json(&profile));
        assert_eq!(
            (
                &profile["functions"][0]["name"],
                &profile["lines"][0]["line"]
            ),
            (&"hot".into(), &4.into()),
            "{mode:?}"
        );
        let main = row(&profile, "functions", "name", "main chunk");
        assert!((number(&main["total_ms"]) - number(&profile["time"]["total_ms"])).abs() < 1e-3);
        assert!(
            folded.contains(";worker (game.lua:7);hot (game.lua:2) "),
            "{folded}"
        );
    }
}

/// The run is so short that every reading is of the system's clock, and a sleep has a least length.
#[test]
fn a_slow_native_and_the_collector_are_shown_apart() {
    let source = "for i = 1, 50 do
          load_asset(i == 40)
        end
        collectgarbage()";
    for mode in MODES {
        let mut lua = Lua::new().unwrap();
        lua.scope(|cx| {
            let load = cx.create_function(|_, is_slow: bool| {
                if is_slow {
                    thread::sleep(Duration::from_millis(30));
                }
                Ok(())
            })?;
            cx.globals().set(cx, "load_asset", load)
        })
        .unwrap();
        let profile = record(&mut lua, mode, source);
        let (folded, profile) = (profile.folded(), json(&profile));
        let native = row(&profile, "functions", "name", "load_asset");
        assert_eq!(native["kind"], "native");
        assert!(number(&native["self_ms"]) >= 30.0, "{native}");
        assert!(number(&row(&profile, "lines", "line", 2)["native_ms"]) >= 30.0);
        assert!(
            folded.contains("main chunk (game.lua);collectgarbage [native];[collector] "),
            "{folded}"
        );
    }
}

#[test]
fn only_the_chosen_frames_are_recorded() {
    let mut lua = Lua::new().unwrap();
    assert!(lua.stop_profile().is_none());
    lua.exec("function update() return {} end", "@game.lua")
        .unwrap();
    for frames in [30, 7] {
        lua.call::<()>("update", ()).unwrap();
        lua.start_profile(ProfileMode::Full);
        for _ in 0..frames {
            lua.call::<()>("update", ()).unwrap();
        }
        thread::sleep(Duration::from_millis(300));
        lua.call::<()>("type", 0).unwrap();
        let profile = json(&lua.stop_profile().unwrap());
        assert_eq!(
            row(&profile, "functions", "name", "update")["calls"],
            frames
        );
        assert_eq!(
            row(&profile, "allocation_sites", "type", "table")["count"],
            frames
        );
        assert!(number(&profile["elapsed_ms"]) - number(&profile["time"]["total_ms"]) > 250.0);
    }
}

#[test]
fn time_is_given_to_the_mod_that_took_it() {
    let folder = Folder::new();
    let mut lua = Lua::new().unwrap();
    lua.start_profile(ProfileMode::Full);
    for (name, passes) in [("busy", 300_000), ("idle", 10)] {
        lua.scope(|cx| {
            let sandbox = Sandbox::new(cx, name, ModFolder::new(folder.path()))?;
            let source = format!("load('for i = 1, {passes} do local _ = i ^ 0.3 end')()");
            sandbox.load(cx, source, "@main.lua")?.call::<()>(cx, ())
        })
        .unwrap();
    }
    lua.exec("for i = 1, 30000 do local _ = i ^ 0.3 end", "@game.lua")
        .unwrap();
    let profile = json(&lua.stop_profile().unwrap());
    let own = |name: Value| number(&row(&profile, "mods", "name", name)["self_ms"]);
    assert!(own("busy".into()) > own(Value::Null) && own(Value::Null) > own("idle".into()));
}

#[test]
fn limits_strike_at_the_same_step() {
    let reached = |mode: Option<ProfileMode>| {
        let mut lua = Lua::new().unwrap();
        lua.set_step_limit(Some(300_000));
        mode.inspect(|&mode| lua.start_profile(mode));
        let source = "n = 0 local function f() n = n + #tostring(n) end while true do pcall(f) end";
        assert_eq!(
            lua.exec(source, "=loop").unwrap_err().kind(),
            ErrorKind::StepLimit
        );
        assert_eq!(lua.stop_profile().is_some(), mode.is_some());
        lua.set_step_limit(None);
        lua.scope(|cx| cx.global::<u32>("n")).unwrap()
    };
    assert_eq!(MODES.map(|mode| reached(Some(mode))), [reached(None); 4]);
}

#[test]
fn deep_stacks_and_reloaded_chunks_stay_small() {
    let source = "local function down(n) return n > 0 and 1 + down(n - 1) or 0 end down(50000)
        for _ = 1, 500 do load('return 1', '=again')() end";
    let profile = record(&mut Lua::new().unwrap(), ProfileMode::Full, source);
    let folded = profile.folded();
    assert!(
        folded.contains(";[others];") && folded.lines().all(|line| line.matches(';').count() < 130)
    );
    assert_eq!(
        row(&json(&profile), "functions", "file", "again")["calls"],
        500
    );
}

#[test]
fn the_timeline_has_frames_calls_collections_and_waits() {
    let source = "function update() collectgarbage() end
        task.spawn(function()
          while true do task.wait_frames(2) end
        end)";
    for marks_frames in [false, true] {
        let mut lua = Lua::new().unwrap();
        lua.scope(|cx| cx.scheduler().open()).unwrap();
        lua.start_profile(ProfileMode::Timeline);
        lua.exec(source, "@game.lua").unwrap();
        for frame in 0..10 {
            if marks_frames && frame % 2 == 0 {
                lua.mark_frame();
            }
            lua.scope(|cx| cx.scheduler().update(0.1).map(drop))
                .unwrap();
            lua.call::<()>("update", ()).unwrap();
        }
        let trace: Value = serde_json::from_str(&lua.stop_profile().unwrap().trace()).unwrap();
        let all = |key: &str, wanted: &str| {
            Vec::from_iter(rows(&trace, "traceEvents").filter(|it| it[key] == wanted))
        };
        assert_eq!(all("cat", "frame").len(), if marks_frames { 4 } else { 9 });
        assert_eq!(all("name", "wait at game.lua:3").len(), 2 * 6);
        let updates = Vec::from_iter(
            all("cat", "call")
                .into_iter()
                .filter(|it| it["name"] == "update (game.lua:1)"),
        );
        assert_eq!(updates.len(), 10);
        let end = |span: &Value| number(&span["ts"]) + number(&span["dur"]);
        for call in updates {
            assert!(
                all("cat", "gc")
                    .iter()
                    .any(|it| number(&call["ts"]) <= end(it) && end(it) <= end(call))
            );
        }
        assert!(
            all("cat", "script")
                .iter()
                .any(|it| it["name"] == "collectgarbage [native]")
        );
        assert!(all("ph", "X").iter().all(|it| number(&it["dur"]) >= 0.0));
    }
}

#[test]
fn speedscope_gets_each_stack_with_its_time() {
    let profile = record(
        &mut Lua::new().unwrap(),
        ProfileMode::Sampling,
        "local function tidy() collectgarbage() end tidy()",
    );
    let file: Value = serde_json::from_str(&profile.speedscope()).unwrap();
    let (frames, sampled) = (&file["shared"]["frames"], &file["profiles"][0]);
    let name = |frame: &Value| {
        frames[frame.as_u64().unwrap() as usize]["name"]
            .as_str()
            .unwrap()
    };
    let stacks = Vec::from_iter(
        rows(sampled, "samples").map(|it| Vec::from_iter(it.as_array().unwrap().iter().map(name))),
    );
    assert!(
        stacks.contains(&vec![
            "main chunk",
            "tidy",
            "collectgarbage [native]",
            "[collector]"
        ]),
        "{stacks:?}"
    );
    assert_eq!(rows(sampled, "weights").count(), stacks.len());
    let total: f64 = rows(sampled, "weights").map(number).sum();
    assert!((total / 1e6 - number(&json(&profile)["time"]["total_ms"])).abs() < 1e-3);
}
