-- A ring buffer that is indexed from 0.
local ring, sum = {}, 0
for i = 0, 15 do ring[i] = 0 end
for i = 1, 10000000 do sum = sum + ring[i & 15] ring[i & 15] = i end
print(sum)
