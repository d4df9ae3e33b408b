-- Globals are fields of whatever `_ENV` is in scope.
local assert, pcall = assert, pcall
assert(_ENV == _G)

local function sandboxed(_ENV)
  x = (x or 0) + 1
  return function() return x end
end
local first, second = {}, { x = 10 }
assert(sandboxed(first)() == 1 and sandboxed(second)() == 11 and first.x == 1 and x == nil)

do
  local _ENV = { y = 1 }
  local function read() return y end
  assert(read() == 1)
  _ENV = { y = 2 }
  assert(read() == 2)
  _ENV = nil
  local ok, message = pcall(read)
  assert(not ok and message:find("upvalue '_ENV'"))
end

local chunk = load("count = (count or 0) + 1; return count", "chunk", "t", setmetatable({}, { __index = { count = 5 } }))
assert(chunk() == 6 and chunk() == 7 and count == nil)

setmetatable(_G, {
  __index = function(_, name) return "no " .. name end,
  __newindex = function(_, name) error("undeclared " .. name, 0) end,
})
assert(missing == "no missing")
assert(select(2, pcall(function() missing = 1 end)) == "undeclared missing")
setmetatable(_G, nil)
assert(missing == nil)
