local list = {}
for i = 1, 5e5 do list[i] = i end
local function sort() table.sort(list, sort) end
sort()
