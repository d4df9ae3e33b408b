//! Scripts that wait on time, frames and events.

use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use perilune::{ErrorKind, IntoValue, Lua, Result, Scope, Task, Thread, Wait};

use crate::host_functions::{run, stressed};

fn scheduled(body: impl FnOnce(&Scope) -> Result<()>) -> Result<()> {
    stressed(|cx| prepare(cx).and_then(|()| body(cx)))
}

fn prepare(cx: &Scope) -> Result<()> {
    cx.scheduler().open()?;
    run(
        cx,
        "log = {} function note(...) log[#log + 1] = table.concat({ ... }, ':') end",
    )
}

fn spawn<'s>(cx: &Scope<'s>, source: &str) -> Result<Thread<'s>> {
    cx.scheduler()
        .spawn(perilune::load(cx, source, "=script")?, ())
}

/// Runs frames of a tenth of a second, and gives what each has noted.
fn frames(cx: &Scope, count: usize) -> Result<Vec<String>> {
    let flush = perilune::load(
        cx,
        "local text = table.concat(log, ' ') log = {} return text",
        "=log",
    )?;
    let frame = |_| {
        let errors = cx.scheduler().update(0.1)?;
        assert!(errors.is_empty(), "{errors:?}");
        flush.call(cx, ())
    };
    (0..count).map(frame).collect()
}

#[test]
fn scripts_wake_on_time_and_in_order() -> Result<()> {
    scheduled(|cx| {
        spawn(cx, "note(('%.1f'):format(wait(0.8)))")?;
        spawn(cx, "wait(0.25) note 'b' wait(0) note 'c' wait() note 'd'")?;
        spawn(cx, "wait(0.21) note 'a'")?;
        spawn(
            cx,
            "task.wait_frames(2) note 'two' task.wait_frames() note 'three'",
        )?;
        let expected = ["", "two", "three a b", "c", "d", "", "", "0.8"];
        assert_eq!(frames(cx, 8)?, expected);
        assert_eq!(
            (cx.scheduler().script_count(), cx.scheduler().frame()),
            (0, 8)
        );
        assert!(spawn(cx, "wait(0 / 0)").is_err() && cx.scheduler().update(-1.0).is_err());
        Ok(())
    })
}

#[test]
fn a_generator_never_sees_a_wait() -> Result<()> {
    scheduled(|cx| {
        spawn(
            cx,
            "local points = coroutine.wrap(function() for i = 1, 2 do wait(0.2) coroutine.yield(i) end end)
            for point in points do note(point) end",
        )?;
        assert_eq!(frames(cx, 4)?, ["", "1", "", "2"]);
        Ok(())
    })
}

#[test]
fn signals_come_in_order_and_none_is_missed() -> Result<()> {
    scheduled(|cx| {
        spawn(cx, "while true do note('a', task.wait_event 'hit') end")?;
        spawn(
            cx,
            "note('b', task.wait_event('hit', 9)) task.signal 'done' wait(20) note 'late'",
        )?;
        spawn(
            cx,
            "note(tostring(task.wait_event 'done'), tostring(task.wait_event('never', 0.1)))",
        )?;
        cx.scheduler().signal("hit", (1, "x"))?;
        cx.scheduler().signal("hit", 2)?;
        assert_eq!(frames(cx, 3)?, ["a:1:x b:1:x a:2", "", "true:nil"]);
        assert!(cx.scheduler().update(10.0)?.is_empty());
        assert_eq!(frames(cx, 1)?, [""]);
        Ok(())
    })
}

#[test]
fn scripts_spawn_join_and_cancel_each_other() -> Result<()> {
    scheduled(|cx| {
        spawn(
            cx,
            "local function closer(name) return setmetatable({}, { __close = function() note(name) end }) end
            local quick = task.spawn(function(n) wait(0.1) return n, 'ok' end, 5)
            local stuck = task.spawn(function() local _ <close> = closer 'stuck' task.wait_event 'never' end)
            assert(not coroutine.resume(stuck) and not pcall(coroutine.close, stuck))
            task.spawn(function() note('joined', tostring(task.join(stuck))) end)
            note(select(2, task.join(quick)))
            assert(task.cancel(stuck) and not task.cancel(stuck) and not task.cancel(quick))
            local _ <close> = closer 'self'
            task.cancel(coroutine.running())
            note 'unreachable'",
        )?;
        assert_eq!(frames(cx, 3)?, ["", "5:ok stuck self", "joined:false"]);
        assert_eq!(cx.scheduler().script_count(), 0);
        Ok(())
    })
}

#[test]
fn a_script_fails_alone_and_keeps_its_owner_and_budget() -> Result<()> {
    scheduled(|cx| {
        let (scheduler, owner) = (cx.scheduler(), "raiders".into_value(cx)?);
        let source = "task.spawn(error, 'at once')
            task.spawn(function() wait() while true do end end)
            task.spawn(function() while true do for _ = 1, 3000 do end wait() end end)";
        scheduler.with_owner(owner, || cx.with_step_budget(10_000, || spawn(cx, source)))?;
        let other = spawn(cx, "wait()\nwait(9)")?;
        let errors = scheduler.update(0.1)?;
        let kinds: Vec<_> = errors.iter().map(|it| it.error.kind()).collect();
        assert_eq!(kinds, [ErrorKind::Runtime, ErrorKind::StepLimit]);
        assert!(errors.iter().all(|it| it.owner.get(cx).unwrap() == owner));
        frames(cx, 10)?;
        assert_eq!(
            (scheduler.cancel_owned_by(owner)?, scheduler.script_count()),
            (1, 1)
        );
        assert!(
            scheduler
                .traceback(other)?
                .ends_with(b"script:2: in main chunk")
        );
        spawn(cx, "wait() os.exit(3)")?;
        assert_eq!(
            scheduler.update(0.1).unwrap_err().kind(),
            ErrorKind::Exit(3)
        );
        assert!(scheduler.update(0.1)?.is_empty() && scheduler.is_alive(other));
        Ok(())
    })
}

#[test]
fn a_frame_keeps_to_its_budget_and_starves_nobody() -> Result<()> {
    Lua::new()?.scope(|cx| {
        prepare(cx)?;
        cx.scheduler().set_frame_budget(Some(20_000));
        spawn(
            cx,
            "turns = {}
            for id = 1, 50 do
              task.spawn(function() while true do wait() for _ = 1, 1000 do end turns[id] = true end end)
            end",
        )?;
        spawn(cx, "task.wait_event 'go' heard = true")?;
        spawn(cx, "spins = 0 wait() while true do spins = spins + 1 end")?;
        cx.scheduler().signal("go", ())?;
        let spins: i32 = cx.global("spins")?;
        for _ in 0..6 {
            let before = cx.steps_taken();
            assert!(cx.scheduler().update(0.1)?.is_empty());
            assert!(cx.steps_taken() - before < 23_000);
        }
        assert!(cx.global::<i32>("spins")? > spins);
        run(cx, "assert(#turns == 50 and heard)")
    })
}

#[test]
fn futures_and_conditions_wait_under_the_scheduler() -> Result<()> {
    scheduled(|cx| {
        let promises = Arc::new(Mutex::new(Vec::new()));
        let made = promises.clone();
        let fetch = cx.create_function(move |_, ()| {
            let (wait, promise) = Wait::<i32>::promise();
            made.lock().unwrap().push(promise);
            Ok(wait)
        })?;
        cx.set_global("fetch", fetch)?;
        let flag = cx.create_function(|_, ()| {
            Ok(Wait::until(|cx| cx.global::<Option<i32>>("flag_value")))
        })?;
        cx.set_global("flag", flag)?;
        spawn(cx, "note(flag())")?;
        spawn(cx, "flag_value = fetch()")?;
        let doomed = spawn(cx, "fetch()")?;
        assert_eq!(frames(cx, 2)?, ["", ""]);
        assert!(cx.scheduler().cancel(doomed)?);
        let mut promises = promises.lock().unwrap();
        assert!(promises.pop().unwrap().is_cancelled());
        promises.pop().unwrap().resolve(Ok(4));
        assert_eq!(frames(cx, 2)?, ["", "4"]);
        Ok(())
    })
}

#[test]
fn a_task_of_the_hosts_can_use_the_clock_and_events() -> Result<()> {
    scheduled(|cx| {
        let chunk = perilune::load(cx, "wait(0.2) return task.wait_event 'go'", "=task")?;
        let mut task = Task::new(cx, chunk, ())?;
        for _ in 0..3 {
            assert!(task.poll::<i32>(cx, Waker::noop()).is_pending());
            cx.scheduler().update(0.1)?;
        }
        cx.scheduler().signal("go", 8)?;
        cx.scheduler().update(0.1)?;
        assert!(matches!(task.poll(cx, Waker::noop()), Poll::Ready(Ok(8))));
        Ok(())
    })
}

#[test]
fn ended_waits_leave_no_memory_behind() -> Result<()> {
    let mut lua = Lua::new()?;
    lua.scope(prepare)?;
    let mut churn = || {
        lua.scope(|cx| {
            run(
                cx,
                "for _ = 1, 500 do
                  task.cancel(task.spawn(wait, 1e9))
                  task.cancel(task.spawn(task.wait_event, {}, 1e9))
                  task.spawn(task.wait_event, {}, 0)
                  task.signal({})
                end",
            )?;
            frames(cx, 2)?;
            cx.collect().map(|()| cx.memory_used())
        })
    };
    let (_, _, level) = (churn()?, churn()?, churn()?);
    let last = (0..6).try_fold(0, |_, _| churn())?;
    assert!(last < level + level / 4, "{level} grew to {last}");
    Ok(())
}

#[test]
fn closing_the_vm_closes_its_scripts() -> Result<()> {
    let (mut lua, closed) = (Lua::new()?, Arc::new(Mutex::new(false)));
    let flag = closed.clone();
    lua.scope(|cx| {
        prepare(cx)?;
        let close = cx.create_function(move |_, ()| {
            Ok(std::mem::replace(&mut *flag.lock().unwrap(), true))
        })?;
        cx.set_global("close", close)?;
        spawn(
            cx,
            "local _ <close> = setmetatable({}, { __close = close }) wait(9)",
        )
        .map(drop)
    })?;
    drop(lua);
    assert!(*closed.lock().unwrap());
    Ok(())
}
