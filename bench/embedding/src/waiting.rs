//! Scripts that wait. mlua has no scheduler, so its side is the least that a game would write: a list
//! of threads, each resumed once a frame.

use std::error::Error;
use std::task::{Context, Poll, Waker};

use crate::compare;

const SCRIPTS: i64 = 100;
const FRAMES: i64 = 2000;
const CROWD: usize = 10_000;

const SCRIPT: &str = "
turns = 0
function patrol() while true do wait_frames() turns = turns + 1 end end
function guard(seconds) local alert = false while not alert do wait(seconds) end end
function fetch_many(count) local sum = 0 for _ = 1, count do sum = sum + fetch() end return sum end
";

/// Pending once.
async fn next_poll() {
    let mut is_first = true;
    std::future::poll_fn(|context| {
        if !std::mem::take(&mut is_first) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

fn spin<T>(future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    loop {
        if let Poll::Ready(result) = future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            return result;
        }
    }
}

fn perilune_vm() -> perilune::Result<perilune::Lua> {
    let mut lua = perilune::Lua::new()?;
    lua.scope(|cx| {
        cx.scheduler().open()?;
        cx.set_global(
            "wait_frames",
            cx.global::<perilune::Value>("task.wait_frames")?,
        )?;
        let fetch = cx.create_async_function(|_, ()| async {
            next_poll().await;
            Ok(1)
        })?;
        cx.set_global("fetch", fetch)
    })?;
    lua.exec(SCRIPT, "=waiting").map(|()| lua)
}

fn mlua_vm() -> mlua::Result<mlua::Lua> {
    let lua = mlua::Lua::new();
    let fetch = lua.create_async_function(|_, ()| async {
        next_poll().await;
        Ok(1)
    })?;
    lua.globals().set("fetch", fetch)?;
    lua.load("wait, wait_frames = coroutine.yield, coroutine.yield")
        .exec()?;
    lua.load(SCRIPT).exec().map(|()| lua)
}

fn spawn_ours(lua: &mut perilune::Lua, name: &str, count: usize) -> perilune::Result<()> {
    (0..count)
        .try_for_each(|_| lua.scope(|cx| cx.scheduler().spawn(cx.global(name)?, 60.0).map(drop)))
}

fn spawn_theirs(lua: &mlua::Lua, name: &str, count: usize) -> mlua::Result<Vec<mlua::Thread>> {
    let spawn = |_| {
        let thread = lua.create_thread(lua.globals().get(name)?)?;
        thread.resume::<()>(60.0).map(|()| thread)
    };
    (0..count).map(spawn).collect()
}

pub fn compare_times() -> Result<(), Box<dyn Error>> {
    let (mut ours, theirs) = (perilune_vm()?, mlua_vm()?);
    compare(
        "async function, pending once",
        SCRIPTS * FRAMES,
        || spin(ours.call_async("fetch_many", SCRIPTS * FRAMES)),
        || {
            spin(
                theirs
                    .globals()
                    .get::<mlua::Function>("fetch_many")?
                    .call_async(SCRIPTS * FRAMES),
            )
        },
    )?;
    spawn_ours(&mut ours, "patrol", SCRIPTS as usize)?;
    let threads = spawn_theirs(&theirs, "patrol", SCRIPTS as usize)?;
    compare(
        "wait for a frame, beside `Thread::resume`",
        SCRIPTS * FRAMES,
        || {
            ours.scope(|cx| {
                cx.set_global("turns", 0)?;
                (0..FRAMES).try_for_each(|_| cx.scheduler().update(0.016).map(drop))?;
                cx.global("turns")
            })
        },
        || {
            theirs.globals().set("turns", 0)?;
            (0..FRAMES)
                .try_for_each(|_| threads.iter().try_for_each(|thread| thread.resume(())))?;
            theirs.globals().get("turns")
        },
    )
}

/// Prints what each VM counts for a script that waits on time. mlua's side leaves out the host's list.
pub fn compare_memory() -> Result<(), Box<dyn Error>> {
    let (mut ours, theirs) = (perilune_vm()?, mlua_vm()?);
    let used = |lua: &mut perilune::Lua| lua.scope(|cx| cx.collect().map(|()| cx.memory_used()));
    let their_used = || theirs.gc_collect().map(|()| theirs.used_memory());
    let before = (used(&mut ours)?, their_used()?);
    spawn_ours(&mut ours, "guard", CROWD)?;
    let _threads = spawn_theirs(&theirs, "guard", CROWD)?;
    let (ours, theirs) = (
        (used(&mut ours)? - before.0) / CROWD,
        (their_used()? - before.1) / CROWD,
    );
    println!("\n| Bytes | Perilune | mlua | Ratio |\n|---|--:|--:|--:|");
    println!(
        "| each of {CROWD} waiting scripts | {ours} | {theirs} | {:.2} |",
        ours as f64 / theirs as f64
    );
    Ok(())
}
