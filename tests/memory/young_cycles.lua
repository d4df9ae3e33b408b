-- Beside a large heap that stays, short-lived garbage is freed at once, and what old objects are given survives.
local function kib() return collectgarbage "count" end
local function litter(count)
  for i = 1, count do Litter = { i, i } end
end

local world = {}
for i = 1, 60000 do world[i] = { id = i } end

local function new(id) return { id = id, name = "n" .. id, inner = { id } } end
local function check(item, id)
  assert(item.id == id and item.name == "n" .. id and item.inner[1] == id)
end

-- Each gives a way to store into something that will be old, and to read it back.
local function keyed(holder, key)
  return function(item) holder[key] = item end, function() return holder[key] end
end
record Box { item: any }
local homes = {
  function() return keyed({ false }, 1) end,
  function() return keyed({}, 2.5) end,
  function() return keyed(table.move(world, 1, 2000, 1, {}), 1500) end,
  function() return keyed(setmetatable({}, { __mode = "k" }), world) end,
  function()
    local holder = { item = false }
    return function(item) holder.item = item end, function() return holder.item end
  end,
  function()
    local holder: Box = Box {}
    return function(item) holder.item = item end, function() return holder.item end
  end,
  function()
    local held
    return function(item) held = item end, function() return held end
  end,
  function()
    local holder = {}
    return function(item) setmetatable(holder, { __index = item }) end, function()
      return { id = holder.id, name = holder.name, inner = holder.inner }
    end
  end,
  function()
    local holder = {}
    return function(item) table.remove(holder) table.insert(holder, item) end, function() return holder[1] end
  end,
  function()
    local holder = {}
    return function(item) holder[next(holder) or 1] = nil holder[item] = true end, function() return (next(holder)) end
  end,
  function()
    local holder, key = {}, nil
    return function(item)
      local shaped = {}
      key = "field" .. item.id
      holder.place = &shaped[key]
      holder.place[] = item
    end, function() return holder.place[] end
  end,
  function()
    local keeper = coroutine.wrap(function(item)
      while true do item = coroutine.yield(item) or item end
    end)
    return keeper, function() return keeper() end
  end,
  function()
    -- A variable of a coroutine that never runs again.
    return coroutine.wrap(function()
      local held
      coroutine.yield(function(item) held = item end, function() return held end)
    end)()
  end,
}

local places = {}
for i = 1, 20 * #homes do
  local store, read = homes[i % #homes + 1]()
  store(new(i))
  places[i] = { store = store, read = read, id = i }
end

collectgarbage()
local live, peak, finalized = kib(), 0, 0
local Counted, weak = { __gc = function() finalized += 1 end }, setmetatable({}, { __mode = "v" })
math.randomseed(7)
for round = 1, 3000 do
  local place = places[math.random(#places)]
  check(place.read(), place.id)
  place.id = 1000 + round
  local item = new(place.id)
  place.store(item)
  weak[round % 50], weak.kept = setmetatable({}, Counted), world[round]
  litter(200)
  assert(weak.kept == world[round])
  peak = math.max(peak, kib())
end
for _, place in ipairs(places) do check(place.read(), place.id) end
assert(finalized > 0)

-- A deterministic VM reports only what its last census counted.
if is_deterministic then return end
-- With whole cycles alone, the heap would be this large most of the time.
local times_large = 0
collectgarbage()
for _ = 1, 2000 do
  litter(200)
  if kib() > live * 1.8 then times_large += 1 end
end
assert(times_large < 2000 / 4, "garbage has piled up beside the heap")
assert(peak < live * 2.5)

world, places, homes, weak = nil
litter(live * 1024 // 64 * 10)
assert(kib() < live / 2, "what has died old is still there")

-- A peak that is dropped at once goes at the usual pace.
world = {}
for i = 1, 200000 do world[i] = { id = i } end
peak, world = kib(), nil
litter(peak * 1024 // 64 * 1.5)
assert(kib() < peak / 4, "a peak is still there")
