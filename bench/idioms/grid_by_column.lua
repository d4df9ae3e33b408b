-- A flat grid that is filled one column at a time.
local sum = 0
for _ = 1, 12 do
  local grid = {}
  for x = 1, 256 do for y = 0, 255 do grid[y * 256 + x] = x end end
  for i = 1, #grid do sum = sum + grid[i] end
end
print(sum)
