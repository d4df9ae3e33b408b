-- Dice and chances from math.random.
local count = 0
for _ = 1, 2500000 do if math.random(6) <= 6 and math.random() < 2 and math.random(3, 5) > 2 then count = count + 1 end end
print(count)
