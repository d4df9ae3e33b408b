-- Sites that see many kinds of table agree with a model that uses only computed keys.

math.randomseed(7)
local NAMES = { "a", "b", "c", "d", "e", "f", "g", "h" }
local get, set = {}, {}
for _, name in ipairs(NAMES) do
  get[name] = load("return function(t) return t." .. name .. " end")()
  set[name] = load("return function(t, value) t." .. name .. " = value end")()
end

local Base = { a = "base a", h = "base h" }
local Child = setmetatable({ b = "child b" }, { __index = Base })
local refused = 0
local CLASSES = { false, { __index = Base }, { __index = Child }, { __newindex = function() refused = refused + 1 end } }

local function new()
  local class = CLASSES[math.random(#CLASSES)] or nil
  return { table = setmetatable({}, class), class = class or {}, own = {} }
end

local objects = { { table = Base, class = {}, own = { a = "base a", h = "base h" } } }
for index = 2, 12 do objects[index] = new() end

local function inherited(object, name)
  if object.class.__index == Child and name == "b" then return "child b" end
  return object.class.__index and objects[1].own[name]
end

for round = 1, 4000 do
  local object, name = objects[math.random(#objects)], NAMES[math.random(#NAMES)]
  local value, action = ({ round, { round }, false, nil })[math.random(4)], math.random(20)
  if action <= 6 then
    local before, is_refused = refused, object.class.__newindex and object.own[name] == nil
    set[name](object.table, value)
    assert(refused == before + (is_refused and 1 or 0))
    if not is_refused then object.own[name] = value end
  elseif action <= 8 then
    rawset(object.table, name, value)
    object.own[name] = value
  elseif action == 9 then
    -- Other keys move the entries, and at last fill the filter of names.
    for key = 1, math.random(30) do rawset(object.table, "key" .. key * round % 70, value) end
  elseif action == 10 then
    objects[math.random(2, #objects)] = new()
  end
  local expected = object.own[name]
  if expected == nil then expected = inherited(object, name) end
  assert(get[name](object.table) == expected and rawget(object.table, name) == object.own[name])
end

-- A proved store checks the type of a slot that was nil, or that held another type.
record Cell { count: int?, size: float, next: Cell }
local function fill(cell: Cell, count, size, next) cell.count, cell.size, cell.next = count, size, next end
local cell = Cell {}
for round = 1, 10 do
  fill(cell, round + 0.0, round, cell)
  assert(math.type(cell.count) == "integer" and math.type(cell.size) == "float" and cell.next == cell)
  fill(cell, nil, 0.5, nil)
  assert(not pcall(fill, cell, "one", 0.5, nil) and not pcall(fill, cell, nil, 0.5, {}))
  assert(cell.count == nil and cell.next == nil)
end
