local list = {}
for i = 1, 1e6 do list[i] = i end
while true do list[#list + 1] = table.remove(list, 1) end
