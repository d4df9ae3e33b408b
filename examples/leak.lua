-- Waves of enemies that all die, and yet stay in memory. spec/memory.md finds out why.

record Enemy { name: string, pos: vec3, hp: int = 3, path: [vec3] }

local bus = { listeners = { tick = {} } }
local enemies = {}

local function spawn(number)
  local enemy = Enemy { name = "goblin " .. number }
  enemy.path:resize(16)
  enemies[enemy] = true
  table.insert(bus.listeners.tick, function() enemy.hp -= 1 end)
end

for wave = 1, 40 do
  for number = 1, 50 do spawn(50 * wave + number) end
  while next(enemies) do
    for _, listener in ipairs(bus.listeners.tick) do listener() end
    for enemy in pairs(enemies) do
      if enemy.hp <= 0 then enemies[enemy] = nil end
    end
  end
end
