-- no-stress. Decoding inverts encoding, on seeded random graphs of tables with random histories.
local serial, reflect = require "perilune.serial", require "perilune.reflect"
local random = math.random

record Node { id: int, weight: float = 1.0, next: Node, tags: [string], anything }
local Class = {}
local named = { Class = Class, print = print }

local function pick(list) return list[random(#list)] end
local function float() return (random() - 0.5) * 2 ^ random(-30, 30) end
local function text() return string.pack("j", random(0)):sub(random(9)) end
local function turn() return quat.from_axis_angle(vec3(0, 0, 1), random()) end
local makers = {
  boolean = function() return random(2) == 1 end,
  int = function() return random(0) >> random(0, 63) end,
  u8 = function() return random(0, 255) end,
  i32 = function() return random(-1000, 1000) end,
  float = float, f32 = float, string = text, quat = turn,
  vec2 = function() return vec2(float(), float()) end,
  vec3 = function() return vec3(float(), float(), float()) end,
  vec4 = function() return vec4(float(), float(), float(), float()) end,
  mat3 = function() return mat3.from_quat(turn()) end,
  mat4 = function() return mat4.from_rotation_translation(turn(), vec3(float())) end,
}
local kinds = {}
for kind in pairs(makers) do kinds[#kinds + 1] = kind end

local name_stores = {
  function(t, v) t.a = v end, function(t, v) t.b = v end, function(t, v) t.c = v end, function(t, v) t.anything = v end,
}

local function graph()
  local tables, objects = {}, { print, Node }
  for index = 1, random(8) do
    tables[index] = random(3) == 1 and Node { id = index, tags = { text() } } or setmetatable({}, random(3) == 1 and Class or nil)
    local kind = pick(kinds)
    local list = array.new(kind, 0)
    for _ = 1, random(0, 4) do list:push(makers[kind]()) end
    table.move({ tables[index], list }, 1, 2, #objects + 1, objects)
  end
  local function any()
    if random(3) == 1 then return pick(objects) end
    return makers[pick(kinds)]()
  end
  for _ = 1, random(0, 400) do
    local t, value, way = pick(tables), nil, random(7)
    if random(5) > 1 then value = any() end
    if way == 1 then pick(name_stores)(t, value)
    elseif way == 2 then t[pick { "a", "b", "z" }] = value
    elseif way == 3 then t[#t + 1] = value
    elseif way == 4 then t[any()] = value
    elseif reflect.is(t, Node) and reflect.is(value, Node) then t.next = value
    else t[random(-2, 40)] = value end
  end
  return tables
end

-- `twins` pairs each object with its copy, in both directions.
local function compare(a, b, twins)
  assert(type(a) == type(b))
  if a == Node or type(a) ~= "table" and type(a) ~= "array" then
    return assert(a == b and (type(a) ~= "number" or math.type(a) == math.type(b)))
  elseif twins[a] or twins[b] then
    return assert(twins[a] == b and twins[b] == a)
  end
  twins[a], twins[b] = b, a
  assert(a ~= b and #a == #b and getmetatable(a) == getmetatable(b) and reflect.is(a, Node) == reflect.is(b, Node))
  if type(a) == "array" then
    assert(a:kind() == b:kind())
    for index = 1, #a do compare(a[index], b[index], twins) end
    return
  end
  for slot = 1, 10 do assert(reflect.name(a, slot) == reflect.name(b, slot)) end
  local twin_key, twin_value
  for key, value in pairs(a) do
    twin_key, twin_value = next(b, twin_key)
    compare(key, twin_key, twins)
    compare(value, twin_value, twins)
  end
  assert(next(b, twin_key) == nil)
end

for seed = 1, 150 do
  math.randomseed(seed)
  local original = graph()
  local saved = serial.encode(original, named)
  local copy = serial.decode(saved, { Node }, named)
  local ok, message = pcall(compare, original, copy, {})
  assert(ok, ("seed %d: %s"):format(seed, message))
  assert(serial.encode(copy, named) == saved, seed)
  math.randomseed(seed)
  assert(serial.encode(graph(), named) == saved, seed)
end
