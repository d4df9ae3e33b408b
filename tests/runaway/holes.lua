local list = {}
for i = 1, 1e6 do list[i] = i end
for i = 1, 1e6 - 1 do list[i] = nil end
while true do
  for _ in pairs(list) do end
end
