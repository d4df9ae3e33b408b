-- only: 64-bit. Keys, borders, traversal and the raw functions.
local support = require "support"
local same, fails = support.same, support.fails

local t = { 1, 2, x = "x", [2 ^ 53] = "big", [1.5] = "half", [true] = "yes", [print] = "native" }
same("2 big half yes native x", t[2.0], t[1 << 53], t[1.5], t[true], t[print], t["x"])
same("nil nil nil", t[nil], t[0 / 0], t["1"])
assert(math.type(next { [3.0] = true }) == "integer")
fails("index is nil", function() t[nil] = 1 end)
fails("index is NaN", rawset, t, 0 / 0, 1)

t = { [("k"):rep(100)] = 1 }
assert(t[("kk"):rep(50)] == 1)

t = {}
for i = 50, 1, -1 do t[i] = i end
assert(#t == 50)
for i = 50, 1, -1 do
  t[i] = nil
  assert(#t == i - 1)
end

for i = 1, 20 do t[i], t["k" .. i], t[-i] = i, i, i end
local sum = 0
for key, value in pairs(t) do
  sum = sum + value
  t[key] = nil
  if value == 10 then collectgarbage() end
end
assert(sum == 630 and next(t) == nil)
fails("invalid key to 'next'", next, { 1 }, "absent")
fails("table expected, got nil", function() for _ in pairs(nil) do end end)
fails("value expected", ipairs)

sum = 0
for i, value in ipairs { 1, false, 3, nil, 5 } do sum = sum + (value or i) end
assert(sum == 6)
assert(pairs({}) == next and ipairs({}) == ipairs({}))

local guarded = setmetatable({}, { __index = error, __newindex = error, __len = error, __eq = error })
assert(rawset(guarded, 1, "v") == guarded and rawget(guarded, 1) == "v" and rawget(guarded, 2) == nil)
assert(rawlen(guarded) == 1 and rawlen("abc") == 3 and not rawequal(guarded, {}) and rawequal(1, 1.0))
fails("table or string expected, got number", rawlen, 1)
fails("value expected", rawequal, 1)
fails("value expected", rawset, {}, 1)
same("nil boolean number string table function thread", type(nil), type(true), type(1), type(""), type({}),
  type(type), type(coroutine.running()))
fails("value expected", type)
assert(_VERSION == "Lua 5.4" and _G._G == _G)
