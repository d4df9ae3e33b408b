-- A class with its own methods for each kind of item, made at run time.
local sum = 0
for i = 1, 200000 do
  local Item = {}
  Item.__index = Item
  function Item:weight() return i end
  sum = sum + setmetatable({}, Item):weight()
end
print(sum)
