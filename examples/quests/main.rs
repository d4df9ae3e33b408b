//! Plays, with no window, quests that wait on time, events and a slow asset, across a reload.
//!
//! `cargo run --release --example quests`

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{io, thread};

use perilune::mods::{Files, Manifest, Mods};
use perilune::{Error, IntoValue, Lua, Promise, Result, Scope, UserData, Wait};

const FRAME: f64 = 1.0 / 60.0;
const QUESTS: &str = include_str!("quests.lua");

/// All that the game knows. It is lent to the scripts anew each frame.
#[derive(Default, UserData)]
struct World {
    /// The player's purse.
    gold: u32,
    #[lua(skip)]
    journal: Vec<String>,
}

#[perilune::methods]
impl World {
    /// Adds a line to the player's journal.
    fn say(&mut self, cx: &Scope, text: String) {
        println!("{:5.2} s  {text}", cx.scheduler().now());
        self.journal.push(text);
    }
}

#[derive(IntoValue)]
struct Map {
    name: String,
    rooms: Vec<&'static str>,
}

/// Reads maps on a thread of its own, slowly.
fn start_loader() -> mpsc::Sender<(String, Promise<Map>)> {
    let (sender, requests) = mpsc::channel::<(String, Promise<Map>)>();
    thread::spawn(move || {
        for (name, promise) in requests {
            thread::sleep(Duration::from_millis(30));
            promise.resolve(match name.as_str() {
                "cave" => Ok(Map {
                    name,
                    rooms: vec!["mouth", "lake", "hoard"],
                }),
                _ => Err(Error::runtime(format!("there is no map '{name}'"))),
            });
        }
    });
    sender
}

/// Stands for a file that a designer edits while the game runs.
#[derive(Clone)]
struct Editable(Arc<Mutex<String>>);

impl Files for Editable {
    fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        Ok((path == "main.lua").then(|| self.0.lock().unwrap().clone().into()))
    }
}

fn share_engine(cx: &Scope, mods: &mut Mods) -> Result<()> {
    let (tasks, loader) = (cx.scheduler().library()?, start_loader());
    let load_map = cx.create_function(move |_, name: String| {
        let (wait, promise) = Wait::promise();
        loader
            .send((name, promise))
            .map_err(|_| Error::runtime("the loader has stopped"))?;
        Ok(wait)
    })?;
    mods.share(cx, "load_map", load_map)?;
    mods.share(cx, "wait", tasks.get(cx, "wait")?)?;
    mods.share(cx, "task", tasks)?;
    mods.share(cx, "world", cx.app_data_value::<World>()?)
}

/// What the player and the designer do in a frame.
fn act(cx: &Scope, frame: u32, mods: &mut Mods, file: &Editable) -> Result<()> {
    match frame {
        0 => mods
            .load(cx)
            .into_iter()
            .try_for_each(|error| Err(Error::external(error))),
        90 | 100 | 200 => cx.scheduler().signal("slain", "wolf"),
        95 => cx.scheduler().signal("slain", "rabbit"),
        150 => {
            println!("         (the designer raises the reward, and saves)");
            *file.0.lock().unwrap() = QUESTS.replace("return 10", "return 25");
            mods.reload(cx, "quests").map_err(Error::external)
        }
        240 => cx.scheduler().signal("entered", "cave"),
        _ => Ok(()),
    }
}

fn play() -> Result<World> {
    let (mut lua, mut world, mut mods) = (Lua::new()?, World::default(), Mods::new());
    // Quests that are under way go on through a reload, which would otherwise cancel them.
    mods.set_retiring(false);
    let file = Editable(Arc::new(Mutex::new(QUESTS.into())));
    mods.add(Manifest::new("quests", "1.0"), file.clone())
        .map_err(Error::external)?;
    lua.scope(|cx| share_engine(cx, &mut mods))?;
    for frame in 0.. {
        let is_over = lua.scope(|cx| {
            cx.lend_app_data_mut(&mut world, |cx| {
                act(cx, frame, &mut mods, &file)?;
                match cx.scheduler().update(FRAME)?.pop() {
                    Some(failed) => Err(failed.error),
                    None => Ok(cx.scheduler().script_count() == 0),
                }
            })
        })?;
        if is_over {
            break;
        }
        thread::sleep(Duration::from_millis(1));
    }
    Ok(world)
}

fn main() -> Result<()> {
    play().map(|world| println!("The player ends with {} gold.", world.gold))
}

#[test]
fn the_quests_play_to_their_end() -> Result<()> {
    let world = play()?;
    assert_eq!(world.gold, 25 + 3 * 5);
    let expected = [
        "The elder: Wolves trouble us. Slay three.",
        "Wolves slain: 1 of 3",
        "Wolves slain: 2 of 3",
        "The courier has given up on you.",
        "Wolves slain: 3 of 3",
        "The elder pays 25 gold.",
        "You light a torch.",
        "You search the mouth.",
        "You search the lake.",
        "You search the hoard.",
        "Your torch goes out.",
    ];
    assert_eq!(world.journal, expected);
    Ok(())
}
