-- A set of visited names that is emptied with pairs.
local names, seen, count = {}, {}, 0
for i = 1, 200 do names[i] = "node" .. i end
for frame = 1, 12000 do
  for i = 1, 200 do seen[names[(i * frame) % 200 + 1]] = true end
  for name in pairs(seen) do seen[name], count = nil, count + 1 end
end
print(count)
