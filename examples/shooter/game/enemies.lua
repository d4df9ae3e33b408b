-- The kinds of enemy, and the waves that bring them.
local graphics = require "core.graphics"
local Rect = require "core.rect"
local colours = require "colours"
local effects = require "effects"
local lists = require "lists"

local function mirrored(...)
  local corners = {...}
  for index = #corners - 1, 2, -1 do
    table.insert(corners, corners[index] * vec2(-1, 1))
  end
  return corners
end

-- Each kind's `steer` sets an enemy's velocity. Shapes point down the screen.
local weaver = {
  health = 1, score = 50, size = 32, colour = {r = 255, g = 110, b = 190},
  shape = mirrored(vec2(0, 15), vec2(17, -2), vec2(15, -16), vec2(7, -6), vec2(0, -9)),
  steer = function(enemy)
    enemy.velocity = vec2(130 * math.cos(2 * enemy.age), 85)
  end,
}

local diver = {
  health = 2, score = 100, size = 30, colour = {r = 255, g = 200, b = 80},
  shape = mirrored(vec2(0, 21), vec2(13, -15), vec2(0, -7)),
  steer = function(enemy, world, seconds)
    local towards = world.ship.position - enemy.position
    if towards.y > 60 then
      enemy.velocity = enemy.velocity:lerp(towards:normalize() * 230, 1.5 * seconds)
    end
  end,
}

local gunner = {
  health = 8, score = 300, size = 48, colour = {r = 160, g = 120, b = 255},
  shape = mirrored(vec2(0, 12), vec2(15, 10), vec2(22, 24), vec2(29, -2), vec2(14, -18), vec2(0, -18)),
  steer = function(enemy, world, seconds)
    local hovering = enemy.position.y > 90 and enemy.age < 9
    enemy.velocity = enemy.velocity:lerp(vec2(0, hovering and 0 or 110), 3 * seconds)
    enemy.reload -= seconds
    if hovering and enemy.reload <= 0 then
      enemy.reload = 1.3
      local aim = (world.ship.position - enemy.position):normalize_or(vec2(0, 1))
      for side = -1, 1 do
        local velocity = vec2.from_angle(0.3 * side):rotate(aim) * 170
        table.insert(world.bombs, {position = enemy.position, velocity = velocity})
      end
    end
  end,
}

for _, kind in ipairs {weaver, diver, gunner} do
  kind.box = Rect.around(vec2.ZERO, kind.size + 4, kind.size)
end

local enemies = {}

local function spawn(world, kind, x)
  table.insert(world.enemies, {
    kind = kind, position = vec2(x, -30), velocity = vec2(0, 120),
    health = kind.health, age = 0, flash = 0, reload = 1,
  })
end

-- Runs in a coroutine, and yields the seconds to wait. A wave lasts until its enemies are gone.
local function send_wave(world, screen)
  local function column() return math.random(110, screen.width - 110) end
  coroutine.yield(1)
  for group = 1, 2 + world.wave do
    local x = column()
    if (group + world.wave) % 3 == 0 then spawn(world, gunner, column()) end
    for member = 1, 5 do
      spawn(world, weaver, x)
      if group > 1 and member <= world.wave then spawn(world, diver, column()) end
      coroutine.yield(0.36)
    end
  end
  while #world.enemies > 0 do coroutine.yield(0.2) end
end

local function send_waves(world, screen)
  while world.ship.lives > 0 do
    world.wave, world.wave_time = world.wave + 1, 0
    send_wave(world, screen)
  end
  coroutine.yield(math.huge)
end

local function advance(enemy, world, screen, seconds)
  if enemy.gone then return end
  enemy.age, enemy.flash = enemy.age + seconds, enemy.flash - seconds
  enemy.kind.steer(enemy, world, seconds)
  enemy.position += enemy.velocity * seconds
  enemy.gone = not screen:contains(enemy.position)
end

function enemies.update(world, screen, seconds)
  -- Later waves run on a faster clock.
  local hurried = seconds * (1 + 0.06 * world.wave)
  world.wave_time += seconds
  world.wait -= hurried
  if world.wait <= 0 then
    world.director = world.director or coroutine.wrap(send_waves)
    world.wait = world.director(world, screen)
  end
  lists.update(world.enemies, advance, world, screen:grow(60), hurried)
end

function enemies.draw(world)
  for _, enemy in ipairs(world.enemies) do
    local kind, position = enemy.kind, enemy.position
    local angle = kind == gunner and 0 or vec2(0, 1):angle_to(enemy.velocity)
    effects.glow(position, kind.size, kind.colour, 0.3)
    graphics.polygon(kind.shape, enemy.flash > 0 and colours.white or kind.colour, position, angle)
    graphics.circle(position, kind.size / 6, colours.dark)
    graphics.circle(position, kind.size / 14)
  end
end

return enemies
