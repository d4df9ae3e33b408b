//! The profiler's advice. Which tips there are follows from counts, so only the ranking needs a clock.

use perilune::{Lua, ProfileMode};
use serde_json::Value;

fn advice(mode: ProfileMode, source: &str) -> (Vec<Value>, String) {
    let mut lua = Lua::new().unwrap();
    lua.start_profile(mode);
    lua.exec(source, "@game.lua").unwrap();
    let profile = lua.stop_profile().unwrap();
    let json: Value = serde_json::from_str(&profile.json()).unwrap();
    (json["advice"].as_array().unwrap().clone(), profile.text())
}

/// The kinds of the tips for the body of a loop, and the advice of the first.
fn tips_for(body: &str) -> (String, String) {
    let source = format!(
        "local grid, unit, dt, text, m = {{}}, {{ x = 1, y = 2 }}, 0.5, '', mat4.from_scale(vec3(1, 1, 1))
        local a, b, points = array.new('float', 9), array.new('float', 9), array.new('vec3', 9)
        local units, total = {{ {{ pos = 0, speed = 1 }}, {{ pos = 0, speed = 2 }} }}, 0
        local function key_of(x, y) return string.format('%d:%d', x, y) end
        local function lookup(key) return grid[key] end
        for n = 1, 50 do {body} end"
    );
    let mut tips = advice(ProfileMode::Full, &source).0;
    tips.sort_by_key(|tip| tip["kind"].to_string());
    let texts = |key| Vec::from_iter(tips.iter().map(|tip| tip[key].as_str().unwrap()));
    (texts("kind").join(" "), texts("advice").concat())
}

#[test]
fn each_kind_of_waste_is_found() {
    for (body, kind, remedy) in [
        ("grid[n .. ',' .. n] = true", "string_key", "number"),
        (
            "local key = key_of(n, n) if n > 0 then grid[key] = 1 end",
            "string_key",
            "number",
        ),
        ("lookup(tostring(n))", "string_key", "number"),
        (
            "for _ in ipairs(unit.buffs or {}) do end",
            "empty_default",
            "share",
        ),
        (
            "local extra = grid[n] or {} total = total + #extra",
            "empty_default",
            "share",
        ),
        ("unit.at = { x = n, y = n, z = 0 }", "vector_table", "vec3"),
        (
            "local pair = { n, n } total = total + pair[1]",
            "temporary_table",
            "reuse",
        ),
        ("pcall(function() return n end)", "closure", "captures"),
        ("text = text .. n", "growing_string", "table.concat"),
        (
            "for i = 1, #a do a[i] = a[i] + b[i] * dt end",
            "bulk_loop",
            "array.add_scaled",
        ),
        (
            "for i = 1, #a do a[i] *= unit.x if a[i] > 9 then break end end",
            "bulk_loop",
            "array.scale",
        ),
        ("for i = 1, #a do a[i] = 0 end", "bulk_loop", "array.fill"),
        (
            "for i = 1, #a do total = total + a[i] end",
            "bulk_loop",
            "array.sum",
        ),
        (
            "for i = 1, 9 do points[i] = m:transform_point3(points[i]) end",
            "bulk_loop",
            "array.transform_points",
        ),
        (
            "for _, it in ipairs(units) do it.pos = it.pos + it.speed * dt end",
            "bulk_loop",
            "each field",
        ),
    ] {
        let (kinds, advice) = tips_for(body);
        assert!(
            kinds == kind && advice.contains(remedy),
            "{body}: {kinds}, {advice}"
        );
    }
}

#[test]
fn what_only_looks_alike_gets_no_tip() {
    for body in [
        "unit.name = 'unit' .. n",
        "grid[n] = grid[n] or {}",
        "local list = grid[n] or {} table.insert(list, n)",
        "units[#units + 1] = { pos = n }",
        "unit.on_hit = function() return n end",
        "for i = 2, #a do a[i] = a[i - 1] + b[i] end",
        "for i = 1, #a do if b[i] > 0 then a[i] = a[i] + b[i] end end",
        "for i = 1, #a do a[i] = i * dt end",
        "for i = 1, #a do dt = dt / 2 a[i] = b[i] * dt end",
    ] {
        assert_eq!(tips_for(body).0, "", "{body}");
    }
}

/// The keys take hundreds of times as long as the lookups, which are still listed.
#[test]
fn the_costliest_comes_first_and_trifles_stay_out_of_the_text() {
    let source = "local proxy, grid = setmetatable({}, { __index = function() end }), {}
        for _ = 1, 100 do local _ = proxy.rare end
        for i = 1, 300000 do grid[string.format('%d:%d', i % 9, i % 7)] = i end";
    for mode in [ProfileMode::Full, ProfileMode::Sampling] {
        let (tips, text) = advice(mode, source);
        assert_eq!(
            (&tips[0]["kind"], &tips[0]["line"]),
            (&"string_key".into(), &3.into())
        );
        assert!(
            text.contains("game.lua:3 a key is built from strings"),
            "{text}"
        );
        let total: f64 = tips
            .iter()
            .map(|tip| tip["saved_ms"].as_f64().unwrap())
            .sum();
        let is_trifle = |tip: &&Value| tip["saved_ms"].as_f64().unwrap() < 0.005 * total;
        let lookups = tips.iter().find(|tip| tip["kind"] == "metamethod");
        assert!(lookups.is_some() || mode == ProfileMode::Sampling);
        assert!(
            lookups.filter(is_trifle).is_none() || !text.contains(".rare"),
            "{text}"
        );
    }
}
