-- no-stress
-- The heap stays near its live size, although more stacks change between two steps than one step
-- can scan, and although allocation reuses garbage as fast as the sweep finds it.
local function descend(depth)
  if depth == 0 then
    while true do coroutine.yield() end
  end
  return descend(depth - 1) + 1
end

local actors = {}
for i = 1, 200 do
  actors[i] = coroutine.wrap(descend)
  actors[i](30)
end

collectgarbage()
local start, peak = collectgarbage "count", 0
for _ = 1, 1500 do
  for _, actor in ipairs(actors) do actor() end
  for i = 1, 100 do local garbage = { i, i, i, i, i } end
  peak = math.max(peak, collectgarbage "count")
end
assert(peak < start * 3 + 2048, peak)
