-- A hot method call notices every change along its `__index` chain.
local function constant(value) return function() return value end end
local function class(parent)
  local new = setmetatable({}, parent)
  new.__index = new
  return new
end
local Base = class()
local Middle = class(Base)
local Leaf = class(Middle)
local Other = class()
Base.name, Other.name = constant "base", constant "other"
local object = setmetatable({}, Leaf)
local key = "name"

local steps = {
  { "base", function() end },
  { "replaced", function() Base.name = constant "replaced" end },
  { "middle", function() Middle.name = constant "middle" end },
  { "raw", function() rawset(Leaf, key, constant "raw") end },
  { "keyed", function() Leaf[key] = constant "keyed" end },
  { "own", function() object.name = constant "own" end },
  { "keyed", function() object.name = nil end },
  { "middle", function() Leaf.name = nil end },
  { "refilled", function() Leaf.name = constant "refilled" end },
  { "replaced", function() Leaf.name, Middle.name = nil, nil end },
  { "other", function() setmetatable(Middle, Other) end },
  { "replaced", function() Middle.__index = Base end },
  { "computed", function() Leaf.__index = constant(constant "computed") end },
  { "other", function() setmetatable(object, Other) end },
  { "called", function() Other.name = setmetatable({}, { __call = constant "called" }) end },
  { "string", function() string.name, object = constant "string", "" end },
  { "patched", function() string.name = constant "patched" end },
  { "other string", function() getmetatable("").__index = { name = constant "other string" } end },
}
for _, step in ipairs(steps) do
  step[2]()
  for _ = 1, 60 do
    assert(object:name() == step[1], step[1])
    assert(object.name(object) == step[1], step[1])
  end
end
getmetatable("").__index, string.name = string, nil

-- A loop that stores through one hot site changes the method that another has cached.
local names = { constant(1), constant(2), constant(3) }
object = setmetatable({}, Base)
for pass = 1, 100 do
  Base.name = names[pass % 3 + 1]
  assert(object:name() == pass % 3 + 1)
end

-- A new class may take the address of a dead one.
for pass = 1, 30 do
  local Short = class()
  Short.name = constant(pass)
  assert(setmetatable({}, Short):name() == pass)
  collectgarbage()
end

-- The absence of a metamethod is not remembered for too long.
local meta = {}
local a, b = setmetatable({}, meta), setmetatable({}, meta)
for pass = 1, 100 do
  if pass == 40 then meta.__eq, meta.__len, meta.__add = constant(true), constant(5), constant "first" end
  if pass == 70 then meta.__eq, meta.__len, meta.__add = nil, nil, constant "second" end
  local active = pass >= 40 and pass < 70
  assert((a == b) == active and #a == (active and 5 or 0))
  if pass >= 40 then assert(a + b == (active and "first" or "second")) end
end
