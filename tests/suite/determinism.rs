//! A deterministic VM gives the same output and steps however it runs, and whenever it collects.

use std::path::Path;
use std::time::Duration;

use perilune::mods::Mods;
use perilune::{Builder, Dispatch, Lua, ProfileMode, Progress, Result, Task, load};
use perilune_differential::{Dialect, generate};

use crate::mods::add;
use crate::support::{Printed, Ran, perilune};

fn program(name: &str, ending: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/determinism");
    std::fs::read_to_string(folder.join(name).with_extension(ending)).unwrap()
}

/// Runs in slices, between which `meddle` has the VM. Gives the output and the steps.
fn transcript(builder: Builder, source: &str, slice: u64, meddle: fn(&mut Lua)) -> Result<String> {
    let (mut lua, printed) = (builder.deterministic(true).build()?, Printed::default());
    lua.set_output(printed.clone())?;
    let mut task = lua.scope(|cx| Task::new(cx, load(cx, source, "=program")?, ()))?;
    loop {
        meddle(&mut lua);
        if lua.scope(|cx| {
            task.run(cx, slice)
                .map(|it| matches!(it, Progress::Finished(_)))
        })? {
            return Ok(format!(
                "{}{}",
                printed.take(),
                lua.scope(|cx| cx.steps_taken())
            ));
        }
    }
}

fn check_alike(source: &str) -> Result<()> {
    let new = Lua::builder;
    let expected = transcript(new(), source, u64::MAX, |_| {})?;
    let others = [
        (
            "compiled",
            transcript(
                new().native_code(perilune::NativeCode::All),
                source,
                u64::MAX,
                |_| {},
            ),
        ),
        (
            "interpreted",
            transcript(
                new().native_code(perilune::NativeCode::Off),
                source,
                u64::MAX,
                |_| {},
            ),
        ),
        (
            "loop",
            transcript(new().dispatch(Dispatch::Loop), source, 977, |_| {}),
        ),
        (
            "stopped",
            transcript(new(), source, u64::MAX, |lua| {
                lua.set_automatic_collection(false)
            }),
        ),
        (
            "eager",
            transcript(new(), source, 1500, |lua| {
                _ = lua.collect_for(Duration::from_micros(300))
            }),
        ),
        (
            "counted",
            transcript(new(), source, u64::MAX, |lua| {
                lua.start_profile(ProfileMode::Full)
            }),
        ),
        (
            "limited",
            transcript(new(), source, 5000, |lua| {
                lua.set_memory_limit(Some(64 << 20))
            }),
        ),
    ];
    for (name, other) in others {
        assert_eq!(other?, expected, "{name}");
    }
    Ok(())
}

/// `tests/platforms/check` holds the other platforms to the same files.
#[test]
fn programs_print_what_they_print_everywhere() {
    for name in ["census", "collector", "lanes", "machines"]
        .into_iter()
        .filter(|_| perilune::Int::BITS == 64)
    {
        // The length of the script's name is an input, which costs steps.
        let mut command = perilune(&["--deterministic", &format!("{name}.lua")]);
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/determinism"));
        Ran::of(&mut command).prints(&program(name, "expected"));
    }
}

#[test]
fn the_collector_does_not_show() -> Result<()> {
    check_alike(&program("collector", "lua"))?;
    let short = program("collector", "lua")
        .replace("12000", "300")
        .replace("1, 300 do\n  for i", "1, 40 do\n  for i");
    let calm = transcript(Lua::builder(), &short, u64::MAX, |_| {})?;
    assert_eq!(
        transcript(Lua::builder().gc_stress(true), &short, u64::MAX, |_| {})?,
        calm
    );
    Ok(())
}

#[test]
fn random_programs_run_alike() -> Result<()> {
    (1..=6).try_for_each(|seed| check_alike(&generate(seed, Dialect::Perilune)))
}

#[test]
fn weak_tables_and_finalizers_keep_memory_level() -> Result<()> {
    for churn in [
        "local cache = setmetatable({}, { __mode = 'v' }) return function(i) cache[i] = { i } end",
        "local notes = setmetatable({}, { __mode = 'k' }) return function(i) notes[{}] = { i } end",
        "local mortal = { __gc = function() end } return function(i) setmetatable({ i }, mortal) end",
        "local cache = setmetatable({}, { __mode = 'v' }) return function(i) cache[i] = { ('x'):rep(2000) } end",
    ] {
        let mut lua = Lua::builder().deterministic(true).build()?;
        lua.set_memory_limit(Some(24 << 20));
        lua.exec(
            format!("local churn = (function() {churn} end)() for i = 1, 600000 do churn(i) end"),
            "=churn",
        )?;
    }
    Ok(())
}

#[test]
fn a_loop_that_waits_for_a_weak_entry_ends() -> Result<()> {
    let mut lua = Lua::builder().deterministic(true).build()?;
    lua.set_step_limit(Some(20_000_000));
    let source = "
        local object = {}
        local weak = setmetatable({ object }, { __mode = 'v' })
        for _ = 1, 5 do collectgarbage() end
        object = nil
        while weak[1] do end";
    lua.exec(source, "=wait")
}

#[test]
fn the_host_supplies_the_time() -> Result<()> {
    let mut lua = Lua::builder().deterministic(true).build()?;
    lua.set_time(86_400 * 365);
    assert_eq!(
        lua.eval::<String>("os.date '%F %T ' .. os.time()", "=date")?,
        "1971-01-01 00:00:00 31536000"
    );
    Ok(())
}

#[test]
fn a_late_joiner_takes_the_same_censuses() -> Result<()> {
    let new = || Lua::builder().deterministic(true).build();
    let (mut first, mut joiner) = (new()?, new()?);
    first.exec(
        "setmetatable({}, { __gc = function() done = true end }) repeat until done",
        "=start",
    )?;
    joiner.load_image(&first.save_image()?)?;
    let [first, joiner] = [first, joiner].map(|mut lua| {
        lua.exec(
            "kept = {} for i = 1, 999 do kept[i] = {} end for _ = 1, 3e5 do end",
            "=go",
        )?;
        lua.call::<f64>("collectgarbage", "count")
    });
    assert_eq!(first?, joiner?);
    Ok(())
}

#[test]
fn unloading_a_mod_closes_its_coroutines_alike() -> Result<()> {
    let source = "
        local closed, kept = {}, {}
        for i = 1, 400 do
          local thread = coroutine.create(function()
            local _ <close> = setmetatable({}, { __close = function() closed[#closed + 1] = i end })
            coroutine.yield()
          end)
          coroutine.resume(thread)
          kept[#kept + 1] = i % 3 == 0 and thread or nil
        end
        return { closed = closed, kept = kept }";
    let [calm, stressed] = [false, true].map(|stress| {
        let builder = Lua::builder().deterministic(true).gc_stress(stress);
        builder.build()?.scope(|cx| {
            let mut mods = Mods::new();
            add(&mut mods, "m", &[], source);
            assert!(mods.load(cx).is_empty());
            cx.set_global("exports", mods.get("m").unwrap().exports(cx)?)?;
            mods.unload(cx, "m").unwrap();
            load(cx, "return exports.closed", "=order")?.call::<Vec<u32>>(cx, ())
        })
    });
    let expected: Vec<_> = (3..400).step_by(3).collect();
    assert_eq!([calm?, stressed?], [expected.clone(), expected]);
    Ok(())
}
