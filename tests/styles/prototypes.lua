-- Entities are copied from templates in `pairs` loops, and their classes are mixed in the same way.
local function merge(into, ...)
  for _, from in ipairs { ... } do
    for key, value in pairs(from) do into[key] = value end
  end
  return into
end

local Moves = { move = function(self) self.x = self.x + self.speed end }
local Lives = { hurt = function(self, amount) self.health = self.health - amount end }
local Entity = merge({ armour = 0 }, Moves, Lives)
Entity.__index = Entity

local templates = {
  { name = "rat", health = 30, speed = 3 },
  { name = "ogre", armour = 2, health = 90, speed = 1, club = true },
  { speed = 2, name = "bat", flies = true, health = 20 },
}

local function spawn(index)
  local entity = merge({}, templates[index % 3 + 1], { x = index })
  entity.born = index
  return setmetatable(entity, Entity)
end

local entities, total = {}, 0
for index = 1, 60 do entities[index] = spawn(index) end
for frame = 1, 300 do
  for index, entity in ipairs(entities) do
    entity:move()
    entity:hurt(3 - entity.armour)
    if entity.flies then total = total + entity.x end
    if entity.health <= 0 then entities[index] = spawn(frame + index) end
  end
end
print(total)
