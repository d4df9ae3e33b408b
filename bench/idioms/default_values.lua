-- A sparse grid whose cells default through __index.
local grid, sum = setmetatable({}, { __index = function() return 0 end }), 0
for i = 1, 3000000 do
  local cell = i * 31 % 5000
  if i % 16 == 0 then grid[cell] = grid[cell] + 1 else sum = sum + grid[cell] end
end
print(sum)
