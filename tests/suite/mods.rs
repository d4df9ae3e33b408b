//! Loading mods, and what they cannot do.

use std::{
    collections::HashMap,
    fs, io,
    sync::{Arc, Mutex},
};

use perilune::mods::{Files, Manifest, Mods, Problem};
use perilune::{Lua, Result, Scope, Value};

use crate::support::Folder;

/// Files that a test can edit after adding them.
#[derive(Clone, Default)]
pub struct Editable(Arc<Mutex<HashMap<String, Vec<u8>>>>);

impl Editable {
    pub fn write(&self, path: &str, source: &str) {
        self.0.lock().unwrap().insert(path.into(), source.into());
    }
}

impl Files for Editable {
    fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        self.0.lock().unwrap().read(path)
    }
}

pub fn add(mods: &mut Mods, name: &str, dependencies: &[&str], main: &str) -> Editable {
    let (mut manifest, files) = (Manifest::new(name, "1.0"), Editable::default());
    manifest.dependencies = dependencies.iter().map(|&name| name.into()).collect();
    files.write("main.lua", main);
    mods.add(manifest, files.clone()).unwrap();
    files
}

pub fn load(cx: &Scope, mods: &mut Mods) -> Vec<String> {
    mods.load(cx).iter().map(ToString::to_string).collect()
}

/// Runs `source` among a mod's globals.
#[track_caller]
pub fn check(cx: &Scope, mods: &Mods, name: &str, source: &str) {
    let function = mods.get(name).unwrap().load(cx, source, "=check").unwrap();
    cx.protected_call(function.into(), (), true).unwrap();
}

#[test]
fn mods_load_in_dependency_order_and_fail_alone() -> Result<()> {
    let mut mods = Mods::new();
    mods.set_step_budget(100_000);
    add(
        &mut mods,
        "top",
        &["middle"],
        "assert(require('middle') == 2 and not own and not pcall(require, 'base'))",
    );
    add(
        &mut mods,
        "middle",
        &["base"],
        "own = true return require('base') + 1",
    );
    add(&mut mods, "hen", &["egg"], "");
    add(&mut mods, "egg", &["base", "hen"], "");
    add(&mut mods, "lost", &["nowhere"], "");
    add(&mut mods, "fan", &["spinner"], "");
    add(&mut mods, "spinner", &[], "while true do end");
    add(&mut mods, "base", &[], "own = true return 1");
    let duplicate = mods.add(Manifest::new("base", "2"), Editable::default());
    assert!(matches!(duplicate.unwrap_err().problem, Problem::Duplicate));
    assert_eq!(
        Lua::new()?.scope(|cx| load(cx, &mut mods)),
        [
            "mod 'egg' is in a dependency cycle: egg -> hen -> egg",
            "mod 'hen' is in a dependency cycle: hen -> egg -> hen",
            "mod 'lost' depends on 'nowhere', which is missing",
            "mod 'spinner' failed: spinner/main.lua:1: step limit reached",
            "mod 'fan' depends on 'spinner', which did not load",
        ]
    );
    assert!(
        mods.loaded()
            .map(|manifest| &manifest.name)
            .eq(["base", "middle", "top"])
    );
    Ok(())
}

#[test]
fn a_mod_sees_only_its_own_folder() -> Result<()> {
    let root = Folder::new().with("outside.lua", "record Secret {} return 'outside'");
    for folder in ["good/lib", "nameless", "climber"] {
        fs::create_dir_all(root.path().join(folder)).unwrap();
    }
    let main = format!(
        "assert(require 'lib' == 'lib' and require 'lib.part' == require 'lib/part')
        for _, name in ipairs {{ '../outside', '..outside', 'lib/../../outside', {:?}, 'link', 'io', '' }} do
          assert(not pcall(require, name), name)
        end
        assert(not load 'record Secret from \"link\"')
        assert(select(2, pcall(require, 'start')):find 'while it is loading')",
        root.path().join("outside")
    );
    let root = root
        .with(
            "good/mod.toml",
            "name = 'good'\nversion = '1.2'\nentry = 'start.lua'\nauthor = 'someone'",
        )
        .with("good/start.lua", main)
        .with("good/lib/init.lua", "return ...")
        .with("good/lib/part.lua", "return {}")
        .with("nameless/mod.toml", "version = '1'")
        .with(
            "climber/mod.toml",
            "name = 'climber'\nversion = '1'\nentry = '../outside.lua'",
        );
    #[cfg(unix)]
    std::os::unix::fs::symlink("../outside.lua", root.path().join("good/link.lua")).unwrap();
    let mut mods = Mods::new();
    let errors = mods.add_folders(root.path()).unwrap();
    assert_eq!(errors.len(), 2);
    assert!(
        errors[0]
            .to_string()
            .ends_with("is no plain path inside the mod")
    );
    assert!(errors[1].to_string().ends_with("'name' must be a string"));
    assert_eq!(Lua::new()?.scope(|cx| load(cx, &mut mods)), [""; 0]);
    assert_eq!(mods.loaded().next().unwrap().version, "1.2");
    Ok(())
}

/// Each route first runs on a like table that is writable, so that its fast form is in use.
const ROUTES: &str = r#"
    local routes = {
      function(t) t.name = "x" end, function(t) t.name = nil end, function(t) t.new = 1 end,
      function(t) t[1] = 0 end, function(t) t[#t + 1] = 0 end, function(t) t[0.5] = 0 end,
      function(t) local key = "name" .. "" t[key] = "x" end,
      function(t) rawset(t, "name", "x") end, function(t) setmetatable(t, Meta) end,
      function(t) table.insert(t, 1) end, function(t) table.insert(t, 1, 1) end,
      function(t) table.remove(t) end, function(t) table.remove(t, 1) end,
      function(t) table.sort(t) end, function(t) table.move(t, 1, 1, 2) end,
      function(t) local r = &t.name r[] = "x" end, function(t) local r = &t[1] r[] = 0 end,
      function(t) setmetatable({}, { __newindex = t }).name = "x" end,
    }
    Meta = {}
    for _, frozen in ipairs { shared.plain, shared.classy, shared.instance } do
      for number, route in ipairs(routes) do
        for _ = 1, 12 do
          local copy = { 3, 2, 1, name = "kept" }
          pcall(route, setmetatable(copy, getmetatable(frozen)))
          local ok, message = pcall(route, frozen)
          assert(not ok and message:find "attempt to modify a read%-only table", number)
        end
        assert(frozen.name == "kept" and table.concat(frozen) == "321" and not frozen.new)
      end
    end
    local function rename(unit: Unit) unit.name = "x" end
    for _ = 1, 12 do rename(Unit {}) assert(not pcall(rename, shared.instance)) end
    assert(getmetatable(shared.plain) == nil)
    for _, t in ipairs { string, math, os, table, coroutine, vec3, mat4, array, Unit, getmetatable "",
        getmetatable(vec3), getmetatable(vec3(0)), getmetatable(Unit), require "engine" } do
      assert(not pcall(rawset, t, "new", 1))
    end
    record Mine : Unit { level: int }
    function Mine:up() self.level = self.level + 1 return self.level end
    assert(Mine {}:up() == 1)"#;

#[test]
fn what_mods_share_is_read_only_by_every_route() -> Result<()> {
    let mut lua = Lua::builder()
        .layouts("record Unit { name: string }", "=layouts")
        .build()?;
    lua.exec(
        "shared = { plain = { 3, 2, 1, name = 'kept' }, instance = Unit { 3, 2, 1, name = 'kept' },
          classy = setmetatable({ 3, 2, 1, name = 'kept' }, {}) }",
        "=host",
    )?;
    lua.scope(|cx| {
        let (mut mods, shared) = (Mods::new(), cx.globals().get(cx, "shared")?);
        mods.share(cx, "shared", shared)?;
        mods.share_module(cx, "engine", cx.table()?)?;
        assert!(mods.share(cx, "host", cx.globals()).is_err());
        add(&mut mods, "test", &[], ROUTES);
        assert_eq!(load(cx, &mut mods), [""; 0]);
        let Value::Table(shared) = shared else {
            panic!()
        };
        assert!(shared.set_field(cx, "later", true).is_err());
        shared.set_read_only(cx, false)?;
        shared.set_field(cx, "later", true)
    })
}

#[test]
fn a_mod_cannot_reach_the_game_through_the_library() -> Result<()> {
    let mut lua = Lua::new()?;
    let mut mods = Mods::new();
    add(
        &mut mods,
        "first",
        &[],
        "math.randomseed(1) expected = math.random(1e9) math.randomseed(1)",
    );
    let second = "collectgarbage 'stop' math.randomseed(2)
        mine = 1 assert(load 'return mine'() == 1 and load('return mine', '', 't', {})() == nil)
        assert(not load(string.dump(function() end)))
        assert(not (io or debug.getinfo or package or loadfile or dofile or os.getenv or os.remove))
        for _ = 1, 3 do setmetatable({}, { __gc = function() while true do end end }) end
        kept = setmetatable({}, { __gc = function() while true do end end })";
    add(&mut mods, "second", &[], second);
    lua.scope(|cx| {
        assert_eq!(load(cx, &mut mods), [""; 0]);
        check(cx, &mods, "first", "assert(math.random(1e9) == expected)");
    });
    lua.exec(
        "assert(collectgarbage 'isrunning' and not mine) collectgarbage()",
        "=host",
    )?;
    assert!(lua.close().is_err());
    Ok(())
}
