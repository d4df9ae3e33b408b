//! The derive macros.

use std::collections::HashMap;
use std::num::ParseIntError;
use std::sync::Arc;

use perilune::glam::Vec3;
use perilune::{
    AsyncScope, Callback, FromValue, IntoValue, Lua, Module, Record, RecordType, Result, Scope,
    Table, UserData, Variadic,
};

use crate::host_collections::{eval, refused, same};
use crate::host_functions::{failure, run, stressed};

#[derive(Clone, Debug, PartialEq, IntoValue, FromValue)]
#[lua(rename_all = "camelCase")]
struct Spell {
    mana_cost: Mana,
    #[lua(default = 2.5)]
    range: f32,
    #[lua(name = "then")]
    next: Option<Box<Spell>>,
    #[lua(default)]
    orders: Vec<Order>,
    #[lua(skip)]
    uses: u32,
}

#[derive(Clone, Debug, PartialEq, IntoValue, FromValue)]
struct Mana(u8);

#[derive(Clone, Debug, PartialEq, IntoValue, FromValue)]
#[lua(rename_all = "snake_case")]
enum Order {
    StandStill,
    Move { to: Vec3, cell: (i32, i32) },
    Target(Option<u32>),
}

#[derive(Clone, Debug, PartialEq, IntoValue, FromValue)]
struct Pair<T>(T, T);

#[derive(IntoValue, FromValue)]
struct Borrowed<'s> {
    name: &'s str,
    extra: Table<'s>,
}

#[test]
fn structs_and_enums_convert_both_ways() -> Result<()> {
    stressed(|cx| {
        let plain = Spell {
            mana_cost: Mana(1),
            range: 2.5,
            next: None,
            orders: vec![],
            uses: 0,
        };
        let orders = vec![
            Order::StandStill,
            Order::Move {
                to: Vec3::ONE,
                cell: (1, 2),
            },
            Order::Target(None),
        ];
        let chain = Spell {
            range: 9.0,
            next: Some(Box::new(plain.clone())),
            orders,
            ..plain
        };
        let source = "{ manaCost = 1, range = 9, ['then'] = { manaCost = 1, note = 'ignored' },
            orders = { 'stand_still', { type = 'move', to = vec3(1), cell = { 1, 2 } }, { type = 'target' } } }";
        same(cx, source, chain);
        same(cx, "{ 1, 2 }", Pair(1, 2));
        run(cx, "thing = { name = 'x', extra = _G }")?;
        let thing: Borrowed = cx.convert(cx.global::<Borrowed>("thing")?)?;
        assert!(thing.name == "x" && thing.extra == cx.globals());
        Ok(())
    })
}

#[test]
fn conversion_errors_name_the_field() -> Result<()> {
    Lua::new()?.scope(|cx| {
        refused::<Spell>(cx, "1", "Spell expected, got number");
        refused::<Spell>(
            cx,
            "{ manaCost = 300 }",
            "bad field 'manaCost' (value out of range)",
        );
        refused::<Spell>(
            cx,
            "{ manaCost = 1, rnage = 2 }",
            "unknown field 'rnage'; did you mean 'range'?",
        );
        refused::<Order>(
            cx,
            "'mvoe'",
            "Order has no variant 'mvoe' (did you mean 'move'?)",
        );
        refused::<Order>(cx, "'move'", "table for Order 'move' expected, got string");
        run(cx, "loop = { manaCost = 1 } loop['then'] = loop")?;
        assert!(
            eval::<Spell>(cx, "loop")
                .unwrap_err()
                .to_string()
                .contains("nested too deeply")
        );
        Ok(())
    })
}

/// A thing in the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, UserData)]
#[lua(inline)]
struct Entity(u32);

type Places = HashMap<Entity, Vec3>;

#[perilune::methods]
impl Entity {
    /// Where it stands.
    #[lua(get)]
    fn place(self, #[lua(app_data)] places: &Places) -> Option<Vec3> {
        places.get(&self).copied()
    }

    #[lua(set)]
    fn set_place(self, #[lua(app_data)] places: &mut Places, to: Vec3) {
        places.insert(self, to);
    }

    async fn later(self, vm: AsyncScope, add: u32) -> Result<u32> {
        Ok(self.0 + add + vm.with(|cx| cx.global::<u32>("bonus"))?)
    }
}

/// Holds coins.
///
/// @home, too.
#[derive(Default, UserData)]
struct Chest {
    /// In gold.
    coins: u32,
    #[lua(get, name = "label")]
    name: String,
    #[lua(skip)]
    listeners: Vec<Callback>,
    #[lua(skip)]
    _alive: Option<Arc<()>>,
}

#[perilune::methods]
impl Chest {
    /// An empty chest.
    fn new(cx: &Scope, name: &str) -> Chest {
        let _alive = cx.app_data_ref::<Arc<()>>().ok().map(|it| it.clone());
        Chest {
            name: name.into(),
            _alive,
            ..Chest::default()
        }
    }

    /// Moves all coins out of another.
    fn loot(&mut self, other: &mut Chest, tips: Variadic<u32>) -> u32 {
        self.coins += std::mem::take(&mut other.coins) + tips.iter().sum::<u32>();
        self.coins
    }

    fn pay(&mut self, text: &str, shares: &[u32]) -> Result<(), ParseIntError> {
        self.coins += text.parse::<u32>()? * shares.iter().sum::<u32>();
        Ok(())
    }

    #[lua(name = "on_open")]
    fn listen(&mut self, listener: Callback) {
        self.listeners.push(listener);
    }

    fn __tostring(&self) -> String {
        format!("{} with {}", self.name, self.secret())
    }

    #[lua(skip)]
    fn secret(&self) -> u32 {
        self.coins
    }
}

#[test]
fn derived_userdata_has_fields_and_methods_and_no_others() -> Result<()> {
    stressed(|cx| {
        let alive = Arc::new(());
        cx.set_app_data(alive.clone())?;
        cx.set_app_data(Places::new())?;
        cx.set_global("Chest", cx.create_proxy::<Chest>()?)?;
        cx.set_global("hero", Entity(7))?;
        run(
            cx,
            "a, b, bonus = Chest.new 'oak', Chest.new 'tin', 10
            for _ = 1, 10 do b.coins = b.coins + 1 end
            a:pay('2', { 1, 2 })
            assert(a:loot(b, 1, 1) == 18 and b.coins == 0 and tostring(a) == 'oak with 18' and a.label == 'oak')
            assert(hero.place == nil and hero:later(1) == 18)
            hero.place = vec3(2)
            assert(hero.place == vec3(2))",
        )?;
        assert_eq!(
            failure(cx, "return hero.plcae"),
            "test:1: Entity has no member 'plcae' (did you mean 'place'?)"
        );
        assert_eq!(
            failure(cx, "a:secret()"),
            "test:1: Chest has no member 'secret'"
        );
        assert!(
            failure(cx, "a.coin = 1")
                .ends_with("no field 'coin' that can be set (did you mean 'coins'?)")
        );
        assert!(failure(cx, "a.label = 'x'").ends_with("no field 'label' that can be set"));
        assert!(failure(cx, "a:loot(a)").contains("Chest is borrowed already"));
        assert!(
            run(cx, "a:pay('x', {})")
                .unwrap_err()
                .downcast_ref::<ParseIntError>()
                .is_some()
        );
        run(
            cx,
            "do local c = a c:on_open(function() return c end) end a, b = nil",
        )?;
        cx.collect()?;
        assert_eq!(Arc::strong_count(&alive), 2);
        Ok(())
    })
}

#[test]
fn annotations_name_userdata_types() -> Result<()> {
    let source = "record Squad { leader: Entity, stash: Chest? }
        local function id(e: Entity, c: Chest?) return e:later(0), type(e) end
        bonus = 0
        for _ = 1, 10 do assert(select(2, id(hero, chest)) == 'userdata' and Squad { leader = hero }.leader == hero) end
        assert(select(2, pcall(id, chest)):find 'Entity expected, got Chest')
        assert(not pcall(id, {}) and not pcall(id, hero, hero) and not pcall(Squad, { leader = 1 }))";
    let fill = |cx: &Scope| {
        cx.set_global("hero", Entity(1))
            .and_then(|()| cx.set_global("chest", Chest::default()))
    };
    let module = Lua::builder().gc_stress(true).build()?.scope(|cx| {
        assert!(failure(cx, source).contains("unknown type"));
        fill(cx)?;
        run(cx, source)?;
        Module::new(cx, source, "=test")
    })?;
    let builder = Lua::builder()
        .register_userdata_type::<Entity>()
        .register_userdata_type::<Chest>();
    assert_eq!(
        builder.layouts_file(),
        b"record Entity {}\nrecord Chest {}\n"
    );
    builder.build()?.scope(|cx| {
        let chunk = module.instantiate(cx, cx.globals())?;
        fill(cx)?;
        chunk.call(cx, ())
    })
}

#[test]
fn definitions_have_doc_comments_and_names() -> Result<()> {
    let mut lua = Lua::new()?;
    lua.scope(|cx| {
        cx.scheduler().open()?;
        cx.set_global("Chest", cx.create_proxy::<Chest>()?)?;
        let cast = cx.create_function(|_, _: (Vec<Option<Mana>>, Order)| Ok(()))?;
        cx.set_global("cast", cast.documented("Casts.", &["costs", "order"]))
    })?;
    let text = lua.definitions()?;
    for piece in [
        "--- Holds coins.\n---\n--- \\@home, too.\n---@class Chest\n--- In gold.\n---@field coins integer\n",
        "--- Moves all coins out of another.\n---@param other Chest\n---@param ... integer\n---@return integer\nfunction members:loot(other, ...) end",
        "--- An empty chest.\n---@param name string\n---@return Chest\nfunction Chest.new(name) end",
        "--- Casts.\n---@param costs (integer|nil)[]\n---@param order \"stand_still\"|{ type: \"move\", to: vec3, cell: [integer, integer] }|",
        "---@param seconds number?\n---@return number\nfunction task.wait(seconds) end",
    ] {
        assert!(
            text.contains(piece),
            "{piece}\nis not in\n{}",
            &text[text.find("@class Chest").unwrap()..]
        );
    }
    lua.scope(|cx| perilune::load(cx, &text, "=definitions").map(drop))
}

#[derive(Clone, Debug, PartialEq, Record)]
struct Unit {
    #[lua(default = 100)]
    hp: i32,
    #[lua(default = "nobody")]
    name: String,
    path: Vec<Vec3>,
    weapon: Option<Weapon>,
}

#[derive(Clone, Debug, PartialEq, Record)]
struct Weapon {
    damage: f32,
}

#[test]
fn a_struct_is_a_prescribed_record_with_typed_slots() -> Result<()> {
    let builder = Lua::builder()
        .prescribe_record::<Unit>()
        .prescribe_record::<Weapon>();
    builder.gc_stress(true).build()?.scope(|cx| {
        let weapon = Some(Weapon { damage: 2.0 });
        let scout = Unit { hp: 100, name: "nobody".into(), path: vec![Vec3::ONE], weapon };
        same(cx, "Unit { path = { vec3(1) }, weapon = Weapon { damage = 2 } }", scout.clone());
        cx.set_global("scout", scout)?;
        let (slots, scout) = (Unit::slots(cx)?, cx.global("scout")?);
        slots.hp.set(cx, scout, slots.hp.get(cx, scout)? - 1)?;
        slots.path.set(cx, scout, vec![Vec3::X, Vec3::Y])?;
        assert_eq!(slots.path.get(cx, scout)?.len(), 2);
        run(cx, "local unit: Unit = scout assert(unit.hp == 99 and unit.path[2].y == 1 and unit.weapon.damage == 2)")?;
        assert!(failure(cx, "scout.hp = 'x'").contains("Unit.hp"));
        Ok(())
    })
}
