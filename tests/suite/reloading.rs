//! Reloading mods.

use perilune::mods::Mods;
use perilune::{Lua, Scope, Table};

use crate::mods::{add, check, load};

/// Runs a test as usual, and again with a collection at every chance.
fn both_ways(test: impl Fn(&Scope, &mut Mods)) {
    for stress in [false, true] {
        let mut mods = Mods::new();
        Lua::builder()
            .gc_stress(stress)
            .build()
            .unwrap()
            .scope(|cx| test(cx, &mut mods));
    }
}

#[test]
fn globals_survive_and_coroutines_finish_on_old_code() {
    both_ways(|cx, mods| {
        let version = |word| {
            format!(
                "runs = (runs or 0) + 1
                local calls = 0
                function count() calls = calls + 1 return calls, require 'part' end
                co = co or coroutine.wrap(function() coroutine.yield() return '{word}' end)
                return {{ word = '{word}' }}"
            )
        };
        let files = add(mods, "base", &[], &version("old"));
        files.write("part.lua", "return 1");
        add(
            mods,
            "user",
            &["base"],
            "local base = require 'base' function word() return base.word end",
        );
        assert_eq!(load(cx, mods), [""; 0]);
        check(cx, mods, "base", "count() co()");
        files.write("part.lua", "return 2");
        for word in ["newer", "newest"] {
            files.write("main.lua", &version(word));
            mods.reload(cx, "base").unwrap();
        }
        check(
            cx,
            mods,
            "base",
            "local calls, part = count() assert(runs == 3 and calls == 1 and part == 2 and co() == 'old')",
        );
        check(cx, mods, "user", "assert(word() == 'newest')");
    });
}

const FIRST: &str = "
    record Unit { name: string, hp: int = 10, friend: Pet, spare: int = 4 }
    record Pet : Unit { trick: string = 'sit' }
    function Unit:describe() return self.name .. self.hp end
    function Pet:describe() return 'pet' end
    function old_read(pet: Pet) return pet.name .. pet.hp .. pet.trick end
    function old_write(pet: Pet) pet.hp = 7; pet.trick = 'beg' end
    unit, pet, Kept = Unit { name = 'u', note = 'extra' }, Pet { name = 'p' }, Unit
    unit.friend, unit['arm' .. 'our'] = pet, 9
    for _ = 1, 9 do old_write(pet) old_read(pet) unit:describe() end
    return { Unit = Unit }";

#[test]
fn records_keep_their_identity() {
    both_ways(|cx, mods| {
        let files = add(mods, "base", &[], FIRST);
        let user = "record Unit from 'base'
            record Boss : Unit { rage: int = 5 }
            function Unit:added() return 'added' end
            function rage(boss: Boss) return boss.rage end
            boss = Boss { name = 'b' }
            for _ = 1, 9 do rage(boss) end";
        add(mods, "user", &["base"], user);
        assert_eq!(load(cx, mods), [""; 0]);
        let globals = mods.get("base").unwrap().globals(cx).unwrap();
        let unit: Table = globals.field(cx, "unit").unwrap();
        let hp = unit.record(cx).unwrap().slot::<i32>(cx, "hp").unwrap();
        files.write(
            "main.lua",
            "record Unit { mana: float = 2, name: string, armour: int = 1, hp: int = 20, friend: Pet,
              bag: table = { made_late }, rival: Pet, pack: [Pet] }
            record Pet : Unit { age: int, trick: string = 'sit' }
            made_late = 'late'
            assert(Unit == Kept and unit.mana == 2.0)
            function Unit:describe() return self.name .. self.mana .. self.armour end
            function fresh() return Pet { name = 'f' } end
            return { Unit = Unit }",
        );
        mods.reload(cx, "base").unwrap();
        assert_eq!(hp.get(cx, unit).unwrap(), 10);
        check(
            cx,
            mods,
            "base",
            "
            for _ = 1, 9 do
              assert(unit:describe() == 'u2.09' and pet:describe() == 'p2.01' and unit:added())
              assert(old_read(pet) == 'p7beg' and old_read(fresh()) == 'f20sit')
              old_write(pet)
              assert(pet.age == 0 and pet.mana == 2 and unit.hp == 10 and unit.friend == pet)
            end
            assert(unit.note == 'extra' and unit.spare == 4 and fresh().spare == nil)
            assert(unit.bag[1] == 'late' and unit.bag ~= pet.bag and next(unit) == 'mana')
            unit.rival, unit.spare = pet, 'anything'
            unit.pack:push(pet)
            assert(not pcall(function() unit.mana = 'much' end))",
        );
        check(
            cx,
            mods,
            "user",
            "for _ = 1, 9 do assert(rage(boss) == 5 and boss:describe() == 'b2.01') end",
        );
    });
}

#[test]
fn an_appended_field_takes_the_slot_of_an_extra() {
    both_ways(|cx, mods| {
        let files = add(
            mods,
            "base",
            &[],
            "function make() return require 'unit' { note = 'extra' } end",
        );
        files.write("unit.lua", "record Unit { hp: int = 1 } return Unit");
        assert_eq!(load(cx, mods), [""; 0]);
        check(
            cx,
            mods,
            "base",
            "unit = make() function note() return unit.note end for _ = 1, 9 do note() end",
        );
        files.write("unit.lua", "record Unit { hp: int = 1, mana: int = 2 } function Unit:sum() return self.hp + self.mana end");
        mods.reload(cx, "base").unwrap();
        check(
            cx,
            mods,
            "base",
            "for _ = 1, 9 do assert(unit:sum() == 3 and note() == 'extra') end",
        );
    });
}

#[test]
fn a_broken_edit_leaves_the_old_code_running() {
    let edits = [
        ("record Unit {", "main.lua:1:"),
        ("record Unit { name: int }", "cannot reload record 'Unit': the type of field 'name' has changed"),
        ("record Pet { trick: string }", "cannot reload record 'Pet': its parent has changed"),
        ("record Unit { friend: Other } record Other {}", "the type of field 'friend' has changed"),
        ("record Unit { trick: int }", "cannot reload record 'Pet': the type of field 'trick' has changed"),
        ("record Unit { note: int }", "an instance has a field 'note' of another type"),
        ("record Unit { bag: table = error 'no bag' }", "no bag"),
        (
            "record Unit { mana: int, armour: int, hp: int = 1, name: string }
            function Unit:describe() end function Unit:new() end old_read, added = nil, true error 'late'",
            "late",
        ),
    ];
    both_ways(|cx, mods| {
        let files = add(mods, "base", &[], FIRST);
        assert_eq!(load(cx, mods), [""; 0]);
        for (edit, expected) in edits {
            files.write("main.lua", edit);
            let error = mods.reload(cx, "base").unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
            check(cx, mods, "base", "
                    for _ = 1, 4 do assert(old_read(pet) == 'p7beg' and unit:describe() == 'u10') end
                    assert(pet:describe() == 'pet' and unit.friend == pet and unit.armour == 9 and unit.spare == 4)
                    assert(not (added or unit.new or unit.mana or pet.armour) and Kept {}.hp == 10)");
        }
        files.write("main.lua", FIRST);
        mods.reload(cx, "base").unwrap();
    });
}

#[test]
fn a_mod_that_failed_can_be_mended() {
    both_ways(|cx, mods| {
        let files = add(mods, "base", &[], "error 'early'");
        add(mods, "user", &["base"], "assert(require 'base' == 1)");
        assert_eq!(load(cx, mods).len(), 2);
        files.write("main.lua", "return 1");
        mods.reload(cx, "base").unwrap();
        assert_eq!(load(cx, mods), [""; 0]);
        files.write(
            "mod.toml",
            "name = 'base'\nversion = '2'\ndependencies = ['user']",
        );
        assert!(
            mods.reload(cx, "base")
                .unwrap_err()
                .to_string()
                .ends_with("base -> user -> base")
        );
    });
}

#[test]
fn modules_that_import_each_other_keep_their_records() {
    both_ways(|cx, mods| {
        let main = "record Creep from 'creep' record World from 'world'
            world, creep = world or World {}, creep or Creep {}";
        let files = add(mods, "base", &[], main);
        let creep =
            "record World from 'world' record Creep { home: World } return { Creep = Creep }";
        files.write("creep.lua", creep);
        let world = "record Creep from 'creep' record World { creeps: [Creep] }
            function World:add(creep: Creep) self.creeps:push(creep) self.creeps:push(Creep {}) end
            return { World = World }";
        files.write("world.lua", world);
        assert_eq!(load(cx, mods), [""; 0]);
        for count in [2, 4] {
            mods.reload(cx, "base").unwrap();
            check(
                cx,
                mods,
                "base",
                &format!("world:add(creep) creep.home = world assert(#world.creeps == {count})"),
            );
        }
    });
}

#[test]
fn a_child_keeps_its_new_default_and_a_record_can_be_sealed() {
    both_ways(|cx, mods| {
        let version = |declaration| {
            format!(
                "record Unit {declaration} function mark(unit) unit.mark = 1 end
            function make() return Unit {{}} end return {{ Unit = Unit }}"
            )
        };
        let files = add(
            mods,
            "base",
            &[],
            &version("{ hp: int = 1, speed: int = 1 }"),
        );
        add(
            mods,
            "user",
            &["base"],
            "record Unit from 'base' record Boss : Unit { hp = 50 } Kept = Boss",
        );
        assert_eq!(load(cx, mods), [""; 0]);
        for (declaration, speed, is_open) in [
            ("{ hp: int = 2, speed: int = 2 }", 2, true),
            (
                "<sealed> { name: string, hp: int = 3, speed: int = 3 }",
                3,
                false,
            ),
            ("{ name: string, hp: int = 4, speed: int = 4 }", 4, true),
        ] {
            files.write("main.lua", &version(declaration));
            mods.reload(cx, "base").unwrap();
            check(
                cx,
                mods,
                "user",
                &format!("assert(Kept {{}}.hp == 50 and Kept {{}}.speed == {speed})"),
            );
            check(
                cx,
                mods,
                "base",
                &format!("for _ = 1, 9 do assert(pcall(mark, make()) == {is_open}) end"),
            );
        }
    });
}
