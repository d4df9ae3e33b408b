//! Records, references, arrays, modules and definitions, as a host uses them.

use perilune::{
    Array, Builder, ErrorKind, Float, Inline, Int, Lua, Module, RecordLayout, Ref, Result, Table,
    UserData, UserDataRegistry, Variadic,
    glam::{Quat, Vec2, Vec3},
};

use crate::host_functions::{failure, run, stressed};

fn engine() -> Builder {
    let unit = RecordLayout::new("Unit")
        .field("pos", "vec3")
        .field_with_default("hp", "int", 100)
        .field_with_default("name", "string?", "a \"b\"\né")
        .field_with_default("range", "float", f64::INFINITY)
        .field_with_default("turn", "quat", Quat::from_rotation_y(0.3))
        .field("ship", "Ship")
        .field("tag", "any");
    let ship = RecordLayout::new("Ship")
        .parent("Unit")
        .field("cargo", "[u8]");
    Lua::builder().prescribe(unit).prescribe(ship)
}

#[test]
fn slots_reach_the_fields_of_instances() -> Result<()> {
    let mut lua = engine().gc_stress(true).build()?;
    lua.exec(
        "ship = Ship {} for index = 1, 40 do ship['extra' .. index] = index end",
        "=test",
    )?;
    let hp = lua.scope(|cx| -> Result<_> {
        let (unit, ship): (_, Table) = (cx.record("Unit")?, cx.global("ship")?);
        let (hp, tag) = (unit.slot::<Float>(cx, "hp")?, unit.slot::<Option<String>>(cx, "tag")?);
        assert_eq!((hp.get(cx, ship)?, tag.get(cx, ship)?), (100.0, None));
        hp.set(cx, ship, 7.0)?;
        tag.set(cx, ship, Some("first".into()))?;
        cx.nested(|cx| tag.set(cx, ship, Some("second".into())))?;
        run(cx, "local s: Ship = ship assert(math.type(s.hp) == 'integer' and s.hp == 7 and s.tag == 'sec' .. 'ond')")?;
        assert!(hp.set(cx, ship, 0.5).unwrap_err().to_string().contains("'Ship.hp' (int expected, got number 0.5)"));
        assert_eq!(hp.get(cx, cx.table()?).unwrap_err().to_string(), "Unit expected, got table");
        let cargo = cx.record("Ship")?.slot::<Array>(cx, "cargo")?;
        assert!(cargo.get(cx, unit.construct(cx, None)?).is_err());
        assert!(unit.slot::<Int>(cx, "cargo").is_err() && cx.record("Tank").is_err());
        Ok(hp)
    })?;
    engine().build()?.scope(|cx| {
        assert!(hp.get(cx, cx.record("Unit")?.construct(cx, None)?).is_err());
        Ok(())
    })
}

#[test]
fn the_layouts_file_declares_the_same_records() -> Result<()> {
    let source = "local s: Ship = Ship {} return table.concat({s.hp, s.name, s.range, tostring(s.turn), #s.cargo}, ' ')";
    let mut offline = Lua::builder()
        .layouts(engine().layouts_file(), "=layouts")
        .build()?;
    let module = offline.scope(|cx| Module::new(cx, source, "=test"))?;
    let describe = |lua: &mut Lua| {
        lua.scope(|cx| module.instantiate(cx, cx.globals())?.call::<String>(cx, ()))
    };
    assert_eq!(describe(&mut engine().build()?)?, describe(&mut offline)?);
    assert!(describe(&mut Lua::new()?).is_err());
    Ok(())
}

#[test]
fn faulty_layouts_are_errors() {
    let unit = || RecordLayout::new("Unit");
    for (layout, complaint) in [
        (unit().field("a b", "int"), "cannot use 'a b' as a name"),
        (unit().field("hp", "integer"), "unknown type 'integer'"),
        (
            unit().field("hp", "int").field("hp", "int"),
            "two fields named 'hp'",
        ),
        (
            unit().field_with_default("hp", "int", "many"),
            "int expected, got string",
        ),
        (unit().parent("Unit"), "has a parent that is no record"),
    ] {
        let message = Lua::builder()
            .prescribe(layout)
            .build()
            .unwrap_err()
            .to_string();
        assert!(message.contains(complaint), "{message}");
    }
}

#[test]
fn references_are_out_parameters() -> Result<()> {
    stressed(|cx| {
        cx.set_global(
            "halve",
            cx.create_function(|cx, place: Ref| place.set(cx, place.get::<f32>(cx)? / 2.0))?,
        )?;
        run(
            cx,
            "local n, t = 8, {x = 1} halve(&n) halve(&t.x) assert(n == 4 and t.x == 0.5)",
        )?;
        assert!(failure(cx, "local n: int = 1 halve(&n)").contains("int expected"));
        assert!(failure(cx, "halve(1)").ends_with("(ref expected, got number)"));
        Ok(())
    })
}

#[test]
fn arrays_are_slices() -> Result<()> {
    stressed(|cx| {
        run(
            cx,
            "points, ids, flags = array.from('vec3', {vec3(1), vec3(2)}), array.new('int', 3), array.new('boolean', 1)",
        )?;
        let (points, ids): (Array, Array) = (cx.global("points")?, cx.global("ids")?);
        ids.as_slice_mut::<Int>()?[2] = 9;
        assert_eq!(*points.as_slice_mut::<[f32; 3]>()?, [[1.0; 3], [2.0; 3]]);
        let mut view = points.as_slice_mut::<Vec3>()?;
        view[1].y = 5.0;
        assert!(run(cx, "points:push(vec3(0))").is_err() && points.as_slice_mut::<Vec3>().is_err());
        drop(view);
        assert_eq!(
            points.as_slice_mut::<Vec2>().unwrap_err().kind(),
            ErrorKind::Conversion
        );
        assert!(cx.global::<Array>("flags")?.as_slice_mut::<u8>().is_err());
        run(cx, "assert(points[2] == vec3(2, 5, 2) and ids[3] == 9)")
    })
}

#[test]
fn a_host_loader_serves_modules_and_their_records() -> Result<()> {
    let mut lua = Lua::new()?;
    let packed = lua
        .scope(|cx| Module::new(cx, "return ...", "=packed"))?
        .to_bytes();
    lua.set_module_loader(move |name| match name {
        "items" => Ok(Some(
            b"record Item { weight: int = 3 } return { Item = Item }".to_vec(),
        )),
        "packed" => Ok(Some(packed.clone())),
        "broken" => Ok(Some(b"x = = 1".to_vec())),
        "corrupt" => Err(perilune::Error::runtime("bad archive")),
        _ => Ok(None),
    })?;
    lua.scope(|cx| {
        run(cx, "record Item from 'items' assert(Item({}).weight == 3 and require('packed') == 'packed')")?;
        assert!(failure(cx, "require 'broken'").contains("broken:1:"));
        assert_eq!(failure(cx, "require 'corrupt'"), "bad archive");
        assert!(failure(cx, "require 'absent'").contains("no module 'absent' from the host"));
        Ok(())
    })
}

#[test]
fn definitions_cover_the_hosts_bindings_and_ours() -> Result<()> {
    #[derive(Clone)]
    struct Sound(u64);

    impl UserData for Sound {
        const NAME: &str = "Sound";
        const INLINE: Option<Inline<Self>> = Some(Inline::new(|sound| sound.0, Sound));

        fn register(registry: &mut UserDataRegistry<Self>) {
            registry.add_field_method_get("id", |_, sound| Ok(sound.0));
            registry.add_method("play", |_, _, volume: Option<f32>| Ok(volume.is_some()));
            registry.add_commutative_operator("__add", |_, sound, by: u64| Ok(Sound(sound.0 | by)));
        }
    }

    let mut lua = engine().build()?;
    lua.scope(|cx| {
        let mix = cx.create_function(|_, sounds: Variadic<Sound>| Ok((sounds.len(), sounds)))?;
        let module = cx.table()?;
        module.set_field(cx, "mix", mix)?;
        cx.register_module("engine.audio", module)?;
        cx.set_global("engine.audio.click", Sound(1))?;
        cx.set_global("engine.audio.channels", 8)
    })?;
    let text = lua.definitions()?;
    for expected in [
        "---@class Sound\n---@field id integer\n---@operator add(integer): Sound\n",
        "---@param arg1 number?\n---@return boolean\nfunction members:play(arg1) end",
        "engine = {}\n\nengine.audio = {}\n\n---@type Sound\nengine.audio.click = nil\n\n---@type integer\n",
        "---@param ... Sound\n---@return integer\n---@return Sound ...\nfunction module.mix(...) end",
        "---@class engine.audio\nlocal module = {}",
        "---@class Ship: Unit\n---@field cargo array\n---@overload",
        "---@field cross fun(self: vec3, other: vec3): vec3",
        "---@field decode fun(",
    ] {
        assert!(text.contains(expected), "{expected}\nis not in\n{text}");
    }
    let untyped: Vec<_> = text
        .lines()
        .filter(|line| line.starts_with("---@field") && line.ends_with(" function"))
        .collect();
    assert!(untyped.is_empty(), "{untyped:?}");
    lua.scope(|cx| perilune::load(cx, &text, "=definitions").map(drop))
}
