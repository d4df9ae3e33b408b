//! Snapshots of the heap: what is alive, who made it, and what keeps it.

use perilune::{HeapGroup, HeapSnapshot, Lua, ProfileMode};
use serde_json::Value;

use crate::support::Folder;

const LEAK: &str = "record Enemy { loot: table }
local bus = { listeners = { tick = {} } }
function spawn()
  local enemy = Enemy {}
  enemy.loot = { ('gold'):rep(99) .. #bus.listeners.tick }
  table.insert(bus.listeners.tick, function() return enemy end)
  local garbage = { {} }
end
";

fn summary(group: &HeapGroup) -> String {
    let what = group.record.as_ref().unwrap_or(&group.type_name);
    let line = group.made_at.as_ref().map_or(0, |place| place.1);
    format!("{} {what} {line} {}", group.count, group.path)
}

#[test]
fn a_leaked_listener_heads_the_difference() {
    let mut lua = Lua::new().unwrap();
    lua.exec(LEAK, "@game.lua").unwrap();
    lua.start_profile(ProfileMode::Heap);
    let spawn =
        |lua: &mut Lua, count| (0..count).for_each(|_| lua.call::<()>("spawn", ()).unwrap());
    spawn(&mut lua, 30);
    let before = lua.heap_snapshot();
    assert_eq!(lua.heap_snapshot().since(&before).groups(), []);
    spawn(&mut lua, 5000);
    let after = lua.heap_snapshot();
    let growth = after.since(&before);
    let path = "_G.spawn > upvalue bus.listeners.tick[*]";
    assert_eq!(
        Vec::from_iter(growth.groups().iter().take(5).map(summary)),
        [
            format!("5000 function 6 {path}"),
            format!("5000 upvalue 6 {path} > upvalue enemy"),
            format!("5000 Enemy 4 {path} > upvalue enemy"),
            format!("5000 table 5 {path} > upvalue enemy.loot"),
            format!("5000 string 5 {path} > upvalue enemy.loot[*]"),
        ]
    );
    let parts: i64 = growth.groups().iter().take(5).map(|it| it.bytes).sum();
    assert_eq!(growth.groups()[0].held_bytes, parts);
    assert!(growth.text().contains("+5000") && before.since(&after).text().contains("-5000"));
    assert_eq!(HeapSnapshot::from_json(&growth.json()).unwrap(), growth);
    assert!(HeapSnapshot::from_json("{}").is_err());
}

#[test]
fn what_the_collector_would_free_is_left_out() {
    let mut lua = Lua::new().unwrap();
    lua.set_automatic_collection(false);
    let tables = |lua: &mut Lua| -> i64 {
        let snapshot = lua.heap_snapshot();
        let tables = snapshot
            .groups()
            .iter()
            .filter(|it| it.type_name == "table");
        tables.map(|it| it.count).sum()
    };
    let before = tables(&mut lua);
    let source = "key = {}
        values = setmetatable({ {}, key }, { __mode = 'v' })
        keys = setmetatable({ [{}] = {} }, { __mode = 'k' })
        local last = key
        for _ = 1, 100 do keys[last] = {} last = keys[last] end";
    lua.exec(source, "=weak").unwrap();
    assert_eq!(tables(&mut lua) - before, 105);
}

#[test]
fn lists_trees_and_maps_make_few_groups() {
    let mut lua = Lua::new().unwrap();
    let before = lua.heap_snapshot();
    let source =
        "local function tree(n) return n > 0 and { left = tree(n - 1), right = tree(n - 1) } end
        root, names = tree(12), {}
        for i = 1, 100000 do list = { next = list } nest = { nest } names['n' .. i] = {} end";
    lua.exec(source, "=shapes").unwrap();
    let growth = lua.heap_snapshot().since(&before);
    let all = Vec::from_iter(growth.groups().iter().map(summary));
    assert!(all.len() < 30, "{all:#?}");
    for wanted in ["99999 table 0 _G.list.next", "100000 table 0 _G.names[*]"] {
        assert!(all.iter().any(|it| it == wanted), "{all:#?}");
    }
    let total: i64 = growth.groups().iter().map(|it| it.bytes).sum();
    assert!(growth.groups().iter().all(|it| it.held_bytes <= total));
}

#[test]
fn the_path_to_a_value_has_every_key() {
    let mut lua = Lua::new().unwrap();
    let source = "local function wait(target) coroutine.yield() end
        world = { ['the cave'] = { 1, coroutine.create(wait) } }
        local lost = {} coroutine.resume(world['the cave'][2], lost) return lost, {}";
    lua.scope(|cx| {
        let values = cx
            .call(perilune::load(cx, source, "=path").unwrap().into(), ())
            .unwrap();
        let paths = Vec::from_iter(values.iter().map(|&it| HeapSnapshot::path_to(cx, it)));
        assert_eq!(
            paths,
            [
                Some("_G.world[\"the cave\"][2] > local target".into()),
                None
            ]
        );
    });
}

#[test]
fn the_command_sees_a_scripts_locals_however_it_ends() {
    for ending in ["", "return 1", "error 'boom'", "os.exit(3)"] {
        let source = format!(
            "{}for _ = 1, 700 do spawn() end {ending}",
            LEAK.replace("function spawn", "local function spawn")
        );
        let folder = Folder::new().with("game.lua", source);
        let text = folder
            .run(&["profile", "--format", "heap", "game.lua"])
            .output;
        let lines: Vec<_> = text.lines().collect();
        assert!(
            lines[3].trim().starts_with("700 ")
                && lines[3].ends_with("function made at game.lua:6"),
            "{ending}: {text}"
        );
        assert_eq!(lines[4].trim(), "main thread > local bus.listeners.tick[*]");
        assert!(lines.len() <= 50 && lines.iter().all(|line| line.len() <= 100));
    }
}

#[test]
fn mods_are_told_apart_and_two_runs_are_compared() {
    let folder = Folder::new()
        .with("mods/a/mod.toml", "name = 'hoard'\nversion = '1.0'")
        .with(
            "mods/a/main.lua",
            "pile = {}\nfor i = 1, 2000 do pile[i] = {} end",
        )
        .with("mods/b/mod.toml", "name = 'tidy'\nversion = '1.0'")
        .with("mods/b/main.lua", "return {}");
    for (output, program) in [("before.json", "mods/b"), ("after.json", "mods")] {
        folder
            .run(&["profile", "--format", "heap-json", "-o", output, program])
            .prints("");
    }
    let json = std::fs::read(folder.path().join("after.json")).unwrap();
    let snapshot: Value = serde_json::from_slice(&json).unwrap();
    assert_eq!(snapshot["mods"][0]["name"], "hoard");
    let text = folder
        .run(&["profile", "--compare", "before.json", "after.json"])
        .output;
    let wanted = "table made at hoard/main.lua:2 (mod hoard)\n           mod hoard > _G.pile[*]\n";
    assert!(text.contains("+2000") && text.contains(wanted), "{text}");
}
