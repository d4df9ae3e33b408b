//! `perilune compile`, `retrace` and `disasm`, and running what they make.

use std::fs;

use perilune::mods::{Manifest, Mods};
use perilune::{DebugFile, Lua, Module, RecordLayout, SyntaxError};

use crate::support::Folder;

const MAIN: &str = "record Item from 'items'
local item: Item = Item {}
print(item.weight, require 'ai'.name, require 'ai.plan'.steps, ...)
if ... == 'fail' then require 'ai.plan'.follow() end";
const PLAN: &str = "local plan = { steps = 4 }
function plan.follow(route)
  return route.start
end
return plan";

fn game() -> Folder {
    Folder::new()
        .with("game/main.lua", MAIN)
        .with(
            "game/items.lua",
            "record Item { weight: float = 1 } return { Item = Item }",
        )
        .with(
            "game/ai/init.lua",
            "#!/usr/bin/env lua\nreturn { name = ... }",
        )
        .with("game/ai/plan.lua", PLAN)
        .with("game/notes.txt", "not a script")
        .with("game/.backup/main.lua", "not a script")
}

/// Runs `perilune compile` with the words of `line`, and gives `out.plb`.
fn compile(folder: &Folder, line: &str) -> Vec<u8> {
    let words: Vec<_> = line.split(' ').collect();
    folder
        .run(&[&["compile", "-o", "out.plb"], &words[..]].concat())
        .prints("");
    fs::read(folder.path().join("out.plb")).unwrap()
}

#[test]
fn a_bundle_runs_without_its_sources() {
    let elsewhere = Folder::new()
        .with("game.plb", compile(&game(), "game"))
        .with("items.lua", "error 'not this'");
    for way in [
        &["game.plb", "x"][..],
        &["--sandbox", "game.plb", "x"],
        &["--gc-stress", "game.plb", "x"],
        &[
            "-e",
            "load(io.open('game.plb', 'rb'):read 'a', 'game', 'b') 'x'",
        ],
        &[
            "-e",
            "loadfile('game.plb', 'b', setmetatable({}, { __index = _G })) 'x'",
        ],
    ] {
        elsewhere.run(way).prints("1.0\tai\t4\tx\n");
    }
    elsewhere
        .run(&["-e", "package.path = '?.plb' require 'game'"])
        .prints("1.0\tai\t4\tgame\tgame.plb\n");
    elsewhere.run(&["game.plb", "fail"]).fails_with(&[
        "ai/plan.lua:3:",
        "(local 'route')",
        "main.lua:4:",
    ]);
    elsewhere
        .run(&["-e", "assert(loadfile('game.plb', 't'))"])
        .fails_with(&["binary chunk"]);
}

#[test]
fn a_bundle_that_is_denied_require_supplies_no_modules() {
    let folder = game();
    compile(&folder, "game");
    let code = "assert(loadfile('out.plb', 'b', { require = print })) require 'items'";
    folder
        .run(&["-e", code])
        .fails_with(&["module 'items' not found"]);
}

#[test]
fn a_bundled_module_loads_afresh() {
    let main = "print(require 'once') package.loaded.once = nil print(require 'once')";
    let folder = Folder::new()
        .with("a/main.lua", main)
        .with("a/once.lua", "local it = _VERSION _ENV = nil return it");
    compile(&folder, "a");
    folder
        .run(&["out.plb"])
        .prints(&"Lua 5.4\tonce.lua\n".repeat(2));
}

#[test]
fn the_bytes_depend_only_on_source_and_options() {
    let (first, second) = (
        game(),
        game().with("game/main.lua", MAIN.replace('\n', "\r\n")),
    );
    let absolute = |name: &str| second.path().join(name).to_str().unwrap().to_owned();
    for (relative, options) in [
        ("game", ""),
        ("game", " --strip"),
        ("game/main.lua", " -O0"),
    ] {
        let bytes = compile(&first, &format!("./{relative}{options}"));
        assert_eq!(bytes, compile(&second, &(absolute(relative) + options)));
    }
    let built = Lua::builder()
        .compiler()
        .unwrap()
        .compile(first.path().join("game"));
    assert_eq!(built.unwrap().to_bytes(), compile(&first, "game"));
    // Each compilation seeds its hash tables anew.
    let compiler = Lua::builder().compiler().unwrap();
    for script in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scripts")).unwrap() {
        let path = script.unwrap().path();
        let bytes = || compiler.compile(&path).ok().map(|module| module.to_bytes());
        assert!(bytes() == bytes(), "{path:?}");
    }
    let folder = Folder::new().with("a.lua", "return 2 ^ 0.3, 2 ^ 10, 0 / 0");
    let listing = folder.run(&["disasm", "a.lua"]).output;
    assert!(
        listing.matches("binary").count() == 2 && listing.contains("1024.0"),
        "{listing}"
    );
}

#[test]
fn the_options_reach_the_code() {
    let folder = Folder::new().with("a.lua", "local n = { 2, size = 2 } bOpen = n.size + 1");
    assert_ne!(compile(&folder, "a.lua -O0"), compile(&folder, "a.lua"));
    folder.run(&["--checked", "out.plb"]).prints("");
    compile(&folder, "a.lua --checked");
    folder.run(&["out.plb"]).fails_with(&["a.lua:1:", "bOpen"]);
    let to_output = folder
        .command(&["compile", "a.lua", "-o", "-"])
        .output()
        .unwrap();
    assert_eq!(to_output.stdout, compile(&folder, "a.lua"));
}

#[test]
fn a_failed_compile_reports_every_file_and_changes_nothing() {
    let folder = game();
    let before = compile(&folder, "game --strip");
    let folder = folder
        .with("game/ai/bad.lua", "x = = 1")
        .with("game/old.lua", &before)
        .with("game/z.lua", "\nif x");
    let files = || fs::read_dir(folder.path()).unwrap().count();
    let (count, debug_file) = (files(), fs::read(folder.path().join("out.pld")).unwrap());
    folder
        .run(&["compile", "game", "--strip", "-o", "out.plb"])
        .fails_with(&[
            "game/ai/bad.lua:1:",
            "x = = 1",
            "game/old.lua: it is bytecode",
            "game/z.lua:2:",
            "3 files",
        ]);
    for (line, problem) in [
        ("game/z.lua -o out.plb", "game/z.lua:2:"),
        ("absent -o out.plb", "cannot open absent"),
        ("game/ai -o out.plb", "main.lua is missing"),
        ("game/main.lua -o game/main.lua", "it is a source"),
        ("game/main.lua -o out.pld --strip", "the other output"),
        ("game/main.lua -o game --strip", "cannot write game"),
        (
            "game/main.lua -o absent/out.plb --strip --debug-file out.pld",
            "cannot write absent/out.plb",
        ),
        (
            "game/main.lua -o out.plb --layouts game/z.lua",
            "game/z.lua:2:",
        ),
        ("game/main.lua", "--output"),
    ] {
        let words: Vec<_> = ["compile"].into_iter().chain(line.split(' ')).collect();
        folder.run(&words).fails_with(&[problem]);
    }
    let read = |name| fs::read(folder.path().join(name)).unwrap();
    assert_eq!(
        (read("out.plb"), read("out.pld"), files()),
        (before, debug_file, count)
    );
}

#[test]
fn a_debug_file_gives_stripped_errors_their_lines() {
    let folder = game();
    compile(&folder, "game");
    let whole = folder
        .run(&["out.plb", "fail"])
        .errors
        .replace(" (local 'route')", "");
    let stripped = compile(&folder, "game --strip");
    assert!(!stripped.windows(5).any(|word| word == b"route"));
    let log = folder.run(&["out.plb", "fail"]).errors;
    assert!(!log.contains(".lua"), "{log}");
    let folder = folder.with("log", &log);
    folder.run(&["retrace", "out.pld", "log"]).prints(&whole);
    let debug_file = DebugFile::from_bytes(&fs::read(folder.path().join("out.pld")).unwrap());
    assert_eq!(debug_file.unwrap().retrace(&log), whole.as_bytes());

    let folder = folder.with("game/ai/plan.lua", format!("\n{PLAN}"));
    compile(&folder, "game --strip");
    folder
        .run(&["retrace", "out.pld", "log"])
        .fails_with(&["another build"]);
    folder
        .run(&["retrace", "out.plb", "log"])
        .fails_with(&["a bundle, not a debug file"]);
    folder.run(&["out.pld"]).fails_with(&["a debug file, not"]);
}

#[test]
fn each_kind_of_bad_file_is_named() {
    let folder = game();
    for good in [compile(&folder, "game"), compile(&folder, "game/items.lua")] {
        let changed = |at: usize| [&good[..at], &[good[at] + 1], &good[at + 1..]].concat();
        for (bytes, problem) in [
            (&good[..3], "truncated"),
            (&good[..good.len() - 1], "truncated"),
            (&changed(0), "corrupt"),
            (&changed(good.len() - 1), "corrupt"),
            (&changed(5), "corrupt"),
            (&[&good[..5], &[3], &good[6..]].concat(), "version 3, newer"),
            (b"\x1bLuaT\0", "PUC Lua"),
            (b"\x1bLJ\x02", "LuaJIT"),
            (b"\x06\x03\x01", "Luau"),
        ] {
            let folder = Folder::new().with("bad", bytes);
            for way in [
                &["bad"][..],
                &["--sandbox", "bad"],
                &["disasm", "bad"],
                &["-eassert(loadfile 'bad')"],
            ] {
                folder
                    .run(way)
                    .fails_with(&["bad: bad binary format", problem]);
            }
            assert!(
                Module::from_bytes(bytes)
                    .unwrap_err()
                    .to_string()
                    .contains(problem)
            );
        }
    }
}

#[test]
fn code_follows_the_fields_of_a_changed_engine() {
    const ENGINE: &str = "record Body { mass: int = 1, size: int = 2 } record Ship : Body { fuel: int = 3, tow: Body }";
    let main = "record Crate : Body { load: int = 4 }
        function Crate:sum() return self.mass .. self.size .. self.load end
        for _ = 1, 9 do
          local crate: Crate = Crate {}
          local ship: Ship = Ship { tow = crate }
          crate.load, ship.fuel = crate.load + 1, ship.fuel + 4
          result = crate:sum() .. ship.fuel .. ship.tow.size .. crate['lo' .. 'ad']
        end
        print(result)";
    let folder = Folder::new().with("engine.lua", ENGINE).with("a.lua", main);
    let compiled = compile(&folder, "a.lua --layouts engine.lua");
    let run_with = |from, to| {
        let folder = Folder::new()
            .with("a.plb", &compiled)
            .with("engine.lua", ENGINE.replace(from, to));
        folder.run(&["--layouts", "engine.lua", "a.plb"])
    };
    run_with("= 2 }", "= 2, age: int = 9 }").prints("125725\n");
    run_with("tow: Body", "tow: Body, age: int = 9").prints("125725\n");
    run_with(
        "mass: int = 1, size: int = 2",
        "size: int = 2, mass: int = 1",
    )
    .prints("125725\n");
    run_with("size: int", "size: float").fails_with(&["record 'Body'", "field 'size'"]);
    run_with("fuel: int = 3,", "").fails_with(&["record 'Ship'", "field 'fuel'"]);
    run_with("= 2 }", "= 2, load: int }").fails_with(&["record 'Crate'", "'load'"]);
}

#[test]
fn listings_have_source_lines_constants_and_slot_names() {
    let folder = game();
    let pieces = [
        "-- 3: return route.start",
        "[3]  getfield    r1 r0 \"start\"",
        "slot=0 4 ; \"steps\"",
    ];
    let lists = |words: &[&str], pieces: &[&str]| {
        let listing = folder.run(&[&["disasm"], words].concat()).output;
        assert!(
            pieces.iter().all(|piece| listing.contains(piece)),
            "{listing}"
        );
    };
    lists(&["game/ai/plan.lua"], &pieces);
    compile(&folder, "game");
    lists(
        &["out.plb"],
        &["module ai/plan.lua", pieces[1], "slot=0 \"weight\""],
    );
    compile(&folder, "game --strip");
    lists(&["out.plb"], &["[-]  getfield"]);
    lists(
        &["out.plb", "--debug-file", "out.pld", "--source", "game"],
        &pieces,
    );
}

#[test]
fn a_host_compiles_with_its_layouts_and_runs_the_bundle() {
    let builder =
        Lua::builder().prescribe(RecordLayout::new("Unit").field_with_default("hp", "int", 7));
    let folder = Folder::new()
        .with("main.lua", "return require 'hp'(Unit {})")
        .with("hp.lua", "return function(unit: Unit) return unit.hp end");
    let bytes = builder
        .clone()
        .compiler()
        .unwrap()
        .compile(folder.path())
        .unwrap()
        .to_bytes();
    builder.build().unwrap().scope(|cx| {
        let module = Module::new(cx, &bytes, "=game").unwrap();
        assert_eq!(module.to_bytes(), bytes);
        let main = module.instantiate(cx, cx.globals()).unwrap();
        assert_eq!(main.call::<i32>(cx, ()).unwrap(), 7);
    });
    let error = Lua::builder()
        .compiler()
        .unwrap()
        .compile(folder.path())
        .unwrap_err();
    let [(path, error)] = error.failures().collect::<Vec<_>>()[..] else {
        panic!("{error}")
    };
    assert!(
        path.ends_with("hp.lua")
            && std::error::Error::source(error)
                .unwrap()
                .is::<SyntaxError>()
    );
}

#[test]
fn a_mod_may_be_a_bundle_and_reloads() {
    let main = |methods: &str| {
        format!(
            "record Item from 'base' record Gem : Item {{}} {methods}
        gem = gem or Gem {{}} return (gem.shine and 10 or 0) + gem.weight + require 'part'"
        )
    };
    // On its own, and as the entry of a folder.
    for output in ["mods/gems.plb", "mods/gems/code.plb"] {
        let mut folder = Folder::new()
            .with("mods/base/mod.toml", "name = 'base'\nversion = '1'")
            .with(
                "mods/base/main.lua",
                "record Item { weight: int = 1 } return { Item = Item }",
            )
            .with(
                "gems/mod.toml",
                "name = 'gems'\nversion = '1'\ndependencies = ['base']",
            );
        if output.ends_with("code.plb") {
            let manifest =
                "name = 'gems'\nversion = '1'\ndependencies = ['base']\nentry = 'code.plb'";
            folder = folder.with("mods/gems/mod.toml", manifest);
        }
        let (mut mods, mut lua) = (Mods::new(), Lua::new().unwrap());
        for (methods, part, total) in [("function Gem:shine() end", 100, 111), ("", 200, 201)] {
            folder = folder
                .with("gems/main.lua", main(methods))
                .with("gems/part.lua", format!("return {part}"));
            folder
                .run(&["compile", "gems", "--strip", "-I", "mods", "-o", output])
                .prints("");
            lua.scope(|cx| {
                if mods.get("gems").is_none() {
                    assert!(
                        mods.add_folders(folder.path().join("mods"))
                            .unwrap()
                            .is_empty()
                    );
                    assert!(mods.load(cx).is_empty());
                } else {
                    mods.reload(cx, "gems").unwrap();
                }
                assert_eq!(
                    mods.get("gems").unwrap().exports(cx).unwrap().to_int(),
                    Some(total)
                );
            });
        }
    }
}

#[test]
fn a_mod_requires_only_what_the_host_shares() {
    let (mut mods, mut lua) = (Mods::new(), Lua::new().unwrap());
    lua.set_module_loader(|_| Ok(Some(b"return {}".to_vec())))
        .unwrap();
    lua.scope(|cx| {
        let code = "assert(require 'shared' == 2 and not pcall(require, 'registered') and not pcall(require, 'packed'))";
        mods.add(Manifest::new("probe", "1"), Module::new(cx, code, "=probe").unwrap()).unwrap();
        cx.register_module("registered", 1_usize).unwrap();
        mods.share_module(cx, "shared", 2_usize).unwrap();
        assert!(mods.load(cx).is_empty());
    });
}

#[test]
fn a_second_bundle_never_replaces_a_module_unless_asked() {
    let mut folder = Folder::new();
    for (name, path, value) in [
        ("a", "util", 1),
        ("b", "util", 2),
        ("c", "util/init", 3),
        ("twin", "util", 1),
    ] {
        folder = folder
            .with(&format!("{name}/main.lua"), format!("return '{name}'"))
            .with(&format!("{name}/only_{name}.lua"), "")
            .with(&format!("{name}/{path}.lua"), format!("return {value}"));
        folder
            .run(&["compile", name, "-o", &format!("{name}.plb")])
            .prints("");
    }
    let script = "print(dofile 'a.plb', dofile 'twin.plb', dofile 'a.plb')
        print(loadfile 'b.plb') print(load(io.open('c.plb', 'rb'):read 'a'))
        print(require 'util', require 'main', require 'only_twin', (pcall(require, 'only_b')))
        os.remove 'a.plb' os.rename('c.plb', 'a.plb') package.loaded.util = nil
        print(dofile 'a.plb', (require 'util'))";
    let [a, b] = ["a.plb", "b.plb"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
    folder.run(&["-e", script]).prints(
        "a\ttwin\ta\n\
         nil\tthe bundle's 'util.lua' would replace 'util.lua' of 'a.plb'\n\
         nil\tthe bundle's 'util/init.lua' would replace 'util.lua' of 'a.plb'\n\
         1\ta\ttrue\tfalse\nc\t3\n",
    );
    let clash = "the bundle's 'util.lua' would replace 'util.lua' of an earlier bundle";
    Lua::new().unwrap().scope(|cx| {
        let [first, patch] = [&a, &b].map(|bytes| Module::new(cx, bytes, "=bundle").unwrap());
        first.instantiate(cx, cx.globals()).unwrap();
        assert_eq!(
            patch.instantiate(cx, cx.globals()).unwrap_err().to_string(),
            clash
        );
        patch.instantiate_replacing(cx, cx.globals()).unwrap();
        let require: perilune::Function = cx.global("require").unwrap();
        assert_eq!(require.call::<u8>(cx, "util").unwrap(), 2);

        let sandbox = perilune::mods::Sandbox::new(cx, "mod", first).unwrap();
        assert!(sandbox.load(cx, &a, "=a").is_ok() && sandbox.load(cx, &a, "=a").is_ok());
        assert_eq!(sandbox.load(cx, &b, "=b").unwrap_err().to_string(), clash);
    });
}
