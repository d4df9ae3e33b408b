-- A hot field access notices every change to the table that it reads or writes.
local PASSES = 120

-- Runs `read` in a hot loop; halfway, `change` must turn its result from `before` to `after`.
local function watch(before, after, read, change)
  for pass = 1, PASSES do
    if pass == PASSES // 2 then change() end
    local expected = after
    if pass < PASSES // 2 then expected = before end
    if read() ~= expected then error("stale at pass " .. pass, 2) end
  end
end

local t = { x = 1, y = 2 }
local key = "x"
watch(1, nil, function() return t.x end, function() t.x = nil end)
watch(nil, 3, function() return t.x end, function() t[key] = 3 end)
watch(3, 4, function() return t.x end, function() rawset(t, key, 4) end)
watch(nil, 5, function() return t.z end, function() t.z = 5 end)
watch(4, 6, function() return t.x end, function() t = { y = 0, x = 6 } end)
watch(6, 7, function() return t.x end, function()
  for i = 1, 100 do t["field" .. i] = i end
  t.x = 7
end)
watch(nil, 8, function() return t.w end, function() setmetatable(t, { __index = { w = 8 } }) end)
watch(8, 9, function() return t.w end, function() t.w = 9 end)
watch(9, 8, function() return t.w end, function() t.w = nil end)
watch(8, nil, function() return t.w end, function() setmetatable(t, nil) end)
watch(true, false, function() return (pcall(function() return t.x end)) end, function() t = 1 end)

-- Storing into an emptied or new field must see a `__newindex` that came later.
local meta = {}
t = setmetatable({ x = 0 }, meta)
local function divert() meta.__newindex = function() end end
watch(1, nil, function() t.x = nil; t.x = 1; return t.x end, divert)
meta.__newindex = nil
watch(1, nil, function()
  local fresh = setmetatable({}, meta)
  fresh.x = 1
  return fresh.x
end, divert)

-- A local made by a constructor may still lose its fields.
local point = { x = 1, y = 2 }
local sum = 0
for pass = 1, PASSES do
  if pass == 101 then setmetatable(point, { __index = { x = 100 } }).x = nil end
  sum = sum + point.x
end
assert(sum == 100 + 20 * 100)

-- One site, many layouts.
local shapes = {}
for i = 1, 20 do
  local shape = {}
  for j = 1, i % 5 do shape["pad" .. i .. j] = true end
  shape.value = i
  shapes[i] = shape
end
for _ = 1, 10 do
  for _, shape in ipairs(shapes) do shape.value = shape.value + 1 end
end
for i, shape in ipairs(shapes) do assert(shape.value == i + 10) end

setting = 1
watch(1, 2, function() return setting end, function() _G.setting = 2 end)
watch(2, nil, function() return setting end, function() rawset(_G, "setting", nil) end)
watch(nil, 3, function() return setting end, function() setmetatable(_G, { __index = { setting = 3 } }) end)
setmetatable(_G, nil)
do
  local _ENV = { setting = 4 }
  watch(4, 5, function() return setting end, function() _ENV = { other = 0, setting = 5 } end)
end

local list = { 1, 2, 3 }
watch(3, "gap", function() return list[3] end, function() setmetatable(list, { __index = { [3] = "gap" } })[3] = nil end)
watch(2, 9, function() return #list end, function() getmetatable(list).__len = function() return 9 end end)
