//! Host functions that wait, in tasks and as futures.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;

use perilune::{
    Callback, ErrorKind, Lua, Progress, Promise, Result, Scope, Task, UserData, UserDataRegistry,
    Wait,
};

use crate::host_functions::{failure, run, stressed};

/// Pending once, after waking itself.
async fn yield_now() {
    let mut is_first = true;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::take(&mut is_first) {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    })
    .await;
}

/// An executor that polls only when it is woken.
fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    struct Bell(mpsc::Sender<()>);
    impl Wake for Bell {
        fn wake(self: Arc<Self>) {
            _ = self.0.send(());
        }
    }
    let (sender, rings) = mpsc::channel();
    let (waker, mut future) = (Waker::from(Arc::new(Bell(sender))), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return result,
            Poll::Pending => rings
                .recv_timeout(std::time::Duration::from_secs(60))
                .unwrap(),
        }
    }
}

/// Defines `later(n)`, which gives `n` after one wait.
fn define_later(cx: &Scope) -> Result<()> {
    let later = cx.create_async_function(|_, number: i32| async move {
        yield_now().await;
        Ok(number)
    })?;
    cx.set_global("later", later)
}

fn task(cx: &Scope, source: &str) -> Result<Task> {
    Task::new(cx, perilune::load(cx, source, "=task")?, ())
}

/// The result, and how often the task waited.
fn finish(cx: &Scope, source: &str) -> Result<(i32, usize)> {
    let mut task = task(cx, source)?;
    for waits in 0.. {
        if let Poll::Ready(result) = task.poll(cx, Waker::noop()) {
            return Ok((result?, waits));
        }
    }
    unreachable!()
}

#[test]
fn a_wait_passes_all_that_a_script_can_put_in_its_way() -> Result<()> {
    const ROUTES: [&str; 11] = [
        "return later(7)",
        "return select(2, pcall(later, 7))",
        "return select(2, xpcall(function() error(later(7)) end, math.abs))",
        "package.preload.slow = function() return later(7) end return require 'slow'",
        "for n in coroutine.wrap(function() coroutine.yield(later(7)) end) do return n end",
        "return select(2, coroutine.resume(coroutine.create(coroutine.wrap(later)), 7))",
        "return setmetatable({}, { __index = function(_, key) return later(key) end })[7]",
        "return setmetatable({}, { __add = function(_, n) return later(n) end }) + 7",
        "for n in later, 7 do return n end",
        "local n do local _ <close> = setmetatable({}, { __close = function() n = later(7) end }) end return n",
        "debug.sethook(function() end, 'crl') local n = later(7) return n",
    ];
    stressed(|cx| {
        define_later(cx)?;
        for route in ROUTES {
            assert_eq!(finish(cx, route)?, (7, 1), "{route}");
        }
        let hot = "local sum = 0 for n = 1, 20 do sum = sum + later(n) end return sum";
        assert_eq!(finish(cx, hot)?, (210, 20));
        Ok(())
    })
}

#[test]
fn waiting_where_it_cannot_be_done_is_an_error() -> Result<()> {
    stressed(|cx| {
        define_later(cx)?;
        assert!(failure(cx, "later(1)").contains("attempt to wait outside a task"));
        let error = finish(cx, "table.sort({ 1, 2 }, later)").unwrap_err();
        assert!(error.to_string().contains("across a C-call boundary"));
        let ready = cx.create_async_function(|_, ()| async { Ok(3) })?;
        assert_eq!(ready.call::<i32>(cx, ())?, 3);
        assert!(ready.call::<()>(cx, Wait::frames(1)).is_err());
        Ok(())
    })
}

#[test]
fn errors_budgets_and_tracebacks_work_across_a_wait() -> Result<()> {
    stressed(|cx| {
        define_later(cx)?;
        let source = "local function inner() later(1)\nerror 'late' end\ncoroutine.wrap(function() inner() end)()";
        let mut waiting = task(cx, source)?;
        assert!(matches!(waiting.run(cx, 1000)?, Progress::Waiting));
        let place = String::from_utf8(waiting.traceback(cx)?).unwrap();
        assert!(
            place.contains("task:1: in upvalue 'inner'")
                && place.ends_with("task:3: in main chunk"),
            "{place}"
        );
        let error = waiting.run(cx, 1000).unwrap_err();
        assert!(
            format!("{error:?}").contains("task:2: in upvalue 'inner'"),
            "{error:?}"
        );
        let error = cx.with_step_budget(500, || finish(cx, "while true do later(1) end"));
        assert_eq!(error.unwrap_err().kind(), ErrorKind::StepLimit);
        let panicky = cx.create_async_function(|_, fails: bool| async move {
            yield_now().await;
            assert!(!fails, "on purpose");
            Ok(())
        })?;
        cx.set_global("panicky", panicky)?;
        assert_eq!(
            finish(cx, "return pcall(panicky, true) and 0 or 1")?,
            (1, 1)
        );
        Ok(())
    })
}

/// Defines `forever()`, whose futures each hold a clone of the result, and `closer(name)`.
fn define_forever(lua: &mut Lua) -> Result<Arc<()>> {
    let alive = Arc::new(());
    let token = Arc::downgrade(&alive);
    lua.scope(|cx| {
        let forever = cx.create_async_function(move |_, ()| {
            let token = token.upgrade();
            async move {
                let _token = token;
                pending::<Result<()>>().await
            }
        })?;
        cx.set_global("forever", forever)?;
        run(
            cx,
            "closed = ''
            function closer(name) return setmetatable({}, { __close = function() closed = closed .. name end }) end
            function stuck()
              local _ <close> = closer 'c'
              coroutine.wrap(function() local _ <close> = closer 'b' pcall(function() local _ <close> = closer 'a' forever() end) end)()
            end",
        )
    })?;
    Ok(alive)
}

#[test]
fn dropping_a_waiting_script_closes_it_and_drops_its_future() -> Result<()> {
    let mut lua = Lua::builder().gc_stress(true).build()?;
    let alive = define_forever(&mut lua)?;
    let start = |lua: &mut Lua| {
        lua.scope(|cx| {
            let mut task = task(cx, "closed = '' stuck()")?;
            task.run(cx, 1000).map(|_| task)
        })
    };
    let check = |lua: &mut Lua| {
        assert_eq!(
            lua.scope(|cx| cx.global::<String>("closed")).unwrap(),
            "abc"
        );
        assert_eq!(Arc::strong_count(&alive), 1);
    };
    let dropped = start(&mut lua)?;
    assert_eq!(Arc::strong_count(&alive), 2);
    thread::spawn(|| drop(dropped)).join().unwrap();
    check(&mut lua);

    let mut cancelled = start(&mut lua)?;
    lua.scope(|cx| cancelled.cancel(cx))?;
    assert!(cancelled.has_ended());
    check(&mut lua);

    {
        let call = pin!(lua.exec_async("closed = '' stuck()", "=call"));
        assert!(
            call.poll(&mut Context::from_waker(Waker::noop()))
                .is_pending()
        );
    }
    assert_eq!(Arc::strong_count(&alive), 1);
    check(&mut lua);
    Ok(())
}

#[test]
fn a_promise_is_kept_from_another_thread() -> Result<()> {
    let (sender, requests) = mpsc::channel::<(i32, Promise<(String, i32)>)>();
    let worker = thread::spawn(|| {
        for (size, promise) in requests {
            if size > 0 {
                promise.resolve(Ok(("map".into(), size)));
            }
        }
    });
    let mut lua = Lua::new()?;
    lua.scope(|cx| {
        let fetch = cx.create_function(move |_, size: i32| {
            let (wait, promise) = Wait::promise();
            sender.send((size, promise)).unwrap();
            Ok(wait)
        })?;
        cx.set_global("fetch", fetch)
    })?;
    let (name, size): (String, i32) = block_on(lua.call_async("fetch", 9))?;
    assert_eq!((&*name, size), ("map", 9));
    let error = block_on(lua.call_async::<()>("fetch", 0)).unwrap_err();
    assert!(error.to_string().contains("dropped the promise"));
    drop(lua);
    worker.join().unwrap();
    Ok(())
}

struct Door(i32);

impl UserData for Door {
    const NAME: &str = "Door";

    fn register(registry: &mut UserDataRegistry<Self>) {
        registry.add_async_method_mut("open", |cx, door, then: Callback| {
            door.0 += 1;
            let (count, vm) = (door.0, cx.async_scope());
            async move {
                yield_now().await;
                let bonus: i32 = vm.with(|cx| {
                    assert!(vm.with(|_| Ok(())).is_err());
                    cx.global("bonus")
                })?;
                let elsewhere =
                    thread::scope(|threads| threads.spawn(|| vm.with(|_| Ok(()))).join());
                assert!(elsewhere.unwrap().is_err());
                vm.call::<i32>(&then, count + bonus).await
            }
        });
    }
}

#[test]
fn a_future_uses_the_vm_and_calls_scripts_that_wait() -> Result<()> {
    let mut lua = Lua::builder().gc_stress(true).build()?;
    let vm = lua.scope(|cx| {
        define_later(cx)?;
        cx.set_global("door", Door(0))?;
        cx.scheduler().open().map(|()| cx.async_scope())
    })?;
    let source = "bonus = 10
        assert(door:open(function(n) return later(n) + door:open(later) end) == 23)
        assert(select(2, pcall(wait, 1)):find 'nobody can update')";
    block_on(lua.exec_async(source, "=doors"))?;
    assert!(vm.with(|_| Ok(())).is_err());
    Ok(())
}

#[test]
fn a_long_call_lets_its_executor_run() -> Result<()> {
    let (mut lua, polls) = (Lua::new()?, Mutex::new(0));
    let mut call = Box::pin(lua.exec_async("for _ = 1, 3e6 do end", "=busy"));
    block_on(poll_fn(|context| {
        *polls.lock().unwrap() += 1;
        call.as_mut().poll(context)
    }))?;
    assert!(*polls.lock().unwrap() > 1);
    Ok(())
}
