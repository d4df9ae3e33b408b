-- Positions that are floats with whole values, used as indices.
local tiles, sum = {}, 0
for i = 1, 64 do tiles[i] = i end
for _ = 1, 60000 do for x = 0.0, 1008.0, 16.0 do sum = sum + tiles[x / 16 + 1] tiles[x // 16 + 1] = 1 end end
print(sum)
