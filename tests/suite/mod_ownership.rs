//! Whose calls, callbacks and coroutines are, and what becomes of them.

use std::fs;
use std::time::{Duration, Instant};

use perilune::mods::{Mods, Problem, Watcher};
use perilune::{Callback, FromValue, Lua, Progress, Result, Table, Task};

use crate::mod_host::{Game, both_ways};
use crate::mods::{add, check, load};
use crate::support::Folder;

#[test]
fn a_host_function_knows_which_mod_is_calling() {
    both_ways(|cx, mods, game| {
        perilune::load(
            cx,
            "function through_game(f, ...) return (f(...)) end",
            "=game",
        )
        .unwrap()
        .call::<()>(cx, ())
        .unwrap();
        mods.share(
            cx,
            "through_game",
            cx.global::<perilune::Function>("through_game").unwrap(),
        )
        .unwrap();
        let base = "local base = { handlers = {} }
            function base.who() return caller() end
            function base.fire()
              local all = { caller() }
              for _, handler in ipairs(base.handlers) do
                all[#all + 1] = handler() .. select(2, pcall(handler)) .. through_game(handler) .. coroutine.wrap(handler)()
                pcall(handler, 'fail')
                all[#all + 1] = caller()
              end
              return table.concat(all, ' ')
            end
            function base.last() return base.handlers[1]() end
            return base";
        add(mods, "b", &[], base);
        let user = "local base = require 'b'
            table.insert(base.handlers, function(fail) assert(not fail) return load('return ...')(base.who)() end)
            function fire() return base.fire() end";
        add(mods, "x", &["b"], user);
        add(mods, "y", &["b"], user);
        assert_eq!(load(cx, mods), [""; 0]);
        cx.set_global("base", mods.get("b").unwrap().exports(cx).unwrap())
            .unwrap();
        let script = "for _ = 1, 9 do
              assert(base.fire() == 'b1 x1x1x1x1 b1 y1y1y1y1 b1', base.fire())
              assert(base.last() == 'x1' and caller() == 'game' and not pcall(base.handlers[2], 'fail') and caller() == 'game')
            end";
        perilune::load(cx, script, "=game")
            .unwrap()
            .call::<()>(cx, ())
            .unwrap();
        check(
            cx,
            mods,
            "y",
            "for _ = 1, 9 do assert(fire() == 'y1 x1x1x1x1 y1 y1y1y1y1 y1', fire()) end",
        );
        let failing = mods
            .get("x")
            .unwrap()
            .load(cx, "load 'error()'()", "=it")
            .unwrap();
        assert_eq!(
            failing
                .call::<()>(cx, ())
                .unwrap_err()
                .made_by()
                .unwrap()
                .name(),
            "x"
        );
        assert_eq!((game.said(), cx.calling_mod()), (String::new(), None));
    });
}

fn patrol(word: &str) -> String {
    format!(
        "on_update(function() say 'update {word}' end)
        start(function()
          local _ <close> = setmetatable({{}}, {{ __close = function() say 'closed {word}' end }})
          while true do say 'patrol {word}' coroutine.yield() end
        end)"
    )
}

#[test]
fn a_reload_retires_what_the_old_code_registered_and_a_failed_one_its_own() {
    both_ways(|cx, mods, game| {
        let files = add(mods, "m", &[], &patrol("v1"));
        add(mods, "broken", &[], &(patrol("never") + " error 'no'"));
        assert_eq!(load(cx, mods).len(), 1);
        assert_eq!(game.frame(cx), "update v1, patrol v1");
        files.write("main.lua", &(patrol("bad") + " error 'oops'"));
        assert!(mods.reload(cx, "m").is_err());
        assert_eq!(game.frame(cx), "update v1, patrol v1");
        files.write("main.lua", &patrol("v2"));
        mods.reload(cx, "m").unwrap();
        assert_eq!(game.frame(cx), "closed v1, update v2, patrol v2");
        let callbacks = game.callbacks.lock().unwrap().clone();
        let standing = callbacks
            .iter()
            .map(|it| (it.made_by().unwrap().number(), it.is_retired()));
        assert!(standing.eq([(1, true), (1, true), (2, true), (3, false)]));
        assert_eq!(
            callbacks[0].call::<i32>(cx, ()).unwrap_err().to_string(),
            "the callback of mod 'm' has been retired"
        );

        mods.set_retiring(false);
        files.write("main.lua", &patrol("v3"));
        mods.reload(cx, "m").unwrap();
        assert_eq!(game.frame(cx), "update v2, update v3, patrol v2, patrol v3");
        mods.unload(cx, "m").unwrap();
        assert_eq!(game.frame(cx), "closed v2, closed v3");
    });
}

#[test]
fn what_is_registered_through_a_dependency_belongs_to_the_caller() {
    both_ways(|cx, mods, game| {
        let base = "tasks = tasks or {}
            on_update(function()
              for _, task in ipairs(tasks) do if coroutine.status(task) ~= 'dead' then assert(coroutine.resume(task)) end end
            end)
            local base = {}
            function base.spawn(f) table.insert(tasks, coroutine.create(f)) end
            function base.tick() say 'tick WORD' end
            return base";
        let user = "local base = require 'base' on_update(base.tick)
            base.spawn(function() while true do say 'walk WORD' coroutine.yield() end end)";
        let base_files = add(mods, "base", &[], &base.replace("WORD", "1"));
        let files = add(mods, "user", &["base"], &user.replace("WORD", "1"));
        assert_eq!(load(cx, mods), [""; 0]);
        assert_eq!(game.frame(cx), "walk 1, tick 1");
        files.write("main.lua", &user.replace("WORD", "2"));
        mods.reload(cx, "user").unwrap();
        assert_eq!(game.frame(cx), "walk 2, tick 1");
        base_files.write("main.lua", &base.replace("WORD", "2"));
        mods.reload(cx, "base").unwrap();
        assert_eq!(game.frame(cx), "tick 2, walk 2");
    });
}

#[test]
fn what_the_game_fetched_follows_a_reload_and_its_tasks_end() {
    both_ways(|cx, mods, _| {
        let source = |word| {
            format!("function word() return '{word}' end function spin() while true do end end")
        };
        let files = add(mods, "m", &[], &source("v1"));
        assert_eq!(load(cx, mods), [""; 0]);
        let globals = mods.get("m").unwrap().globals(cx).unwrap();
        let word: Callback = globals.field(cx, "word").unwrap();
        let mut task = Task::new(cx, globals.field(cx, "spin").unwrap(), ()).unwrap();
        assert!(matches!(task.run(cx, 100), Ok(Progress::Paused)));
        for version in ["v2", "v3"] {
            files.write("main.lua", &source(version));
            mods.reload(cx, "m").unwrap();
            assert_eq!(
                (word.call::<String>(cx, ()).unwrap(), word.is_retired()),
                (version.into(), false)
            );
        }
        assert!(matches!(task.run(cx, 100), Ok(Progress::Finished(values)) if values.is_empty()));
        mods.unload(cx, "m").unwrap();
        assert!(word.is_retired());
    });
}

#[test]
fn waiting_scripts_end_with_their_load() {
    both_ways(|cx, mods, game| {
        mods.share(cx, "task", cx.scheduler().library().unwrap())
            .unwrap();
        let source = |word| {
            format!(
                "task.spawn(function()
                  local _ <close> = setmetatable({{}}, {{ __close = function() say 'closed {word}' end }})
                  coroutine.wrap(function() while true do task.wait_event 'tick' say('{word} ' .. caller()) end end)()
                end)"
            )
        };
        let tick = || {
            cx.scheduler().signal("tick", ()).unwrap();
            assert!(cx.scheduler().update(0.1).unwrap().is_empty());
            game.said()
        };
        let files = add(mods, "m", &[], &source("v1"));
        assert_eq!((load(cx, mods), tick()), (vec![], "v1 m1".into()));
        files.write(
            "main.lua",
            &(source("bad") + " task.signal 'tick' error 'no'"),
        );
        assert!(mods.reload(cx, "m").is_err());
        assert_eq!(tick(), "v1 m1");
        files.write("main.lua", &source("v2"));
        mods.reload(cx, "m").unwrap();
        assert_eq!(tick(), "closed v1, v2 m3");
        mods.unload(cx, "m").unwrap();
        assert_eq!(
            (tick(), cx.scheduler().script_count()),
            ("closed v2".into(), 0)
        );
    });
}

#[test]
fn unloading_removes_dependants_and_frees_what_they_held() -> Result<()> {
    let (mut mods, mut lua) = (Mods::new(), Lua::new()?);
    let game = lua.scope(|cx| Game::new(cx, &mut mods));
    let holder = "local big = require('perilune.mod').name:rep(1 << 20) global = big .. 'g'
        on_update(function() return big end)
        start(function() local own = big .. 's' while true do coroutine.yield() end end)
        table.insert(require 'bus', function() return #big end)
        require('perilune.mod').on_unload(function() say(require('perilune.mod').name) end)";
    add(&mut mods, "bus", &[], "handlers = {} return handlers");
    add(&mut mods, "a", &["bus"], holder);
    add(&mut mods, "b", &["bus", "a"], holder);
    add(&mut mods, "c", &["bus", "b"], holder);
    let used = |lua: &mut Lua| lua.scope(|cx| cx.collect().map(|()| cx.memory_used()));
    let before = used(&mut lua)?;
    lua.scope(|cx| {
        assert_eq!(
            (load(cx, &mut mods), game.frame(cx)),
            (vec![], String::new())
        )
    });
    assert!(used(&mut lua)? > before + (9 << 20));
    lua.scope(|cx| {
        assert_eq!(mods.unload(cx, "a").unwrap(), ["c", "b", "a"]);
        assert!(matches!(
            mods.unload(cx, "a").unwrap_err().problem,
            Problem::Unknown
        ));
        check(
            cx,
            &mods,
            "bus",
            "assert(#handlers == 3 and select('#', handlers[1]()) == 0)",
        );
    });
    assert_eq!((game.said(), mods.loaded().count()), ("c, b, a".into(), 1));
    assert!(used(&mut lua)? < before + (100 << 10));
    Ok(())
}

#[test]
fn two_hundred_mods_come_and_go_a_hundred_times_with_level_memory() -> Result<()> {
    let (mut mods, mut lua) = (Mods::new(), Lua::new()?);
    let game = lua.scope(|cx| Game::new(cx, &mut mods));
    let source = "record Unit { hp: int } local M = { unit = Unit {} } function M.f() return M end
        on_update(M.f) start(M.f) return M";
    let names: Vec<_> = (0..200).map(|number| format!("m{number}")).collect();
    let mut round = || {
        for (number, name) in names.iter().enumerate() {
            add(&mut mods, name, &["m0"][..number % 2], source);
        }
        lua.scope(|cx| {
            assert_eq!(load(cx, &mut mods), [""; 0]);
            names.iter().for_each(|name| mods.reload(cx, name).unwrap());
            names
                .iter()
                .step_by(2)
                .for_each(|name| drop(mods.unload(cx, name).unwrap()));
        });
        assert_eq!(mods.loaded().count(), 0);
        game.callbacks
            .lock()
            .unwrap()
            .retain(|callback| !callback.is_retired());
        game.threads
            .lock()
            .unwrap()
            .retain(|thread| !thread.is_retired());
        lua.scope(|cx| cx.collect().map(|()| cx.memory_used()))
            .unwrap()
    };
    let early = (0..10).map(|_| round()).max().unwrap_or(0);
    let mut late = 0;
    let outside = allocation_counter::measure(|| (10..100).for_each(|_| late = round()));
    assert!(late <= early + early / 10, "{early} bytes became {late}");
    assert!(outside.bytes_current < 300_000, "{outside:?}");
    Ok(())
}

#[test]
fn a_mod_can_get_the_traceback_of_its_coroutine() {
    both_ways(|cx, mods, _| {
        let main =
            "local co = coroutine.create(function() local function f() error 'x' end f() end)
            coroutine.resume(co)
            return { debug.traceback(co), next(debug, (next(debug))) }";
        add(mods, "m", &[], main);
        assert_eq!(load(cx, mods), [""; 0]);
        let exports = Table::from_value(mods.get("m").unwrap().exports(cx).unwrap(), cx).unwrap();
        let texts: Vec<String> = exports.sequence_values(cx).collect::<Result<_>>().unwrap();
        assert!(
            matches!(&texts[..], [text] if text.contains("m/main.lua:1: in local 'f'")),
            "{texts:?}"
        );
    });
}

#[test]
fn the_watcher_reloads_a_mod_however_it_is_saved() -> Result<()> {
    let folder = Folder::new()
        .with("base/mod.toml", "name = 'base'\nversion = '1'")
        .with("base/main.lua", "error 'unfinished'")
        .with("base/lib/word.lua", "return 'first'")
        .with(
            "user/mod.toml",
            "name = 'user'\nversion = '1'\ndependencies = ['base']",
        )
        .with("user/main.lua", "say 'user'");
    let path = |name: &str| folder.path().join(name);
    let mut mods = Mods::new();
    assert!(mods.add_folders(folder.path()).unwrap().is_empty());
    let mut watcher = Watcher::new(&mods).unwrap();
    Lua::new()?.scope(|cx| {
        let game = Game::new(cx, &mut mods);
        assert_eq!(load(cx, &mut mods).len(), 2);
        let mut wait_for = |expected: &str| {
            let (start, mut said) = (Instant::now(), Vec::new());
            while said.last().is_none_or(|last| last != expected) {
                assert!(
                    start.elapsed() < Duration::from_secs(60),
                    "{said:?}, not {expected}"
                );
                std::thread::sleep(Duration::from_millis(10));
                watcher.reload_changed(cx, &mut mods);
                said.extend(Some(game.said()).filter(|text| !text.is_empty()));
            }
        };
        fs::write(path("base/main.lua"), "say((require 'lib.word'))").unwrap();
        wait_for("user");
        for word in ["second", "third"] {
            fs::write(path("base/lib/.word.tmp"), format!("return '{word}'")).unwrap();
            fs::rename(path("base/lib/.word.tmp"), path("base/lib/word.lua")).unwrap();
            wait_for(word);
        }
        fs::rename(path("base"), path("old")).unwrap();
        fs::create_dir(path("new")).unwrap();
        fs::write(path("new/main.lua"), "say 'replaced'").unwrap();
        fs::rename(path("new"), path("base")).unwrap();
        wait_for("replaced");
        fs::write(path("base/main.lua"), "say 'edited'").unwrap();
        wait_for("edited");
    });
    Ok(())
}
