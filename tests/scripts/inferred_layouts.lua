-- Static slots in plain tables change neither results nor the order of pairs.
local function keys(t)
  local found = {}
  for key in pairs(t) do found[#found + 1] = tostring(key) end
  return table.concat(found, " ")
end

local M = { version = 1 }
local function helper() return "helped" end
local Inner = {}
function M.step() M.count = M.count + 1; return M.count, M.helper(), M.late end
M.count = 0
M.helper = helper
Inner.owner = M
M.version = 2
M.unset = nil
M.late = "late"
M.unset = true
assert(keys(M) == "version step count helper late unset" and Inner.owner.version == 2)
assert(table.concat({ M.step() }, " ") == "1 helped late")
M.count = nil
M.count = 5
assert(keys(M) == "version step count helper late unset")

local Watched = {}
Watched.first = 1
local before = keys(Watched)
Watched["sec" .. "ond"] = 2
Watched.third = 3
Watched.second = 4
assert(before == "first" and keys(Watched) == "first third second")

local name = "a"
local Computed = { [name] = 1 }
Computed.a = 2
Computed.b = 3
assert(keys(Computed) == "b a")

-- An emptied slot is an absent key to metamethods.
local point, stored = { x = 1, y = nil }, {}
setmetatable(point, { __index = { x = "x", y = "y" }, __newindex = stored })
for pass = 1, 3 do
  point.y = pass
  assert(point.y == "y" and stored.y == pass and point.x == (pass == 1 and 1 or "x"))
  point.x = nil
end
local ok, message = pcall(function() return point.x.y.z end)
assert(not ok and message:find "field 'y'")

-- Stores by slot reach the caches of methods and metamethods.
local Class = {}
Class.__index = Class
function Class.speak() return 1 end
function Class.__len() return 1 end
local object = setmetatable({}, Class)
for pass = 1, 4 do
  assert(object:speak() == pass and #object == pass)
  Class.speak, Class.__len = nil, nil
  assert(object.speak == nil and #object == 0)
  function Class.speak() return pass + 1 end
  function Class.__len() return pass + 1 end
end
for pass = 1, 4 do
  Class.__index = { speak = function() return -pass end }
  assert(object:speak() == -pass)
end

local grown = { first = 1 }
for i = 1, 100 do load("(...).field" .. i .. " = true")(grown) end
grown.first = grown.first + 1
assert(rawget(grown, "first") == 2)

-- Other code may put a table of another layout in a variable, also after its sites are hot.
local Config = { width = 1, height = 2 }
local function grow() Config.height = Config.height + 1; return Config.height end
for _ = 1, 5 do grow() end
local replacement = { height = 10, width = 20 }
debug.setupvalue(grow, 1, replacement)
for pass = 1, 5 do assert(grow() == 10 + pass and replacement.width == 20) end
