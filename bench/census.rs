//! The longest frame of a game with a large heap and weak tables or finalizers, in a deterministic VM and in
//! an ordinary one.

use std::time::Instant;

use perilune::{Lua, Result};

const OBJECTS: u32 = 1_000_000;
/// The deterministic VM takes at least one census in so many.
const FRAMES: u32 = 60_000;
const GAME: &str = "
    local count, work = ...
    local made = 0
    world = {}
    local values, keys = setmetatable({}, { __mode = 'v' }), setmetatable({}, { __mode = 'k' })
    local mortal = { __gc = function() end }
    for i = 1, count do world[i] = { id = i, hp = 100, x = 0.5 } end
    local once = load('local world, values, keys, mortal = ... return function(n, at) ' .. work .. ' end')(world, values, keys, mortal)
    function frame()
      for _ = 1, 200 do
        made = made + 1
        once(made, made * 7919 % count + 1)
      end
    end";
const WORK: [(&str, &str); 5] = [
    ("changed objects", "world[at].hp = n values[1] = values"),
    (
        "replaced objects",
        "world[at] = { id = n, hp = 100, x = 0.5 }",
    ),
    ("weak values", "values[n] = { n }"),
    ("weak keys", "keys[{}] = { n }"),
    ("finalizers", "setmetatable({ n }, mortal)"),
];

fn measure(work: &str, is_deterministic: bool) -> Result<String> {
    let mut lua = Lua::builder().deterministic(is_deterministic).build()?;
    lua.scope(|cx| perilune::load(cx, GAME, "=game")?.call::<()>(cx, (OBJECTS, work)))?;
    lua.call::<()>("collectgarbage", ())?;
    let (mut times, mut most_memory) = (Vec::new(), 0);
    for _ in 0..FRAMES {
        let start = Instant::now();
        lua.call::<()>("frame", ())?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        most_memory = most_memory.max(lua.scope(|cx| cx.memory_used()));
    }
    let all: f64 = times.iter().sum();
    let longest = times.into_iter().fold(0.0, f64::max);
    Ok(format!("{longest:8.1} {all:8.0} {:6}", most_memory >> 20))
}

fn main() -> Result<()> {
    let columns = " longest   all ms     MB";
    println!("{:18}{:>25}{:>25}", "", "deterministic", "ordinary");
    println!("{:18} {columns} {columns}", "");
    for (name, work) in WORK {
        println!(
            "{name:18} {} {}",
            measure(work, true)?,
            measure(work, false)?
        );
    }
    Ok(())
}
