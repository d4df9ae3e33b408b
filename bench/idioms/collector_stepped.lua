-- A game that steps the collector and reads its size each frame.
local world, most = {}, 0
for i = 1, 5000 do world[i] = { i } end
collectgarbage "incremental"
for frame = 1, 30000 do
  for i = 1, 20 do world[(frame * 20 + i) % 5000 + 1] = { frame } end
  collectgarbage("step", 1)
  most = math.max(most, collectgarbage "count")
end
print(most > 0)
