-- The engine's callbacks, the screens, and what happens when things meet.
local graphics = require "core.graphics"
local Rect = require "core.rect"
local colours = require "colours"
local effects = require "effects"
local enemies = require "enemies"
local lists = require "lists"
local scenery = require "scenery"
local Ship = require "ship"

local SCREEN = Rect.new(0, 0, graphics.size:unpack())
local SURROUNDINGS = SCREEN:grow(40)
local KILLS_PER_PICKUP = 12
local DIRECTIONS = {
  left = vec2(-1, 0), right = vec2(1, 0), up = vec2(0, -1), down = vec2(0, 1),
  a = vec2(-1, 0), d = vec2(1, 0), w = vec2(0, -1), s = vec2(0, 1),
}

local game = {}
local mode = "title" -- or "playing", "paused", "over"
local held = {} -- the keys that are down, and `mouse` for its left button
local best, time_in_mode = 0, 0
local world

local function new_world()
  return {
    ship = Ship.new(SCREEN), enemies = {}, shots = {}, bombs = {}, pickups = {},
    score = 0, kills = 0, wave = 0, wave_time = 0, wait = 0,
  }
end

local function enter(new_mode)
  mode, time_in_mode = new_mode, 0
end

-- A player who is still firing when the game ends should get to see the score.
local function can_start()
  return mode == "title" or mode == "over" and time_in_mode > 1
end

local function press_fire()
  if not can_start() then return end
  local target = world.ship.target
  world = new_world()
  world.ship.target = target
  enter "playing"
end

local function destroy(enemy)
  enemy.gone = true
  effects.explode(enemy.position, enemy.kind.colour, enemy.kind.size)
  effects.label(enemy.position, "+" .. enemy.kind.score)
  world.score += enemy.kind.score
  world.kills += 1
  if world.kills % KILLS_PER_PICKUP == 0 then
    table.insert(world.pickups, {position = enemy.position, velocity = vec2(0, 90)})
  end
end

local function shoot_enemies()
  for _, enemy in ipairs(world.enemies) do
    local box = enemy.kind.box + enemy.position
    for _, shot in ipairs(world.shots) do
      if not shot.gone and not enemy.gone and box:contains(shot.position) then
        shot.gone = true
        enemy.health, enemy.flash = enemy.health - 1, 0.06
        effects.sparks(shot.position, colours.shot, 4)
        if enemy.health == 0 then destroy(enemy) end
      end
    end
  end
end

local function touch_ship()
  local ship = world.ship
  local box = ship:box()
  for _, enemy in ipairs(world.enemies) do
    if not enemy.gone and box:overlaps(enemy.kind.box + enemy.position) and ship:hurt() then
      destroy(enemy)
    end
  end
  for _, bomb in ipairs(world.bombs) do
    if box:contains(bomb.position) and ship:hurt() then bomb.gone = true end
  end
  local reach = box:grow(24)
  for _, pickup in ipairs(world.pickups) do
    if reach:contains(pickup.position) then
      pickup.gone = true
      effects.label(pickup.position, ship:upgrade())
    end
  end
end

local function drift(thing, seconds)
  thing.position += thing.velocity * seconds
  thing.gone = thing.gone or not SURROUNDINGS:contains(thing.position)
end

local function steering()
  local direction = vec2.ZERO
  for key, offset in pairs(DIRECTIONS) do
    if held[key] then direction += offset end
  end
  return direction:normalize()
end

function game.load(seed)
  math.randomseed(seed)
  scenery.load(SCREEN)
  world = new_world()
end

function game.update(seconds)
  time_in_mode += seconds
  if mode == "paused" then return end
  scenery.update(seconds)
  effects.update(seconds)
  if mode ~= "over" then world.ship:update(seconds, steering()) end
  if mode == "title" then return end

  enemies.update(world, SCREEN, seconds)
  lists.update(world.shots, drift, seconds)
  lists.update(world.bombs, drift, seconds)
  lists.update(world.pickups, drift, seconds)
  if mode ~= "playing" then return end

  if held.space or held.mouse then world.ship:fire(world.shots) end
  shoot_enemies()
  touch_ship()
  best = math.max(best, world.score)
  if world.ship.lives == 0 then enter "over" end
end

local function draw_projectiles()
  graphics.blend "add"
  for _, shot in ipairs(world.shots) do
    effects.glow(shot.position, 13, colours.shot, 0.5)
    graphics.line(shot.position, shot.position - shot.velocity * 0.022, colours.shot, 3)
  end
  for _, bomb in ipairs(world.bombs) do
    effects.glow(bomb.position, 16, colours.bomb, 0.8)
    graphics.circle(bomb.position, 4)
  end
  for _, pickup in ipairs(world.pickups) do
    effects.glow(pickup.position, 26, colours.pickup, 0.8)
    graphics.text("+", pickup.position - vec2(0, 10), nil, 3, "centre")
  end
  graphics.blend()
end

local function draw_status()
  graphics.text("score", vec2(20, 18), colours.dim)
  graphics.text(("%06d"):format(world.score), vec2(20, 38), nil, 3)
  graphics.text("wave " .. world.wave, vec2(SCREEN.width - 20, 18), colours.dim, 2, "right")
  for life = 1, world.ship.lives do
    Ship.draw_icon(vec2(SCREEN.width - 5 - 24 * life, 49))
  end
end

local function draw_banner(title, ...)
  local position = SCREEN:centre() - vec2(0, 110)
  graphics.text(title, position + vec2(3), colours.shadow, 7, "centre")
  graphics.text(title, position, nil, 7, "centre")
  for index, line in ipairs {...} do
    graphics.text(line, position + vec2(0, 50 + 26 * index), colours.shot, 2, "centre")
  end
end

function game.draw()
  scenery.draw()
  enemies.draw(world)
  if mode ~= "over" then world.ship:draw() end
  draw_projectiles()
  effects.draw()
  if mode == "title" then
    draw_banner("perilune", "steer with the mouse or the arrows", "click or press space to fire",
      "p pauses, escape leaves")
    return
  end
  draw_status()
  if mode == "paused" then
    draw_banner("paused", "press p to go on")
  elseif mode == "over" then
    draw_banner("game over", "best " .. best, can_start() and "fire to fly again" or nil)
  elseif world.wave_time < 1.5 then
    graphics.text("wave " .. world.wave, SCREEN:centre() - vec2(0, 60), colours.shot, 4, "centre")
  end
end

function game.key(name, down)
  held[name] = down
  if not down then return end
  if name == "space" then
    press_fire()
  elseif name == "p" and mode == "playing" then
    enter "paused"
  elseif name == "p" and mode == "paused" then
    enter "playing"
  end
end

function game.mouse(position, button, down)
  world.ship.target = position
  if button ~= "left" then return end
  held.mouse = down
  if down then press_fire() end
end

function game.quit()
  print(("%s: score %d, wave %d, lives %d, ship at %s"):format(
    mode, world.score, world.wave, world.ship.lives, world.ship.position:round()))
end

return game
