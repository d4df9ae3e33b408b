-- no-stress
-- Tail calls use no stack; other endless recursion is a catchable error.
local DEPTH = 1100000

local odd
local function even(n) if n == 0 then return true end return odd(n - 1) end
function odd(n) if n == 0 then return false end return even(n - 1) end
assert(even(DEPTH))

local object = {}
function object:count(n, ...) if n == 0 then return ... end return self:count(n - 1, ...) end
assert(select(2, object:count(DEPTH, "a", "b")) == "b")

local callable = setmetatable({}, { __call = function(self, n) if n == 0 then return "done" end return self(n - 1) end })
assert(callable(DEPTH) == "done")

local function keep(n, previous)
  if n == 0 then return previous() end
  return keep(n - 1, function() return n end)
end
assert(keep(3) == 1)
assert((function() return select(2, 1, 2) end)() == 2)

local function overflows(action)
  local ok, message = pcall(action)
  assert(not ok and message:find("stack overflow"), message)
end
local function plain() return 1 + plain() end
local function through_gsub() return (("x"):gsub(".", through_gsub)) end
local function through_wrap() return (coroutine.wrap(through_wrap)()) end
local indexed = setmetatable({}, { __index = function(self, key) return self[key] + 1 end })
local printed = setmetatable({}, { __tostring = function(self) return (tostring(self)) end })
overflows(plain)
overflows(through_gsub)
overflows(through_wrap)
overflows(function() return indexed.x end)
overflows(function() return tostring(printed) end)
assert(select(2, xpcall(plain, function() return "handled" end)) == "handled")
