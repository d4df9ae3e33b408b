//! The host's own types: owned, lent and opaque.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use perilune::{
    Either, Function, Inline, IntoValue, Lua, Result, UserData, UserDataRef, UserDataRefMut,
    UserDataRegistry, Value,
};

use crate::host_functions::{failure, run, stressed};

#[derive(Clone, Default)]
pub struct Purse {
    coins: i32,
    alive: Arc<()>,
}

impl Purse {
    fn with(&self, coins: i32) -> Purse {
        Purse {
            coins,
            alive: self.alive.clone(),
        }
    }
}

impl UserData for Purse {
    const NAME: &str = "Purse";

    fn register(registry: &mut UserDataRegistry<Self>) {
        registry.add_field("currency", "gold");
        registry.add_field_method_get("coins", |_, purse| Ok(purse.coins));
        registry.add_field_method_set("coins", |_, purse, coins| {
            purse.coins = coins;
            Ok(())
        });
        registry.add_method("has", |_, purse, price: i32| Ok(purse.coins >= price));
        registry.add_method_mut("take", |_, purse, mut other: UserDataRefMut<Purse>| {
            purse.coins += std::mem::take(&mut other.coins);
            Ok(())
        });
        registry.add_meta_method("__tostring", |_, purse, ()| {
            Ok(format!("{} coins", purse.coins))
        });
        registry.add_commutative_operator("__mul", |_, purse, by: i32| {
            Ok(purse.with(purse.coins * by))
        });
        registry.add_meta_function(
            "__sub",
            |_, operands: (Either<Purse, i32>, Either<Purse, i32>)| {
                let coins = |operand| match operand {
                    Either::Left(Purse { coins, .. }) | Either::Right(coins) => coins,
                };
                Ok(coins(operands.0) - coins(operands.1))
            },
        );
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Id<const KIND: u8>(u64);

impl<const KIND: u8> UserData for Id<KIND> {
    const NAME: &str = if KIND == 0 { "Entity" } else { "Sound" };
    const INLINE: Option<Inline<Self>> = Some(Inline::new(|id| id.0, Id));

    fn register(registry: &mut UserDataRegistry<Self>) {
        registry.add_field_method_get("x", |_, id| Ok(id.0 as u8));
        registry.add_method("kind", |_, _, ()| Ok(KIND));
        registry.add_method("next", |_, id, ()| Ok(Self(id.0.wrapping_add(1))));
        if KIND == 1 {
            registry.add_meta_method("__index", |_, _, key: Value| Ok(key));
        }
    }
}

#[test]
fn userdata_has_members_and_operators_and_is_dropped() -> Result<()> {
    let purse = Purse::default();
    stressed(|cx| {
        cx.nested(|cx| cx.set_global("purse", purse.with(3)))?;
        run(
            cx,
            "for round = 1, 5 do
              purse.coins = round
              assert(purse.coins == round and purse['coi' .. 'ns'] == round and purse:has(round))
              assert(purse.currency == 'gold' and purse.other == nil)
              assert((2 * purse).coins == (purse * 2).coins and 9 - purse == -(purse - 9))
            end
            purse:take(purse * 2)
            assert(tostring(purse) == '15 coins' and getmetatable(purse) == 'Purse')",
        )?;
        for (source, message) in [
            (
                "purse.coins = {}",
                "bad value for field 'Purse.coins' (number expected, got table)",
            ),
            (
                "purse.currency = 1",
                "Purse has no field 'currency' that can be set",
            ),
            (
                "purse:has()",
                "bad argument #1 to 'has' (number expected, got no value)",
            ),
            (
                "purse.has(io.stdout, 1)",
                "bad argument #1 to 'has' (Purse expected, got FILE*)",
            ),
            (
                "purse:take(purse)",
                "bad argument #1 to 'take' (Purse is borrowed already)",
            ),
        ] {
            assert_eq!(failure(cx, source), format!("test:1: {message}"));
        }
        run(cx, "purse = nil collectgarbage()")?;
        assert_eq!(Arc::strong_count(&purse.alive), 1);
        Ok(())
    })
}

#[test]
fn lent_data_is_reachable_only_during_the_loan() -> Result<()> {
    stressed(|cx| {
        let mut purse = Purse::default();
        run(
            cx,
            "function fill(purse) kept = purse purse.coins = purse.coins + 5 end",
        )?;
        let fill: Function = cx.global("fill")?;
        cx.lend_mut(&mut purse, |cx, purse| fill.call::<()>(cx, purse))?;
        assert_eq!(purse.coins, 5);
        assert!(failure(cx, "return kept.coins").contains("Purse is no longer lent"));
        let refused = cx.lend(&purse, |cx, purse| fill.call::<()>(cx, purse));
        assert!(
            refused
                .unwrap_err()
                .to_string()
                .ends_with("Purse is read-only")
        );

        let forgetful = AssertUnwindSafe(|| {
            cx.lend_mut::<_, ()>(&mut purse, |cx, purse| {
                cx.set_global("kept", purse)?;
                std::mem::forget(purse.borrow::<Purse>());
                panic!("part way")
            })
        });
        assert!(catch_unwind(forgetful).is_err());
        assert!(cx.global::<UserDataRef<Purse>>("kept").is_err());
        Ok(())
    })
}

#[test]
fn opaque_handles_are_typed_values() -> Result<()> {
    stressed(|cx| {
        cx.set_global("entity", Id::<0>(u64::MAX))?;
        cx.set_global("sound", Id::<1>(u64::MAX))?;
        run(cx, "for round = 1, 20 do
              local id = round < 10 and entity or round % 2 == 0 and entity or sound
              assert(type(id) == 'userdata' and id.x == 255 and id:next().x == 0)
              assert(id:kind() == (id == entity and 0 or 1) and id:next() == id:next() and id ~= id:next())
              assert(not pcall(function() return id + id end) and not pcall(function() return -id end))
              assert(not pcall(function() return id * vec4(1) end) and id ~= vec4(1))
            end
            local names = {[entity] = 'e', [sound] = 's', [entity:next()] = 'n'}
            assert(names[entity] == 'e' and names[sound] == 's' and names[entity:next()] == 'n')
            assert(rawequal(entity, entity) and entity.y == nil and sound.y == 'y')
            assert(tostring(entity:next()) == 'Entity: 0x0')")?;
        assert!(failure(cx, "entity.kind(sound)").ends_with("(Entity expected, got Sound)"));
        assert_eq!(cx.global::<Id<0>>("entity")?, Id(u64::MAX));
        Ok(())
    })
}

#[test]
fn opaque_handles_allocate_nothing() -> Result<()> {
    Lua::new()?.scope(|cx| {
        run(cx, "collectgarbage('stop') function walk(id) for _ = 1, 10000 do id = id:next() end return id end")?;
        let walk: Function = cx.global("walk")?;
        let halfway: Id<0> = walk.call(cx, Id::<0>(0))?;
        let before = cx.memory_used();
        assert_eq!(walk.call::<Id<0>>(cx, halfway)?, Id(20000));
        assert_eq!(cx.memory_used(), before);
        Ok(())
    })
}

#[test]
fn values_of_another_vm_are_refused() -> Result<()> {
    let (mut first, mut second) = (Lua::new()?, Lua::new()?);
    first.scope(|home| {
        let values = [
            Id::<0>(1).into_value(home)?,
            Purse::default().into_value(home)?,
            home.global("print")?,
            home.global("_G")?,
        ];
        let function: Function = home.global("tostring")?;
        second.scope(|cx| {
            for value in values {
                let error = cx.set_global("stolen", value).unwrap_err();
                assert_eq!(error.to_string(), "value belongs to another VM");
            }
            assert!(function.call::<()>(cx, 1).is_err());
        });
        Ok(())
    })
}
