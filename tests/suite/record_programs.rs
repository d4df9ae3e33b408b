//! Random programs print the same with records and types as with plain tables.
//!
//! Text between `«` and `»` is only in the typed program, and text between `‹` and `›` only in the
//! plain one. Every store has its field's type, so no check ever fails or converts.

use fastrand::Rng;
use perilune_differential::first_difference;

use crate::support::Folder;

const PRELUDE: &str = r#"
local function class(parent, fields)
  local made = { fields = table.move(fields, 1, #fields, #parent.fields + 1, { table.unpack(parent.fields) }) }
  local construct = load("return {" .. table.concat(made.fields, ",") .. "}")
  made.__index = made
  return setmetatable(made, { __index = parent, __call = function() return setmetatable(construct(), made) end })
end
local function show(object)
  for key, value in pairs(object) do
    if key == "crew" then value = value[1] end
    io.write(key, "=", tostring(type(value) == "table" and value.id or value), " ")
  end
  print()
end
"#;

/// For each type: its annotation, its zero, and a value that depends on `n` and `$`, a field of it.
const TYPES: [(&str, &str, &str); 6] = [
    ("int", "0", "($ * 3 + n) % 1000"),
    ("float", "0.0", "$ / 2 + n"),
    ("string", "''", "($ .. n):sub(-6)"),
    ("boolean", "false", "not $"),
    ("vec3", "vec3(0)", "$ * 0.5 + n"),
    ("int?", "nil", "n % 3 > 0 and ($ or 0) + 1 or nil"),
];

struct Generator {
    random: Rng,
    /// The name and type of each field of `Base`, and then of `Child`.
    fields: Vec<(String, usize)>,
    inherited: usize,
}

impl Generator {
    /// `Base` and `Child`, whose fields come in a random order.
    fn declarations(&mut self) -> String {
        let mut text = String::new();
        for (name, parent, plain_parent) in
            [("Base", "", "{ fields = {} }"), ("Child", ": Base", "Base")]
        {
            self.inherited = self.fields.len();
            let mut own = Vec::new();
            if parent.is_empty() {
                own.push(("id: int".into(), "id = 0".into()));
                own.push(("link: Base".into(), "link = nil".into()));
                own.push(("crew: [Base]".into(), "crew = {}".into()));
            }
            for _ in 0..self.random.usize(1..8) {
                let (field, kind) = (
                    format!("f{}", self.fields.len()),
                    self.random.usize(..TYPES.len()),
                );
                let (annotation, zero, _) = TYPES[kind];
                own.push((
                    format!("{field}: {annotation}"),
                    format!("{field} = {zero}"),
                ));
                self.fields.push((field, kind));
            }
            self.random.shuffle(&mut own);
            let (typed, plain): (Vec<String>, Vec<String>) = own.into_iter().unzip();
            text += &format!(
                "«record {name} {parent} {{ {} }}»‹local {name} = class({plain_parent}, {{ \"{}\" }})›\n",
                typed.join(", "),
                plain.join("\", \""),
            );
        }
        text
    }

    /// A field of type `kind` that is reached from `root`, a `Child`.
    fn place(&mut self, root: &str, kind: usize) -> String {
        let of_kind = (0..self.fields.len()).filter(|&index| self.fields[index].1 == kind);
        let index = self.random.choice(of_kind.collect::<Vec<_>>()).unwrap();
        let steps = if index < self.inherited {
            self.random.usize(..3)
        } else {
            0
        };
        let chain: String = (0..steps)
            .map(|_| [".link", ".crew[1]", ".crew[n % 2 + 1]"][self.random.usize(..3)])
            .collect();
        format!("{root}{chain}.{}", self.fields[index].0)
    }

    fn statements(&mut self, root: &str) -> String {
        // The method is also called on a plain table.
        let root_type = if root == "self" { "any" } else { "Child" };
        let mut text = String::new();
        for _ in 0..self.random.usize(2..7) {
            let kind = self.fields[self.random.usize(..self.fields.len())].1;
            let (target, source) = (self.place(root, kind), self.place(root, kind));
            let (annotation, _, template) = TYPES[kind];
            let value = template.replace('$', &source);
            text += &match self.random.u8(..12) {
                0 => format!("{target}, {source} = {source}, {target}\n"),
                1 => format!(
                    "do local v«: {annotation}» = {source}; v = {value}; {target} = v end\n"
                ),
                2 => format!("«do local r = &{target}; r[] = {value} end»‹{target} = {value}›\n"),
                3 => format!("pcall(function() {target} = {value} end)\n"),
                4 => format!("{root}.link, {root}.crew[1] = {root}.link.crew[2], {root}.link\n"),
                5 => format!(
                    "{root}.link.extra{} = n % 2 == 0 and n or nil\n",
                    self.random.u8(..3)
                ),
                6 => format!(
                    "for _, mate«: Base» in ipairs({root}.crew) do mate.link = {root}.link end\n"
                ),
                7 if annotation == "vec3" => {
                    format!("{target} = «{source}.zxy»‹vec3({source}.z, {source}.x, {source}.y)›\n")
                }
                7 | 8 if matches!(annotation, "int" | "float" | "vec3") => {
                    format!("{target} «-= {value}»‹= {target} - ({value})›\n")
                }
                9 => format!(
                    "do local function pick()«: {root_type}, {annotation}» return {root}, {value} end local {root}, v = pick() {target} = v end\n"
                ),
                _ => format!("{target} = {value}\n"),
            };
        }
        text
    }
}

fn generate(seed: u64) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        fields: Vec::new(),
        inherited: 0,
    };
    let declarations = generator.declarations();
    let [method, function, upvalue] =
        ["self", "child", "current"].map(|root| generator.statements(root));
    format!(
        "{PRELUDE}{declarations}
local all = {{}}
for id = 1, 6 do all[id] = (id % 2 == 0 and Child or Base)(); all[id].id = id end
for id, one in ipairs(all) do one.link = all[id % 6 + 1]; one.crew[1] = all[7 - id]; one.crew[2] = all[1] end
function Child:method(n)\n{method}end
local function call(child«: Child», n«: int»)\n{function}end
local current«: Child» = all[2]
local function step(n)\n{upvalue}end
local stranger = {{ first = true }}
for key, value in pairs(all[4]) do stranger[key] = value end
for n = 1, 12 do
  current = all[n % 3 * 2 + 2]
  current:method(n); call(all[4], n); step(n)
  Child.method(stranger, n); show(stranger)
  for _, one in ipairs(all) do show(one) end
end"
    )
}

/// Drops the text between the `dropped` marks, and the other marks.
fn variant(program: &str, dropped: [char; 2]) -> String {
    let kept: String = program.split(dropped).step_by(2).collect();
    kept.replace(['«', '»', '‹', '›'], "")
}

#[test]
fn records_behave_like_plain_tables() {
    for seed in 1..=40 {
        let program = generate(seed);
        let folder = Folder::new()
            .with("plain.lua", variant(&program, ['«', '»']))
            .with("typed.lua", variant(&program, ['‹', '›']));
        let plain = folder.run(&["-O0", "plain.lua"]);
        assert_eq!(plain.status, Some(0), "seed {seed}: {}", plain.errors);
        for level in ["-O0", "-O2"] {
            let typed = folder.run(&[level, "typed.lua"]);
            let difference = first_difference(plain.output.as_bytes(), typed.output.as_bytes());
            assert_eq!(difference, None, "seed {seed} at {level}: {}", typed.errors);
        }
    }
}
