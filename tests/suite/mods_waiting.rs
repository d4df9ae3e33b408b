//! Mods whose top levels and files wait.

use perilune::mods::Mods;
use perilune::{Result, Scope};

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
