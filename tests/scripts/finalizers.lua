-- `__gc` runs once, in reverse order of marking, and may revive its object.
local log = ""
local function doomed(name, action)
  return setmetatable({ name = name }, { __gc = function(self)
    log = log .. self.name
    if action then action(self) end
  end })
end
local function collected(make)
  log = ""
  make()
  collectgarbage()
  return log
end

assert(collected(function() local _ = { doomed "a", doomed "b", doomed "c" } end) == "cba")

local revived
assert(collected(function() doomed("r", function(self) revived = self end).part = { 1 } end) == "r")
assert(collected(function() end) == "" and revived.part[1] == 1)
assert(collected(function() setmetatable(revived, getmetatable(revived)); revived = nil end) == "r")
assert(collected(function() revived = nil end) == "")

-- Only a metatable that has `__gc` when it is set marks the object.
assert(collected(function()
  local meta = {}
  local object = setmetatable({}, meta)
  meta.__gc = function() log = "late" end
end) == "")

assert(collected(function() local _ = { doomed "a", doomed("b", error), doomed("c", coroutine.yield) } end) == "cba")

local answer = "unset"
collected(function() doomed("n", function() answer = collectgarbage() end) end)
assert(not answer)
