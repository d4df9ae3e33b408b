-- A heap too large for one turn of a census, in which objects move through every kind of place meanwhile.
-- `play` gives a hash of when weak entries went and finalizers ran, and fails if either came too soon.
local random, hash, time, made = math.random, 0, 0, 0
local function note(number) hash = (hash * 31 + number) % 4294967291 end

local ballast = {}
for i = 1, 9000 do ballast[i] = { i } end

local by_id, notes = setmetatable({}, { __mode = "v" }), setmetatable({}, { __mode = "k" })
local mortal = {}
function mortal:__gc()
  assert(notes[self][1] == self, "a finalizer needs its object's notes")
  self.is_finalized = true
  note(self.id + time)
end

local function new(child)
  made = made + 1
  local object = { id = made, child = child }
  by_id[made], notes[object] = object, { object }
  return made % 3 == 0 and setmetatable(object, mortal) or object
end

local function check(value)
  if type(value) ~= "table" then return value end
  assert(not value.is_finalized and by_id[value.id] == value and notes[value][1] == value, "it is in use")
  note(value.id)
  check(value.child)
  return value
end

record Box { content: any }

-- Each makes a function that stores a value in a place, and gives what was there.
local kinds = {}
local function kind(make) kinds[#kinds + 1] = make end
local function keyed(t, key)
  return function(value)
    local old = t[key]
    t[key] = value
    return old
  end
end
local list, map, numbers, array, keys, turncoats = {}, {}, {}, array.new("any", 600), {}, {}
local shifting, mode = {}, { __mode = "v" }
for i = 1, 600 do list[i], shifting[i] = i, i end

kind(function(n) return keyed(list, n * 9) end)
kind(function(n) return keyed(map, "key" .. n) end)
kind(function(n) return keyed(numbers, n * 1000) end)
kind(function(n) return keyed(array, n * 9) end)
kind(function() return keyed({ false }, 1) end)
kind(function() return keyed({}, true) end)
kind(function()
  local t = {}
  return function(value) local old = t.field t.field = value return old end
end)
kind(function()
  local box = Box()
  return function(value) local old = box.content box.content = value return old end
end)
kind(function()
  local variable
  return function(value) local old = variable variable = value return old end
end)
kind(function()
  local variable
  local place = &variable
  return function(value) local old = place[] place[] = value return old end
end)
kind(function()
  local stack = {}
  return function(value) local old = table.remove(stack) table.insert(stack, value or 0) return old end
end)
kind(function(n)
  return function(value) local old = table.remove(shifting, n) table.insert(shifting, 601 - n, value or 0) return old end
end)
kind(function()
  local t = {}
  return function(value)
    local old = getmetatable(t)
    setmetatable(t, value and { value })
    return old and old[1]
  end
end)
kind(function()
  local set = {}
  return function(value)
    local old = next(set)
    if old then set[old] = nil end
    if value then set[value] = true end
    return old
  end
end)
kind(function()
  local t, place = {}, nil
  return function(value)
    if place then place[] = true end
    local old = next(t)
    if old then t[old] = nil end
    place = value and &t[value]
    return old
  end
end)
kind(function()
  return coroutine.wrap(function(value)
    local old
    while true do old, value = value, coroutine.yield(old) or false end
  end)
end)
kind(function()
  return coroutine.wrap(function()
    local variable
    coroutine.yield(function(value) local old = variable variable = value return old end)
  end)()
end)
kind(function(n)
  keys[n] = new()
  return function(value) local note = notes[keys[n]] notes[keys[n]] = { keys[n], value } return note[2] end
end)

local places = {}
for n = 1, 60 do
  for _, make in ipairs(kinds) do places[#places + 1] = make(n) end
end

local function some_value()
  local choice = random(10)
  if choice == 1 then return nil elseif choice == 2 then return time end
  -- This may have been lost, and comes back.
  local found = choice <= 4 and by_id[made - random(random(12000))]
  if found and found.child and random(2) == 1 then found.child = choice == 3 and new() or nil end
  return found or new(choice == 5 and new() or nil)
end

function play(frames)
  for _ = 1, frames do
    time = time + 1
    for _ = 1, 12 do
      local old = check(places[random(#places)](some_value()))
      if random(8) == 1 then check(places[random(#places)](old or nil)) end
    end
    -- Garbage that holds what has been lost.
    local garbage = setmetatable({ [by_id[made - random(9000)] or 1] = by_id[made - random(9000)] }, getmetatable(notes))
    turncoats[time % 40] = time % 7 == 0 and garbage or setmetatable({ new() }, mode)
    if time % 90 == 0 then mode.__mode = not mode.__mode and "v" or nil end
    note(#(turncoats[random(40) - 1] or ""))
    if time % 200 == 0 then
      for object in pairs(notes) do note(object.id) end
    end
    for i = 1, 60 do note(by_id[made - i * 131] and 1 or 2) end
  end
  return hash
end

if arg then
  for _ = 1, 6 do print(play(500), collectgarbage "count", os.clock()) end
end
