-- Typed arrays of every kind: what they hold, indexing, loops and the collector.
local fails = require("support").fails

local thread = coroutine.create(print)
-- The kind, its zero, a value that it holds, and one that it refuses.
local kinds = {
  { "u8", 0, 255, 256 }, { "u8", 0, 1, -1 }, { "i32", 0, -0x7fffffff - 1, 2.0 ^ 31 }, { "int", 0, math.maxinteger, 0.5 },
  { "f32", 0.0, 0.5, "1" }, { "float", 0.0, 0.1, true }, { "number", 0, 1.5, "1" }, { "boolean", false, true, 1 },
  { "string", "", "text", 1 }, { "vec2", vec2(0), vec2(1, 2), vec3(1) }, { "vec3", vec3(0), vec3(1, 2, 3), 1 },
  { "vec4", vec4(0), vec4(1, 2, 3, 4), quat.IDENTITY }, { "quat", quat.IDENTITY, quat(1, 2, 3, 4), vec4(1) },
  { "mat3", mat3.IDENTITY, mat3.from_angle(1), mat4.IDENTITY }, { "mat4", mat4.IDENTITY, mat4.from_rotation_x(1), mat3.IDENTITY },
  { "table", nil, {}, print }, { "function", nil, print, {} }, { "thread", nil, thread, {} },
  { "userdata", nil, io.stdout, {} }, { "int?", nil, 3, "3" }, { "vec3?", nil, vec3(1), vec2(1) },
}
local EXERCISE = [[
  local fails, kind, zero, good, bad = ...
  local a = array.new(kind, 5)
  assert(a:kind() == kind and #a == 5)
  for i = 1, 5 do assert(a[i] == zero and math.type(a[i] or 0) == math.type(zero or 0)) end
  local function put(i, value) a[i] = value end
  for i = 1, 8 do put(i, good) end
  for _ = 1, 4 do a:push(good) end
  fails(kind .. " expected, got " .. type(bad), put, 1, bad)
  fails(kind .. " expected", put, 13, bad)
  fails("integer from 1 to 13 expected, got 14", put, 14, good)
  if zero ~= nil then fails("got nil", put, 1, nil) end
  for i = -1, 14 do assert(a[i] == (i >= 1 and i <= 12 and good or nil)) end
  local count = 0
  for i, value in ipairs(a) do count = count + 1; assert(i == count and value == good) end
  for i, value in pairs(a) do count = count + 1; assert(i == count - 12 and value == good) end
  assert(count == 24 and #a == 12 and a:pop() == good and #a == 11)
  assert(a:resize(1):resize(3)[3] == zero and a[1] == good and a:copy():fill(good)[3] == good and a[3] == zero)
]]
-- Once with code that meets every kind, and once with code that can specialise for one.
local shared = load(EXERCISE)
for _, case in ipairs(kinds) do
  shared(fails, table.unpack(case, 1, 4))
  load(EXERCISE)(fails, table.unpack(case, 1, 4))
end

local a = array.from("int", { 1.0, 2, 3 })
assert(math.type(a[1]) == "integer" and math.type(array.from("float", a)[1]) == "float" and array.from("f32", { 0.1 })[1] == vec2(0.1).x)
assert(a[2.0] == 2 and a[1.5] == nil and a[true] == nil and a.nothing == nil and a[math.mininteger] == nil and a[0 / 0] == nil)
assert(a == a and a ~= a:copy() and ({ [a] = 1 })[a] == 1 and tostring(a):find("^array: 0x") and array.new("u8"):pop() == nil)
for _, key in ipairs { 0, -1, 1.5, "x", math.maxinteger, math.mininteger } do fails("bad array index", function() a[key] = 1 end) end
fails("int expected, got number 2.5", a.push, a, 4, 2.5)
assert(#a == 3)
fails("unknown kind 'u9'", array.new, "u9", 1)
fails("record expected, got table", array.new, {}, 1)
fails("kind or record expected, got no value", array.new)
fails("got -1", array.new, "u8", -1)
fails("not enough memory", array.new, "mat4", math.maxinteger)
fails("not enough memory", a.resize, a, math.maxinteger)
fails("table expected, got number", array.from, "u8", 1)
fails("invalid key", next, a, "x")
assert(#a == 3 and next(a) == 1 and next(a, 3) == nil)

local holes, seen = array.new("any", 6), {}
holes[1], holes[2], holes[3], holes[5] = 1, false, 3, 5
for i in pairs(holes) do seen[#seen + 1] = i end
for i in ipairs(holes) do seen[#seen + 1] = i end
assert(table.concat(seen) == "1235123" and #holes == 6)

local rows = array.new("[u8]", 2)
rows[1]:push(7)
assert(rows:kind() == "[u8]" and #rows[1] == 1 and #rows[2] == 0)
fails("[u8] expected, got [int]", rows.push, rows, a)

-- A site that has settled on tables still takes arrays, and the other way round.
for _, order in ipairs { { { 1, 2, 3 }, a }, { a, { 1, 2, 3 } } } do
  local total = load "local t, sum = ..., 0 for i = 1, #t do t[i] = t[i] + 0; sum = sum + t[i] end return sum"
  for round = 1, 24 do assert(total(order[round % 2 + 1]) == 6) end
end

local kept, weak = array.new("table", 0), setmetatable({ array.new("u8", 1) }, { __mode = "v" })
for i = 1, 600 do kept[i] = { i } end
kept = kept:copy()
collectgarbage()
for i = 1, 600 do assert(kept[i][1] == i) end
assert(weak[1] == nil)
weak[1] = kept[600]
kept:pop()
collectgarbage()
assert(weak[1] == nil)

record Unit { hp: int = 5 }
record Scout : Unit {}
record Rock {}
local units = array.new(Unit, 1)
assert(units:kind() == Unit and units[1] == nil and #array.from(Unit, { Unit(), Scout() }) == 2)
for i = 1, 5 do units[i] = Scout() end
fails("Unit expected, got Rock", units.push, units, Rock())
fails("Unit expected, got table", units.push, units, {})
fails("array of Unit expected, got array of Rock", units.copy, units, array.new(Rock))
local orphans = load "record Orphan { n: int } return array.new(Orphan)" ()
collectgarbage()
orphans:push(orphans:kind() { n = 1 })
local places = array.from("ref", { &units[1] })
assert(orphans[1].n == 1 and places[1][].hp == 5)
fails("ref expected, got table", places.push, places, {})
