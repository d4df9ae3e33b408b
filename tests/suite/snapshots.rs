//! What a restore brings back, and what it leaves to the host.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use perilune::mods::{Manifest, Mods};
use perilune::{Callback, ErrorKind, Handle, Lua, Result, Rollback, UserData, Userdata, Wait};

fn new_vm() -> Result<Lua> {
    Lua::builder().deterministic(true).snapshots(true).build()
}

fn text(lua: &mut Lua, expression: &str) -> String {
    lua.eval(format!("tostring({expression})"), "=test")
        .unwrap_or_else(|error| error.to_string())
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, part: &str) {
    let message = outcome
        .err()
        .map(|error| error.to_string())
        .unwrap_or_default();
    assert!(message.contains(part), "{part:?} is not in {message:?}");
}

#[test]
fn any_snapshot_comes_back_any_number_of_times() -> Result<()> {
    let mut lua = new_vm()?;
    let source = "
        record Ship { hull: int, at: vec3 }
        local ships, trail, stream = {}, array.new('vec3', 0), require('perilune.random').new(7)
        local pilot = coroutine.wrap(function()
          for turn = 1, math.huge do
            ships['ship' .. turn % 300] = Ship { hull = math.random(99), at = vec3(turn) }
            trail:push(vec3(stream:float()))
            coroutine.yield(load('return ' .. turn)() .. ('!'):rep(turn % 700))
          end
        end)
        function advance()
          local line, hull = nil, 0
          for _ = 1, 150 do line = pilot() end
          for _, ship in pairs(ships) do hull = hull * 3 % 1000003 + ship.hull end
          return table.concat({ line, hull, tostring(trail:sum()), tostring {}, os.clock() }, ' ')
        end";
    lua.exec(source, "=game")?;
    let mut frames = Vec::new();
    for _ in 0..25 {
        frames.push((lua.snapshot()?, lua.call::<String>("advance", ())?));
    }
    let mut rng = fastrand::Rng::with_seed(19);
    for _ in 0..60 {
        let first = rng.usize(..frames.len());
        lua.restore(&frames[first].0)?;
        for at in first..frames.len().min(first + 3) {
            lua.collect_for(Duration::from_micros(rng.u64(..200)));
            frames[at].0 = if rng.bool() {
                lua.snapshot()?
            } else {
                frames[at].0.clone()
            };
            assert_eq!(lua.call::<String>("advance", ())?, frames[at].1);
        }
    }
    Ok(())
}

#[test]
fn a_later_handle_is_an_error_and_never_another_object() -> Result<()> {
    let mut lua = new_vm()?;
    let name = |lua: &mut Lua, handle: &Handle| {
        lua.scope(|cx| cx.to_str(cx.get(handle.get(cx)?, 1)?).map(|it| it.to_vec()))
    };
    let early: Handle = lua.eval("{ 'early' }", "=test")?;
    let before = lua.snapshot()?;
    let late: Handle = lua.eval("{ 'late' }", "=test")?;
    let after = lua.snapshot()?;
    lua.restore(&before)?;
    let other: Handle = lua.eval("{ 'other' }", "=test")?;
    assert_eq!(name(&mut lua, &early)?, b"early");
    assert_fails(name(&mut lua, &late), "a snapshot or an image has replaced");
    lua.restore(&after)?;
    assert_eq!(name(&mut lua, &late)?, b"late");
    assert_fails(name(&mut lua, &other), "has replaced");
    Ok(())
}

#[derive(Clone, UserData)]
#[lua(rollback = Rollback::cloned())]
struct Body {
    speed: i32,
    #[lua(skip)]
    _alive: Arc<()>,
}

#[derive(UserData)]
#[lua(rollback = Rollback::shared())]
struct Texture {
    uses: i32,
    #[lua(skip)]
    _alive: Arc<()>,
}

#[derive(UserData)]
struct Socket {
    port: i32,
}

#[test]
fn userdata_and_closures_last_as_long_as_a_state_has_them() -> Result<()> {
    let (mut lua, alive) = (new_vm()?, Arc::new(()));
    let add = |lua: &mut Lua| {
        lua.scope(|cx| {
            let captured = alive.clone();
            cx.set_global(
                "body",
                Body {
                    speed: 1,
                    _alive: alive.clone(),
                },
            )?;
            cx.set_global(
                "texture",
                Texture {
                    uses: 1,
                    _alive: alive.clone(),
                },
            )?;
            cx.set_global(
                "count",
                cx.create_function(move |_, ()| Ok(Arc::strong_count(&captured)))?,
            )
        })
    };
    let empty = lua.snapshot()?;
    add(&mut lua)?;
    let full = lua.snapshot()?;
    assert!(lua.scope(|cx| {
        cx.global::<Userdata>("texture")
            .map(|it| it.take::<Texture>().is_none())
    })?);
    lua.exec(
        "body.speed, texture.uses = 2, 2 body, texture, count = nil collectgarbage()",
        "=test",
    )?;
    add(&mut lua)?;
    lua.restore(&full)?;
    // The test's own, two bodies, the texture and the closure.
    assert_eq!(
        text(&mut lua, "body.speed .. texture.uses .. count()"),
        "125"
    );
    drop(full);
    lua.restore(&empty)?;
    assert_eq!(Arc::strong_count(&alive), 1);
    add(&mut lua)?;
    let _kept = lua.snapshot()?;
    drop(lua);
    assert_eq!(Arc::strong_count(&alive), 1);
    Ok(())
}

#[test]
fn what_cannot_be_done_is_a_clear_error() -> Result<()> {
    assert_fails(Lua::new()?.snapshot(), "not built to take snapshots");
    let mut lua = new_vm()?;
    assert_fails(lua.restore(&new_vm()?.snapshot()?), "belongs to another VM");
    lua.scope(|cx| cx.set_global("socket", Socket { port: 1 }))?;
    assert_fails(lua.snapshot(), "the type 'Socket' does not say");
    lua.exec("socket = nil", "=test")?;
    let snapshot = lua.snapshot()?;
    lua.scope(|cx| {
        let forever =
            cx.create_function(|_, ()| Ok(Wait::future(std::future::pending::<Result<()>>())))?;
        cx.scheduler().spawn(forever, ()).map(drop)
    })?;
    assert_fails(lua.snapshot(), "'future'");
    lua.restore(&snapshot)?;
    assert_eq!(lua.scope(|cx| cx.scheduler().script_count()), 0);
    Ok(())
}

#[test]
fn the_data_and_the_limits_of_the_host_stay() -> Result<()> {
    let mut lua = new_vm()?;
    lua.scope(|cx| cx.set_app_data(1_u8))?;
    let snapshot = lua.snapshot()?;
    lua.scope(|cx| {
        cx.app_data_mut::<u8>()
            .map(|mut it| *it = 2)
            .and(cx.set_app_data(String::from("late")))
    })?;
    lua.set_step_limit(Some(1000));
    lua.set_memory_limit(Some(2 << 20));
    lua.restore(&snapshot)?;
    let data = lua.scope(|cx| (cx.remove_app_data::<u8>(), cx.remove_app_data::<String>()));
    assert_eq!(data, (Some(2), Some("late".into())));
    assert_eq!(
        lua.exec("while true do end", "=test").unwrap_err().kind(),
        ErrorKind::StepLimit
    );
    lua.set_step_limit(None);
    assert_eq!(
        lua.exec("local t = {} for i = 1, 1e6 do t[i] = {} end", "=test")
            .unwrap_err()
            .kind(),
        ErrorKind::Memory
    );
    Ok(())
}

#[test]
fn loading_and_unloading_mods_is_undone() -> Result<()> {
    let (mut lua, mut mods) = (new_vm()?, Mods::new());
    let source = "local made = {} return function() made[#made + 1] = ('x'):rep(1000) .. #made return #made end";
    let add = |lua: &mut Lua, mods: &mut Mods, name: &str| -> Result<Callback> {
        let files = HashMap::from([("main.lua".to_owned(), source.as_bytes().to_vec())]);
        mods.add(Manifest::new(name, "1.0.0"), files).unwrap();
        lua.scope(|cx| {
            assert!(mods.load(cx).is_empty());
            cx.convert(mods.get(name).unwrap().exports(cx)?)
        })
    };
    let first = add(&mut lua, &mut mods, "first")?;
    let count =
        |lua: &mut Lua, callback: &Callback| lua.scope(|cx| callback.call::<Option<i32>>(cx, ()));
    let usage = |lua: &mut Lua, mods: &Mods| {
        lua.scope(|cx| {
            mods.get("first")
                .unwrap()
                .usage(cx)
                .map(|it| (it.steps, it.memory))
        })
    };
    assert_eq!(count(&mut lua, &first)?, Some(1));
    let (snapshot, kept, used) = (lua.snapshot()?, mods.clone(), usage(&mut lua, &mods)?);
    for _ in 0..3 {
        let second = add(&mut lua, &mut mods, "second")?;
        (0..500).try_for_each(|_| count(&mut lua, &first).map(drop))?;
        lua.scope(|cx| {
            mods.reload(cx, "first")
                .and_then(|()| mods.unload(cx, "first"))
        })
        .unwrap();
        lua.exec("collectgarbage()", "=test")?;
        assert!(first.is_retired());
        lua.restore(&snapshot)?;
        mods = kept.clone();
        assert_eq!((first.is_retired(), usage(&mut lua, &mods)?), (false, used));
        assert_eq!(count(&mut lua, &first)?, Some(2));
        assert_fails(count(&mut lua, &second), "has replaced");
    }
    Ok(())
}
