//! Saves at sizes and under limits that a script test cannot set.

use perilune::mods::Mods;
use perilune::{ErrorKind, Inline, Libraries, Lua, Result, Table, UserData, UserDataRegistry};

use crate::mods::{add, load};
use crate::support::run;

fn with_serial(source: &str) -> Result<Lua> {
    let mut lua = Lua::new()?;
    lua.exec("serial = require 'perilune.serial'", "=test")?;
    lua.exec(source, "=test").map(|()| lua)
}

#[test]
fn a_million_linked_nodes_need_no_recursion() {
    let script = "
        local serial, list = require 'perilune.serial', nil
        for id = 1, 1000000 do list = { id = id, next = list } end
        local node, count = serial.decode(serial.encode(list)), 0
        while node do assert(node.id == 1000000 - count) node, count = node.next, count + 1 end
        print(count)";
    run(&["-e", script]).prints("1000000\n");
}

#[test]
fn both_directions_charge_by_size() -> Result<()> {
    for value in [
        "{ ('x'):rep(20000):byte(1, -1) }",
        "('x'):rep(1000000)",
        "array.new('vec4', 100000)",
    ] {
        let mut lua = with_serial(&format!("value = {value} saved = serial.encode(value)"))?;
        for call in ["serial.encode(value)", "serial.decode(saved)"] {
            lua.set_step_limit(Some(10_000));
            let error = lua.exec(call, "=test").unwrap_err();
            assert_eq!(error.kind(), ErrorKind::StepLimit, "{call} of {value}");
        }
    }
    Ok(())
}

#[test]
fn both_directions_keep_to_the_memory_limit() -> Result<()> {
    let setup = "value = {} for i = 1, 50000 do value[i] = {} end saved = serial.encode(value)";
    let mut lua = with_serial(setup)?;
    let used = lua.scope(|cx| cx.collect().map(|()| cx.memory_used()))?;
    lua.set_memory_limit(Some(used + (1 << 20)));
    for call in ["serial.encode(value)", "serial.decode(saved)"] {
        assert_eq!(
            lua.exec(call, "=test").unwrap_err().kind(),
            ErrorKind::Memory
        );
    }
    lua.exec(
        "assert(serial.decode(serial.encode { 7 })[1] == 7)",
        "=test",
    )
}

#[test]
fn a_host_can_leave_the_libraries_out() -> Result<()> {
    let libraries = Libraries::all() - Libraries::OBJECTS;
    let mut lua = Lua::builder().libraries(libraries).build()?;
    lua.exec(
        "assert(not table.clone and not next(package.preload))",
        "=test",
    )
}

#[derive(Clone, Copy)]
struct Entity(u32);

impl UserData for Entity {
    const NAME: &str = "Entity";
    const INLINE: Option<Inline<Self>> =
        Some(Inline::new(|it| it.0.into(), |bits| Entity(bits as u32)));

    fn register(registry: &mut UserDataRegistry<Self>) {
        registry.add_field_method_get("id", |_, entity| Ok(entity.0));
        registry.add_saving(
            |cx, entity| cx.create_sequence_from([entity.0]),
            |cx, saved: Table| match saved.get(cx, 1)?.to_int() {
                Some(id @ ..100) => Ok(Entity(id as u32 + 100)),
                _ => Err(cx.error("no such entity")),
            },
        );
    }
}

#[test]
fn a_host_type_is_saved_and_remapped() -> Result<()> {
    let mut lua = with_serial("")?;
    lua.scope(|cx| cx.set_global("entity", cx.create_function(|_, id: u32| Ok(Entity(id)))?))?;
    lua.exec(
        "record Unit { entity: userdata }
        saved = serial.encode { Unit { entity = entity(1) }, by_entity = { [entity(2)] = 'b', [entity(1)] = 'a' } }
        local world = serial.decode(saved, { Unit })
        assert(world[1].entity == entity(101) and world.by_entity[entity(101)] == 'a' and next(world.by_entity).id == 102)
        local _, message = pcall(serial.decode, serial.encode { boss = entity(500) })
        assert(message == 'cannot load boss: no such entity', message)
        saved = serial.encode { boss = entity(5) }",
        "=test",
    )?;
    let saved = lua.scope(|cx| cx.global::<&[u8]>("saved").map(Vec::from))?;
    let mut other = with_serial("")?;
    other.scope(|cx| cx.set_global("saved", &saved[..]))?;
    other.exec(
        "assert(select(2, pcall(serial.decode, saved)) == \"cannot load boss: the host has no way to restore a 'Entity'\")
        assert(serial.decode(saved, nil, nil, { raw = true }).boss[1] == 5)",
        "=test",
    )
}

#[test]
fn two_mods_may_each_have_a_record_of_one_name() -> Result<()> {
    let mut mods = Mods::new();
    for name in ["swords", "potions"] {
        add(&mut mods, name, &[], "record Item { n: int } return Item");
    }
    let main = "local serial, Sword, Potion = require 'perilune.serial', require 'swords', require 'potions'
        local saved = serial.encode { Sword { n = 1 }, Potion { n = 2 } }
        local items = serial.decode(saved, { Potion, Sword }, nil, { convert = { ['potions/Item.n'] = function(n) return -n end } })
        assert(getmetatable(items[1]) == Sword and getmetatable(items[2]) == Potion and items[1].n == 1 and items[2].n == -2)
        assert(getmetatable(serial.decode(serial.encode(Potion {}), { Sword, Potion })) == Potion)
        assert(select(2, pcall(serial.decode, saved, { Sword })) == \"cannot load [2]: 'potions/Item' is not in 'records'\")
        items = serial.decode(saved, { Sword }, nil, { unknown = function(name, fields, mod) return mod .. name .. fields.n end })
        assert(getmetatable(items[1]) == Sword and items[2] == 'potionsItem2')
        items = serial.decode(saved, { Sword }, nil, { rename = { ['potions/Item'] = 'swords/Item' } })
        assert(getmetatable(items[2]) == Sword)";
    add(&mut mods, "saver", &["swords", "potions"], main);
    assert_eq!(Lua::new()?.scope(|cx| load(cx, &mut mods)), [""; 0]);
    Ok(())
}
