//! A game loop that an editor can attach to, and that reloads its mods as they are saved.
//!
//! `cargo run --example attach --features debugger -- FOLDER`, with a folder of mods. Each frame it
//! calls the function `update` that a mod exports, and runs the scripts that are waiting.

use std::error::Error;
use std::time::Duration;

use perilune::mods::{Mods, Watcher};
use perilune::{Lua, Scope, Value};

const FRAME: Duration = Duration::from_millis(16);

fn update(cx: &Scope<'_>, mods: &Mods, frame: u32) -> perilune::Result<()> {
    for sandbox in mods.loaded().filter_map(|it| mods.get(&it.name)) {
        if let Value::Table(exports) = sandbox.exports(cx)?
            && let update @ Value::Function(_) = exports.get(cx, "update")?
        {
            cx.protected_call(update, frame, true)?;
        }
    }
    for failed in cx.scheduler().update(FRAME.as_secs_f64())? {
        eprintln!("{}", failed.error);
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args_os().nth(1).ok_or("usage: attach FOLDER")?;
    let mut lua = Lua::new()?;
    let server = lua.listen_for_debugger(0, None)?;
    println!("port {} token {}", server.port(), server.token());

    let mut mods = Mods::new();
    lua.scope(|cx| mods.share(cx, "task", cx.scheduler().library()?))?;
    let mut errors = mods.add_folders(&folder)?;
    errors.extend(lua.scope(|cx| mods.load(cx)));
    errors.iter().for_each(|error| eprintln!("{error}"));
    let mut watcher = Watcher::new(&mods)?;
    for frame in 1.. {
        lua.scope(|cx| {
            for outcome in watcher.reload_changed(cx, &mut mods) {
                match outcome {
                    Ok(name) => println!("reloaded {name}"),
                    Err(error) => eprintln!("{error}"),
                }
            }
            update(cx, &mods, frame).unwrap_or_else(|error| eprintln!("{error}"));
        });
        std::thread::sleep(FRAME);
    }
    Ok(())
}
