-- A short sorted list that is edited in the middle.
local list, sum = {}, 0
for i = 1, 12 do list[i] = i end
for i = 1, 1200000 do
  table.insert(list, i % 12 + 1, i)
  sum = sum + table.remove(list, i % 7 + 1)
end
print(sum)
