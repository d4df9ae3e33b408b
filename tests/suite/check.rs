//! `perilune check`.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{Folder, Ran, run, run_with_input};

fn report(ran: &Ran) -> Value {
    serde_json::from_str(&ran.output).unwrap_or_else(|_| panic!("{ran:?}"))
}

/// Each diagnostic of the folder, as `file:line: message`.
fn findings(folder: &Folder, options: &[&str]) -> Vec<String> {
    let ran = folder.run(&[&["check", "--format", "json"], options].concat());
    let text = |entry: &Value, key| entry[key].as_str().unwrap().to_owned();
    let entries = report(&ran)["diagnostics"].as_array().unwrap().clone();
    let lines = entries.iter().map(|entry| {
        format!(
            "{}:{}: {}",
            text(entry, "file"),
            entry["line"],
            text(entry, "message")
        )
    });
    lines.collect()
}

/// In these files, each line that draws a diagnostic ends with `--! ` and a part of its message.
#[test]
fn the_marked_lines_are_reported_and_no_others() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/check");
    for entry in fs::read_dir(samples).unwrap() {
        let source = fs::read_to_string(entry.unwrap().path()).unwrap();
        let marks = source.lines().zip(1..);
        let marks: Vec<_> = marks
            .filter_map(|(line, number)| Some((number, line.split_once("--! ")?.1)))
            .collect();
        for source in [
            source.clone(),
            format!("\u{feff}{}", source.replace('\n', "\r\n")),
        ] {
            let found = findings(
                &Folder::new().with("a.lua", source),
                &["--checked", "a.lua"],
            );
            assert_eq!(found.len(), marks.len(), "{found:#?}");
            for (found, (line, part)) in found.iter().zip(&marks) {
                let is_it = found.starts_with(&format!("a.lua:{line}: ")) && found.contains(part);
                assert!(is_it, "{found}, in place of line {line}: {part}");
            }
        }
    }
}

#[test]
fn correct_programs_draw_nothing() {
    let root = env!("CARGO_MANIFEST_DIR");
    for path in [
        "bench/plain",
        "bench/pauses",
        "tests/cases",
        "examples/lander.lua",
    ] {
        run(&["check", "--deny-warnings", &format!("{root}/{path}")]).prints("");
    }
}

/// A slip on one line of a real program gives one error, however the program goes on.
#[test]
fn one_slip_is_one_error() {
    let slips = [
        (" then", ""),
        (" do", ""),
        (" == ", " = "),
        ("~=", "!="),
        (" = ", " += "),
        ("local ", "locl "),
        (" and ", " && "),
        (")", "))"),
    ];
    let (mut folder, mut count) = (Folder::new(), 0);
    let mut random = fastrand::Rng::with_seed(6);
    let mut lua = perilune::Lua::new().unwrap();
    for name in ["astar", "classes", "inventory", "parser", "quadtree"] {
        let path = format!("{}/bench/plain/{name}.lua", env!("CARGO_MANIFEST_DIR"));
        let source = fs::read_to_string(path).unwrap();
        for (right, wrong) in slips.into_iter().cycle().take(40) {
            let places: Vec<_> = source.match_indices(right).collect();
            let Some((at, _)) = random.choice(places) else {
                continue;
            };
            let edited = [&source[..at], wrong, &source[at + right.len()..]].concat();
            if lua.scope(|cx| perilune::load(cx, &edited, "=slip").is_err()) {
                count += 1;
                folder = folder.with(&format!("{count:03}.lua"), edited);
            }
        }
    }
    let found = findings(&folder, &["."]);
    assert!(
        count > 100 && found.len() == count,
        "{count} files: {found:#?}"
    );
}

#[test]
fn text_shows_the_place_and_only_errors_fail() {
    let folder = Folder::new().with("a.lua", "local score = 1\nprint(scroe)\n");
    folder.run(&["check", "a.lua"]).prints(
        "a.lua:2:7: warning: global 'scroe' is read but defined nowhere; did you mean 'score'?\n  |\n\
         2 | print(scroe)\n  |       ^^^^^\n\n0 errors and 1 warning in 1 file\n",
    );
    assert_eq!(
        folder.run(&["check", "--deny-warnings", "."]).status,
        Some(1)
    );
    assert_eq!(run_with_input(&["check", "-"], "x = = 1").status, Some(1));
    run(&["check"]).fails_with(&["FILE|DIR"]);
    Folder::new()
        .run(&["check", "."])
        .fails_with(&["no .lua files in ."]);
}

#[test]
fn json_has_every_documented_key() {
    let source = "if x then\n  print('é') y = = 2\nreturn";
    let ran = run_with_input(&["check", "--format", "json", "-"], source);
    let expected = json!({
        "version": 1, "files": 1, "errors": 2, "warnings": 0,
        "diagnostics": [{
            "file": "stdin", "line": 2, "column": 18, "end_line": 2, "end_column": 19,
            "severity": "error", "code": "syntax", "message": "unexpected symbol near '='",
            "hint": null, "suggestion": null, "related": null,
        }, {
            "file": "stdin", "line": 3, "column": 1, "end_line": 3, "end_column": 7,
            "severity": "error", "code": "syntax",
            "message": "'end' expected (to close 'if' at line 1) near 'return'",
            "hint": null, "suggestion": null,
            "related": {
                "line": 1, "column": 1, "end_line": 1, "end_column": 3,
                "message": "this 'if' seems to lack its 'end'",
            },
        }],
    });
    assert_eq!(report(&ran), expected);
}

#[test]
fn definitions_come_from_the_folder_the_engine_and_required_modules() {
    let folder = Folder::new()
        .with("engine.txt", "record Body { mass: float = 1 }")
        .with("api.txt", "---@meta\nfunction spawn(name) end")
        .with("items.lua", "record Item { weight: float }\nfunction Item:drop() end\nSHARED = 1\nreturn { Item = Item }")
        .with("other.lua", "function helper() end\nlocal broken = = 1")
        .with("main.lua", "record Item from 'items'\nItem {}:drop()\nItem {}:dorp()\n\
            print(SHARED, game, spawn, Body { mas = 1 })\nhelper(io, vec3)");
    let engine = [
        "--layouts",
        "engine.txt",
        "--definitions",
        "api.txt",
        "--globals",
        "x,game",
    ];
    let with = |more: &[&str]| findings(&folder, &[&engine, more].concat());
    let method = "main.lua:3: record 'Item' has no method 'dorp'; did you mean 'drop'?";
    let field = "main.lua:4: record 'Body' has no field 'mas'; did you mean 'mass'?";
    let global = |name| format!("main.lua:5: global '{name}' is read but defined nowhere");
    assert_eq!(
        with(&["."]),
        [method, field, "other.lua:2: unexpected symbol near '='"]
    );
    assert_eq!(with(&["main.lua"]), [method, field, &global("helper")]);
    assert_eq!(
        with(&["main.lua", "--sandbox", "--plain"])[3..],
        [global("io"), global("vec3")]
    );
}

#[test]
fn bad_files_are_reported_among_the_others() {
    let nested = format!("x = {}", "(".repeat(5000));
    let chain = format!(
        "return f{} {}",
        "().a".repeat(50_000),
        "or f ".repeat(50_000)
    );
    let folder = Folder::new()
        .with("a.lua", b"\x1bLua")
        .with("b.lua", b"\xff\xfex\0=\x001\0\n\0y\0=\x002\0")
        .with("c.lua", nested)
        .with("d.lua", "x = = 1\n".repeat(500))
        .with("e.lua", format!("local f = ...\n{chain}"))
        .with("f.lua", "");
    let found = findings(&folder, &[".", "missing.lua"]);
    assert_eq!(found[0], "a.lua:1: a.lua is bytecode, not source");
    assert!(found[1].starts_with("b.lua:1: ") && found[2].starts_with("c.lua:1: too many nested"));
    assert!(found[103].starts_with("d.lua:101: too many errors"));
    assert!(found[104].starts_with("missing.lua:1: cannot read missing.lua: "));
}

#[test]
fn any_tokens_end_in_a_report() {
    let words: Vec<_> = "if then else elseif end for in do while repeat until function local return \
        break goto record from x y 1 's' ' \"\\q ( ) { } [ ] [[ , ; : :: . ... = + - & < > ? /* */ // é \n \n \n\t"
        .split(' ')
        .collect();
    let (mut random, mut folder) = (fastrand::Rng::with_seed(1), Folder::new());
    for index in 0..300 {
        let tokens = (0..random.usize(..30)).map(|_| words[random.usize(..words.len())]);
        folder = folder.with(
            &format!("{index}.lua"),
            tokens.collect::<Vec<_>>().join(" "),
        );
    }
    let ran = folder.run(&["check", "--format", "json", "."]);
    assert_eq!(
        (report(&ran)["files"].as_u64(), ran.status),
        (Some(300), Some(1))
    );
}

/// The lines of `main.lua` that end with `--! ` and a part of a message draw that, and nothing else draws any.
#[track_caller]
fn reports_the_marked_lines(folder: Folder, main: &str, options: &[&str]) {
    let found = findings(&folder.with("main.lua", main), options);
    let marks = main
        .lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((number, line.split_once("--! ")?.1)));
    assert_eq!(found.len(), marks.clone().count(), "{found:#?}");
    for (found, (line, part)) in found.iter().zip(marks) {
        assert!(
            found.starts_with(&format!("main.lua:{line}: ")) && found.contains(part),
            "{found}, in place of {part}"
        );
    }
}

#[test]
fn mistakes_are_found_across_modules() {
    let library = "record Unit { pos: vec3 }
        record Item { name: string }
        function Unit:steer(goal: vec3, dt: float) end
        local M = { Unit = Unit, LIMIT = 3 }
        function M.emit(at: vec3) end
        function M.find(): Unit? end
        function M.make() return Unit {} end
        return M";
    let folder = Folder::new()
        .with("lib.lua", library)
        .with(
            "ai/brain.lua",
            "return { think = function(depth: int): string return '' end }",
        )
        .with(
            "made.lua",
            "local M = {} for _, name in ipairs { 'a' } do M[name .. 'b'] = print end return M",
        )
        .with("user.lua", "record Item from 'lib'");
    let main = r#"record Unit from "lib"
        record Item from "lib"                     --! declares record 'Item', but does not return it
        local lib, brain = require "lib", require "ai.brain"
        require "ai.brian"                         --! module 'ai.brian' not found; did you mean 'ai.brain'?
        require "physics"                          --! module 'physics' not found
        lib.emmit(vec3(0))                         --! module 'lib' has no function 'emmit'; did you mean 'emit'?
        lib.explode()                              --! module 'lib' has no function 'explode'
        lib.emit("x")                              --! parameter 'at' of 'emit' (vec3 expected, got string)
        local unit = Unit { position = vec3(1) }   --! no field 'position'; did you mean 'pos'?
        unit:steer(1 / 30, vec3(0))                --! parameter 'goal' of 'steer'
        local count: int = brain.think(1)          --! (int expected, got string)
        print(lib.find().pos)                      --! optional Unit
        print(lib.make().pso)                      --! did you mean 'pos'?
        print(lib.LIMTI)                           --! did you mean 'LIMIT'?
        require "made".ab()
        if lib.hook then lib.hook() end
        if arg then require "debugger" end
        print(pcall(require, "lfs"), require "engine", require "string", require "perilune.reflect", lib.optional)"#;
    reports_the_marked_lines(folder, main, &["--modules", "engine", "."]);
}

#[test]
fn an_engines_annotations_give_types() {
    let definitions = "---@class Entity
        ---@field hp integer?
        ---@field pos vec3
        local members = {}

        ---@param amount number The damage, in points
        function members:hurt(amount) end

        game = {}

        ---@param at vec3
        ---@param name string?
        ---@return Entity
        function game.spawn(at, name) end

        ---@return Entity|nil
        function game.player() end

        ---@param what string|table
        ---@param loud boolean
        function game.say(what, loud) end

        ---@class game.audio
        local module = {}

        ---@param volume number
        function module.set(volume) end";
    let main = r#"game.spawn("x")                  --! parameter 'at' of 'spawn' (vec3 expected, got string)
        game.spwan(vec3(0))                        --! did you mean 'spawn'?
        local entity = game.spawn(vec3(0), 1)
        print(entity.poss)                         --! class 'Entity' has no field 'poss'; did you mean 'pos'?
        entity:hurt {}                             --! (number expected, got table)
        entity.pos = 1                             --! (vec3 expected, got number)
        print(game.player().hp)                    --! optional Entity
        require "game.audio".set("loud")           --! (number expected, got string)
        local size: vec3 = entity.pos:length()     --! (vec3 expected, got number)
        game.say({}) entity:hurt("1") entity.hp = nil"#;
    let folder = Folder::new().with("engine/api.lua", definitions);
    reports_the_marked_lines(folder, main, &["--definitions", "engine", "main.lua"]);
}

#[test]
fn an_error_in_a_module_is_not_repeated_for_those_that_import_it() {
    let folder = Folder::new()
        .with("a.lua", "record Item from 'items'")
        .with("b.lua", "record Item, Bag from 'items'")
        .with("items.lua", "record Item { x: int }\nrecord Bag { = }");
    let found = findings(&folder, &["."]);
    assert!(
        found.len() == 1 && found[0].starts_with("items.lua:2: "),
        "{found:?}"
    );
    let found = findings(&folder, &["b.lua"]);
    assert!(
        found.len() == 1 && found[0].starts_with("b.lua:1: cannot import"),
        "{found:?}"
    );
}

#[test]
fn every_tool_finds_imports_in_the_same_places() {
    let manifest = |name| format!("name = '{name}'\nversion = '1'");
    let folder = Folder::new()
        .with(
            "shared/kinds.lua",
            "record Kind { id: int = 2 } return { Kind = Kind }",
        )
        .with(
            "game/main.lua",
            "record Kind from 'kinds' print(Kind {}.id, ...)",
        )
        .with("mods/base/mod.toml", manifest("base"))
        .with(
            "mods/base/main.lua",
            "record Unit { hp: int = 1 } return { Unit = Unit }",
        )
        .with(
            "mods/raid/mod.toml",
            manifest("raid") + "\ndependencies = ['base']",
        )
        .with(
            "mods/raid/ai/plan.lua",
            "record Unit from 'base' return Unit {}.hp",
        )
        .with(
            "mods/raid/main.lua",
            "record Kind from 'kinds' print(Kind {}.id, (require 'ai.plan'), ...)",
        );
    for path in [
        "mods",
        "mods/raid",
        "mods/raid/main.lua",
        "mods/raid/ai/plan.lua",
    ] {
        folder
            .run(&["check", "-I", "shared", "--modules", "kinds", path])
            .prints("");
    }
    folder
        .run(&["-I", "shared", "game", "word"])
        .prints("2\tword\n");
    folder
        .run(&["compile", "-I", "shared", "mods/raid", "-o", "raid.plb"])
        .prints("");
    folder
        .run(&["-Ishared", "-Imods", "raid.plb"])
        .prints("2\t1\n");
    assert_eq!(
        folder.run(&["profile", "-I", "shared", "game"]).status,
        Some(0)
    );
    assert!(
        folder
            .run(&["disasm", "-I", "shared", "mods/raid/main.lua"])
            .output
            .contains("checkrecord")
    );
    folder
        .run(&["game"])
        .fails_with(&["cannot import record 'Kind'"]);
    folder.run(&["shared"]).fails_with(&["main.lua is missing"]);
}

/// With a search through all names for each, this would take minutes.
#[test]
fn many_names_are_checked() {
    let each = |text: &str| {
        (0..8000)
            .map(|n| text.replace('@', &n.to_string()))
            .collect::<String>()
    };
    let source = [
        "record R { hp: int }\n".into(),
        each("function R:method_@() self.extra_@ = 1 end\n"),
        each("defined_name_@ = 1\n"),
        each("if optional_thing_@ then print(1) end\n"),
        "print(definde_name_77)".into(),
    ];
    let found = findings(&Folder::new().with("a.lua", source.concat()), &["a.lua"]);
    assert!(
        found.len() == 1 && found[0].ends_with("'defined_name_77'?"),
        "{found:?}"
    );
}

#[test]
fn a_value_of_a_module_without_source_may_have_any_metamethod() {
    let uses = "local escapes = { n = 1 } return function(pattern) return pattern / escapes end";
    let report = |start: &str| {
        let folder = Folder::new().with("main.lua", format!("{start} {uses}"));
        folder
            .run(&["check", "--modules", "patterns", "main.lua"])
            .output
    };
    assert!(report("require 'string'").contains("arithmetic on a table"));
    assert_eq!(report("require 'patterns'"), "");
}
