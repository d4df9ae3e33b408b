//! A short play session, in which a mod runs away, another is edited, and all are removed.

use std::error::Error;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use perilune::Lua;
use perilune::glam::Vec3;
use perilune::mods::{Files, Folder, Manifest, Mods};

use super::engine::{Engine, LAYOUTS};

/// Stands in for someone editing `main.lua`, by reading another of the mod's files in its place.
#[derive(Clone)]
struct Edited {
    folder: Folder,
    main: Arc<Mutex<&'static str>>,
}

impl Files for Edited {
    fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        self.folder.read(if path == "main.lua" {
            *self.main.lock().unwrap()
        } else {
            path
        })
    }
}

/// Returns what happened, line by line.
pub fn play() -> Result<Vec<String>, Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/blocks/mods");
    let (engine, mut mods) = (Engine::default(), Mods::new());
    let herding = Edited {
        folder: Folder::new(root.join("herding")),
        main: Arc::new(Mutex::new("main.lua")),
    };
    mods.add(
        Manifest::read(&herding)?.ok_or("no manifest")?,
        herding.clone(),
    )?;
    for name in ["base", "fireworks", "greedy"] {
        mods.add_folder(root.join(name))?;
    }

    let mut lua = Lua::builder().layouts(LAYOUTS, "=engine").build()?;
    mods.set_call_budget(Some(100_000));
    mods.set_memory_limit(Some(1 << 20));
    lua.scope(|cx| {
        engine.install(cx, &mut mods)?;
        engine.log("load");
        mods.load(cx)
            .iter()
            .for_each(|error| engine.log(format_args!("  {error}")));
        for manifest in mods.loaded() {
            engine.log(format_args!(
                "  loaded {} {}",
                manifest.name, manifest.version
            ));
        }
        engine.click(cx, 1, Vec3::ZERO);
        engine.click(cx, 2, Vec3::new(4.0, 0.0, 0.0));
        engine.update(cx, 0.5)?;
        engine.press(cx, "g");
        engine.update(cx, 0.5)
    })?;
    for edit in ["broken.lua", "hungry.lua"] {
        lua.collect_for(Duration::from_micros(500));
        *herding.main.lock().unwrap() = edit;
        lua.scope(|cx| {
            engine.log(format_args!("reload herding from {edit}"));
            if let Err(error) = mods.reload(cx, "herding") {
                engine.log(format_args!("  {error}"));
            }
            engine.press(cx, "b");
            engine.update(cx, 0.5)
        })?;
    }
    lua.scope(|cx| {
        let usage = |name| mods.get(name).map(|it| it.usage(cx)).transpose();
        let mut figures = Vec::new();
        for manifest in mods.loaded() {
            figures.extend(usage(&manifest.name)?.map(|usage| (usage, &manifest.name)));
        }
        let slowest = figures.iter().max_by_key(|(usage, _)| usage.steps);
        let largest = figures.iter().max_by_key(|(usage, _)| usage.memory);
        for (what, found) in [("steps", slowest), ("memory", largest)] {
            engine.log(format_args!(
                "most {what}: {}",
                found.map_or("nobody", |(_, name)| name)
            ));
        }
        for name in ["greedy", "base"] {
            engine.log(format_args!("unload {name}"));
            let removed = mods.unload(cx, name)?;
            engine.log(format_args!("  removed {}", removed.join(" and ")));
        }
        engine.press(cx, "b");
        Ok::<_, Box<dyn Error>>(engine.update(cx, 0.5)?)
    })?;
    let log = std::mem::take(&mut engine.world().log);
    Ok(log)
}
