-- table.sort on each kind of list, and with comparators that misbehave.
local fails = require("support").fails

local seed = 7
local function noise()
  seed = seed * 48271 % 2147483647
  return seed % 50
end
local ordered = { __lt = function(a, b) return a.rank < b.rank end }
local function descending(a, b) return b < a end

for _, make in ipairs {
  noise,
  function() return noise() / 4 - 5 end,
  function() return noise() % 2 == 0 and noise() or noise() + 0.5 end,
  function() return "\0" .. noise() end,
  function() return setmetatable({ rank = noise() }, ordered) end,
} do
  for _, length in ipairs { 0, 1, 2, 3, 5, 33, 70 } do
    local items, counts = {}, {}
    for i = 1, length do
      items[i] = make()
      counts[items[i]] = (counts[items[i]] or 0) + 1
    end
    table.sort(items)
    for i = 2, length do assert(not (items[i] < items[i - 1])) end
    table.sort(items, descending)
    for i = 2, length do assert(not (items[i - 1] < items[i])) end
    for _, item in ipairs(items) do counts[item] = counts[item] - 1 end
    for _, count in pairs(counts) do assert(count == 0) end
  end
end

local hidden = { 3, 1, 2 }
table.sort(setmetatable({}, { __index = hidden, __newindex = hidden, __len = function() return 3 end }))
assert(table.concat(hidden) == "123")

fails("attempt to compare", table.sort, { 1, "a" })
fails("attempt to compare two table values", table.sort, { {}, {} })
fails("function expected, got number", table.sort, { 1, 2 }, 3)
fails("array too big", table.sort, setmetatable({}, { __len = function() return math.maxinteger end }))
fails("invalid order function for sorting", table.sort, { 1, 2, 3, 4 }, function() return true end)
fails("no order", table.sort, { 1, 2 }, function() error("no order") end)

local victims = { { 3 }, { 1 }, { 2 } }
pcall(table.sort, victims, function(a, b)
  for i = 1, 3 do victims[i] = nil end
  collectgarbage()
  assert(a[1] and b[1])
  return a[1] < b[1]
end)
for _, victim in pairs(victims) do assert(victim[1] <= 3) end
