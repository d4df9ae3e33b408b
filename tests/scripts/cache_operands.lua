-- A hot operator or call stays right when the types that reach it change.
local boxed = setmetatable({}, {
  __add = function() return "add" end, __mul = function() return "mul" end, __sub = function() return "sub" end,
  __lt = function() return true end, __le = function() return false end,
})
local function mix(a, b) return a + b, a * 2, 1 - b, a + 0.5 end
local function order(a, b) return a < b, a <= 2, 1 < b end
local phases = {
  { 2, 3, "5 4 -2 2.5", "true true true" },
  { 2.5, 0.5, "3.0 5.0 0.5 3.0", "false false false" },
  { 2, 0.5, "2.5 4 0.5 2.5", "false true false" },
  { 3.0, 4, "7.0 6.0 -3 3.5", "true false true" },
  { boxed, boxed, "add mul sub add", "true false true" },
  { "2", "3", "5 4 -2 2.5" },
  { 2, 3, "5 4 -2 2.5", "true true true" },
}
for _, phase in ipairs(phases) do
  for _ = 1, 40 do
    assert(("%s %s %s %s"):format(mix(phase[1], phase[2])) == phase[3])
    assert(not phase[4] or ("%s %s %s"):format(order(phase[1], phase[2])) == phase[4])
  end
end

local total = 0
for pass = 1, 200 do
  total = total + (pass == 150 and 1.0 or 1)
  assert(total == pass and math.type(total) == (pass < 150 and "integer" or "float"))
end

local function index(t, key) return t[key] end
local t = { "one", x = "name", [1.5] = "float", [true] = "flag", [-1] = "negative" }
for _, case in ipairs { { 1, "one" }, { "x", "name" }, { 1.0, "one" }, { 1.5, "float" }, { true, "flag" },
  { -1, "negative" }, { 2 } } do
  for _ = 1, 40 do assert(index(t, case[1]) == case[2]) end
end

local function callee(x) return x + 1 end
local function caller(x) return (callee(x)) end
local function adder(n) return function(x) return x + n end end
for _, case in ipairs { { callee, 0 }, { adder(5), 4 }, { adder(6), 5 }, { math.abs, 1 }, { function() end },
  { function(...) return select("#", ...) end, 1 }, { setmetatable({}, { __call = function(_, x) return x end }), -1 } } do
  callee = case[1]
  for _ = 1, 40 do assert(caller(-1) == case[2]) end
end
