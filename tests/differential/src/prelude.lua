-- The start of every generated program. Programs replace library functions, so this keeps its own.
local raw = {
  type = type, rawget = rawget, rawequal = rawequal, ipairs = ipairs,
  byte = string.byte, char = string.char, sub = string.sub, len = string.len,
  floor = math.floor, ceil = math.ceil, abs = math.abs, sqrt = math.sqrt, sin = math.sin,
  min = math.min, max = math.max,
}
local tick, lines, digest, stores = 0, 0, 0, 0

local function show(value)
  local kind = raw.type(value)
  if math.type(value) == "float" then
    return value ~= value and "nan" or ("%.17gf"):format(value)
  elseif kind == "table" or kind == "function" or kind == "thread" then
    return kind
  end
  return tostring(value)
end

-- Prints the first lines in full, and folds the rest into a digest.
local function emit(...)
  local parts = table.pack(...)
  for i = 1, parts.n do parts[i] = show(parts[i]) end
  local line = debug.getinfo(2, "l").currentline .. ": " .. table.concat(parts, " ")
  lines = lines + 1
  if lines <= 20000 then return print(line) end
  for i = 1, #line do digest = digest * 31 + raw.byte(line, i) end
end

local function finish() print("finished", lines, digest, stores, tick) end
local function finite(n) return n > -1e9 and n < 1e9 and n or 0.25 end
local function void() end
local function spread(n) return n, nil, "spread", n end
local function nothing_more(n) return n end
local callable = setmetatable({}, { __call = function(_, n) return n * 2, "called" end })
local function handler(problem) return "handled " .. show(problem) end
local function steps(limit, i) if i < limit then return i + 1, i / 2 end end
local function countdown(n, sum) if n == 0 then return sum end return countdown(n - 1, sum + n) end
local function trim(list) return table.move(list, 1, raw.min(#list, 30), 1, {}) end

local function range(length)
  local list = {}
  for i = 1, length do list[i] = i end
  return list
end

local function count(t)
  local total = 0
  for _ in pairs(t) do total = total + 1 end
  return total
end

-- Objects. Every __index chain ends in Root, so x, y and hp are always numbers.
local function weight(value) return raw.type(value) == "table" and value.x or tonumber(value) or 1 end
local getters = {
  function(self, n) return self.x + n end,
  function(self, n) return self.y * n end,
  function(self, ...) return self.hp + select("#", ...) end,
}
local operators = {
  function(a, b) return weight(a) + 2 * weight(b) end,
  function(a, b) return weight(a) * 0.5 - weight(b) end,
  function(a, b) return (math.type(a) == "float" and 1 or 2) + (math.type(b) == "float" and 4 or 8) end,
}
local comparisons = {
  function(a, b) return weight(a) < weight(b) end,
  function(a, b) return weight(a) ~= weight(b) and 0 or nil end,
}
local Root = { x = 1, y = 0.5, hp = 100, stats = { speed = 2 }, get = getters[1] }
function Root:bump(n) self.hp = self.hp + n end

local function counting_store(t, key, value) stores = stores + 1; rawset(t, key, value) end
local function inherit(child, parent) setmetatable(child, { __index = parent }) end

local function index_by(way, class)
  class.__index = way == "table" and class or function(_, key) return class[key] end
end

local function class(label, parent, operator)
  local made = { name = label, __lt = comparisons[1], __le = comparisons[2] }
  for event in ("add sub mul div mod idiv pow band bor bxor shl shr concat unm bnot len call"):gmatch("%a+") do
    made["__" .. event] = operators[operator]
  end
  index_by("table", made)
  inherit(made, parent)
  return made
end

local A = class("A", Root, 1)
local B = class("B", A, 2)
local C = class("C", B, 3)
local D = class("D", Root, 1)
local function new(made_by, x, y) return setmetatable({ x = x, y = y }, made_by) end

local function copy(object)
  local made = {}
  for key, value in pairs(object) do made[key] = value end
  return setmetatable(made, getmetatable(object))
end

local pool = { new(A, 1, 2), new(B, 0.5, 3), new(C), new(D, nil, -1), new(A, 4, 4.5) }
local fields, map = { "x", "y", "hp" }, {}
G1, G2 = 1, 2.5
setmetatable(_G, { __index = { G1 = -1, G2 = 0.125 } })

local replacements = {
  number = function() return 3 end,
  integer = function() return 7 end,
  text = function() return "replaced" end,
  boolean = function() return false end,
  ipairs = function() return steps, 3, 0 end,
}

local function restore()
  type, rawget, rawequal, ipairs = raw.type, raw.rawget, raw.rawequal, raw.ipairs
  for name in ("byte char sub len"):gmatch("%a+") do string[name] = raw[name] end
  for name in ("floor ceil abs sqrt sin min max"):gmatch("%a+") do math[name] = raw[name] end
end

-- Coroutines and scope exits.
local function pause(...)
  if coroutine.isyieldable() then return coroutine.yield(...) end
  return ...
end

local function yield_inside() return (pause("metamethod")) end
local Yielding = {
  __add = yield_inside, __concat = yield_inside, __lt = yield_inside, __eq = yield_inside,
  __index = yield_inside,
}
local yielding, yielding_too = setmetatable({}, Yielding), setmetatable({}, Yielding)

local Closer = { __close = function(self, problem) emit("close", self.label, problem) end }
local function closer(label) return setmetatable({ label = label }, Closer) end

local function drive(body, ...)
  local thread = coroutine.create(body)
  local results = table.pack(coroutine.resume(thread, ...))
  while coroutine.status(thread) == "suspended" do
    emit("yielded", table.unpack(results, 2, results.n))
    results = table.pack(coroutine.resume(thread, lines, nil))
  end
  return table.unpack(results, 1, results.n)
end

local function abandon(body)
  local thread = coroutine.create(body)
  emit(coroutine.resume(thread))
  return coroutine.close(thread)
end

local sections = 0
local function section(body, ...)
  sections = sections + 1
  restore()
  if sections % 3 == 0 then assert(drive(body, ...)) else body(...) end
end

