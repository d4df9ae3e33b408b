//! Images and checksums, as hosts and the command see them. `interrupted.rs` runs whole programs through them.

#[path = "../fuzz/src/forgeries/mod.rs"]
mod forgeries;

use std::collections::HashMap;

use perilune::mods::{Manifest, Mods};
use perilune::{Callback, Handle, Libraries, Lua, Result, Rollback, UserData, first_difference};

use crate::snapshots::assert_fails;
use crate::support::{Folder, Printed, run};

fn after(source: &str) -> Result<Lua> {
    let mut lua = Lua::builder().deterministic(true).build()?;
    lua.exec(source, "=test").map(|()| lua)
}

#[test]
fn the_first_difference_has_a_path() -> Result<()> {
    let world = "
        record Unit { hp: int = 10 }
        world = { units = { Unit {}, Unit {} }, ['a b'] = array.new('int', 3), seen = {} }
        local score = 0
        function add(n) score = score + n end
        walker = coroutine.create(function(step) while true do step = coroutine.yield() end end)
        coroutine.resume(walker, 1) coroutine.resume(walker, 1)";
    for (change, path) in [
        ("world.units[2].hp = 9", "world.units[2].hp"),
        ("world['a b'][3] = 1", "world[\"a b\"][3]"),
        ("world.units[2] = world.units[1]", "world.units[2]"),
        ("world.seen.x = 0.0", "world.seen"),
        ("setmetatable(world.seen, {})", "world.seen"),
        ("add(1)", "score"),
        ("coroutine.resume(walker, 2)", "walker"),
        ("math.random()", "math.random"),
    ] {
        let (mut first, mut second) = (after(world)?, after(world)?);
        second.exec("for i = 1, 1e4 do local garbage = { i } end", "=test")?;
        assert_eq!(first.checksum()?, second.checksum()?);
        assert_eq!(
            first_difference(&first.save_image()?, &second.save_image()?)?,
            None
        );
        second.exec(change, "=test")?;
        assert_ne!(first.checksum()?, second.checksum()?, "{change}");
        for write in [Lua::describe, Lua::save_image] {
            let difference = first_difference(&write(&mut first)?, &write(&mut second)?)?.unwrap();
            assert!(difference.path.contains(path), "{change}: {difference}");
        }
    }
    Ok(())
}

#[test]
fn a_checksum_sees_what_scripts_see_and_no_more() -> Result<()> {
    for (first, second, are_equal) in [
        ("x = 0/0", "x = -(0/0)", true),
        ("x = { 1, 2 }", "x = {} x[1] = 1 x[2] = 2", true),
        (
            "x = ('a'):rep(99) y = x",
            "x = ('a'):rep(99) y = ('aaa'):rep(33)",
            true,
        ),
        ("x = 0.0", "x = -0.0", false),
        ("x = 1", "x = 1.0", false),
        ("x = { a = 1, b = 2 }", "x = { b = 2, a = 1 }", false),
        ("x = {} y = x", "x = {} y = {}", false),
    ] {
        assert_eq!(
            after(first)?.checksum()? == after(second)?.checksum()?,
            are_equal,
            "{first}"
        );
    }
    Ok(())
}

#[test]
fn a_bad_image_is_a_clear_error_and_changes_nothing() -> Result<()> {
    let image = after("x = 'saved'")?.save_image()?;
    let mut lua = after("x = 'kept'")?;
    let (checksum, description) = (lua.checksum()?, lua.describe()?);
    let with = |at: usize, byte: u8| {
        let mut changed = image.clone();
        changed[at] = byte;
        perilune_vm::seal(&mut changed);
        changed
    };
    assert_fails(lua.load_image(b"print 'hello'"), "not an image");
    assert_fails(lua.load_image(&description), "no image");
    assert_fails(lua.load_image(&with(5, 2)), "format version 2, newer");
    assert_fails(
        lua.load_image(&with(6, 96 - perilune::Int::BITS as u8)),
        "-bit numbers",
    );
    for at in (1..image.len()).step_by(61) {
        assert_fails(lua.load_image(&image[..at]), "truncated");
        let mut damaged = image.clone();
        damaged[at] ^= 4;
        assert_fails(lua.load_image(&damaged), "image");
    }
    lua.set_memory_limit(Some(1 << 20));
    assert_fails(
        lua.load_image(&after("x = ('x'):rep(2 << 20)")?.save_image()?),
        "not enough memory",
    );
    assert_eq!(lua.checksum()?, checksum);
    let mut confined = Lua::builder()
        .libraries(Libraries::all() - Libraries::OS)
        .build()?;
    assert_fails(
        confined.load_image(&image),
        "do not have the library function 'os.",
    );
    lua.load_image(&image)?;
    assert_eq!(lua.eval::<String>("x", "=test")?, "saved");
    Ok(())
}

#[test]
fn a_forged_image_is_refused_or_runs_safely() {
    let (seed, mut random) = (forgeries::seed(0), fastrand::Rng::with_seed(19));
    forgeries::run(&seed).unwrap().unwrap();
    let loaded = (0..600)
        .filter_map(|_| forgeries::run(&forgeries::mutate(&seed, &mut random)))
        .count();
    assert!((40..560).contains(&loaded), "{loaded} have loaded");
    for seed in (1..=forgeries::MOST_TURNS).step_by(2).map(forgeries::seed) {
        forgeries::run(&seed).unwrap().unwrap();
        let forged = (0..15).map(|_| forgeries::mutate(&seed, &mut random));
        assert!(forged.filter_map(|image| forgeries::run(&image)).count() < 15);
    }
}

#[derive(Clone, UserData)]
#[lua(rollback = Rollback::cloned().with_bytes(|it: &Body, out| out.push(it.speed), |bytes| Some(Body { speed: *bytes.first()? })))]
struct Body {
    speed: u8,
}

#[derive(UserData)]
#[lua(rollback = Rollback::shared())]
struct Screen {
    width: i32,
}

fn host(width: i32) -> Result<Lua> {
    let mut lua = after("")?;
    lua.scope(|cx| {
        cx.set_global("screen", Screen { width })?;
        cx.set_global("first", Body { speed: 0 })?;
        cx.set_global(
            "body",
            cx.create_function(move |_, speed| Ok((Body { speed }, width)))?,
        )?;
        cx.set_global(
            "maker",
            cx.create_function(|cx, ()| {
                cx.create_function(|_, ()| Ok(()))
                    .map(|it| cx.keep(it.into()))
            })?,
        )
    })?;
    Ok(lua)
}

#[test]
fn what_is_the_hosts_goes_by_name() -> Result<()> {
    let (mut saving, mut loading) = (host(640)?, host(800)?);
    saving.exec(
        "kept = { make = body, on = screen, rock = body(7) } body, screen = nil",
        "=test",
    )?;
    let image = saving.save_image()?;
    assert_fails(after("")?.load_image(&image), "does not fit this VM");
    let old: Handle = loading.eval("{}", "=test")?;
    loading.load_image(&image)?;
    let seen = "table.concat({ kept.rock.speed, kept.on.width, select(2, kept.make(1)) }, ' ')";
    assert_eq!(loading.eval::<String>(seen, "=test")?, "7 800 800");
    assert_fails(loading.scope(|cx| old.get(cx).map(drop)), "has replaced");
    assert_eq!(loading.checksum()?, saving.checksum()?);
    saving.exec("kept.late = maker()", "=test")?;
    assert_fails(
        saving.save_image(),
        "kept.late is a host function that has no name",
    );
    saving.exec("kept.late = io.tmpfile()", "=test")?;
    assert_fails(
        saving.save_image(),
        "kept.late is a value of the type 'FILE*'",
    );
    saving.exec("kept.late:close()", "=test")?;
    loading.load_image(&saving.save_image()?)?;
    assert_eq!(
        loading.eval::<String>("io.type(kept.late)", "=test")?,
        "closed file"
    );
    Ok(())
}

#[test]
fn where_output_goes_is_no_part_of_the_state() -> Result<()> {
    let start = || {
        let builder = Lua::builder().libraries(Libraries::all() - Libraries::IO);
        builder.deterministic(true).snapshots(true).build()
    };
    let (mut plain, mut redirected, printed) = (start()?, start()?, Printed::default());
    let assert_redirected = |lua: &mut Lua| {
        lua.exec("print 'here'", "=test").unwrap();
        assert_eq!(printed.take(), "here\n");
    };
    let snapshot = redirected.snapshot()?;
    redirected.set_output(printed.clone())?;
    assert_eq!(plain.checksum()?, redirected.checksum()?);
    redirected.restore(&snapshot)?;
    assert_redirected(&mut redirected);

    let image = plain.save_image()?;
    plain.load_image(&redirected.save_image()?)?;
    redirected.load_image(&image)?;
    assert_redirected(&mut redirected);

    let mut loaded = 0;
    for at in (0..image.len()).filter(|&at| image[at..].starts_with(b"_IO_stdout")) {
        let mut forged = image.clone();
        forged[at] = b'?';
        perilune_vm::seal(&mut forged);
        loaded += u32::from(redirected.load_image(&forged).is_ok());
        assert_redirected(&mut redirected);
    }
    assert!(loaded > 0);
    Ok(())
}

#[test]
fn mods_go_on_where_they_were() -> Result<()> {
    let start = || -> Result<(Lua, Mods)> {
        let (mut lua, mut mods) = (after("")?, Mods::new());
        let source = "local n = 0 return coroutine.wrap(function() while true do n = n + 1 coroutine.yield(load('return ' .. n)()) end end)";
        mods.add(
            Manifest::new("counter", "1"),
            HashMap::from([("main.lua".into(), source.into())]),
        )
        .unwrap();
        assert!(lua.scope(|cx| mods.load(cx)).is_empty());
        Ok((lua, mods))
    };
    let count = |(lua, mods): &mut (Lua, Mods)| {
        lua.scope(|cx| {
            cx.convert::<Callback>(mods.get("counter").unwrap().exports(cx)?)?
                .call::<i32>(cx, ())
        })
    };
    let (mut saving, mut loading) = (start()?, start()?);
    assert_eq!((count(&mut saving)?, count(&mut saving)?), (1, 2));
    let image = saving.0.save_image()?;
    assert_fails(
        after("")?.load_image(&image),
        "the mod 'counter' is not loaded",
    );
    assert_fails(
        loading.0.load_image(&after("")?.save_image()?),
        "it lacks the mod counter",
    );
    loading.0.load_image(&image)?;
    loading.0.exec("collectgarbage()", "=test")?;
    assert_eq!(count(&mut loading)?, 3);
    let (lua, mods) = &mut loading;
    lua.scope(|cx| mods.reload(cx, "counter")).unwrap();
    saving.0.load_image(&lua.save_image()?)?;
    assert_eq!(count(&mut saving)?, count(&mut loading)?);
    Ok(())
}

#[test]
fn the_command_saves_loads_and_compares() {
    let folder = Folder::new().with("start.lua", "tick = coroutine.wrap(function() for i = 1, 9 do at = i coroutine.yield(i) end end) tick()");
    folder.run(&["--save-image", "a", "start.lua"]).prints("");
    folder
        .run(&[
            "--image",
            "a",
            "--save-image=b",
            "-e",
            "print(tick()) arg = nil os.exit(0)",
        ])
        .prints("2\n");
    folder
        .run(&["--image=b", "--save-image", "c", "-e", "tick() arg = nil"])
        .prints("");
    folder
        .run(&[
            "--image",
            "b",
            "--save-image",
            "b",
            "-e",
            "tick() error 'stop'",
        ])
        .fails_with(&["stop"]);
    folder.run(&["diff", "b", "b"]).prints("");
    let compared = folder.run(&["diff", "b", "c"]);
    assert!(
        compared.status == Some(1) && compared.output.starts_with("at"),
        "{compared:?}"
    );
    folder
        .run(&["--image", "start.lua"])
        .fails_with(&["start.lua: this is not an image"]);
    folder
        .run(&["diff", "a", "start.lua"])
        .fails_with(&["start.lua: this is not an image"]);
    folder
        .run(&["--save-image", "start.lua", "start.lua"])
        .fails_with(&["it is a script"]);
    folder
        .run(&["--sandbox", "--image", "a"])
        .fails_with(&["does not fit this VM"]);
    folder
        .run(&["--sandbox", "--save-image", "d", "start.lua"])
        .prints("");
    folder
        .run(&["--sandbox", "--image", "d", "-e", "print(tick(), io)"])
        .prints("2\tnil\n");
}

#[test]
fn the_command_saves_a_folder_of_mods() {
    let folder = Folder::new()
        .with("mods/shop/mod.toml", "name = 'shop'\nversion = '1'")
        .with("mods/shop/main.lua", "gold = 1");
    folder
        .run(&["--deterministic", "--save-image", "a", "mods"])
        .prints("");
    let folder = folder.with("mods/shop/main.lua", "gold = 2");
    folder
        .run(&["--deterministic", "--save-image", "b", "mods"])
        .prints("");
    let compared = folder.run(&["diff", "a", "b"]);
    assert!(
        compared.status == Some(1) && compared.output.contains("gold"),
        "{compared:?}"
    );
    folder
        .run(&["--image", "a"])
        .fails_with(&["the mod 'shop' is not loaded"]);
}

#[test]
fn the_golden_images_go_on() {
    for name in ["game", "census"] {
        let path = format!("{}/tests/golden/image1/{name}", env!("CARGO_MANIFEST_DIR"));
        let image = format!("{path}-64.image");
        let ran = run(&["--deterministic", "--image", &image, "-e", "go_on()"]);
        match perilune::Int::BITS {
            64 => ran.prints(&std::fs::read_to_string(path + ".expected").unwrap()),
            _ => ran.fails_with(&["the image has 64-bit numbers"]),
        }
    }
}
