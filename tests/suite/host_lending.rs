//! The host's data and closures, kept or lent.

use std::panic::{AssertUnwindSafe, catch_unwind};

use perilune::{Callback, Function, IntoValue, Result, UserData};

use crate::host_functions::{failure, run, stressed};

#[derive(UserData)]
struct World {
    count: i32,
}

#[test]
fn a_script_uses_the_lent_world_after_a_wait() -> Result<()> {
    stressed(|cx| {
        cx.scheduler().open()?;
        cx.set_global("world", cx.app_data_value::<World>()?)?;
        run(
            cx,
            "task.spawn(function(world) for _ = 1, 9 do wait() world.count = world.count + 1 end end, world)",
        )?;
        for count in [10, 20] {
            let mut world = World { count };
            let errors = cx.lend_app_data_mut(&mut world, |cx| cx.scheduler().update(0.1))?;
            assert!(errors.is_empty() && world.count == count + 1, "{errors:?}");
        }
        assert!(failure(cx, "return world.count").contains("World is no longer lent"));
        let errors = cx.lend_app_data(&World { count: 0 }, |cx| cx.scheduler().update(0.1))?;
        assert!(
            errors[0].to_string().contains("World is read-only"),
            "{errors:?}"
        );
        // A borrow that is taken without a scope could outlast the lending.
        let stand_in = cx.app_data_value::<World>()?;
        cx.lend_app_data(&World { count: 0 }, |_| {
            assert!(stand_in.borrow::<World>().is_none());
            Ok(())
        })
    })
}

#[test]
fn app_data_is_kept_shadowed_and_lent_on() -> Result<()> {
    stressed(|cx| {
        assert!(
            cx.app_data_ref::<u32>()
                .unwrap_err()
                .to_string()
                .contains("u32 is not set or lent")
        );
        cx.set_app_data(1_u32)?;
        let bump = cx.create_function(|cx, then: Option<Callback>| {
            let mut count = cx.app_data_mut::<u32>()?;
            *count += 1;
            assert!(cx.app_data_ref::<u32>().is_err() && cx.remove_app_data::<u32>().is_none());
            cx.lend_app_data_mut(&mut *count, |cx| {
                then.map_or(Ok(()), |then| then.call(cx, ()))
            })
        })?;
        cx.set_global("bump", bump)?;
        run(cx, "bump(bump)")?;
        let mut other = 10_u32;
        let unwound = catch_unwind(AssertUnwindSafe(|| {
            cx.lend_app_data_mut(&mut other, |cx| -> Result<()> {
                *cx.app_data_mut::<u32>()? += 1;
                std::mem::forget(cx.app_data_mut::<u32>()?);
                panic!("on purpose")
            })
        }));
        assert!(unwound.is_err());
        assert_eq!(
            (
                other,
                cx.remove_app_data::<u32>(),
                cx.remove_app_data::<u32>()
            ),
            (11, Some(3), None)
        );
        Ok(())
    })
}

#[test]
fn a_lent_closure_borrows_for_one_call() -> Result<()> {
    stressed(|cx| {
        run(cx, "function visit(f) kept = f f 'a' f 'b' end")?;
        let (visit, mut seen): (Function, _) =
            (cx.global("visit")?, std::rc::Rc::new(String::new()));
        let note = |_: &perilune::Scope, text: String| {
            std::rc::Rc::make_mut(&mut seen).push_str(&text);
            Ok(())
        };
        cx.lend_function(note, |cx, note| visit.call::<()>(cx, note))?;
        assert_eq!(*seen, "ab");
        assert!(failure(cx, "kept 'c'").ends_with("host function is no longer lent"));
        Ok(())
    })
}

#[test]
fn a_value_is_taken_back_out_of_its_userdata() -> Result<()> {
    stressed(|cx| {
        let world = World { count: 4 }.into_value(cx)?;
        cx.set_global("world", world)?;
        let world = world.as_userdata().unwrap();
        let borrow = world.borrow::<World>();
        assert!(world.take::<World>().is_none() && world.take::<u8>().is_none());
        drop(borrow);
        assert_eq!(world.take::<World>().map(|it| it.count), Some(4));
        assert!(failure(cx, "return world.count").contains("World has been dropped"));
        Ok(())
    })
}
