local wide = {}
for i = 1, 2e5 do wide[i + 0.5] = i end
while true do table.clone(wide) end
