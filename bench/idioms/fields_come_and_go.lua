-- Status effects as fields that are set and cleared.
local Unit = {}
Unit.__index = Unit
local unit, count = setmetatable({ hp = 1 }, Unit), 0
for i = 1, 4000000 do
  if unit.stunned then unit.stunned, count = nil, count + 1 elseif i % 3 == 0 then unit.stunned = true end
  if unit.burning then count = 0 end
end
print(count)
