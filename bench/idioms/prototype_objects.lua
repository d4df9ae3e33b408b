-- Each object is cloned from an earlier one, which becomes its metatable.
local Base = { hp = 1 }
function Base:clone() self.__index = self return setmetatable({}, self) end
local sum = 0
for i = 1, 250000 do
  local parent = Base:clone()
  parent.armour = i
  local child = parent:clone()
  child.name = "orc"
  sum = sum + child.hp + child.armour
end
print(sum)
