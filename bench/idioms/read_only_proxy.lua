-- A configuration behind a proxy, read by field and by pairs.
local data = { width = 3, height = 4, 1, 2, 3 }
local config = setmetatable({}, { __index = data, __len = function() return #data end, __pairs = function() return next, data end })
local sum = 0
for _ = 1, 600000 do
  sum = sum + config.width + config[2] + #config
  for _, value in pairs(config) do sum = sum + value end
  for _, value in ipairs(config) do sum = sum + value end
end
print(sum)
