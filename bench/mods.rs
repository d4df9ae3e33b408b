//! Times a reload beside a full collection, and a call into a mod beside one into the game's own script.

use std::collections::HashMap;
use std::time::Instant;

use perilune::mods::{Manifest, Mods};
use perilune::{Callback, Lua, Result};

const ROUNDS: usize = 10;
const CALLS: u32 = 100_000;

const MOD: &str = "
    record Unit { hp: int = 10 }
    function Unit:hurt(n) self.hp = self.hp - n end
    local Goblin = {}
    Goblin.__index = Goblin
    function Goblin:think() return self end
    world = world or {}
    for i = #world + 1, 1000000 do world[i] = i % 2 == 0 and Unit {} or setmetatable({}, Goblin) end
    function update() end";

/// The best of several, in seconds.
fn time(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..ROUNDS).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        work().map(|()| best.min(start.elapsed().as_secs_f64()))
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut lua, mut mods) = (Lua::new()?, Mods::new());
    mods.add(
        Manifest::new("world", "1"),
        HashMap::from([("main.lua".into(), MOD.into())]),
    )?;
    lua.exec("function update() end", "=game")?;
    lua.scope(|cx| {
        mods.load(cx).into_iter().try_for_each(Err)?;
        let collection = time(|| cx.collect())?;
        let reload = time(|| {
            mods.reload(cx, "world")
                .map_err(|error| perilune::Error::runtime(error.to_string()))
        })?;
        println!("With a million live objects:");
        println!("  a full collection takes {:.2} ms", collection * 1e3);
        println!(
            "  a reload takes {:.2} ms, or {:.3} of that",
            reload * 1e3,
            reload / collection
        );

        let own = mods
            .get("world")
            .ok_or("the mod has not loaded")?
            .globals(cx)?;
        for (whose, globals) in [("the game's script", cx.globals()), ("a mod", own)] {
            let update: Callback = globals.field(cx, "update")?;
            let calls = time(|| (0..CALLS).try_for_each(|_| update.call(cx, ())))?;
            println!(
                "A call into {whose} takes {:.0} ns",
                calls * 1e9 / f64::from(CALLS)
            );
        }
        Ok(())
    })
}
