-- Objects are tables of closures, and a subclass adds to what its parent built.
local function Actor(health)
  local self = {}
  function self.health() return health end
  function self.hurt(amount) health = health - amount end
  function self.alive() return health > 0 end
  function self.update() end
  return self
end

local function Walker(health, speed)
  local self, position = Actor(health), 0
  function self.position() return position end
  function self.update() position = position + speed end
  return self
end

local function Healer(health)
  local self = Walker(health, 1)
  local walk = self.update
  function self.heal() self.hurt(-1) end
  function self.update() walk() self.heal() end
  return self
end

local function Turret(health)
  local self = Actor(health)
  self.shots = 0
  function self.update() self.shots = self.shots + 1 end
  return self
end

local kinds, actors, deaths = { Actor, Healer, Turret, function(health) return Walker(health, 2) end }, {}, 0
for index = 1, 60 do actors[index] = kinds[index % 4 + 1](index) end
for frame = 1, 400 do
  for index, actor in ipairs(actors) do
    actor.update()
    actor.hurt(2)
    if not actor.alive() then
      actors[index], deaths = kinds[(index + frame) % 4 + 1](40), deaths + 1
    end
  end
end
print(deaths)
