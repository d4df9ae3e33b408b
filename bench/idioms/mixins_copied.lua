-- Objects that get their fields by copying templates with pairs.
local parts = { { x = 0, y = 0, z = 0 }, { hp = 10, armour = 2 }, { sprite = "a", frame = 1, layer = 3, visible = true } }
local sum = 0
for _ = 1, 150000 do
  local entity = {}
  for _, part in ipairs(parts) do for key, value in pairs(part) do entity[key] = value end end
  sum = sum + entity.hp + entity.layer
end
print(sum)
