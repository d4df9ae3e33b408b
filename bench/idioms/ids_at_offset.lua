-- Entities whose ids start at 100,000.
local hp, sum = {}, 0
for id = 100000, 104999 do hp[id] = 100 end
for _ = 1, 1200 do for id = 100000, 104999 do hp[id] = hp[id] - 1 end end
for _, value in pairs(hp) do sum = sum + value end
print(sum)
