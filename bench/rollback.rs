//! Times snapshots, images, checksums and a full collection, each beside what it is measured against.

use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

use perilune::{Lua, Result};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/rollback.lua");
/// A game keeps this many snapshots, so no copy finds its destination in the nearest cache.
const KEPT: usize = 8;

/// The best of several, in seconds.
fn time(mut work: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    (0..5 * KEPT).try_fold(f64::INFINITY, |best, round| {
        let start = Instant::now();
        work(round % KEPT).map(|()| best.min(start.elapsed().as_secs_f64()))
    })
}

fn show(name: &str, seconds: f64, baselines: &[(&str, f64)]) {
    let ratios = baselines
        .iter()
        .map(|(name, other)| format!(", {:.3} of {name}", seconds / other));
    println!(
        "  {name:<14}{:8.3} ms{}",
        seconds * 1e3,
        ratios.collect::<String>()
    );
}

fn measure(units: usize) -> Result<(), Box<dyn std::error::Error>> {
    let mut lua = Lua::builder().deterministic(true).snapshots(true).build()?;
    lua.exec(include_str!("rollback.lua"), "=state")?;
    lua.call::<()>("populate", units)?;
    lua.scope(|cx| cx.collect())?;
    let bytes = lua.scope(|cx| cx.memory_used());
    println!("{units} units, in a heap of {:.1} MB:", bytes as f64 / 1e6);

    let (source, mut copies) = (vec![1_u8; bytes], vec![vec![2_u8; bytes]; KEPT]);
    let memcpy = time(|at| {
        black_box(&mut copies[at]).copy_from_slice(black_box(&source));
        Ok(())
    })?;
    let in_lua = Command::new("lua5.4")
        .args([SCRIPT, &units.to_string()])
        .output()?
        .stdout;
    let baselines = [
        ("memcpy", memcpy),
        (
            "a deep copy in Lua 5.4",
            String::from_utf8(in_lua)?.trim().parse()?,
        ),
    ];
    let mut kept = (0..KEPT)
        .map(|_| lua.snapshot())
        .collect::<Result<Vec<_>>>()?;
    show(
        "snapshot",
        time(|at| lua.snapshot().map(|new| kept[at] = new))?,
        &baselines,
    );
    show("restore", time(|at| lua.restore(&kept[at]))?, &baselines);
    show("checksum", time(|_| lua.checksum().map(drop))?, &[]);

    let image = lua.save_image()?;
    let save = time(|_| lua.save_image().map(drop))?;
    let load = time(|_| lua.load_image(&image))?;
    lua.exec("serial = require 'perilune.serial' function encode() save = serial.encode(world) end function decode() serial.decode(save) end", "=serial")?;
    show(
        "save an image",
        save,
        &[("serial.encode", time(|_| lua.call("encode", ()))?)],
    );
    show(
        "load an image",
        load,
        &[("serial.decode", time(|_| lua.call("decode", ()))?)],
    );
    show(
        "collectgarbage",
        time(|_| lua.call("collectgarbage", ()))?,
        &[],
    );
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    [2_800, 30_000].into_iter().try_for_each(measure)
}
