-- A reference reads and writes its place as the original expression would.
local fails = require("support").fails_naming

local x = 1
local function from_inside() return &x end
local r = &x
assert(r == from_inside() and ({ [r] = "found" })[from_inside()] == "found")
from_inside()[] = 2
assert(x == 2 and r[] + 1 == 3 and -r[] == -2 and (&r)[][] == 2)
local fixed = 5
local function read_fixed() return fixed + 1 end;
(&fixed)[] = 6
assert(fixed * 2 == 12 and read_fixed() == 7)

local cells = {}
for i = 1, 2 do local n = i; cells[i] = &n end
for i = 3, 4 do cells[i] = &i end
while true do local n = 5; cells[5] = &n; break end
cells[6] = (function(parameter) return &parameter end)(6)
cells[7] = coroutine.wrap(function() local n = 7; coroutine.yield(&n) end)()
collectgarbage()
for i = 1, 7 do assert(cells[i][] == i and cells[i] ~= cells[i + 1]) end

local t, key = { 10 }, 1
local element, absent, computed = &t[key], &t.later, &t["lat" .. "er"]
key = 2
absent[] = "set"
assert(element[] == 10 and element == &t[1.0] and t.later == "set" and computed[] == "set")
assert(absent == computed and absent == &t.later and ({ [absent] = true })[&t.later])
assert(&t.later ~= &({ later = 1 }).later and &t[t] == &t[t])
absent[] = nil
assert(t.later == nil)
local ordered = {};
(&ordered.first)[] = 1
ordered.second = 2
assert(next(ordered) == "first")

local log = {}
local proxy = setmetatable({}, {
  __index = function(_, name) return coroutine.yield(name) end,
  __newindex = function(_, name, value) log[name] = value end,
})
local step = coroutine.wrap(function() local field = &proxy.hp; field[] = field[] + 1 end)
assert(step() == "hp")
step(41)
assert(log.hp == 42 and rawget(proxy, "hp") == nil)
do
  local _ENV = log;
  (&score)[] = 3
end
assert(log.score == 3)

local weak = setmetatable({ { hp = 9 } }, { __mode = "v" })
local keeper = &weak[1].hp
collectgarbage()
assert(weak[1] and keeper[] == 9)

local old = r
r[], r = 30, &fixed
assert(old[] == 30 and fixed == 6)
local holder = { get = function() return "called" end, list = { 1 } }
assert((&holder.get)[]() == "called" and (&holder)[].list[1] == 1)

record Unit { hp: int }
local count: int, unit: Unit = 1, Unit {}
local function typed_inside() return &count, &unit end
for _, pair in ipairs { { &count, &unit }, { typed_inside() } } do
  pair[1][] = 2.0
  fails(function() pair[1][] = "x" end, "int", "string")
  fails(function() pair[2][] = { hp = 1 } end, "Unit", "table")
  assert(pair[1] == &count)
end
fails(function() (&unit.hp)[] = 0.5 end, "Unit", "hp")
assert(math.type(count) == "integer" and unit.hp == 0)

local bytes = array.from("u8", { 1 })
local second = &bytes[2]
assert(second[] == nil)
second[] = 2
fails(function() second[] = 256 end, "u8")
bytes:resize(0)
assert(second[] == nil)
fails(function() second[] = 1 end)

fails(function() local n = 1; return n[] end, "number", "local 'n'")
fails(function() t.missing[] = 1 end, "nil", "field 'missing'")
fails(function() local none; return (&none.field)[] end, "nil value (local 'none')")
fails(function() (&t[nil])[] = 1 end, "index is nil")
fails(function() return r + 1 end, "ref")
