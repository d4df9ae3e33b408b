//! The manual's examples are programs that run.

use std::{fs, path::Path};

use crate::support::Folder;

const PAGES: [&str; 7] = [
    "statements",
    "vectors",
    "arrays",
    "records",
    "references",
    "saving",
    "random",
];

/// A block that starts with `-- NAME.lua` is also that file for the blocks after it, and one that
/// starts with `-- perilune OPTIONS` runs with those options.
#[test]
fn every_example_runs() {
    for page in PAGES {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("spec/{page}.md"));
        let text = fs::read_to_string(path).unwrap();
        assert!(text.contains("```lua\n"), "{page} has no examples");
        let mut folder = Folder::new();
        for rest in text.split("```lua\n").skip(1) {
            let example = rest.split("```").next().unwrap();
            let heading = example
                .lines()
                .next()
                .and_then(|line| line.strip_prefix("-- "))
                .unwrap_or_default();
            let is_file = heading.ends_with(".lua") && !heading.contains(' ');
            let name = if is_file { heading } else { "example.lua" };
            let options: Vec<_> = heading
                .strip_prefix("perilune ")
                .unwrap_or_default()
                .split_whitespace()
                .collect();
            folder = folder.with(name, example);
            for level in ["-O0", "-O2"] {
                let ran = folder.run(&[&options[..], &[level, name]].concat());
                assert_eq!(ran.status, Some(0), "{page}:\n{example}\n{}", ran.errors);
            }
        }
    }
}

/// The engine in the tutorial is compiled as a doctest. This plays its mod, with the edits.
#[test]
fn the_tutorials_mod_swims_and_takes_its_edits() -> perilune::Result<()> {
    let page = include_str!("../../spec/tutorial.md");
    let blocks: Vec<_> = page
        .split("```lua\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    let [main, record, picture] = blocks[..] else {
        panic!("the tutorial has other examples")
    };
    let engine = "pictures = {} return { width = 59, draw = function(pos, picture) pictures[#pictures + 1] = pos.x .. picture end,
        on_update = function(f) listener = f end }";
    perilune::Lua::new()?.scope(|cx| {
        let mut mods = perilune::mods::Mods::new();
        mods.share(
            cx,
            "game",
            perilune::load(cx, engine, "=engine")?.call::<perilune::Table>(cx, ())?,
        )?;
        let files = crate::mods::add(&mut mods, "ducks", &[], main);
        assert!(mods.load(cx).is_empty());
        let frame = perilune::load(
            cx,
            "pictures = {} listener(0.5) return table.concat(pictures, ' ')",
            "=frame",
        )?;
        assert_eq!(frame.call::<String>(cx, ())?, "6.0> 27.5<");
        let edit = |line: &str| match line.trim_start().split(' ').next() {
            Some("record") => record.into(),
            Some("return") => picture.into(),
            _ => format!("{line}\n"),
        };
        let edited: String = main.lines().map(edit).collect();
        files.write("main.lua", &edited);
        mods.reload(cx, "ducks").unwrap();
        files.write("main.lua", &format!("{edited} ducks[1].pos = 5"));
        assert!(
            mods.reload(cx, "ducks")
                .unwrap_err()
                .to_string()
                .contains("pos")
        );
        assert_eq!(frame.call::<String>(cx, ())?, "12.0>quack 25.0<");
        Ok(())
    })
}
