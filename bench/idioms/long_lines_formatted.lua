-- Long lines made by string.format.
local padding, total = ("-"):rep(300), 0
for i = 1, 500000 do total = total + #("%s %d %s"):format(padding, i, padding) end
print(total)
