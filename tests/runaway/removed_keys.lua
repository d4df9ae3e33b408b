local map = {}
for i = 0, 2e5 do map[i + 0.5] = i end
for i = 1, 2e5 do map[i + 0.5] = nil end
while true do next(map, 0.5) end
