-- A typed variable is checked when it is bound and when it is assigned.
local fails = require("support").fails_naming
record Entity { hp: int }
record Ship : Entity {}

local function kinds(i: int, f: float, n: number) return math.type(i), math.type(f), math.type(n) end
assert(table.concat({ kinds(1.0, 1, 1) }, " ") == "integer float integer")
fails(function() kinds(1.5, 1, 1) end, "'i'", "int")
fails(function() kinds(1, "1", 1) end, "'f'", "float", "string")
fails(function() kinds(1, 1) end, "'n'", "number", "nil")

local samples = {
  boolean = false, string = "", vec2 = vec2(1), vec3 = vec3(1), vec4 = vec4(1), quat = quat.identity(),
  mat3 = mat3.identity(), mat4 = mat4.identity(), table = {}, ["function"] = print, number = 1,
  thread = coroutine.running(), ref = &kinds, userdata = io.stdout,
  ["[u8]"] = array.new("u8", 1), ["[vec3]"] = array.new("vec3", 1),
}
for wanted in pairs(samples) do
  local strict, optional = load("local x: " .. wanted .. " = ..."), load("local x: " .. wanted .. "? = ...")
  assert(not pcall(strict) and pcall(optional), wanted)
  for given, value in pairs(samples) do
    assert(pcall(strict, value) == (given == wanted) and pcall(optional, value) == (given == wanted), wanted)
  end
end
local anything: any, table_too: table, fleet: [Ship] = nil, Ship {}, array.new(Ship, 1)
fails(function() fleet = array.new(Entity, 1) end, "fleet", "Ship")
fails(function() local unset: int end, "unset", "nil")

local count: int, whole = 1, 2.0
count = whole
assert(math.type(count) == "integer" and math.type(whole) == "float")
fails(function() count = count / 4 end, "count")
fails(function() whole, count = 0, "x" end, "count")
fails(function() function count() end end, "count", "function")
assert(count == 2 and whole == 2)
local speed: float, fixed: float <const> = 1, 2
assert(tostring(speed) == "1.0" and tostring(fixed) == "2.0" and tostring(speed + 1) == "2.0")
local last: float <const> = 3
assert(tostring(last) == "3.0")

local leader: Entity? = nil
local function deeply(value) return function() return function() leader = leader or value end end end
fails(deeply({ hp = 1 })(), "leader", "Entity", "table")
deeply(Ship { hp = 4 })()()
assert(leader.hp == 4)
leader = nil
fails(function() return leader.hp end, "attempt to index a nil value (upvalue 'leader')")

local seen = {}
for i: float = 1, 3 do seen[#seen + 1] = i / 1 == i and tostring(i) end
for i: int = 1.0, 2.0 do seen[#seen + 1] = i + 1 end
assert(table.concat(seen, " ") == "1.0 2.0 3.0 2 3")
fails(function() for i: int = 1, 2, 0.5 do end end, "'i'")
fails(function() for i: int = 1, 2 do i = "x" end end, "'i'")
local total = 0
for index: float, ship: Ship in ipairs { Ship { hp = 1 }, Ship { hp = 2 } } do total = total + index * ship.hp end
assert(tostring(total) == "5.0")
fails(function() for _, ship: Ship in pairs { Entity {} } do end end, "ship", "Ship", "Entity")

local closed = false
do local guard: table <close> = setmetatable({}, { __close = function() closed = true end }) end
assert(closed)
local function rest(first: float, ...) return first, select("#", ...) end
assert(tostring(rest(1, 2, 3)) == "1.0" and select(2, rest(1, 2, 3)) == 2)
