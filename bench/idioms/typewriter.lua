-- A dialogue that is shown one more character at a time.
local line, total = ("The road goes ever on and on. "):rep(20), 0
for _ = 1, 4000 do for shown = 1, #line do total = total + #line:sub(1, shown) end end
print(total)
