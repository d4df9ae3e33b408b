//! Reloading mods.

use perilune::mods::Mods;
use perilune::{Lua, Table};

use crate::mod_host::both_ways;
use crate::mods::{add, check, load};

#[test]
fn globals_survive_and_coroutines_finish_on_old_code() {
    both_ways(|cx, mods, _| {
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
    both_ways(|cx, mods, _| {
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
    both_ways(|cx, mods, _| {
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
        ("record Unit { name: int }", "cannot reload record 'Unit': an instance has a field 'name' of another type"),
        ("record Pet { trick: string }", "cannot reload record 'Pet': its parent has changed"),
        ("record Unit { friend: Other } record Other {}", "the type of field 'friend' has changed"),
        ("record Unit { trick: int }", "cannot reload record 'Pet': an instance has a field 'trick' of another type"),
        ("record Unit { note: int }", "an instance has a field 'note' of another type"),
        ("record Unit { bag: table = error 'no bag' }", "no bag"),
        (
            "record Unit { mana: int, armour: int, hp: int = 1, name: string }
            function Unit:describe() end function Unit:new() end old_read, added = nil, true error 'late'",
            "late",
        ),
    ];
    both_ways(|cx, mods, _| {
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
    both_ways(|cx, mods, _| {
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

const CLASSES: &str = "
    local mod = require 'perilune.mod'
    local count = mod.state.count or 0
    mod.on_unload(function(state) state.count = count end)
    local Goblin = {}
    Goblin.__index = Goblin
    function Goblin:think() return 'WORD' end
    function Goblin:only_WORD() end
    do
      local Imp = setmetatable({}, Goblin)
      Imp.__index = Imp
      function Imp.__len() return 'WORD' end
      imp = imp or setmetatable({}, Imp)
    end
    goblin = goblin or setmetatable({}, Goblin)
    function is_goblin(it) return getmetatable(it) == Goblin end
    local function idle() return 'idle WORD' end
    local function attack() return 'attack WORD' end
    think = idle
    local M = { deep = {}, Goblin = Goblin, hook = require 'hook' }
    function M.damage(n) count = count + 1 return 'WORD' .. n, count end
    function M.deep.heal() return 'WORD' end
    function M.anger() think = attack return think end
    local earlier = greet or function() return '' end
    function greet() return earlier() .. 'WORD' end
    return M";

#[test]
fn new_code_reaches_old_instances_and_cached_functions() {
    both_ways(|cx, mods, _| {
        let files = add(mods, "base", &[], &CLASSES.replace("WORD", "v1"));
        files.write("hook.lua", "return function() return 'v1' end");
        let user = "local base = require 'base'
            local damage, heal, hook, Goblin, attack = base.damage, base.deep.heal, base.hook, base.Goblin, base.anger()
            function Goblin:added() return 'added' end
            local own = setmetatable({}, Goblin)
            function all() return table.concat({ heal(), hook(), attack(), own:think(), own:added(), damage '!' }, ' ') end
            function same() return base == require 'base' and Goblin == base.Goblin end
            for _ = 1, 9 do all() end";
        add(mods, "user", &["base"], user);
        assert_eq!(load(cx, mods), [""; 0]);
        check(
            cx,
            mods,
            "base",
            "for _ = 1, 9 do assert(goblin:think() .. imp:think() .. #imp == 'v1v1v1') end",
        );
        for (word, count, greeting) in [("v2", 10, "v1v2"), ("v3", 11, "v1v2v3")] {
            files.write("main.lua", &CLASSES.replace("WORD", word));
            files.write(
                "hook.lua",
                &format!("return function() return '{word}' end"),
            );
            mods.reload(cx, "base").unwrap();
            let all = format!("{word} {word} attack {word} {word} added {word}! {count}");
            check(
                cx,
                mods,
                "user",
                &format!("local got = all() assert(got == '{all}' and same(), got)"),
            );
            let own = format!(
                "for _ = 1, 9 do assert(goblin:think() == '{word}' and imp:think() == '{word}' and #imp == '{word}') end
                assert(is_goblin(goblin) and goblin.only_{word} and not goblin.only_v1 and greet() == '{greeting}')"
            );
            check(cx, mods, "base", &own);
        }
    });
}

#[test]
fn a_failed_reload_changes_nothing_that_a_script_can_see() {
    let base = "local serial, random = require 'perilune.serial', require 'perilune.random'
        local counter = 0
        local base = { registry = {}, meta = {} }
        function base.next_id() counter = counter + 1 return counter end
        base.letters = coroutine.wrap(function()
          local code = 96
          base.peek = function() return code end
          while code < 100 do code = code + 1 coroutine.yield(string.char(code)) end
        end)
        base.letters()
        math.randomseed(1)
        function base.roll() return math.random(1e9) end
        return base";
    let first = "record Unit { hp: int = 1, path: [u8], note }
        world = { deep = { list = { 3, 1, 2 }, by_name = {} }, unit = Unit { path = { 1 } }, ids = array.from('int', { 3, 1 }),
          stream = require('perilune.random').new(1), plain = {} }
        for i = 1, 20 do world.deep.by_name['k' .. i] = i end
        local secret = 'kept'
        function tell(new) secret = new or secret return secret end
        function state() return require('perilune.serial').encode(world) end
        before = state()
        require('perilune.mod').on_unload(function(state) state.handed = true say 'hook' end)";
    let edit = "record Unit { hp: float = 2, path: [i32], extra: int = 5 }
        local base = require 'base'
        for _ = 1, 12 do
          world.unit.hp = world.unit.hp + 0.5
          world.unit.path:push(300)
          world.unit.extra, world.unit.note = 1, 'changed'
          table.insert(world.deep.list, 1, 9) table.sort(world.deep.list)
          world.ids:add(1) world.ids[1] = 0 table.sort(world.ids)
          world.stream:float() base.roll() base.next_id() pcall(base.letters) tell 'lost'
          local reference = &world.deep.list[1] reference[] = 0
          base.registry[{}] = true
        end
        world.deep.by_name.k1 = nil world.deep.by_name['k' .. 1] = 5 world.deep.by_name.k7 = nil
        setmetatable(world.plain, base.meta)
        setmetatable({}, { __gc = function() say 'finalized' end })
        tell, fresh = nil, true
        on_update(function() say 'failed' end)";
    for ending in [
        "error 'oops'",
        "while true do end",
        "while true do fresh = { fresh, array.new('u8', 9000) } end",
    ] {
        both_ways(|cx, mods, game| {
            mods.set_step_budget(if ending.contains("fresh") {
                10_000_000
            } else {
                200_000
            });
            mods.set_memory_limit(Some(150_000));
            add(mods, "base", &[], base);
            let files = add(mods, "m", &["base"], first);
            assert_eq!(load(cx, mods), [""; 0]);
            files.write("main.lua", &format!("{edit} say 'edited' {ending}"));
            assert!(mods.reload(cx, "m").is_err());
            cx.collect().unwrap();
            assert_eq!(game.frame(cx), "hook, edited");
            let unchanged = "local base = require 'base'
                assert(state() == before and tell() == 'kept' and not fresh and not require('perilune.mod').state.handed)
                assert(base.next_id() == 1 and base.peek() == 97 and base.letters() == 'b' and base.peek() == 98 and not next(base.registry))
                math.randomseed(1) assert(base.roll() == math.random(1e9))
                assert(not pcall(function() world.unit.hp = 0.5 end))";
            check(cx, mods, "m", unchanged);
        });
    }
}

#[test]
fn a_field_changes_its_type_where_a_save_would_accept_it() {
    both_ways(|cx, mods, _| {
        let first = "record Base {} record Tower : Base {} record Unit { hp: int = 3, walls: [u8], guards: [Tower], boss: Tower, size: float }
            unit = Unit { walls = { 7 }, guards = { Tower {} }, boss = Tower {}, size = 2 }
            twin = Unit { walls = unit.walls }
            function hit(it: Unit, n) it.hp = n return it.hp end
            for _ = 1, 9 do hit(unit, 3) end";
        let files = add(mods, "m", &[], first);
        assert_eq!(load(cx, mods), [""; 0]);
        let edit = "record Base {} record Tower : Base {} record Unit { hp: float, walls: [i32], guards: [Base], boss: Base, size: int }
            unit.walls:push(300) unit.guards:push(Base {}) unit.boss = Base {}";
        files.write("main.lua", edit);
        mods.reload(cx, "m").unwrap();
        let changed = "assert(math.type(unit.hp) == 'float' and math.type(unit.size) == 'integer' and twin.walls == unit.walls)
            for _ = 1, 9 do assert(math.type(hit(unit, 1)) == 'float' and hit(unit, 0.5) == 0.5 and #unit.walls == 2) end";
        check(cx, mods, "m", changed);
        files.write("main.lua", "record Unit { hp: int }");
        let error = mods.reload(cx, "m").unwrap_err().to_string();
        assert!(
            error.ends_with("an instance has a field 'hp' of another type"),
            "{error}"
        );
    });
}

#[test]
fn a_reload_that_changes_no_record_needs_no_collection() {
    let (mut mods, mut lua) = (Mods::new(), Lua::new().unwrap());
    lua.set_automatic_collection(false);
    let main = "record Unit { hp: int } function Unit:hurt() end
        local Class = {} Class.__index = Class function Class:think() end
        lost = lost or setmetatable({ Unit {}, setmetatable({}, Class) }, { __mode = 'v' })";
    add(&mut mods, "m", &[], main);
    lua.scope(|cx| {
        assert_eq!(load(cx, &mut mods), [""; 0]);
        mods.reload(cx, "m").unwrap();
        check(cx, &mods, "m", "assert(#lost == 2)");
    });
}

#[test]
fn modules_that_import_each_other_keep_their_records() {
    both_ways(|cx, mods, _| {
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
    both_ways(|cx, mods, _| {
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
