//! Big sources: packed data makes the tables that instructions make, and memory that runs out is an error.

use fastrand::Rng;
use perilune::Lua;
use perilune_bytecode::{Constant, Instr, Module, format};
use perilune_differential::first_difference;

use crate::support::Folder;

/// Prints all that a script can see of a table: its length, its slots and the order of its keys.
const SHOW: &str = "
local reflect = require 'perilune.reflect'
local function show(value)
  if type(value) ~= 'table' then return io.write(('%q'):format(value), ' ') end
  value.added = true
  io.write('{ #', #value, ' ')
  for key, item in pairs(value) do
    show(key) io.write(type(key) == 'string' and reflect.slot(value, key) or '', '=') show(item)
  end
  io.write('}\\n')
end
";

#[rustfmt::skip]
const SCALARS: &[&str] = &[
    "1", "2", "3", "51", "2.0", "0", "239", "240", "-1", "-0.0", "0.5", "1e308", "0x7fffffff", "9223372036854775808",
    "true", "false", "''", "'x'", "'a\\0\\n'", "[[\r\nlong\r\n]]", "'__index'", "nil", "nil",
];

fn constructor(random: &mut Rng, depth: u32, out: &mut String) {
    let count = match random.u8(..40) {
        0 if depth > 1 => 3000,
        1..4 if depth > 0 => random.usize(45..155),
        _ => random.usize(..6),
    };
    let keyed = random.u8(..=10);
    out.push('{');
    for _ in 0..count {
        match (random.u8(..10) < keyed).then(|| random.u8(..6)) {
            Some(0) => *out += &format!("[ {} ]=", SCALARS[random.usize(..SCALARS.len() - 2)]),
            Some(1) => *out += &format!("[{}]=", random.usize(..=count)),
            Some(_) => *out += &format!("n{}=", random.usize(..2 * count)),
            None => {}
        }
        match random.usize(..count.max(8) * 2) {
            0..6 if depth > 0 => constructor(random, depth - 1, out),
            6 if random.u8(..20) == 0 => *out += "math.abs(-1)",
            _ => *out += SCALARS[random.usize(..SCALARS.len())],
        }
        *out += [",", ";\n"][random.usize(..2)];
    }
    out.push('}');
}

fn data(seed: u64, count: usize) -> String {
    let (mut random, mut text) = (Rng::with_seed(seed), String::from("{"));
    for _ in 0..count {
        constructor(&mut random, 3, &mut text);
        text.push(',');
    }
    text + "}"
}

#[test]
fn packed_data_makes_the_same_tables() {
    for seed in 1..=10 {
        let folder = Folder::new().with("data.lua", format!("{SHOW} show({})", data(seed, 40)));
        assert!(
            folder
                .run(&["disasm", "data.lua"])
                .output
                .contains("newdata")
        );
        let plain = folder.run(&["-O0", "data.lua"]);
        assert_eq!(plain.status, Some(0), "seed {seed}: {}", plain.errors);
        folder
            .run(&["compile", "data.lua", "-o", "data.plb"])
            .prints("");
        for file in ["data.lua", "data.plb"] {
            let packed = folder.run(&[file]);
            let difference = first_difference(plain.output.as_bytes(), packed.output.as_bytes());
            assert_eq!(difference, None, "seed {seed}: {}", packed.errors);
        }
    }
}

#[test]
fn packed_data_survives_a_collection_at_every_allocation() {
    let row =
        |n| format!("{{ 'a{n}', ['k{n}'] = {{ 'b{n}' }}, [{n}.5] = 'c{n}', {{ x = 'd{n}' }} }},");
    let source = format!(
        "{SHOW} show {{ {} }}",
        (0..120).map(row).collect::<String>()
    );
    let folder = Folder::new().with("data.lua", source);
    folder
        .run(&["--gc-stress", "data.lua"])
        .prints(&folder.run(&["-O0", "data.lua"]).output);
}

#[test]
fn damaged_data_is_an_error_or_another_table() {
    let source = format!(
        "return {{ {} }}",
        "{ 1, x = 'y', [2.5] = { -300, z = true } },".repeat(40)
    );
    let options = perilune_compiler::Options::default();
    let good = perilune_compiler::compile(source.as_bytes(), b"=data", &options).unwrap();
    let Instr::NewData { data, .. } = good.functions[0].code[0] else {
        panic!("the table is not packed")
    };
    let (mut random, mut lua, mut refused) = (Rng::with_seed(1), Lua::new().unwrap(), 0);
    for _ in 0..2000 {
        let mut module = Module::clone(&good);
        let mut bytes = module.functions[0].string(data).unwrap().to_vec();
        let at = random.usize(..bytes.len());
        match random.u8(..4) {
            0 => bytes.truncate(at),
            1 => bytes[at..].fill(random.u8(..12)),
            2 => bytes[at] = random.u8(..12),
            _ => bytes[at] = random.u8(..),
        }
        module.functions[0].constants[data.0 as usize] = Constant::Str(bytes[..].into());
        let outcome = lua.scope(|cx| {
            let chunk = perilune_stdlib::load::chunk(
                cx,
                &format::encode(&module),
                b"=data",
                b"b",
                cx.globals().into(),
            )?;
            cx.call(chunk.into(), ()).map(drop)
        });
        if let Err(error) = outcome {
            let text = error.to_string();
            assert!(
                text.contains("malformed data") || text.contains("table index is"),
                "{text}"
            );
            refused += 1;
        }
    }
    assert!((500..2000).contains(&refused), "{refused}");
}

#[test]
fn megabytes_of_data_load_under_a_small_limit() {
    let script = r#"
        local record = '{id=123456,name="n123456",pos={123456,123456.5},tags={"a","b"}},\n'
        assert(#load("return {" .. record:rep(60000) .. "}")() == 60000)
        assert(#load("return {" .. ("12, "):rep(1000000) .. "}")() == 1000000)
        assert(load("local t = {} " .. ("t[1] = { name = 'some text', hp = 100 }\n"):rep(100000) .. "return t")())"#;
    let folder = Folder::new().with("main.lua", script);
    folder.run(&["--max-memory", "64M", "main.lua"]).prints("");
}

#[cfg(target_os = "linux")]
#[test]
fn memory_that_the_system_refuses_is_an_error() {
    let script = r#"
        for _, kind in ipairs {
          { "return {", "{},", "}" }, { "x = a", "+a", "" }, { "", "function f() end ", "" }, { "", "a.b = c ", "" },
          { "", "do local a, b end ", "" }, { "x = '", "\\n\\n", "" }, { "", "do record R { x } end ", "" },
        } do
          local source = kind[1] .. kind[2]:rep(30000000 // #kind[2]) .. kind[3]
          print(load(source, "=big"))
          source = nil
          collectgarbage()
        end
        print(load "return 1" ())"#;
    let folder = Folder::new().with("main.lua", script);
    let mut shell = std::process::Command::new("sh");
    shell.args([
        "-c",
        r#"ulimit -v 200000 && exec "$0" "$1""#,
        env!("CARGO_BIN_EXE_perilune"),
    ]);
    let ran = shell.arg(folder.path().join("main.lua")).output().unwrap();
    let wanted = "nil\tnot enough memory\n".repeat(7) + "1\n";
    assert_eq!(String::from_utf8_lossy(&ran.stdout), wanted, "{ran:?}");
}

#[test]
fn an_import_sees_each_change_of_its_file() {
    let script = r#"
        local function write(text) assert(io.open("types.lua", "w")):write(text):close() end
        for round = 1, 6 do
          write(("record T%d { x: int }"):format(round))
          -- An older file is known by its times, and a newer one by its text.
          local later = os.clock() + round % 2 * 0.05
          repeat until os.clock() > later
          for _ = 1, 2 do assert(load(("record T%d from 'types'"):format(round))) end
          assert(not load(("record T%d from 'types'"):format(round - 1)))
        end
        os.remove "types.lua"
        assert(not load "record T6 from 'types'")"#;
    Folder::new()
        .with("main.lua", script)
        .run(&["main.lua"])
        .prints("");
}
