//! Each mod's steps and memory are its own.

use perilune::mods::Mods;
use perilune::{Callback, ErrorKind, Function, Lua, Result, Scope, Task, Thread, Value};

use crate::mods::{add, check, load};

const SPINNERS: &str = "
    function spin() while true do pcall(function() while true do end end) end end
    function loaded() return load 'while true do end' end
    function swap(other) while true do other() end end
    function closers(count)
      local _ <close> = setmetatable({}, { __close = function() for _ = 1, 5000 do end end })
      if count == 0 then error 'unwind' end
      closers(count - 1)
    end
    wrapped, thread = coroutine.wrap(spin), coroutine.create(spin)
    object = setmetatable({}, { __index = spin, __tostring = spin })
    matcher = ('a'):rep(200):gmatch(('.-'):rep(12) .. 'b')";

#[test]
fn a_call_into_a_mod_has_a_budget_however_it_is_made() -> Result<()> {
    let mut mods = Mods::new();
    mods.set_call_budget(Some(20_000));
    add(
        &mut mods,
        "m",
        &[],
        &format!("for _ = 1, 50000 do end {SPINNERS}"),
    );
    Lua::new()?.scope(|cx| {
        assert_eq!(load(cx, &mut mods), [""; 0]);
        let globals = mods.get("m").unwrap().globals(cx)?;
        cx.set_global("m", globals)?;
        let function = |name| globals.field::<Function>(cx, name);
        let script = |source| perilune::load(cx, source, "=game")?.call::<()>(cx, ());
        let routes: [&dyn Fn() -> Result<()>; 14] = [
            &|| function("spin")?.call(cx, ()),
            &|| globals.field::<Callback>(cx, "spin")?.call(cx, ()),
            &|| function("loaded")?.call::<Function>(cx, ())?.call(cx, ()),
            &|| function("wrapped")?.call(cx, ()),
            &|| function("matcher")?.call(cx, ()),
            &|| globals.field::<Thread>(cx, "thread")?.resume(cx, ()),
            &|| cx.thread(function("spin")?)?.resume(cx, ()),
            &|| {
                Task::new(cx, function("spin")?, ())?
                    .run(cx, u64::MAX)
                    .map(drop)
            },
            &|| cx.get(globals.get(cx, "object")?, "key").map(drop),
            &|| cx.to_str(globals.get(cx, "object")?).map(drop),
            &|| script("pcall(m.spin)"),
            &|| {
                script("m.swap(coroutine.wrap(function() while true do coroutine.yield() end end))")
            },
            &|| script("pcall(m.closers, 50)"),
            &|| function("closers")?.call(cx, 50),
        ];
        for (number, route) in routes.into_iter().enumerate() {
            let before = cx.steps_taken();
            assert_eq!(
                route().map_err(|error| error.kind()),
                Err(ErrorKind::StepLimit),
                "route {number}"
            );
            assert!(cx.steps_taken() - before < 30_000, "route {number}");
            script("for _ = 1, 30000 do end")?;
        }
        let short = mods
            .get("m")
            .unwrap()
            .load(cx, "for _ = 1, 15000 do end", "=short")?;
        cx.set_global("short", short)?;
        script("for _ = 1, 10 do short() end")?;
        mods.set_call_budget(None);
        check(cx, &mods, "m", "for _ = 1, 100000 do end");
        Ok(())
    })
}

#[test]
fn there_is_a_budget_unless_the_host_gives_another() -> Result<()> {
    let mut mods = Mods::new();
    add(
        &mut mods,
        "m",
        &[],
        "return function(count) for _ = 1, count do work() end end",
    );
    Lua::new()?.scope(|cx| {
        mods.share(
            cx,
            "work",
            cx.create_function(|cx, ()| cx.charge(1_000_000))?,
        )?;
        assert_eq!(load(cx, &mut mods), [""; 0]);
        let work = mods.get("m").unwrap().exports(cx)?;
        assert!(cx.call(work, 99).is_ok());
        assert_eq!(cx.call(work, 101).unwrap_err().kind(), ErrorKind::StepLimit);
        cx.with_step_budget(300_000_000, || cx.call(work, 200))
            .map(drop)
    })
}

fn call(cx: &Scope, mods: &Mods, name: &str, source: &str) -> Result<()> {
    cx.nested(|cx| {
        mods.get(name)
            .unwrap()
            .load(cx, source, "=call")?
            .call(cx, ())
    })
}

#[test]
fn a_hoarder_starves_nobody() -> Result<()> {
    let hoards = [
        "while true do kept = { kept } end",
        "kept = {} while true do kept[#kept + 1] = ('x'):rep(5000 + #kept) end",
        "kept = {} for i = 1, 1e9 do kept['key' .. i] = i end",
        "kept = array.new 'mat4' while true do kept:resize(#kept + 1000) end",
        "kept = {} while true do kept[#kept + 1] = coroutine.create(print) end",
        "kept = {} while true do kept[#kept + 1] = require('base').make() end",
        "kept = { ('x'):rep(1000) } for i = 2, 20000 do kept[i] = kept[1] end kept = table.concat(kept)",
    ];
    for (own_limit, vm_limit) in [(Some(2 << 20), None), (None, Some(8 << 20))] {
        for hoard in hoards {
            let (mut mods, mut lua) = (Mods::new(), Lua::new()?);
            own_limit
                .into_iter()
                .for_each(|bytes| mods.set_memory_limit(Some(bytes)));
            lua.set_memory_limit(vm_limit);
            add(
                &mut mods,
                "base",
                &[],
                "return { make = function() return { 1, 2, 3 } end }",
            );
            add(&mut mods, "hoarder", &["base"], "");
            lua.scope(|cx| {
                assert_eq!(load(cx, &mut mods), [""; 0]);
                let error = call(cx, &mods, "hoarder", hoard).unwrap_err();
                assert_eq!(
                    (error.kind(), error.made_by().unwrap().name()),
                    (ErrorKind::Memory, "hoarder"),
                    "{hoard}"
                );
                let memory = |name| mods.get(name).unwrap().usage(cx).unwrap().memory;
                // Half of the VM's limit, and the bills, which only the mod's figure counts.
                assert!(
                    memory("hoarder") <= own_limit.unwrap_or(4_500_000) + 4096
                        && memory("base") < 100_000,
                    "{hoard}"
                );
                call(
                    cx,
                    &mods,
                    "base",
                    "own = {} for i = 1, 5000 do own[i] = { i } end",
                )
                .unwrap();
                assert!(memory("base") > 300_000);
                mods.get("hoarder")
                    .unwrap()
                    .globals(cx)
                    .unwrap()
                    .set(cx, "kept", Value::Nil)
                    .unwrap();
                cx.collect().unwrap();
                assert!(
                    memory("hoarder") < 100_000,
                    "{hoard}: {}",
                    memory("hoarder")
                );
            });
        }
    }
    Ok(())
}

#[test]
fn steps_time_and_finalizers_are_charged_to_their_own_mod() -> Result<()> {
    let mut mods = Mods::new();
    mods.set_call_budget(Some(200_000));
    add(&mut mods, "litter", &[], "");
    add(&mut mods, "tidy", &["litter"], "");
    Lua::new()?.scope(|cx| {
        mods.share(cx, "collect", cx.create_function(|cx, ()| cx.collect())?)?;
        assert_eq!(load(cx, &mut mods), [""; 0]);
        let usage = |name| mods.get(name).unwrap().usage(cx).unwrap();
        call(
            cx,
            &mods,
            "litter",
            "setmetatable({}, { __gc = function() for _ = 1, 180000 do end done = true end })",
        )?;
        call(cx, &mods, "tidy", "collect() for _ = 1, 50000 do end")?;
        call(cx, &mods, "litter", "assert(done)")?;
        let (litter, tidy) = (usage("litter"), usage("tidy"));
        assert!(
            (180_000..200_000).contains(&litter.steps) && (50_000..150_000).contains(&tidy.steps),
            "{litter:?} {tidy:?}"
        );
        perilune::load(cx, "for _ = 1, 9999 do end", "=game")?.call::<()>(cx, ())?;
        assert!(
            !litter.time.is_zero()
                && (usage("litter").steps, usage("litter").time) == (litter.steps, litter.time)
        );
        Ok(())
    })
}
