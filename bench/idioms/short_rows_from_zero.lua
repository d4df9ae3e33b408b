-- Many small rows that start at index 0.
local sum = 0
for _ = 1, 300000 do
  local row = {}
  for i = 0, 5 do row[i] = i end
  sum = sum + row[0] + row[5]
end
print(sum)
