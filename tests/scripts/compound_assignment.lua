-- `+=` and its kin, on every kind of place.
local n = 7
n += 3; n -= 1; n *= 4; n //= 5; n %= 4; n ^= 2; n /= 2
assert(n == 4.5)
n *= 1 + 1
assert(n == 9)

local calls, t = 0, { n = 1, text = "a", at = vec2(1, 2), 10 }
local function target() calls += 1 return t end
target().n += 4
target()[target() and "n"] *= 3
t[1] -= 1
t.text ..= "b" .. 1
t.at -= vec2(1, 1)
assert(calls == 3 and t.n == 15 and t[1] == 9 and t.text == "ab1" and t.at == vec2(0, 1))
local reference = &t.n
reference[] //= 2
TOTAL = 1
TOTAL += t.n
assert(TOTAL == 8)

-- The table and the key are those from before the right side.
local first, second = { 1, 1, x = 1 }, { 5, 5, x = 5 }
local current, key, chosen = first, 1, &first.x
local function switch() current, key, chosen = second, 2, &second.x return 1 end
local function reset() current, key, chosen = first, 1, &first.x end
current[key] += switch(); reset()
current.x += switch(); reset()
chosen[] += switch(); reset();
(function() current[key] += switch(); reset(); (current).x += switch() end)()
assert(first[1] == 3 and first[2] == 1 and first.x == 4)
assert(second[1] == 5 and second[2] == 5 and second.x == 5)

local log = {}
local watched = setmetatable({}, {
  __index = function(_, name) log[#log + 1] = "get " .. name return 1 end,
  __newindex = function(_, name, value) log[#log + 1] = "set " .. name .. value end,
})
watched.x += (function() log[#log + 1] = "right" return 1 end)()
assert(table.concat(log, ", ") == "get x, right, set x2")

record Unit { hp: int = 5 }
local unit: Unit, count: int = Unit {}, 1
unit.hp -= 2.0
count += 1.0
assert(math.type(unit.hp) == "integer" and math.type(count) == "integer")
assert(not pcall(function() unit.hp /= 2 end) and unit.hp == 3)
assert(not pcall(function() count += 0.5 end) and count == 2)

local ok, message = pcall(function() t.missing += 1 end)
assert(not ok and message:find("arithmetic on a nil value (field 'missing')", 1, true))
