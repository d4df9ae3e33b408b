-- At every level, another chunk can change what a closure has captured, as a hot reloader does.
local scale, peek = load [[
  local factor = 2
  return function(x) return x * factor end, function() return factor + 0 end
]]()
for _ = 1, 20 do assert(scale(5) == 10) end
assert(debug.setupvalue(scale, 1, 3) == "factor")
assert(scale(5) == 15 and peek() == 3)

local other = 7
local copy = load(string.dump(scale))
debug.upvaluejoin(copy, 1, function() return other end, 1)
assert(copy(5) == 35)

local owner = load [[
  local change, limit = ..., 1
  change(function() return limit end)
  return limit + 1
]]
assert(owner(function(closure) debug.setupvalue(closure, 1, 10) end) == 11)
