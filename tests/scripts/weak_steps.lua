-- Weak tables while the collector works in steps, and a script changes and reads them in between.
collectgarbage("stop")
collectgarbage("incremental", 200, 10)
math.randomseed(4)

local function weak(mode) return setmetatable({}, { __mode = mode }) end
-- Every object is in all of these, so one that is found in any must be whole, and a key of the others.
local by_id, by_name, notes, members, both = weak "v", weak "v", weak "k", weak "k", weak "kv"
local kept, count, finalized = {}, 0, 0
local doomed = {
  __gc = function(object)
    assert(by_id[object.id] == nil and notes[object].owner == object)
    object.is_finalized, finalized = true, finalized + 1
  end,
}

local function make()
  count = count + 1
  local object = { id = count, name = "n" .. count }
  by_id[count], by_name[object.name], both[object] = object, object, object
  notes[object], members[object] = { owner = object }, count
  if count % 50 == 0 then
    object.is_doomed = true
    setmetatable(object, doomed)
  end
  return object
end

local function verify(object)
  assert(notes[object].owner == object and members[object] == object.id)
  if not object.is_doomed then
    assert(by_id[object.id] == object and by_name[object.name] == object and both[object] == object)
  end
end

-- Takes an object back from a weak table, in one of the ways that there are.
local function recover(way)
  if way == 1 then return by_id[math.random(count)] end
  if way == 2 then return by_name["n" .. math.random(count)] end
  if way == 3 then return (next(table.clone(members))) end
  local skipped = math.random(300)
  for object in pairs(way == 4 and notes or members) do
    verify(object)
    skipped = skipped - 1
    if skipped == 0 then return object end
  end
end

for _ = 1, 3000 do kept[math.random(200)] = make() end
local cycles = 0
while cycles < 12 do
  for _ = 1, 12 do kept[math.random(200)] = make() end
  local found = recover(math.random(5))
  if found then verify(found) end
  kept[math.random(200)] = found
  if collectgarbage("step", 0) then cycles = cycles + 1 end
end

local function size(t)
  local n = 0
  for _ in pairs(t) do n = n + 1 end
  return n
end
for _, object in pairs(kept) do verify(object) end
kept = nil
collectgarbage()
collectgarbage()
assert(finalized == count // 50)
assert(size(by_id) + size(by_name) + size(notes) + size(members) + size(both) == 0)

-- A chain whose entries are in no order, and whose keys are each in two tables.
local chain, twin, head = weak "k", weak "k", {}
local function link(length)
  local keys = { head }
  for i = 2, length + 1 do keys[i] = {} end
  for i = 1, length do
    local at = i * 37 % length + 1
    chain[keys[at]], twin[keys[at]] = keys[at + 1], { at }
  end
end
link(200)
collectgarbage()
assert(size(chain) == 200 and size(twin) == 200 and twin[chain[head]][1] == 2)
head = nil
collectgarbage()
assert(size(chain) + size(twin) == 0)

-- Dead keys among live ones are passed over, at every point of a cycle.
local keys, values, live = weak "k", weak "v", {}
local function fill()
  for i = 1, 4000 do
    local object = { i }
    keys[object], values[i] = i, object
    live[i] = i % 2 == 0 and object or nil
  end
end
fill()
repeat
  for object, i in pairs(keys) do assert(values[i] == object) end
  for object, i in pairs(table.clone(keys)) do assert(values[i] == object) end
until collectgarbage("step", 0)
