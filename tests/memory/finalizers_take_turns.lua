-- Many objects that are lost at once have their finalizers run a part at a time, newest first.
local COUNT = 50000
local finalized, last = 0, COUNT + 1
local Counted = {
  __gc = function(object)
    assert(object[1] < last)
    finalized, last = finalized + 1, object[1]
  end,
}

local function lose_many()
  local objects = {}
  for i = 1, COUNT do objects[i] = setmetatable({ i }, Counted) end
  collectgarbage()
end
lose_many()

local most, seen = 0, 0
while seen < COUNT do
  Litter = { seen }
  local now = finalized
  most, seen = math.max(most, now - seen), now
end
assert(most < COUNT // 10)

-- A full collection runs them all.
finalized, last = 0, COUNT + 1
lose_many()
collectgarbage()
assert(finalized == COUNT)
