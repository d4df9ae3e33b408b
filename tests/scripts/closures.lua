-- Closures share variables, and each pass of a loop has fresh ones.
local function counter()
  local n = 0
  return function() n = n + 1 end, function() return n end
end
local add, get = counter()
local _, get_other = counter()
add()
add()
assert(get() == 2 and get_other() == 0)

local made = {}
for i = 1, 2 do made[#made + 1] = function() return i end end
for _, v in ipairs { 3, 4 } do made[#made + 1] = function() return v end end
while true do
  local n = #made + 1
  made[n] = function() return n end
  if n == 6 then break end
end
repeat
  local n = #made + 1
  made[n] = function() return n end
until n == 8
do
  ::again::
  local n = #made + 1
  made[n] = function() return n end
  if n < 10 then goto again end
end
for i = 1, 10 do assert(made[i]() == i) end

local outer = 1
local function nest() return function() return function() outer = outer * 2 end end end
nest()()()
assert(outer == 2)

-- An error closes the variables of the frames that it leaves.
local escaped
pcall(function()
  local kept = "kept"
  escaped = function() return kept end
  error()
end)
pcall(function(...) return ... end, 1, 2, 3)
assert(escaped() == "kept")

-- An open variable follows the stack as it grows.
local function deep(n, action)
  if n == 0 then action() else deep(n - 1, action) end
end
local open = 0
deep(500, function() open = 7 end)
assert(open == 7)

-- A variable outlives its abandoned coroutine.
local read = coroutine.wrap(function()
  local inside = { 42 }
  coroutine.yield(function() return inside[1] end)
end)()
collectgarbage()
assert(read() == 42)

local function itself() return itself end
local original = itself
itself = 5
assert(original() == 5)
