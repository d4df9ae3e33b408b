//! What safe Rust might do to break the VM: keep borrows, panic, tie cycles and run out of stack.

use std::panic::panic_any;
use std::sync::{Arc, Mutex};
use std::{fmt, thread};

use perilune::mods::Mods;
use perilune::{
    Callback, Error, FromValue, HandleVisitor, Lua, Record, Result, Scope, Table, UserData,
    UserDataRegistry,
};

use crate::host_functions::{failure, run, stressed};
use crate::mods::{add, load};

fn exported_record<'s>(cx: &Scope<'s>, mods: &Mods) -> Result<Record<'s>> {
    let exports = mods.get("base").unwrap().exports(cx)?;
    Ok(Table::from_value(exports, cx)?.as_record(cx).unwrap())
}

/// Has new strings take the place of any that have been freed.
fn churn(cx: &Scope) -> Result<()> {
    cx.collect()?;
    (0..500).try_for_each(|number| cx.str(format!("ZZZZ{number:05}")).map(drop))
}

#[test]
fn borrowed_names_outlive_a_reload() -> Result<()> {
    type Borrow = for<'s> fn(&Scope<'s>, Record<'s>, Table<'s>) -> &'s [u8];
    let ways: [Borrow; 3] = [
        |cx, record, _| record.fields(cx)[1].name.as_bytes(),
        |cx, _, unit| unit.slot_names(cx)[1].as_bytes(),
        |cx, _, unit| unit.slot_at(cx, 1).unwrap().unwrap().0.as_bytes(),
    ];
    ways.into_iter().try_for_each(|borrow| {
        let mut mods = Mods::new();
        let source = "record Unit { hp: int, old_field: int } return Unit";
        let files = add(&mut mods, "base", &[], source);
        Lua::new()?.scope(|cx| {
            cx.nested(|cx| assert_eq!(load(cx, &mut mods), [""; 0]));
            let record = exported_record(cx, &mods)?;
            let name = borrow(cx, record, record.construct(cx, None)?);
            files.write("main.lua", "record Unit { hp: int } return Unit");
            cx.nested(|cx| mods.reload(cx, "base")).unwrap();
            churn(cx)?;
            assert_eq!(name, b"old_field");
            Ok(())
        })
    })
}

#[test]
fn a_slot_follows_its_field_through_reloads() -> Result<()> {
    let mut mods = Mods::new();
    let files = add(
        &mut mods,
        "base",
        &[],
        "record U { a: int, c: int = 3 } return U",
    );
    stressed(|cx| {
        assert_eq!(load(cx, &mut mods), [""; 0]);
        let record = exported_record(cx, &mods)?;
        cx.prescribe(record)?;
        let (c, unit) = (
            record.slot::<Option<i32>>(cx, "c")?,
            record.construct(cx, None)?,
        );
        files.write("main.lua", "record U { c: int = 3, a: int } return U");
        mods.reload(cx, "base").unwrap();
        assert_eq!(c.get(cx, unit)?, Some(3));
        c.set(cx, unit, Some(4))?;
        assert_eq!((unit.field(cx, "a")?, unit.field(cx, "c")?), (0, 4));
        files.write("main.lua", "record U { a: int } return U");
        mods.reload(cx, "base").unwrap();
        assert_eq!(c.get(cx, record.construct(cx, None)?)?, None);
        Ok(())
    })
}

/// Panics as it is dropped, with another of its kind.
#[derive(Debug)]
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic_any(Bomb)
    }
}

impl fmt::Display for Bomb {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("bomb")
    }
}

impl std::error::Error for Bomb {}

impl UserData for Bomb {
    const NAME: &str = "Bomb";

    fn visit_handles(&self, _: &mut HandleVisitor<'_>) {
        panic_any(Bomb)
    }
}

#[test]
fn panics_in_drop_stay_out_of_the_vm() -> Result<()> {
    Lua::new()?.scope(|cx| {
        let bomb = Bomb;
        let holder = cx.create_function(move |_, ()| Ok(bomb.to_string()))?;
        cx.set_global("holder", holder)?;
        cx.set_global("bomb", cx.create_function(|_, ()| Ok(Bomb))?)?;
        let explode = cx.create_function(|_, ()| -> Result<()> { panic_any(Bomb) })?;
        cx.set_global("explode", explode)?;
        let fail = |_: &_, ()| Err::<(), _>(Error::runtime("no").caused_by(Bomb));
        cx.set_global("fail", cx.create_function(fail)?)?;
        cx.set_warning_handler(Box::new(|_| panic_any(Bomb)));
        assert!(failure(cx, "explode()").ends_with("panicked: no message"));
        run(
            cx,
            "local kept = bomb()
            for _ = 1, 12 do
              bomb()
              assert(not pcall(fail) and not coroutine.resume(coroutine.create(fail)))
              table.sort({ 1, 2 }, function() return pcall(explode) end)
              setmetatable({}, { __gc = error })
              collectgarbage()
            end",
        )
    })
}

/// Keeps callbacks in each of the ways that a type can.
#[derive(Default)]
struct Button {
    on_click: Option<Callback>,
    listeners: Vec<Callback>,
    /// Gets `on_click` when the button is dropped.
    heir: Option<Arc<Mutex<Vec<Callback>>>>,
    _alive: Arc<()>,
}

impl Drop for Button {
    fn drop(&mut self) {
        if let Some(heir) = &self.heir {
            heir.lock().unwrap().extend(self.on_click.take());
        }
    }
}

impl UserData for Button {
    const NAME: &str = "Button";

    fn register(registry: &mut UserDataRegistry<Self>) {
        registry.add_field_method_set("on_click", |_, button, callback| {
            button.on_click = callback;
            Ok(())
        });
        registry.add_method_mut("listen", |_, button, callback| {
            button.listeners.push(callback);
            Ok(())
        });
        registry.add_method("click", |cx, button, ()| {
            let callbacks = button.on_click.iter().chain(&button.listeners);
            callbacks
                .map(|it| it.call::<i32>(cx, ()))
                .sum::<Result<i32>>()
        });
    }

    fn visit_handles(&self, visitor: &mut HandleVisitor<'_>) {
        visitor.visit(&self.listeners);
    }
}

/// Gives scripts `button(on_click, is_shared, has_heir)`, and `body` a count and the host's callbacks.
fn with_buttons(body: impl Fn(&Scope, &dyn Fn() -> usize, &Mutex<Vec<Callback>>) -> Result<()>) {
    for stress in [false, true] {
        let (alive, list) = (Arc::new(()), Arc::new(Mutex::new(Vec::new())));
        let (token, shared) = (alive.clone(), list.clone());
        let mut lua = Lua::builder().gc_stress(stress).build().unwrap();
        let outcome = lua.scope(|cx| {
            let new =
                move |_: &_, (on_click, is_shared, has_heir): (Option<Callback>, bool, bool)| {
                    shared
                        .lock()
                        .unwrap()
                        .extend(on_click.clone().filter(|_| is_shared));
                    Ok(Button {
                        on_click,
                        listeners: Vec::new(),
                        heir: has_heir.then(|| shared.clone()),
                        _alive: token.clone(),
                    })
                };
            cx.set_global("button", cx.create_function(new)?)?;
            body(cx, &|| Arc::strong_count(&alive) - 2, &list)
        });
        outcome.unwrap();
    }
}

#[test]
fn a_userdata_and_its_callbacks_are_collected_together() {
    with_buttons(|cx, alive, _| {
        run(
            cx,
            "local function tie()
              local a, b, c, inner = nil, button(), button(), button()
              a = button(function() return b:click() + (a and 1) end)
              b.on_click = function() return a and 10 end
              inner:listen(function() return c and 100 end)
              c:listen(function() return inner:click() end)
              return a, c
            end
            first, second = tie()
            for _ = 1, 20 do tie() end
            collectgarbage()",
        )?;
        assert_eq!(alive(), 4);
        churn(cx)?;
        run(cx, "assert(first:click() + second:click() == 111)")?;
        run(cx, "first, second = nil collectgarbage()")?;
        assert_eq!(alive(), 0);
        Ok(())
    });
}

#[test]
fn a_callback_with_another_owner_lives_on() {
    with_buttons(|cx, alive, list| {
        run(
            cx,
            "local shared, left
            shared = button(function() return shared and 1 end, true)
            left = button(function() return select(2, pcall(left.click, left)) end, false, true)",
        )?;
        churn(cx)?;
        churn(cx)?;
        assert_eq!(alive(), 1);
        let callbacks = std::mem::take(&mut *list.lock().unwrap());
        assert_eq!(callbacks[0].call::<i32>(cx, ())?, 1);
        let message: String = callbacks[1].call(cx, ())?;
        assert!(message.contains("Button has been dropped"), "{message}");
        drop(callbacks);
        cx.collect()?;
        assert_eq!(alive(), 0);
        Ok(())
    });
}

#[test]
fn no_recursion_overflows_a_small_thread() {
    const ROUTES: [&str; 8] = [
        "table.sort({ 1, 2 }, f)",
        "string.gsub('a', '.', f)",
        "tostring(setmetatable({}, { __tostring = f }))",
        "load(f)",
        "call(f)",
        "resume(coroutine.create(f))",
        "task(f)",
        "local co = coroutine.create(function()
          local _ <close> = setmetatable({}, { __close = f }) coroutine.yield()
        end)
        coroutine.resume(co) coroutine.close(co)",
    ];
    // What runs on the little stack that is left where the recursion ends.
    const LEAVES: &str = "pcall(string.match, ('a'):rep(240), ('a?'):rep(240) .. 'b?')
        pcall(string.format, '%q %5.2f %s', 1.5, 2.5, vec3(1))
        pcall(serial.decode, serial.encode { { 1 }, a = 'b' })
        collectgarbage('step')";
    let recurse = |route| {
        Lua::new()?.scope(|cx| {
            let call = |cx: &_, f: Callback| f.call::<()>(cx, ());
            cx.set_global("call", cx.create_function(call)?)?;
            let resume = cx.create_function(|cx, co: perilune::Thread| co.resume::<()>(cx, ()))?;
            cx.set_global("resume", resume)?;
            let task = cx.create_function(|cx, f| {
                perilune::Task::new(cx, f, ())?.run(cx, u64::MAX).map(drop)
            })?;
            cx.set_global("task", task)?;
            let source = format!(
                "local serial, depth = require 'perilune.serial', 0
                local function f() depth = depth + 1; {LEAVES}; {route} end
                xpcall(f, debug.traceback)
                assert(depth > 1)"
            );
            run(cx, &source)
        })
    };
    for kilobytes in [256, 300, 512] {
        let small = thread::Builder::new().stack_size(kilobytes << 10);
        let outcome = small.spawn(move || ROUTES.into_iter().try_for_each(recurse));
        outcome.unwrap().join().unwrap().unwrap();
    }
}
