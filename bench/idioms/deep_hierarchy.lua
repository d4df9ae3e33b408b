-- A method that is twelve classes up.
local class = { value = function() return 1 end }
class.__index = class
for _ = 1, 12 do class = setmetatable({}, class) class.__index = class end
local object, sum = setmetatable({}, class), 0
for _ = 1, 3000000 do sum = sum + object:value() end
print(sum)
