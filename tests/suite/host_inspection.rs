//! Hooks, and looking at stacks.

use std::sync::{Arc, Mutex};

use perilune::{Error, Function, HookEvent, HookMask, Lua, OptLevel, Result, Value};

use crate::host_functions::{failure, run, stressed};

#[test]
fn a_hook_sees_old_and_new_coroutines_until_it_is_removed() -> Result<()> {
    stressed(|cx| {
        run(cx, "old = coroutine.wrap(function()\n\n\n\n\nseen = 1 end)")?;
        let lines = Arc::new(Mutex::new(Vec::new()));
        let (noted, mask) = (
            lines.clone(),
            HookMask {
                line: true,
                ..HookMask::default()
            },
        );
        cx.set_hook(mask, move |cx, event| {
            assert_eq!(event, HookEvent::Line(cx.inspect_stack(1).unwrap().line));
            noted
                .lock()
                .unwrap()
                .extend(cx.inspect_stack(1).unwrap().line);
            Ok(())
        })?;
        run(cx, "old()\ncoroutine.wrap(function()\nseen = 2 end)()")?;
        cx.remove_hook();
        run(cx, "\n\n\nseen = 3")?;
        let mut lines = lines.lock().unwrap().clone();
        lines.sort_unstable();
        lines.dedup();
        assert_eq!(lines, [1, 2, 3, 6]);
        Ok(())
    })
}

#[test]
fn a_hook_of_one_thread_can_stop_it() -> Result<()> {
    stressed(|cx| {
        let mask = HookMask {
            count: 100,
            ..HookMask::default()
        };
        cx.set_thread_hook(cx.main_thread(), mask, |_, _| Err(Error::runtime("enough")))?;
        run(
            cx,
            "coroutine.wrap(function() for _ = 1, 1000 do end end)()",
        )?;
        assert_eq!(failure(cx, "while true do end"), "enough");
        cx.set_thread_hook(cx.main_thread(), HookMask::default(), |_, _| Ok(()))?;
        run(cx, "for _ = 1, 1000 do end")
    })
}

#[test]
fn a_host_function_sees_its_callers() -> Result<()> {
    Lua::builder().opt_level(OptLevel::O0).build()?.scope(|cx| {
        let look = cx.create_function(|cx, ()| {
            let frame = cx.inspect_stack(1).unwrap();
            let info = frame.function.info().unwrap();
            assert_eq!((&*info.source, info.first_line, info.last_line, info.parameter_count), ("test", 2, 4, 1));
            assert_eq!((frame.line, frame.name.as_deref()), (Some(3), Some("attack")));
            assert_eq!(frame.locals, [("power".into(), Value::Int(3)), ("total".into(), Value::Int(8))]);
            assert!(frame.function.upvalues(cx).contains(&("bonus".into(), Value::Int(5))));
            Ok(cx.inspect_stack(3).is_none())
        })?;
        cx.set_global("look", look)?;
        assert!(cx.global::<Function>("print")?.info().is_none());
        run(cx, "local bonus = tonumber '5'\nfunction attack(power)\nlocal total = power + bonus assert(look())\nend attack(3)")
    })
}
