-- Arrays of arrays, `array`, and arrays of a child record.
record Creep { hp: int = 5 }
record Runner : Creep {}
record Map { rows: [[int]], cube: [[[u8]]]?, waves: [ [Creep] ], anything: array, mixed: [array] }

local map = Map { rows = { { 1, 2 }, array.from("int", { 3 }) }, cube = { { { 255 } } }, waves = { { Runner {} } } }
assert(map.rows[1][2] == 2 and map.rows[2][1] == 3 and map.rows:kind() == "[int]" and map.cube[1][1][1] == 255)
assert(#Map {}.rows == 0 and Map {}.cube == nil and Map {}.anything == nil and map.waves[1][1].hp == 5)
assert(select(2, pcall(Map, { rows = { {}, { 1, "x" } } })):find("'Map.rows[2][2]' (int expected, got string)", 1, true))
assert(not pcall(function() map.rows[1] = array.new "float" end))
assert(not pcall(function() map.rows = array.new "int" end))
map.rows, map.cube = array.new("[int]", 2), array.new("[[u8]]", 1)
assert(#map.rows[2] == 0 and map.cube[1]:kind() == "[u8]")
local serial = require "perilune.serial"
assert(serial.decode(serial.encode(map.cube)):kind() == "[[u8]]")

map.anything, map.mixed = map.rows, map.rows
assert(not pcall(function() map.anything = {} end) and not pcall(function() map.mixed = array.new "int" end))

local function total(all: [Creep]): int
  local sum = 0
  for i = 1, #all do sum += all[i].hp end
  return sum
end
local runners = array.from(Runner, { Runner {}, Runner { hp = 1 } })
for _ = 1, 20 do assert(total(runners) == 6) end
assert(not pcall(function(all: [Creep]) all[1] = Creep {} end, runners))
assert(not pcall(function(all: [Runner]) end, array.new(Creep)))

-- Two brackets still start a string wherever Lua has one.
local function grid(): int, [[int]], [[int]]? return 1, map.rows end
local function text(): string return [[int]] end
local object = { echo = function(_, ...) return ... end }
assert(select(2, grid()) == map.rows and text() == "int" and object:echo [[int]] == "int")
assert(select(2, object:echo(1, [[int]])) == "int" and object:echo( -- note:
  [[int]]) == "int")
local pair = { function(): int end, [[int]] }
assert(pair[2] == "int" and not load("local x: " .. ("["):rep(17) .. "int" .. ("]"):rep(17)))
