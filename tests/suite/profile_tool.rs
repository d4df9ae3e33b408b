//! `perilune profile`, and `perilune disasm --linked`.

use std::fs;

use serde_json::Value;

use crate::support::{Folder, Ran, run, run_with_input};

const GAME: &str = "local World = {}
function World.update(ship)
  ship.x = ship.x + 1
  return {}
end
local ship = { x = 0 }
for _ = 1, tonumber((...)) or 100 do World.update(ship) end
";

fn game(ending: &str) -> Folder {
    Folder::new().with("game.lua", format!("{GAME}{ending}"))
}

fn read(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[track_caller]
fn output(ran: Ran) -> String {
    assert_eq!((ran.status, &*ran.errors), (Some(0), ""));
    ran.output
}

#[track_caller]
fn updates(json: &str) -> u64 {
    let profile: Value = serde_json::from_str(json).unwrap();
    let mut functions = profile["functions"].as_array().unwrap().iter();
    let update = functions.find(|function| function["name"] == "World.update");
    update.unwrap()["calls"].as_u64().unwrap()
}

#[test]
fn the_script_runs_once_with_its_own_arguments() {
    let folder = game("print(arg[0], ...)");
    let words = [
        "-O0", "profile", "--format", "json", "-o", "out.json", "game.lua", "7", "--format", "-o",
    ];
    folder.run(&words).prints("game.lua\t7\t--format\t-o\n");
    assert_eq!(updates(&read(&folder, "out.json")), 7);
    assert_eq!(
        updates(&output(run_with_input(
            &["profile", "--format=json", "-", "3"],
            GAME
        ))),
        3
    );
}

/// Which rows there are depends on the clock, and how many and how wide does not.
#[test]
fn the_text_fits_a_screen() {
    let swarm = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/swarm.lua");
    for (words, wanted) in [
        (&["profile", swarm, "1"][..], "           fix: "),
        (&["profile", "--sample", swarm, "3"], "Collector: "),
    ] {
        let text = output(run(words));
        assert!(text.contains(wanted), "{text}");
        assert!(
            text.lines().count() <= 50 && text.lines().all(|line| line.len() <= 100),
            "{text}"
        );
    }
}

#[test]
fn a_script_that_ends_badly_keeps_its_status_and_its_profile() {
    let endings = [
        ("error('boom')", 1, "boom"),
        ("os.exit(3)", 3, ""),
        ("os.exit(true, true)", 0, ""),
        ("while true do end", 1, "step limit"),
        ("local s = ('x'):rep(1 << 26)", 1, "not enough memory"),
    ];
    for (ending, status, message) in endings {
        let ran = game(ending).run(&[
            "profile",
            "--format",
            "json",
            "--max-steps",
            "30000000",
            "--max-memory",
            "8M",
            "game.lua",
        ]);
        assert!(
            ran.status == Some(status) && ran.errors.contains(message),
            "{ending}: {}",
            ran.errors
        );
        assert_eq!(updates(&ran.output), 100);
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_gives_the_profile_even_if_the_script_catches_errors() {
    use std::io::Read;

    let folder =
        game("io.stderr:write('!') while true do pcall(function() while true do end end) end");
    let mut child = folder
        .command(&["profile", "--format", "json", "game.lua"])
        .spawn()
        .unwrap();
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    crate::support::press_ctrl_c(&child);
    let ran = Ran::from(child.wait_with_output().unwrap());
    ran.fails_with(&["interrupted!"]);
    assert_eq!(updates(&ran.output), 100);
}

#[test]
fn names_are_escaped_in_every_format() {
    let name = "<b>&\"x\";\n\u{1b}[2J\u{202e}\u{ffff} 1";
    let script = r#"load("local t = {} t['a\\27\\n<;'] = function() for _ = 1, 5000 do local _ = {} end end t['a\\27\\n<;']()",
        '@<b>&"x";\n\27[2J\u{202e}\u{ffff} 1')()"#;
    let folder = Folder::new().with("odd.lua", script);
    let report =
        |options: &[&str]| output(folder.run(&[&["profile"], options, &["odd.lua"]].concat()));
    let [text, json, folded, svg] =
        ["text", "json", "folded", "svg"].map(|format| report(&["--format", format]));
    let profile: Value = serde_json::from_str(&json).unwrap();
    assert!(
        profile["files"]
            .as_array()
            .unwrap()
            .iter()
            .any(|file| file["name"] == name)
    );
    let folder = Folder::new()
        .with("a.json", &json)
        .with("b.json", json.replace("<b>", "<i>"));
    let compared = output(folder.run(&["profile", "--compare", "a.json", "b.json"]));
    for report in [
        &text,
        &json,
        &folded,
        &svg,
        &compared,
        &report(&["--annotate", "main"]),
        &report(&["--format", "speedscope"]),
        &report(&["--format", "trace"]),
        &report(&["--format", "heap"]),
        &report(&["--format", "heap-json"]),
    ] {
        assert!(
            !report.contains(['\u{1b}', '\u{202e}', '\u{ffff}']),
            "{report}"
        );
    }
    assert!(
        text.contains(r#"t.a\u{1b}\n<; (<b>&"x";\n\u{1b}[2J"#),
        "{text}"
    );
    assert!(svg.contains("&lt;b&gt;&amp;") && !svg.contains("<b>"));
    for line in folded.lines() {
        let (stack, time) = line.rsplit_once(' ').unwrap();
        assert!(
            time.parse::<u64>().is_ok()
                && stack.split(';').all(|frame| frame.ends_with([')', ']'])),
            "{line}"
        );
    }
}

#[test]
fn an_empty_script_has_every_report() {
    let folder = Folder::new().with("empty.lua", "");
    for format in [
        "text",
        "json",
        "folded",
        "svg",
        "speedscope",
        "trace",
        "heap",
        "heap-json",
    ] {
        let report = output(folder.run(&["profile", "--format", format, "empty.lua"]));
        assert!(
            report.contains(if format.starts_with("heap") {
                "_G"
            } else {
                "main chunk"
            }) && !report.contains("NaN"),
            "{report}"
        );
    }
}

#[test]
fn annotate_shows_source_forms_and_counts() {
    let folder = game("");
    for name in ["update", "World.update", "World:update", "game.lua:3"] {
        let listing = output(folder.run(&["profile", "--annotate", name, "game.lua"]));
        assert!(
            listing.starts_with("World.update (game.lua:2), 100 calls\n"),
            "{listing}"
        );
        let (_, after) = listing.split_once("-- 3: ship.x = ship.x + 1\n").unwrap();
        let row = after.lines().next().unwrap().trim();
        assert!(
            row.starts_with("100 ") && row.contains("getfield") && row.contains("98 cached"),
            "{row}"
        );
    }
    folder
        .run(&["profile", "--annotate", "draw", "game.lua"])
        .fails_with(&["no function 'draw'"]);
}

#[test]
fn two_profiles_are_compared() {
    let folder = game("")
        .with("other.json", "{}")
        .with("newer.json", r#"{"format": 2}"#);
    for passes in ["1000", "3000"] {
        folder
            .run(&[
                "profile", "--format", "json", "-o", passes, "game.lua", passes,
            ])
            .prints("");
    }
    let report = output(folder.run(&["profile", "--compare", "1000", "3000"]));
    assert!(
        report.contains("+200.0%  table, World.update, game.lua\n"),
        "{report}"
    );
    for (file, message) in [
        ("game.lua", "not a JSON profile"),
        ("other.json", "--format json"),
        ("newer.json", "newer"),
        ("none", "cannot read"),
    ] {
        folder
            .run(&["profile", "--compare", "1000", file])
            .fails_with(&[message]);
    }
}

#[test]
fn mistakes_are_found_before_the_script_runs() {
    let folder = game("print('ran')").with("old.txt", "old");
    let cases: [(&[&str], &str); 5] = [
        (&[], "<SCRIPT>"),
        (&["--format", "xml", "game.lua"], "invalid value 'xml'"),
        (
            &["-o", "none/out.txt", "game.lua"],
            "cannot write none/out.txt",
        ),
        (&["-o", "./game.lua", "game.lua"], "would overwrite"),
        (&["-o", "old.txt", "none.lua"], "cannot open none.lua"),
    ];
    for (words, message) in cases {
        let ran = folder.run(&[&["profile"], words].concat());
        ran.fails_with(&[message]);
        assert_eq!(ran.output, "");
    }
    assert_eq!(read(&folder, "old.txt"), "old");
}

#[test]
fn run_options_apply() {
    let folder = Folder::new()
        .with("engine.lua", "record Ship { hp: int = 5 }")
        .with("mod.lua", "local ship: Ship = Ship {} print(ship.hp, io)");
    let text = output(folder.run(&["profile", "--sandbox", "--layouts", "engine.lua", "mod.lua"]));
    assert!(
        text.starts_with("5\tnil\n")
            && text.contains("natives  mod\n")
            && text.contains("static 1 "),
        "{text}"
    );
}

#[test]
fn a_linked_listing_warms_the_code_up_without_side_effects() {
    let folder = game(
        "print('noise') local function never() end if os.remove then os.remove('game.lua') end while true do end",
    );
    let listing = output(folder.run(&["disasm", "--linked", "game.lua"]));
    let row = listing
        .lines()
        .find(|row| row.contains("getfield") && row.contains("\"x\""))
        .unwrap();
    assert!(
        row.contains("Slot") && listing.lines().any(|row| row.ends_with("  -")),
        "{listing}"
    );
    assert!(
        !listing.contains("\nnoise") && listing.contains("step limit"),
        "{listing}"
    );
    assert!(folder.path().join("game.lua").exists());
}

#[test]
fn each_of_many_functions_in_one_chunk_gets_its_own_name() {
    let declare =
        |n| format!("do record R{n} {{ a: int }} function R{n}:m() end R{n}{{}}:m() end\n");
    let folder = Folder::new().with("many.lua", (0..3000).map(declare).collect::<String>());
    let json = output(folder.run(&["profile", "--format", "json", "many.lua"]));
    let profile: Value = serde_json::from_str(&json).unwrap();
    let functions = profile["functions"].as_array().unwrap().iter();
    let is_named_by_line = |function: &&Value| {
        let line = function["line"].as_i64().unwrap_or(0);
        function["name"] == format!("R{}.m", line - 1)
    };
    assert_eq!(functions.filter(is_named_by_line).count(), 3000);
}
