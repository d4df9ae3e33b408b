-- A hundred thousand coroutines, of which 200 a frame run and make garbage.
local run = dofile((arg[0]:gsub("[^/\\]*$", "frames.lua")))

local actors = {}
for i = 1, 100000 do
  actors[i] = coroutine.wrap(function()
    while true do
      local plan = { target = i, steps = { 1, 2, 3 } }
      coroutine.yield(plan)
    end
  end)
  actors[i]()
end

run(10000, function(frame)
  for j = 1, 200 do actors[(frame * 7919 + j * 104729) % #actors + 1]() end
end)
