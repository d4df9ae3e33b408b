local list = {}
for i = 1, 2e6 do list[i] = -i end
while true do table.sort(list) end
