-- Metamethods and dictionaries behave the same once their sites have fast forms.
local function often(case) for round = 1, 12 do case(round) end end

local Box = {}
local function box(value) return setmetatable({ value = value }, Box) end
local function value(x) return type(x) == "table" and rawget(x, "value") or x end
function Box.__sub(a, b) return box(value(a) - value(b)) end
function Box.__mul(a, b, missing) return missing == nil and value(a) * value(b), "dropped" end
function Box.__div() end
function Box.__mod(...) return select("#", ...) end
function Box.__pow(a) return math.abs(value(a)) end
function Box.__unm(a, b) return rawequal(a, b) end
function Box.__len(a) return value(a) end
function Box.__eq(a, b) return value(a) == value(b) and "yes" or nil end
function Box.__lt(a, b) return value(a) < value(b) end
function Box.__le(a, b) return value(a) <= value(b) end

often(function(round)
  local a, b, kept = box(round), box(3), "kept"
  a = a - b
  assert(value(a) == round - 3 and value(10 - b) == 7 and value(b - 1) == 2 and kept == "kept")
  assert(b * 2 == 6 and b / 1 == nil and b % 1 == 2 and box(-4) ^ 1 == 4 and -b == true and #b == 3)
  assert((a == b) == (round == 6) and (a ~= b) == (round ~= 6))
  assert((a < b) == (round < 6) and (a >= b) == (round >= 6) and (round < b) == (round < 3))
  -- The second operand's, if the first has a metatable without one.
  assert(value(setmetatable({ value = 5 }, {}) - b) == 2)
end)

-- They may yield, fail under their own names, and grow the stack.
local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end
local odd = setmetatable({}, {
  __add = function(_, n) return coroutine.yield(n) end,
  __lt = function() return coroutine.yield() end,
  __index = function(_, n) return depth(n) end,
  __sub = function() return (debug.getinfo(1, "n").name) end,
})
often(function(round)
  local resume = coroutine.wrap(function() local sum = odd + round return odd < odd and sum end)
  assert(resume() == round and resume(round * 2) == nil and resume(1) == round * 2)
  assert(odd[round * 500] == round * 500 and odd - 1 == "sub")
end)

-- `__index` and `__newindex` see the key as it was written, and only if the table lacks it.
local log
local proxy = setmetatable({ own = 1 }, {
  __index = function(_, key) return math.type(key) or key end,
  __newindex = function(_, key, new) log = tostring(key) .. "=" .. tostring(new) end,
})
often(function(round)
  local float, name, none = 2.0, "name", nil
  assert(proxy[float] == "float" and proxy[name] == name and proxy.field == "field" and proxy[none] == nil)
  proxy[float] = round assert(log == "2.0=" .. round)
  proxy[none] = 1 assert(log == "nil=1")
  proxy.field = nil assert(log == "field=nil")
  proxy.own = round assert(log == "field=nil" and proxy.own == round)
end)

-- One key in dictionaries of different orders, removed and put back.
local names, up, down = {}, {}, {}
for i = 1, 40 do names[i] = "key" .. i up[names[i]] = i end
for i = 40, 1, -1 do down[names[i]] = -i end
often(function(round)
  for i, name in ipairs(names) do
    assert(up[name] == i + round - 1 and down[name] == -i)
    up[name] = up[name] + 1
    down[name] = nil
    assert(down[name] == nil)
    down[name] = -i
  end
  up.key7 = up.key7
  local count, sum = 0, 0
  for _, number in pairs(down) do count, sum = count + 1, sum + number end
  assert(count == 40 and sum == -820)
end)

-- A metamethod that is replaced under a computed key takes effect.
local event, class = "__index", {}
class[event] = { n = 0 }
local object = setmetatable({}, class)
often(function(round)
  class[event] = { n = round }
  assert(object.n == round)
end)

-- Integers compare exactly with floats, and loops count down to the least integer.
often(function(round)
  local int = round < 9 and round or math.maxinteger
  local float = round < 9 and round + 0.5 or math.maxinteger + 0.0
  assert(int < float and not (float <= int))
  local passes = 0
  for _ = math.mininteger + 2, math.mininteger, round < 9 and -1 or -2 do passes = passes + 1 end
  assert(passes == (round < 9 and 3 or 2))
end)

-- Objects that each have a metatable of their own see every later change to it and to their parents.
local Base = { kind = "base" }
local Derived = setmetatable({ size = 1 }, { __index = Base })
often(function(round)
  for pass = 1, 20 do
    local meta = { __index = Derived }
    local own = setmetatable({}, meta)
    local function read() return own.kind, own.size, own.absent end
    local kind, size, absent = read()
    assert(kind == Base.kind and size == round and absent == nil)
    meta.__index = { kind = pass }
    kind, size = read()
    assert(kind == pass and size == nil)
    meta.__newindex = function() log = pass end
    own.fresh = true
    assert(log == pass and rawget(own, "fresh") == nil)
  end
  Base.kind, Derived.size = "base" .. round, round + 1
end)
