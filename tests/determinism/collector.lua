-- Each way in which a collector could show: what this prints says when weak entries went and finalizers ran.
local hash = 0
local function note(number) hash = (hash * 31 + number) % 4294967291 end
local function count(t)
  local keys = 0
  for _ in pairs(t) do keys = keys + 1 end
  return keys
end

local values, keys, finalized = setmetatable({}, { __mode = "v" }), {}, 0
setmetatable(keys, keys).__mode = "k"
local mortal = { __gc = function(it) finalized = finalized + 1 note(it[1]) end }
local kept = {}
for i = 1, 12000 do
  local object = setmetatable({ i }, mortal)
  values[i], keys[object], kept[i % 50] = object, { object }, object
  for j = 1, 20 do note(values[i - j * 97] and 1 or 2) end
  if i % 2000 == 0 then print(i, finalized, count(values), count(keys), collectgarbage "count", hash) end
end

-- A key that was removed must not lend its place to a new object that gets its address.
local set = {}
for round = 1, 300 do
  for i = 1, 4 do set[{ round + i }], set["key" .. round + i] = true, true end
  local first = next(set)
  set[first] = nil
  for key in pairs(set) do
    if math.random(3) == 1 then set[key] = nil end
    if math.random(9) == 1 then break end
  end
  for _ = 1, 20 do local _ = { ("junk"):rep(round % 9) } end
  for key in pairs(set) do note(type(key) == "table" and key[1] or #key) end
  next(set)
end
print(hash)

-- Only a cache remembers this record.
local function first(point) return point.x end
do
  local Point = load "record Point { x: int } return Point"()
  for _ = 1, 5 do first(Point()) end
  values.record = Point
end
collectgarbage()
print(values.record, finalized, count(keys))

local steps = 0
repeat steps = steps + 1 until collectgarbage "step"
print(steps, collectgarbage "stop", collectgarbage "isrunning", os.clock())
