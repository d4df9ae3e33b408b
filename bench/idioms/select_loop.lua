-- A function that goes through its arguments with select.
local function total(...) local sum = 0 for i = 1, select("#", ...) do sum = sum + select(i, ...) end return sum end
local sum = 0
for i = 1, 400000 do sum = sum + total(i, 2, 3, 4, 5, 6, 7, 8, 9, 10) end
print(sum)
