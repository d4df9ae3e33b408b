//! Mods whose top levels and files wait.

use perilune::mods::Mods;
use perilune::{Callback, Result, Scope};

use crate::host_functions::stressed;
use crate::mods::{add, check, load};

fn with_scheduler(body: impl FnOnce(&Scope, &mut Mods) -> Result<()>) -> Result<()> {
    let mut mods = Mods::new();
    stressed(|cx| {
        mods.share(cx, "task", cx.scheduler().library()?)?;
        body(cx, &mut mods)
    })
}

/// The errors of so many frames.
fn frames(cx: &Scope, count: usize) -> Vec<String> {
    let errors = (0..count).flat_map(|_| cx.scheduler().update(1.0).unwrap());
    errors.map(|failed| failed.to_string()).collect()
}

#[test]
fn a_top_level_waits_through_require_and_its_dependents_wait_for_it() -> Result<()> {
    with_scheduler(|cx, mods| {
        let main =
            "task.spawn(function() task.wait() early = require 'slow' end) return require 'slow'";
        let files = add(mods, "base", &[], main);
        files.write(
            "slow.lua",
            "runs = (runs or 0) + 1 task.wait(2) return { size = 7 }",
        );
        add(mods, "user", &["base"], "size = require('base').size");
        assert_eq!(load(cx, mods), [""; 0]);
        assert!(mods.get("user").unwrap().is_starting(cx));
        check(cx, mods, "user", "assert(size == nil)");
        assert_eq!(frames(cx, 4), [""; 0]);
        assert!(!mods.get("user").unwrap().is_starting(cx));
        check(cx, mods, "user", "assert(size == 7)");
        check(cx, mods, "base", "assert(runs == 1 and early.size == 7)");
        Ok(())
    })
}

#[test]
fn a_failure_after_a_wait_reaches_the_host_and_the_dependents() -> Result<()> {
    with_scheduler(|cx, mods| {
        let files = add(
            mods,
            "base",
            &[],
            "assert(not pcall(require, 'flaky')) require 'flaky' require 'loop'",
        );
        files.write(
            "flaky.lua",
            "task.wait() tries = (tries or 0) + 1 assert(tries > 1)",
        );
        files.write("loop.lua", "task.wait() coroutine.wrap(require) 'loop'");
        add(mods, "user", &["base"], "error 'never runs'");
        assert_eq!(load(cx, mods), [""; 0]);
        let errors = frames(cx, 5);
        assert!(
            errors[0].ends_with("'loop.lua' is required while it is loading"),
            "{errors:?}"
        );
        assert_eq!(errors[1..], ["user: its dependency 'base' has failed"]);
        Ok(())
    })
}

#[test]
fn a_reload_replaces_a_top_level_that_never_ends() -> Result<()> {
    with_scheduler(|cx, mods| {
        let version =
            |word| format!("log = log or '' while true do task.wait() log = log .. '{word}' end");
        let files = add(mods, "base", &[], &version("a"));
        assert_eq!(load(cx, mods), [""; 0]);
        assert_eq!(frames(cx, 2), [""; 0]);
        files.write("main.lua", &version("b"));
        mods.reload(cx, "base").unwrap();
        assert_eq!(frames(cx, 2), [""; 0]);
        check(cx, mods, "base", "assert(log == 'aabb', log)");
        Ok(())
    })
}

#[test]
fn a_reload_that_waits_still_reaches_what_others_hold() -> Result<()> {
    with_scheduler(|cx, mods| {
        let version = |field, n| {
            format!(
                "local M = {{ calls = 0 }} function M.early() return {n} end
                task.wait()
                record Unit {{ hp: int = 1, {field} }}
                M.Unit, M.lib = Unit, require 'lib'
                function M.late() M.calls += 1 return {n} end
                return M"
            )
        };
        let files = add(mods, "base", &[], &version("", 1));
        files.write(
            "lib.lua",
            "task.wait() return { get = function() return 1 end }",
        );
        let user = "base = require 'base' early, late, get, unit = base.early, base.late, base.lib.get, base.Unit {}";
        add(mods, "user", &["base"], user);
        assert_eq!((load(cx, mods), frames(cx, 4)), (vec![], vec![]));
        let late: Callback = cx.convert(cx.get(mods.get("base").unwrap().exports(cx)?, "late")?)?;

        files.write("main.lua", &version("mana: int = 5", 2));
        files.write(
            "lib.lua",
            "task.wait() return { get = function() return 2 end }",
        );
        mods.reload(cx, "base").unwrap();
        assert!(mods.get("base").unwrap().is_starting(cx));
        assert_eq!(late.call::<i32>(cx, ())?, 1);
        assert_eq!(frames(cx, 4), [""; 0]);
        assert!(!mods.get("base").unwrap().is_starting(cx));
        assert_eq!(late.call::<i32>(cx, ())?, 2);
        let all = "assert(early() + late() + get() == 6 and unit.mana == 5)
            assert(base == require 'base' and base.calls == 2)";
        check(cx, mods, "user", all);

        files.write("main.lua", "task.wait() spoilt = true error 'late'");
        mods.reload(cx, "base").unwrap();
        assert_eq!(frames(cx, 3), ["base/main.lua:1: late"]);
        check(cx, mods, "base", "assert(not spoilt)");
        assert_eq!(late.call::<i32>(cx, ())?, 2);
        Ok(())
    })
}

#[test]
fn a_failed_reload_ends_no_old_script_and_leaves_nothing_of_its_own() -> Result<()> {
    with_scheduler(|cx, mods| {
        let base = "local M = { locks = 0, turns = 0 }
            function M.lock()
              M.locks += 1
              return setmetatable({}, { __close = function() M.locks -= 1 end })
            end
            M.patrol = task.spawn(function() local _ <close> = M.lock() while task.wait() do M.turns += 1 end end)
            return M";
        add(mods, "base", &[], base);
        let files = add(mods, "user", &["base"], "base = require 'base'");
        assert_eq!(load(cx, mods), [""; 0]);
        let change = "assert(task.cancel(base.patrol)) base.extra = 1
            task.spawn(function() local _ <close> = base.lock() task.wait(100) end)";
        files.write("main.lua", &format!("{change} error 'no'"));
        assert!(mods.reload(cx, "user").is_err());
        assert_eq!(frames(cx, 2), [""; 0]);
        let as_before = "assert(base.locks == 1 and base.turns == 2)
            assert(require 'perilune.reflect'.slot(base, 'extra') == nil)";
        check(cx, mods, "user", as_before);

        files.write("main.lua", change);
        mods.reload(cx, "user").unwrap();
        assert_eq!(frames(cx, 2), [""; 0]);
        check(
            cx,
            mods,
            "user",
            "assert(base.locks == 1 and base.turns == 2 and base.extra == 1)",
        );
        Ok(())
    })
}

#[test]
fn a_reload_changes_records_that_are_imported_before_they_are_declared() -> Result<()> {
    with_scheduler(|cx, mods| {
        let world = |fields| {
            format!(
                "record Creep from 'creep' record World {{ {fields} }} return {{ World = World }}"
            )
        };
        let files = add(
            mods,
            "base",
            &[],
            "record World from 'world' world = world or World {}",
        );
        files.write("world.lua", &world("gold: int"));
        files.write(
            "creep.lua",
            "record World from 'world' record Creep {} return { Creep = Creep }",
        );
        assert_eq!(load(cx, mods), [""; 0]);
        files.write("world.lua", &world("gold: float, wave: int = 4"));
        mods.reload(cx, "base").unwrap();
        check(
            cx,
            mods,
            "base",
            "assert(world.wave == 4 and math.type(world.gold) == 'float')",
        );
        Ok(())
    })
}

#[test]
fn a_script_of_the_scheduler_is_no_coroutine() -> Result<()> {
    with_scheduler(|cx, mods| {
        let main = "assert(select(2, coroutine.running()) and not coroutine.isyieldable())
            assert(select(2, pcall(coroutine.yield)):find 'outside a coroutine')
            assert(not select(2, coroutine.wrap(coroutine.running)()))";
        add(mods, "base", &[], main);
        assert_eq!(load(cx, mods), [""; 0]);
        Ok(())
    })
}
