-- Calls give the same results once their sites have fast forms, so each case runs many times.
local function often(case) for round = 1, 12 do case(round) end end
local list = require("support").list
local function same(...) return ... end
local function pair(a, b) return a, b end

-- Tail calls adjust their arguments, to fixed parameters, to varargs and to natives.
local function rest(first, ...) return first, select("#", ...), ... end
local function fewer(a) return pair(a) end
local function more(a) return pair(a, 2, 3) end
local function spread(...) return rest(...) end
local function captured(a) local function get() return a end return rest(get, a) end
local function native(...) return math.modf(...) end
local function nothing(t) return table.insert(t, 1, 0) end
local function count(...) return select("#", ...) end
local function countdown(n, ...) if n == 0 then return ... end return countdown(n - 1, ...) end
often(function(round)
  assert(list(fewer(1)) == "1,nil" and list(more(1)) == "1,2")
  assert(list(spread()) == "nil,0" and list(spread(1, 2, nil)) == "1,2,2,nil")
  assert(captured(round)() == round)
  local whole, fraction, none = native(2.5)
  assert(whole == 2 and fraction == 0.5 and none == nil and count(nothing({})) == 0)
  assert(list(countdown(1000, "a", nil)) == "a,nil")
end)

-- A protected call gives any number of results, and counts its depth right.
often(function(round)
  local ok, a, b = pcall(pair, round)
  assert(ok == true and a == round and b == nil)
  assert(list(pcall(same)) == "true" and list(pcall(same, 1, nil)) == "true,1,nil")
  assert(list(xpcall(pair, error, 1, 2, 3)) == "true,1,2")
  assert(list(xpcall(function() error("x", 0) end, string.upper)) == "false,X")
  assert(list(pcall(pcall, same, 1)) == "true,true,1")
  assert(list(pcall(function(x) return math.abs(x) end, -1)) == "true,1")
  assert(not pcall(xpcall, same, round) and not pcall(round))
  for _ = 1, 200 do pcall(same) xpcall(same, same) end
  local resume = coroutine.wrap(function() return list(pcall(function() return coroutine.yield() end)) end)
  resume()
  assert(resume(round) == "true," .. round)
end)

-- A table's `__call` gets the table first, and may change.
local meta = { __call = function(self, ...) return self.name, ... end }
local callable = setmetatable({ name = "c" }, meta)
often(function(round)
  assert(list(callable(same(1, 2))) == (round <= 6 and "c,1,2" or "table"))
  if round == 6 then meta.__call = type end
end)

-- Library calls that read their arguments in place see a replaced function, and other types.
local max, floor = math.max, math.floor
often(function(round)
  local a, b, text = round, 6.5, "perilune"
  local larger, down, piece = max(a, b), floor(b), text:sub(a, a)
  assert(larger == (round > 9 and "replaced" or round > 6 and round or 6.5) and down == 6)
  assert(piece == string.char(text:byte(a, a)))
  if round == 9 then max = function() return "replaced" end end
  local value = round < 8 and 2.5 or "3.5"
  assert(floor(value) == (round < 8 and 2 or 3))
  assert(list(math.max(1, 2.5, 2), math.min(1, 1.0, 3), math.min(1.0, 1)) == "2.5,1,1.0")
  assert(list(math.fmod(-7, 3), math.fmod(7.5, 2), math.fmod(math.mininteger, -1)) == "-1,1.5,0")
  assert(not pcall(function() return math.fmod(round, 0) end))
end)

-- `next` and native iterators, called for any number of results.
often(function()
  local t = { 10, x = 20 }
  local key, value, none = next(t)
  assert(key == 1 and value == 10 and none == nil)
  assert(list(next(t, 1)) == "x,20" and list(next(t, "x")) == "nil")
  assert(not pcall(function() local _ = next(t, "absent") end))
  local seen = ""
  for letter, digit, extra in ("a1b2"):gmatch("(%a)(%d)") do seen = seen .. list(letter, digit, extra) end
  assert(seen == "a,1,nilb,2,nil")
end)
