-- A world whose rows and columns run from -100 to 100.
local world, sum = {}, 0
for y = -100, 100 do
  local row = {}
  for x = -100, 100 do row[x] = x * y % 7 end
  world[y] = row
end
for _ = 1, 100 do for y = -100, 100 do local row = world[y] for x = -100, 100 do sum = sum + row[x] row[x] = x & 3 end end end
print(sum)
