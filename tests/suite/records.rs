//! Records across modules, and the options `--layouts`, `--checked` and `--plain`.

use std::error::Error as _;

use perilune::{ErrorKind, Libraries, Lua, SyntaxError, Value};

use crate::support::{Folder, run};

const ITEMS: &str = "#!/usr/bin/env perilune
print('items ran')
record Owner { gold: int = 5 }
record Item { name: string, weight: float = 1, owner: Owner = Owner {} }
function Item:describe() return self.name .. ' ' .. self.weight end
return { Item = Item, Holder = Owner }";

const LAYOUTS: &str = "\
record Unit { hp: int = 100, up: vec3 = vec3(0, 1, 0), squad: Squad }
record Squad { turn: float = -math.pi / math.pi, units: [Unit] }
record Tank : Unit { shells: [u8] = { 1, 2 } }";

/// Compiles `main.lua` in `folder`, and returns a folder that has only the bytecode.
fn precompiled(folder: &Folder, options: &[&str]) -> Folder {
    let dump = "-eio.write(string.dump(assert(loadfile 'main.lua')))";
    Folder::new().with(
        "main.bin",
        folder
            .command(&[options, &[dump]].concat())
            .output()
            .unwrap()
            .stdout,
    )
}

#[test]
fn an_imported_record_is_a_type_and_a_parent() {
    let folder = Folder::new()
        .with("items.lua", ITEMS)
        .with("arms.lua", "record Item from 'items' record Sword : Item { edge: int = 3 } return { Sword = Sword, Item = Item }")
        .with(
            "main.lua",
            "record Sword from 'arms' record Item from 'arms' record Holder from 'items'
            local function worth(item: Item) return item.weight * item.owner.gold end
            local sword: Sword = Sword { name = 'sword', owner = Holder { gold = 2 } }
            print(sword:describe(), sword.edge, worth(sword), (pcall(worth, Holder {})))",
        );
    for level in ["-O0", "-O2", "--gc-stress"] {
        folder
            .run(&[level, "main.lua"])
            .prints("items ran\nsword 1.0\t3\t2.0\tfalse\n");
    }
    let listing = folder.run(&["disasm", "main.lua"]).output;
    assert!(
        listing.contains("slot=3 \"edge\"") && !listing.contains("items ran"),
        "{listing}"
    );
}

#[test]
fn imports_follow_package_path() {
    let folder = Folder::new().with("items.def", ITEMS);
    let import = "-erecord Item from 'items' print(Item {}.weight)";
    folder
        .run(&["-epackage.path = '?.def'", import])
        .prints("items ran\n1.0\n");
    folder.run(&[import]).fails_with(&[
        "cannot import record 'Item' from 'items'",
        "not found",
        "items.lua",
        "^^^^",
    ]);
    folder
        .run(&["-epackage.path = nil", import])
        .fails_with(&["'package.path' must be a string"]);

    let mut lua = Lua::builder().libraries(Libraries::BASE).build().unwrap();
    let error = lua.exec("record Item from 'items'", "=mod").unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("the package library is not open"),
        "{error}"
    );
}

#[test]
fn bad_imports_are_explained() {
    let folder = Folder::new()
        .with("binary.lua", "\x1bPeri")
        .with("broken.lua", "\nrecord Item {")
        .with("silent.lua", "record Item {} return {}");
    for (module, problem) in [
        ("binary", "is bytecode"),
        ("broken", "broken.lua:2:"),
        ("silent", "record 'Item'"),
    ] {
        folder
            .run(&[&format!("-erecord Item from '{module}'")])
            .fails_with(&["(command line):1:", problem]);
    }
}

#[test]
fn loading_checks_an_import_against_what_was_compiled() {
    let compile = |main: &str| {
        precompiled(
            &Folder::new()
                .with("items.lua", ITEMS)
                .with("main.lua", main),
            &[],
        )
    };
    let user = "record Item from 'items' local item: Item = Item {} print(item.owner.gold)";
    let grown = ITEMS.replace("Owner {} }", "Owner {}, price: int }");
    compile(user)
        .with("items.lua", &grown)
        .run(&["main.bin"])
        .prints("items ran\n5\n");
    let child = compile(
        "record Item from 'items' record Sword : Item { edge: int = 3 }
        for _ = 1, 3 do local sword: Sword = Sword {} io.write(sword.edge) end",
    );
    child
        .with("items.lua", &grown)
        .run(&["main.bin"])
        .prints("items ran\n333");
    for (from, to, culprit) in [
        (
            "name: string",
            "id: string",
            "'Item' has changed at field 'name'",
        ),
        ("weight: float", "weight: int", "Item"),
        ("gold:", "silver:", "'Owner' has changed at field 'gold'"),
    ] {
        compile(user)
            .with("items.lua", ITEMS.replace(from, to))
            .run(&["main.bin"])
            .fails_with(&[culprit]);
    }
}

#[test]
fn prescribed_records_are_globals_and_types_everywhere() {
    let folder = Folder::new()
        .with("engine.lua", LAYOUTS)
        .with(
            "ai.lua",
            "return function(unit: Unit) return unit.squad.turn end",
        )
        .with(
            "main.lua",
            "vec3 = nil
            function Unit:hurt(n) self.hp = self.hp - n end
            record Hero : Tank { mana: int = 7 }
            local hero = Hero { squad = Squad {} }
            hero:hurt(1)
            print(hero.hp, hero.up, hero.mana, #hero.shells, require 'ai'(hero))
            print(load 'local tank: Tank = ... return tank.hp'(hero), (pcall(require 'ai', {})))",
        );
    for options in [
        &["--layouts", "engine.lua"][..],
        &["--layouts=engine.lua", "-O0"],
        &["--layouts=engine.lua", "--gc-stress"],
    ] {
        folder
            .run(&[options, &["main.lua"]].concat())
            .prints("99\tvec3(0, 1, 0)\t7\t2\t-1.0\n99\tfalse\n");
    }
    let inline = "-elocal unit: Unit = Unit {} unit.hp = 'x'";
    folder
        .run(&[inline, "--layouts=engine.lua"])
        .fails_with(&["Unit", "int"]);
    folder
        .run(&[inline])
        .fails_with(&["unknown type 'Unit'", "^^^^"]);
    folder
        .run(&["--layouts=engine.lua", "-elocal unit: Unit = = 1"])
        .fails_with(&["unexpected symbol", "^"]);
    let listing = folder
        .run(&["disasm", "--layouts", "engine.lua", "ai.lua"])
        .output;
    assert!(
        listing.contains("slot=2 \"squad\"") && listing.contains("slot=0 \"turn\""),
        "{listing}"
    );
}

#[test]
fn loading_checks_prescribed_layouts() {
    let main =
        "print('started') local unit: Unit = Unit { squad = Squad {} } print(unit.squad.turn)";
    let source = Folder::new()
        .with("engine.lua", LAYOUTS)
        .with("main.lua", main);
    let run_with = |layouts: &str| {
        precompiled(&source, &["--layouts=engine.lua"])
            .with("new.lua", layouts)
            .run(&["--layouts=new.lua", "main.bin"])
    };
    run_with(&LAYOUTS.replace("squad: Squad", "squad: Squad, rank: int")).prints("started\n-1.0\n");
    for field in ["hp:", "turn:"] {
        run_with(&LAYOUTS.replace(field, &format!("id: int, {field}"))).prints("started\n-1.0\n");
    }
    for (layouts, culprit) in [
        (
            LAYOUTS.replace("hp:", "id:"),
            "'Unit' has changed at field 'hp'",
        ),
        (
            LAYOUTS.replace("turn:", "id:"),
            "'Squad' has changed at field 'turn'",
        ),
        (String::new(), "Unit"),
    ] {
        let ran = run_with(&layouts);
        ran.fails_with(&[culprit]);
        assert_eq!(ran.output, "");
    }
}

#[test]
fn bad_layouts_are_explained() {
    let with = |layouts: &str| {
        Folder::new().with("engine.lua", layouts).run(&[
            "--layouts",
            "engine.lua",
            "-e",
            "print(1)",
        ])
    };
    with("record A {}\nx = 1").fails_with(&[
        "engine.lua:2: a layouts file holds only record declarations",
        "x = 1",
    ]);
    with("record A { b: B }").fails_with(&["unknown type 'B'"]);
    with("record A { n: int = 'x' }").fails_with(&["engine.lua:1:", "int"]);
    Folder::new()
        .run(&["--layouts", "absent.lua"])
        .fails_with(&["cannot open absent.lua"]);
    run(&["--layouts"]).fails_with(&["'--layouts' needs argument"]);
    run(&["--layouts=a", "--layouts=b"]).fails_with(&["takes one file"]);
}

#[test]
fn a_host_prescribes_records_and_its_stores_are_checked() {
    let mut lua = Lua::builder().layouts(LAYOUTS, "=engine").build().unwrap();
    lua.exec("unit = Unit {}", "=script").unwrap();
    lua.scope(|cx| {
        let Value::Table(unit) = cx.globals().get(cx, "unit").unwrap() else {
            panic!("an instance is a table");
        };
        assert!(unit.set_field(cx, "hp", "full").is_err());
        assert_eq!(unit.get(cx, "hp").unwrap(), Value::Int(100));
    });
    let error = Lua::builder()
        .layouts("record A { b: B }", "=engine")
        .build()
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Syntax);
    assert_eq!(
        error
            .source()
            .unwrap()
            .downcast_ref::<SyntaxError>()
            .unwrap()
            .span,
        14..15
    );
}

/// Each needs a VM of its own, since the first withdraws all trust in static slots.
#[test]
fn a_defeated_proof_changes_no_result() {
    let start = "record Node { id: int, hp: int = 1, next: Node }
        local typed: Node, other = Node { next = Node {} }, { hp = 2, id = 3 }
        local plain = { id = 0, hp = 1 }
        local function read() return typed.next.hp * 10 + plain.hp end
        local function holder() return other end
        for _ = 1, 9 do assert(read() == 11) end ";
    for (defeat, result) in [
        ("debug.setupvalue(read, 2, other)", "12"),
        ("debug.upvaluejoin(read, 2, holder, 1)", "12"),
        ("debug['set' .. 'local'](1, 4, other)", "12"),
        ("debug.setupvalue(read, 1, { 0, next = other })", "21"),
        ("typed.next, Node.next = nil, other", "21"),
        (
            "typed.next = nil setmetatable(typed, { __index = function() return other end })",
            "21",
        ),
    ] {
        run(&["-e", &format!("{start} {defeat} print(read())")]).prints(&format!("{result}\n"));
    }
}

#[test]
fn checked_code_tests_every_store_to_a_flag() {
    let stores = [
        "local bOn = VALUE",
        "local bOn <const> = VALUE",
        "local bOn: any, other = VALUE, 2",
        "local bOn; bOn = VALUE",
        "local bOn; other, bOn = 2, VALUE",
        "local bOn; bOn, other = (function() return VALUE, 2 end)()",
        "local bOn; bOn = bOn or VALUE",
        "local bOn; (function() bOn = VALUE end)()",
        "(function(other, bOn) end)(2, VALUE)",
        "for _, bOn in pairs { VALUE } do end",
        "bOn = VALUE",
        "local fixed = VALUE; bOn = fixed; (function() bOn = fixed end)()",
        "math.bOn = VALUE",
        "math['bOn'] = VALUE",
        "local t = { bOn = VALUE }",
        "local M = {} M.bOn = VALUE",
        "record R { bOn = VALUE }",
        "record R { bOn = select(1, VALUE) } R {}",
        "record R { bOn } local r: R = R {} r.bOn = VALUE",
        "load [[bOn = VALUE]]()",
    ];
    for store in stores {
        let with = |value| store.replace("VALUE", value);
        let allowed = ["true", "false", "0", "1", "nil"]
            .map(|value| format!("do {} end ", with(value)))
            .concat();
        run(&["--checked", "-e", &allowed]).prints("");
        run(&["-e", &with("2")]).prints("");
        for (level, value) in [("-O0", "'yes'"), ("-O2", "2")] {
            run(&["--checked", level, "-e", &with(value)]).fails_with(&[":1:", "bOn"]);
        }
    }
    let others = "b, bones, b2, b_A, abC, BOn = 2, 2, 2, 2, 2, 2 bOn = 0 print(pcall(function() bOn = 2 end) or bOn and bOn)";
    run(&["--checked", "-e", others]).prints("0\n");

    let folder = Folder::new().with("flag.lua", "bOn = 2");
    folder
        .run(&["--checked", "-lflag"])
        .fails_with(&["flag.lua:1:", "bOn"]);
    assert!(
        folder
            .run(&["--checked", "disasm", "flag.lua"])
            .output
            .contains("checkflag")
    );
    assert!(
        !folder
            .run(&["disasm", "flag.lua"])
            .output
            .contains("checkflag")
    );
}

#[test]
fn plain_has_exactly_the_library_of_lua() {
    let list = "local function list(t)
      local names = {}
      for name in pairs(t) do names[#names + 1] = name end
      table.sort(names)
      print(table.concat(names, ' '))
    end
    list(_G) list(table) list(package.loaded) list(package.preload)";
    run(&["--plain", "-e", list]).prints(
        "_G _VERSION arg assert collectgarbage coroutine debug dofile error getmetatable io ipairs load loadfile \
         math next os package pairs pcall print rawequal rawget rawlen rawset require select setmetatable string \
         table tonumber tostring type utf8 warn xpcall\n\
         concat insert move pack remove sort unpack\n\
         _G coroutine debug io math os package string table utf8\n\n",
    );
    run(&["--plain", "-lperilune.reflect"]).fails_with(&["module 'perilune.reflect' not found"]);
    run(&["--plain", "-erecord R { n: int } print((&R {}.n)[])"]).prints("0\n");
}
