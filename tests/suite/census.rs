//! A census that takes many turns ends alike, whatever its pace and whatever the host does between them.

use std::time::Duration;

use perilune::{Builder, Dispatch, Lua, NativeCode, ProfileMode, Result};

const PROGRAM: &str = include_str!("../determinism/census.lua");
/// Enough for several censuses. A call takes about two turns.
const CALLS: usize = 170;
const FRAMES: u32 = 6;

fn new_vm(builder: Builder) -> Result<Lua> {
    builder.deterministic(true).build()
}

/// What each call gives, with `meddle` having the VM before it.
fn history(
    builder: Builder,
    mut meddle: impl FnMut(&mut Lua, usize) -> Result<()>,
) -> Result<Vec<(f64, u64)>> {
    let mut lua = new_vm(builder)?;
    lua.exec(PROGRAM, "=census")?;
    let call = |number| {
        meddle(&mut lua, number)?;
        let hash = lua.call("play", FRAMES)?;
        Ok((hash, lua.scope(|cx| cx.steps_taken())))
    };
    (0..CALLS).map(call).collect()
}

fn assert_as_usual(
    builder: Builder,
    meddle: impl FnMut(&mut Lua, usize) -> Result<()>,
) -> Result<()> {
    let usual = history(Lua::builder(), |_, _| Ok(()))?;
    let other = history(builder, meddle)?;
    let first_difference = usual.iter().zip(other).position(|(a, b)| *a != b);
    assert_eq!(first_difference, None);
    Ok(())
}

#[test]
fn its_pace_does_not_show() -> Result<()> {
    for mode in [NativeCode::Off, NativeCode::All] {
        assert_as_usual(Lua::builder().native_code(mode), |lua, _| {
            lua.collect_for(Duration::from_secs(10));
            Ok(())
        })?;
    }
    assert_as_usual(Lua::builder().dispatch(Dispatch::Loop), |lua, _| {
        lua.set_automatic_collection(false);
        Ok(())
    })
}

#[test]
fn full_collections_do_not_show() -> Result<()> {
    assert_as_usual(Lua::builder(), |lua, _| {
        // This runs one, as running out of memory does.
        lua.start_profile(ProfileMode::Sampling);
        lua.stop_profile();
        Ok(())
    })
}

#[test]
fn a_joiner_goes_on_with_it() -> Result<()> {
    assert_as_usual(Lua::builder(), |lua, number| {
        let image = lua.save_image()?;
        // Some stay in the VM that has saved, or load over its own census.
        match number % 5 {
            0 => return Ok(()),
            1 => {}
            _ => *lua = new_vm(Lua::builder())?,
        }
        lua.load_image(&image)
    })
}

#[test]
fn it_is_rolled_back() -> Result<()> {
    assert_as_usual(Lua::builder().snapshots(true), |lua, number| {
        let (snapshot, checksum) = (lua.snapshot()?, lua.checksum()?);
        lua.call::<()>("play", FRAMES * (number as u32 % 4))?;
        lua.restore(&snapshot)?;
        assert_eq!(lua.checksum()?, checksum);
        Ok(())
    })
}

#[test]
fn steps_that_a_script_asks_for_are_turns() -> Result<()> {
    let mut lua = new_vm(Lua::builder())?;
    let source = "
        local ballast, weak = {}, setmetatable({}, { __mode = 'v' })
        for i = 1, 30000 do ballast[i] = { i } end
        collectgarbage()
        collectgarbage 'stop'
        weak[1] = {}
        local steps = 0
        repeat steps = steps + 1 until collectgarbage 'step'
        return steps, weak[1] == nil";
    let (steps, is_cleared): (u32, bool) = lua.eval(source, "=steps")?;
    assert!(is_cleared && (20..400).contains(&steps), "{steps}");
    Ok(())
}
