//! Extreme programs end in a result or a catchable error, on a 1 MiB native stack.

use std::thread;

use perilune::{Int, Lua, OptLevel};

const COUNT: usize = 200_000;

/// Runs `source` with `text` as a global, and checks that the VM works afterwards.
fn check(source: &str, text: &str) {
    let run = |level| {
        let mut lua = Lua::builder().opt_level(level).build()?;
        lua.scope(|cx| cx.globals().set_field(cx, "text", text))?;
        lua.exec(source, "=limits")?;
        lua.exec("assert(#('ab'):rep(2) == 4) collectgarbage()", "=after")
    };
    for level in [OptLevel::O0, OptLevel::O2] {
        let result = thread::scope(|scope| {
            let small = thread::Builder::new().stack_size(1 << 20);
            let thread = small.spawn_scoped(scope, || run(level));
            thread.unwrap().join().unwrap()
        });
        if let Err(error) = result {
            panic!("{level:?}: {error}\n{source}\n{text:.80}");
        }
    }
}

fn returns(text: &str, expected: usize) {
    let expected = Int::try_from(expected).unwrap();
    check(
        &format!("assert(assert(load(text, '=big'))() == {expected})"),
        text,
    );
}

/// (start, opener, middle, closer)
const NESTINGS: &[[&str; 4]] = &[
    ["return ", "(", "1", ")"],
    ["return ", "{", "", "}"],
    ["return ", "{a=", "1", "}"],
    ["return ", "a[", "1", "]"],
    ["return ", "f(", "", ")"],
    ["return ", "f{", "", "}"],
    ["return ", "- ", "x", ""],
    ["return ", "not ", "x", ""],
    ["return ", "x^", "x", ""],
    ["return ", "x+(", "x", ")"],
    ["", "do ", "", " end"],
    ["", "if x then ", "", " end"],
    ["", "while x do ", "", " end"],
    ["", "repeat ", "", " until x"],
    ["", "f(function() ", "", " end)"],
    ["", "local function f() ", "", " end"],
];

fn nested([start, opener, middle, closer]: [&str; 4], depth: usize) -> String {
    [start, &opener.repeat(depth), middle, &closer.repeat(depth)].concat()
}

#[test]
fn endless_nesting_names_its_limit() {
    let source = "local ok, problem = load(text, '=deep')
        assert(not ok and problem:find('limit'), problem)";
    for nesting in NESTINGS {
        check(source, &nested(*nesting, COUNT));
    }
}

#[test]
fn nesting_as_deep_as_lua_allows_compiles() {
    for nesting in NESTINGS {
        // Each of these counts twice towards Lua's 200 levels.
        let double = matches!(nesting[1], "x+(" | "f(function() ");
        let depth = if double { 95 } else { 190 };
        check("assert(load(text, '=deep'))", &nested(*nesting, depth));
    }
}

#[test]
fn deep_source_compiles_inside_deep_native_calls() {
    let source = "local function dive() load(text); ('x'):gsub('.', dive) end
        assert(not pcall(dive))";
    check(source, &nested(["", "f(function() ", "", " end)"], 1000));
}

/// Each defines `dive`, which recurses for ever.
macro_rules! endless {
    ($($name:ident: $source:literal,)*) => {$(
        #[test]
        fn $name() {
            overflows($source);
        }
    )*};
}

fn overflows(definition: &str) {
    let source = format!(
        "local function with(event, method) return setmetatable({{}}, {{[event] = method}}) end
        {definition}
        for _, call in ipairs {{pcall, function(f) return coroutine.resume(coroutine.create(f)) end}} do
          local ok, problem = call(dive)
          assert(not ok and problem:find('overflow'), problem)
        end"
    );
    check(&source, "");
}

endless! {
    calls: "function dive() return 1 + dive() end",
    varargs: "function dive(...) return 1 + dive(1, 2, 3) end",
    protected_calls: "function dive() error(select(2, pcall(dive)), 0) end",
    asserted_calls: "function dive() assert(pcall(dive)) end",
    handled_calls: "function dive() error(select(2, xpcall(dive, tostring)), 0) end",
    index: "function dive() return with('__index', dive).field end",
    new_index: "function dive() with('__newindex', dive).field = 1 end",
    arithmetic: "function dive() return with('__add', dive) + 1 end",
    concatenation: "function dive() return with('__concat', dive) .. 'a' .. 'b' end",
    comparison: "function dive() return with('__lt', dive) < 1 end",
    length: "function dive() return #with('__len', dive) end",
    callable_tables: "function dive() with('__call', dive)() end",
    iterators: "function dive() for _ in dive do end end",
    pairs: "function dive() pairs(with('__pairs', dive)) end",
    gsub: "function dive() ('x'):gsub('.', dive) end",
    sort: "function dive() table.sort({1, 2, 3}, dive) end",
    tostring: "function dive() tostring(with('__tostring', dive)) end",
    format: "function dive() ('%s'):format(with('__tostring', dive)) end",
    table_concat: "function dive() table.concat(with('__index', dive), '', 1, 1) end",
    load_readers: "function dive() error(select(2, load(dive)), 0) end",
    require: "function dive() require('again') end package.preload.again = dive",
    wrapped_coroutines: "function dive() coroutine.wrap(dive)() end",
    resumed_coroutines:
        "function dive() error(select(2, coroutine.resume(coroutine.create(dive))), 0) end",
    close: "function dive() local _ <close> = with('__close', dive) end",
    closed_coroutines: "function dive()
        local thread = coroutine.create(function()
          local _ <close> = with('__close', dive)
          coroutine.yield()
        end)
        coroutine.resume(thread)
        error(select(2, coroutine.close(thread)), 0)
      end",
}

#[test]
fn protected_calls_are_counted_out_however_they_end() {
    let source = "local function depth() local ok, n = pcall(depth) return ok and n + 1 or 0 end
        local full = depth()
        assert(full >= 990)
        for _ = 1, 2000 do
            pcall(type, 1) pcall(error) xpcall(error, error) pcall(pcall) pcall(string.gsub, 'a', '.', error)
            pcall(function() local _ <close> = setmetatable({}, {__close = error}) error() end)
        end
        assert(depth() == full)";
    check(source, "");
}

#[test]
fn failing_error_handlers() {
    let source = "local function dive() return 1 + dive() end
        for _, handler in ipairs {error, dive, function(problem) return problem.x.y end} do
          local ok, problem = xpcall(dive, handler)
          assert(not ok and type(problem) == 'string')
        end";
    check(source, "");
}

#[test]
fn metamethod_chains_that_loop() {
    let source = "local t = {}
        setmetatable(t, {__index = t, __newindex = t, __call = t})
        assert(select(2, pcall(function() return t.x end)):find('chain too long'))
        assert(select(2, pcall(function() t.x = 1 end)):find('chain too long'))
        assert(not pcall(t))";
    check(source, "");
}

#[test]
fn finalizers_that_recurse() {
    let source = "local runs = 0
        local function dive() return 1 + dive() end
        local function breed()
          runs = runs + 1
          setmetatable({}, {__gc = breed})
          collectgarbage()
        end
        setmetatable({}, {__gc = dive})
        breed()
        for _ = 1, 3 do collectgarbage() end
        assert(runs > 1)";
    check(source, "");
}

#[test]
fn long_chains_of_objects_are_collected() {
    let source = "local list, closure
        for _ = 1, 300000 do
          local previous = closure
          list, closure = {list}, function() return previous end
        end
        collectgarbage()
        local full = collectgarbage('count')
        list, closure = nil
        collectgarbage()
        assert(collectgarbage('count') < full / 2)";
    check(source, "");
}

#[test]
fn a_ten_megabyte_constructor() {
    let tile = |id| format!("{{ id = {id}, name = 'tile {id}', x = {id}.5, solid = true }},\n");
    let tiles: String = (0..COUNT).map(tile).collect();
    assert!(tiles.len() > 10_000_000);
    returns(&format!("local t = {{{tiles}}} return t[#t].id + 1"), COUNT);
}

#[test]
fn many_statements_in_one_function() {
    let branch = |number| format!("if n == {number} then n = n + 1 end\n");
    let branches: String = (0..COUNT).map(branch).collect();
    returns(&format!("local n = 0 {branches} return n"), COUNT);
}

#[test]
fn long_chains_of_operators_and_suffixes() {
    let terms = COUNT / 2;
    let chain = |start: &str, link: &str, end: &str| [start, &link.repeat(terms), end].concat();
    returns(&chain("one = 1 return 0", " + one", ""), terms);
    returns(&chain("local t = {n = 7} t.t = t return t", ".t", ".n"), 7);
    returns(
        &chain(
            "local function f(n) return n or f end return f",
            "()",
            "(7)",
        ),
        7,
    );
    returns(&chain("return no", " or no", " or 7"), 7);
    returns(
        &chain("if no then", " elseif no then", " else return 7 end"),
        7,
    );
}

#[test]
fn many_children_of_one_record() {
    let source = format!(
        "record Parent {{ size: int }}
        local children = {{}}
        for i = 1, {COUNT} do record Child : Parent {{ more: int }} children[i] = Child end
        function Parent:kind() return 'child' end
        assert(children[1] {{}}:kind() == 'child' and children[#children] {{}}:kind() == 'child')"
    );
    Lua::new().unwrap().exec(source, "=children").unwrap();
}
