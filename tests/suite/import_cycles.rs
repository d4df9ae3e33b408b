//! Modules that import each other's records, whichever is required first.

use crate::support::Folder;

const CREEP: &str = "
record World from 'world'
record Pack { leader: Creep, home: World }
record Creep { bounty: int = 3 }
record Boss : Creep { bounty = 10 }
function Creep:update(world: World) world.gold += self.bounty end
return { Creep = Creep, Boss = Boss, Pack = Pack }";

const WORLD: &str = "
record Creep, Pack from 'creep'
record World { creeps: [Creep], packs: [Pack], gold: int }
function World:spawn(): Creep return Creep {} end
function World:step() for _, creep: Creep in ipairs(self.creeps) do creep:update(self) end end
return { World = World }";

const PLAY: &str = "
record Creep, Boss, Pack from 'creep'
record World from 'world'
local world = World { creeps = { Creep {}, Boss {} } }
world.creeps:push(world:spawn())
world.packs:push(Pack { leader = Boss {}, home = world })
world:step()
print(world.gold, (pcall(Creep.update, Creep {}, {})), (pcall(World, { creeps = { world } })))";

fn prints_in_every_way(folder: &Folder, wanted: &str) {
    for level in ["-O0", "-O2"] {
        folder.run(&[level, "main.lua"]).prints(wanted);
        folder
            .run(&["compile", level, "--strip", ".", "-o", "game.plb"])
            .prints("");
        folder.run(&["--gc-stress", "game.plb"]).prints(wanted);
        folder.run(&["--sandbox", "game.plb"]).prints(wanted);
    }
    folder.run(&["check", "."]).prints("");
}

#[test]
fn either_may_load_first() {
    for first in ["creep", "world"] {
        let folder = Folder::new()
            .with("creep.lua", CREEP)
            .with("world.lua", WORLD)
            .with("main.lua", format!("require '{first}' {PLAY}"));
        prints_in_every_way(&folder, "16\tfalse\tfalse\n");
    }
}

#[test]
fn a_module_that_passes_records_on_may_be_in_the_cycle() {
    let all = "record Creep, Pack from 'creep' record World from 'world'
        return { Creep = Creep, Pack = Pack, World = World }";
    for first in ["all", "creep", "world"] {
        let folder = Folder::new()
            .with("all.lua", all)
            .with("creep.lua", CREEP.replace("'world'", "'all'"))
            .with("world.lua", WORLD.replace("'creep'", "'all'"))
            .with("main.lua", format!("require '{first}' {PLAY}"));
        prints_in_every_way(&folder, "16\tfalse\tfalse\n");
    }
}

#[test]
fn a_record_that_is_declared_first_can_be_used_at_once() {
    let folder = Folder::new()
        .with("base.lua", "record Base { n: int = 1 } local child = require 'child' return { Base = Base, n = child.n }")
        .with("child.lua", "record Base from 'base' record Child : Base { n = 2 } return { n = Child {}.n + Base {}.n }")
        .with("main.lua", "print(require 'base'.n)");
    prints_in_every_way(&folder, "3\n");
}

#[test]
fn using_a_record_too_early_says_so() {
    for (usage, words) in [
        ("local a = A {}", "used"),
        ("local n = A.count", "used"),
        ("function A:method() end", "used"),
        ("local all = array.new(A)", "used"),
        ("record Child : A {}", "used as a parent"),
    ] {
        let folder = Folder::new()
            .with("a.lua", "record B from 'b' record A {} return { A = A }")
            .with(
                "b.lua",
                format!("record A from 'a'\n{usage} record B {{}} return {{ B = B }}"),
            );
        let errors = folder.run(&["-e", "require 'a'"]).errors;
        let wanted = format!("b.lua:2: record 'A' is {words} before its module has declared it");
        assert!(errors.contains(&wanted), "{errors}");
        folder.run(&["-e", "require 'b'"]).prints("");
    }
}

#[test]
fn cycles_that_declare_nothing_are_compile_errors() {
    for (a, b, wanted) in [
        ("record R from 'b'", "record R from 'a'", "none declares it"),
        (
            "record S from 'b' record R : S {}",
            "record R from 'a' record S : R {}",
            "is its own ancestor",
        ),
    ] {
        let folder = Folder::new().with("a.lua", a).with("b.lua", b);
        let errors = folder.run(&["a.lua"]).errors;
        assert!(errors.contains(wanted), "{errors}");
    }
}

#[test]
fn a_chunk_in_another_environment_cannot_reach_a_module_that_is_loading() {
    let secret = "record Secret {} local _ = require
        print((pcall(load('record Secret from \"secret\"', '=guest', 't', {}))))
        return {}";
    let folder = Folder::new().with("secret.lua", secret);
    folder.run(&["-e", "require 'secret'"]).prints("false\n");
}

#[test]
fn a_record_that_is_declared_later_is_checked_then() {
    let world = |gold, size| {
        format!(
            "record Creep from 'creep' record World {{ gold: {gold}, map: Map }}
            record Map {{ size: {size} }} return {{ World = World }}"
        )
    };
    let creep = "record World from 'world' record Creep {} return { Creep = Creep }";
    let folder = Folder::new()
        .with("creep.lua", creep)
        .with("world.lua", world("int", "int"));
    folder
        .run(&["compile", "creep.lua", "-o", "creep.plb"])
        .prints("");
    let code = "package.preload.creep = loadfile 'creep.plb' require 'world'";
    folder.run(&["--gc-stress", "-e", code]).prints("");
    let folder = folder.with("world.lua", world("float", "int"));
    folder
        .run(&["-e", code])
        .fails_with(&["record 'World' has changed at field 'gold' since creep.lua was compiled"]);
    let folder = folder.with("world.lua", world("int", "string"));
    folder
        .run(&["--gc-stress", "-e", code])
        .fails_with(&["record 'Map' has changed at field 'size' since creep.lua"]);
}
