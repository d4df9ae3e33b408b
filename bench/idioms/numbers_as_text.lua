-- Numbers that are written and read again.
local sum = 0
for i = 1, 400000 do sum = sum + tonumber(tostring(i)) + tonumber(("%.2f"):format(i / 8)) end
print(sum)
