//! Records, types, references and flags: their code as disassembly, and their compile errors.

use std::cell::Cell;

use perilune_bytecode::{Instr, Module, ModuleSource, disassemble};
use perilune_compiler::OptLevel::{self, O0, O1, O2};
use perilune_compiler::limits::{MAX_ANCESTORS, MAX_FIELDS};
use perilune_compiler::{Options, SyntaxError, compile, compile_layouts};

const LAYOUTS: &str = "\
record Unit { hp: int = 100, squad: Squad }
record Squad { rally: vec3 = vec3(0, 1, 0), units: [Unit] }";

fn module_source(name: &[u8]) -> Result<ModuleSource, String> {
    let name = str::from_utf8(name).unwrap();
    let source: String = match name {
        "items" => "record Owner { gold: int } record Thing { id: int, owner: Owner } return { Item = Thing }".into(),
        "hen" => "record Egg from 'egg' record Hen : Egg {}".into(),
        "egg" => "record Hen from 'hen' record Egg : Hen {}".into(),
        "broken" => "record Item { = }".into(),
        _ if name.starts_with('+') => format!("record R from '+{name}'"),
        // Each of these imports the next one twice.
        _ if name.starts_with('*') && name.len() < 30 => format!("record R from '*{name}' ").repeat(2),
        _ if name.starts_with('*') => "record R {}".into(),
        _ => return Err("not found".into()),
    };
    Ok(ModuleSource {
        owner: None,
        chunk_name: format!("={name}").into(),
        source: source.into_bytes().into(),
    })
}

fn options(opt_level: OptLevel) -> Options<'static> {
    let layouts = compile_layouts(LAYOUTS.as_bytes(), b"=layouts").unwrap().0;
    Options {
        opt_level,
        checked: true,
        layouts,
        resolver: Some(&module_source),
        ..Options::default()
    }
}

fn compiled(source: &str, level: OptLevel) -> Result<Module, SyntaxError> {
    let module = compile(source.as_bytes(), b"=test", &options(level))?;
    module
        .clone()
        .verify()
        .expect("the compiler's output verifies");
    Ok(module)
}

fn snapshot(name: &str, text: &str) {
    insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(name, text) });
}

macro_rules! listings {
    ($($name:ident $level:ident $source:literal)*) => {$(
        #[test]
        fn $name() {
            let listing = disassemble(&compiled($source, $level).unwrap());
            snapshot(stringify!($name), &format!("{}\n\n{listing}", $source));
        }
    )*};
}

listings! {
    typed_names_and_chains_use_slots O0 "\
record Entity { pos: vec3, hp: int = 100, target: Entity, fleet: Fleet }
record Ship : Entity { notes: table <transient> = {} }
record Fleet { ships: [Ship] }
local function aim(ship: Ship, index: int)
  ship.hp = ship.target.fleet.ships[index].hp
  return ship.cargo, function() ship.notes = ship.pos end
end"

    a_method_has_two_copies O2 "\
record Entity { name: string, hp: int }
function Entity:hurt(n)
  self.hp = self.hp - n
  return function() return self.hp end
end
function Entity:become(other) self = other; return self.hp end"

    prescribed_types_use_slots O0 "\
function Unit:rally() return self.squad.rally end
record Hero : Unit { mana: float }
local hero: Hero = ...
hero.mana = hero.hp"

    imports_are_checked_and_use_slots O0 "\
record Item from 'items'
local item: Item? = ...
return item.owner.gold"

    plain_layouts_are_inferred O2 "\
local M = { version = 1 }
local function helper() end
function M.step() M.count = M.count + 1 end
M.count = 0
M.helper = helper
M.late = helper()
local point = { x = 1, y = 2 }
point.y = point.x + point.z"

    references_name_places O2 "\
record Node {}
local count: int, node: Node? = 1
local a, b, c, d = &count, &node, &total, &node[count]
a[] = b[]
return function() return &node end"

    stores_are_tested O2 "\
local speed: float, bAlive = 1
speed = 2.5
speed, bAlive = bAlive, speed
bGlobal = { bField = 1, bones = 2 }
for i: float = 1, 2 do end"
}

/// The names that `source` reaches by static slots.
fn static_names(source: &str, level: OptLevel) -> String {
    let mut names = Vec::new();
    for function in &compiled(source, level).unwrap().functions {
        for instr in &function.code {
            if let Instr::GetSlot { key, .. }
            | Instr::SetSlot { key, .. }
            | Instr::GetUpSlot { key, .. }
            | Instr::SetUpSlot { key, .. } = *instr
            {
                names.push(String::from_utf8_lossy(function.string(key).unwrap()).into_owned());
            }
        }
    }
    names.join(" ")
}

#[test]
fn only_what_is_proved_is_static() {
    for (source, names) in [
        ("local t = { a = 1 } return t.a, t.b", "a"),
        (
            "local s, t = { a = 1 }, { b = 1 } local u = t return s.b, u.b",
            "b",
        ),
        ("local t = { a = 1 } t = f() return t.a", ""),
        ("local t = { a = 1 } f(&t) return t.a", ""),
        (
            "local t = { a = 1 } f(function() t = {} end) return t.a",
            "",
        ),
        ("local t = x or { a = 1 } return t.a", ""),
        ("local t = { a = { b = 1 } } return t.a.b", "a"),
        ("local M, N = {}, {} M.a = 1", ""),
        ("local M = {} local N = {} M.a = N N.b = 1 M.c = M", "a b c"),
        ("local M = {} M.a = 1 M.b = nil M.c = 1", "a"),
        ("local M = {} M.a = 1 M.b = ... M.c = 1", "a"),
        ("local M = {} f(M) M.a = 1", ""),
        ("local M = {} local x = f(M) M.a = 1", ""),
        ("local M = {} local N = { f(M) } N.b = 1 M.a = 1", "b"),
        ("local M = {} M.a = { f(M) } M.b = 1", ""),
        ("local M = {} if x then M.a = 1 end M.b = 1", ""),
        ("local M = {} ::again:: M.a = 1", ""),
        ("local M = { [k] = 1 } M.a = 1", ""),
        (
            "local u: Unit = ... local squad = u.squad return squad.rally",
            "squad rally",
        ),
        // A string key reaches the library of arrays.
        ("local s: Squad, k = ... return s.units[k].hp", "units"),
        (
            "local s: Squad, k: string = ... return s.units[k].hp",
            "units",
        ),
        (
            "local s: Squad, k: int? = ... return s.units[k].hp",
            "units",
        ),
        ("local s: Squad, k = ... return s.units[k + 1].hp", "units"),
        ("local s: Squad, k = ... return s.units[#k].hp", "units"),
        (
            "local s: Squad = ... for i = 1, 2 do i = f() g(s.units[i].hp) end",
            "units",
        ),
        (
            "local s: Squad = ... for k in f do g(s.units[k].hp) end",
            "units",
        ),
        (
            "local s: Squad = ... local i = 1 f(&i) return s.units[i].hp",
            "units",
        ),
        ("local s: Squad = ... return s.units[1].hp", "units hp"),
        (
            "local s: Squad, i: int = ... return s.units[i % 2 + 1].hp",
            "units hp",
        ),
        (
            "local s: Squad = ... return s.units[#s.units].hp",
            "units units hp",
        ),
        (
            "local s: Squad = ... for i = 1, 2 do g(s.units[i].hp) end",
            "units hp",
        ),
        (
            "local s: Squad, u: Unit = ... return s.units[u.hp].squad",
            "units hp squad",
        ),
        // A nil element or field may have been anything, so its own fields prove nothing.
        (
            "local s: Squad, u: Unit = ... return s.units[u.squad.units[1].hp].squad",
            "units squad units hp",
        ),
        ("local function f(): Unit end return f().hp", "hp"),
        (
            "local f = function(): int, Unit? end local a, b = f() return a.hp, b.squad",
            "squad",
        ),
        (
            "local function f(): [Unit] end return function() return f()[1].hp end",
            "hp",
        ),
        ("local function f(): Unit end f = g return f().hp", ""),
        (
            "local function f(): Unit end local a, b = f() return b.hp",
            "",
        ),
        ("function f(): Unit end return f().hp", ""),
        (
            "local M = {} function M.f(): Unit end return M.f().hp",
            "f f",
        ),
        ("function Unit.f(self) return self.hp end", "hp"),
        ("function Unit.f(other) return other.hp end", ""),
        ("function Unit.x:f() return self.hp end", ""),
        ("function Unit:f() f(&self) return self.hp end", ""),
        (
            "function Unit:f() local me = self return function() return me.hp end end",
            "",
        ),
    ] {
        assert_eq!(static_names(source, O2), names, "{source}");
    }
    assert_eq!(static_names("local t = { a = 1 } return t.a", O1), "");
    assert_eq!(static_names("local u: Unit = ... return u.hp", O1), "hp");
}

#[test]
fn flags_cost_nothing_unless_checked() {
    let code = |source: &str| {
        compile(source.as_bytes(), b"=test", &Options::default())
            .unwrap()
            .functions
            .remove(0)
            .code
    };
    assert_eq!(
        code("local bA = ... bA = 2 t.bA = bA"),
        code("local ba = ... ba = 2 t.ba = ba")
    );
}

fn report(sources: &[&str], error_of: impl Fn(&str) -> SyntaxError) -> String {
    let entries = sources.iter().map(|source| {
        let error = error_of(source);
        let hint = error
            .hint
            .iter()
            .map(|hint| format!("  hint: {hint}\n"))
            .collect::<String>();
        format!("{source}\n  {error}\n{hint}")
    });
    entries.collect::<Vec<_>>().join("\n")
}

#[test]
fn errors() {
    let sources = [
        "local function f(x: Nowhere) end",
        "local x: Later record Later {}",
        "do record Inner {} end local x: Inner",
        "record A { b: B } do record B {} end",
        "record A : Later {} record Later {}",
        "record A { make = function() record B : A {} end }",
        "record A { x, x }",
        "record A : Unit { hp }",
        "record A { x: u8 }",
        "record A { x: [int }",
        "record A { x <const> }",
        "record A { x = ... }",
        "record A { x y }",
        "record A {} A = nil",
        "goto past record A {} ::past:: f()",
        "record Item from 'absent'",
        "record Sword from 'items'",
        "record Item from 'broken'",
        "record Hen from 'hen'",
        "record A : Unit { hp: string = 'full' }",
        "record A <final> {}",
        "record A = { x: int }",
        "import Item from 'items'",
        "local x: [int?]",
        "record Bag { item: Item } record Item from 'items'",
        "record Item from items",
        "local k <const> = 1 return &k",
        "local c <close> = nil return function() return &c end",
        "return &f()",
        "return &(x)",
        "return &x ^ 2",
        "return &r[]",
        "record Item, Sword from 'items'",
        "record Itme from 'items'",
        "record Item, Owner {}",
        "local x: bool",
        "local x: [integer]",
        "local x: Vec3",
        "local x: unit",
        "record Creep {} record Boss : Crepe {}",
        "record A { x: flaot }",
        "function f(): Nowhere end",
        "function f(): int return 1, 2 end",
        "function f() -> int end",
        // These are as Lua words them.
        "return a && b",
        "return &&b",
        "return &1",
        "record A",
        "local x: 1",
        "function f(a:) end",
        "for i: = 1, 2 do end",
        "x = a ? b : c",
    ];
    snapshot(
        "errors",
        &report(&sources, |source| compiled(source, O2).unwrap_err()),
    );
}

#[test]
fn errors_in_layouts() {
    let sources = [
        "record A {} print(1)",
        "record A {} record A {}",
        "record A { born = os.time() }",
        "record A { act = function() end }",
        "record A {} record B { a: A = A {} }",
        "record A from 'items'",
    ];
    snapshot(
        "errors_in_layouts",
        &report(&sources, |source| {
            compile_layouts(source.as_bytes(), b"=layouts").unwrap_err()
        }),
    );
}

#[test]
fn limits() {
    let error = |source: String| compiled(&source, O2).err().map(|error| error.to_string());
    let wide = |count| {
        format!(
            "record R {{ {} }}",
            (0..count)
                .map(|n| format!("f{n}: R = nil,"))
                .collect::<String>()
        )
    };
    assert_eq!(error(wide(MAX_FIELDS)), None);
    assert!(
        error(wide(MAX_FIELDS + 1))
            .unwrap()
            .contains("too many fields")
    );
    let deep = |count| format!("record R {{}} {}", "record R : R {} ".repeat(count));
    assert_eq!(error(deep(MAX_ANCESTORS)), None);
    assert!(
        error(deep(MAX_ANCESTORS + 1))
            .unwrap()
            .contains("too many ancestors")
    );

    let endless = std::thread::Builder::new()
        .stack_size(640 << 10)
        .spawn(move || error("record R from '+'".into()));
    assert!(
        endless
            .unwrap()
            .join()
            .unwrap()
            .unwrap()
            .ends_with("too many nested imports")
    );
}

#[test]
fn nested_methods_and_repeated_imports_are_not_copied() {
    let source = format!(
        "record R {{ x }} {}{}",
        "function R:f() self.x = 1 ".repeat(50),
        "end ".repeat(50)
    );
    assert_eq!(compiled(&source, O2).unwrap().functions.len(), 51);

    let reads = Cell::new(0);
    let counting = |name: &[u8]| {
        reads.set(reads.get() + 1);
        module_source(name)
    };
    let options = Options {
        resolver: Some(&counting),
        ..Options::default()
    };
    compile(b"record R from '*'", b"=test", &options).unwrap();
    assert_eq!(reads.get(), 30);
}

#[test]
fn a_value_of_a_proved_kind_is_not_tested() {
    for (body, tests) in [
        ("n = n + 1 n //= 2 x = x * n x = n / 2 v += v * x v = -v", 0),
        ("local a: int, b: string, c: number = 1, '', x", 0),
        ("for i: int = 1, x do n += i end", 0),
        ("n = u.hp", 0),
        ("n = n / 2", 1),
        ("x = n", 1),
        ("x = 1", 1),
        ("n = n + g", 1),
        ("v = v * g", 1),
        ("n = u.squad.units[1].hp", 1),
        ("for i: int = x, 2 do end", 1),
        ("local function f(): int return 1 end n = f()", 1),
    ] {
        let count = |body| {
            let source = format!("local n: int, x: float, v: vec3, u: Unit = ... {body}");
            let module = compiled(&source, O1).unwrap();
            let code = module.functions.iter().flat_map(|function| &function.code);
            code.filter(|instr| matches!(instr, Instr::CheckType { .. }))
                .count()
        };
        assert_eq!(count(body) - count(""), tests, "{body}");
    }
}

#[test]
fn compound_assignment_is_the_long_form() {
    for (short, long) in [
        ("u.hp += n", "u.hp = u.hp + n"),
        ("n -= f()", "n = n - f()"),
        ("g ..= n .. 'a'", "g = g .. n .. 'a'"),
        ("t[n] *= f()", "t[n] = t[n] * f()"),
        ("t[] //= 2", "t[] = t[] // 2"),
        (
            "return function() n ^= 2 t.x %= n end",
            "return function() n = n ^ 2 t.x = t.x % n end",
        ),
    ] {
        let code = |body| {
            disassemble(&compiled(&format!("local u: Unit, t, n = ... {body}"), O2).unwrap())
        };
        assert_eq!(code(short), code(long));
    }
}
