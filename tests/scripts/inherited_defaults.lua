-- A child gives an inherited field a new default, and the field keeps its slot and its type.
local reflect = require "perilune.reflect"
record Creep { hp: int = 5, speed: float = 1, target: Creep, path: [int], notes <transient> }
record Runner : Creep { speed = 3, dash: boolean, path = { 1, 2 }, hp: int = 7, notes = {} }
record Sprinter : Runner { dash = true }

local runner = Runner {}
assert(math.type(runner.speed) == "float" and runner.speed == 3 and runner.hp == 7 and runner.path[2] == 2)
assert(Creep {}.speed == 1 and Sprinter {}.speed == 3 and Sprinter {}.dash and not runner.dash)
assert(Runner { speed = 9 }.speed == 9 and runner.notes ~= Runner {}.notes)
assert(table.concat(reflect.fields(runner), " ") == "hp speed target path notes dash")
assert(not pcall(Runner, { speed = "fast" }))
assert(not pcall(function() record Bad : Creep { speed = "fast" } end))

local about = reflect.describe(Runner)
assert(about.name == "Runner" and about.parent == Creep and reflect.describe(Creep).parent == nil)
local types = {}
for index, field in ipairs(about.fields) do types[index] = field.name .. ":" .. field.type end
assert(table.concat(types, " ") == "hp:int speed:float target:Creep path:[int] notes:any dash:boolean")
assert(about.fields[5].transient and not about.fields[1].transient and not pcall(reflect.describe, {}))

for _, field in ipairs { "x", "x: string = 'a'", "x <transient> = 1", "x = 1, x = 2" } do
  local _, message = load("record A { x: int } record B : A { " .. field .. " }")
  assert(message:find "already has a field 'x'", field)
end
