-- A chain of two classes that ends in an __index function.
local Root = setmetatable({}, { __index = function(_, key) return #key end })
Root.__index = Root
local Leaf = setmetatable({}, Root)
Leaf.__index = Leaf
local object, sum = setmetatable({}, Leaf), 0
for _ = 1, 4000000 do sum = sum + object.missing end
print(sum)
