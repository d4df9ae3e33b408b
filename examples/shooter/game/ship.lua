-- The player's ship: how it flies, fires and takes damage.
local graphics = require "core.graphics"
local Rect = require "core.rect"
local colours = require "colours"
local effects = require "effects"

local EASING = 9 -- each second, the distance to the target shrinks by e to this power
local KEYBOARD_SPEED = 460
local SHOT_SPEED = 720
local RELOAD_SECONDS, SHIELD_SECONDS = 0.16, 2.5
local MOST_GUNS, MOST_LIVES = 4, 5

local WINGS = {vec2(0, -10), vec2(22, 10), vec2(22, 18), vec2(0, 11), vec2(-22, 18), vec2(-22, 10)}
local HULL = {vec2(0, -27), vec2(6, -10), vec2(8, 15), vec2(-8, 15), vec2(-6, -10)}
local CANOPY = {vec2(0, -14), vec2(3.5, -2), vec2(0, 3), vec2(-3.5, -2)}
local ICON = {vec2(0, -10), vec2(9, 10), vec2(0, 5), vec2(-9, 10)}

local Ship = {}
Ship.__index = Ship

function Ship.new(screen)
  local start = vec2(screen.width / 2, screen.height - 80)
  return setmetatable({
    bounds = screen:grow(-24), position = start, target = start,
    tilt = 0, reload = 0, shield = 0, guns = 1, lives = 3,
  }, Ship)
end

function Ship:box()
  return Rect.around(self.position, 20, 28)
end

-- The mouse sets the target directly, and the keys push it along.
function Ship:update(seconds, steering)
  self.target = self.bounds:clamp(self.target + steering * KEYBOARD_SPEED * seconds)
  self.position = self.position:lerp(self.target, 1 - math.exp(-EASING * seconds))
  self.tilt = math.atan((self.target - self.position).x / 60) / 3
  self.reload -= seconds
  self.shield -= seconds
  local backwards = vec2.from_angle(self.tilt):perp()
  effects.exhaust(self.position + backwards * 18, backwards * 260)
end

function Ship:fire(shots)
  if self.reload > 0 then return end
  self.reload = RELOAD_SECONDS
  for gun = 1, self.guns do
    local side = gun - (self.guns + 1) / 2
    table.insert(shots, {
      position = self.position + vec2(14 * side, -24),
      velocity = vec2(0.07 * side, -1):normalize() * SHOT_SPEED,
    })
  end
end

-- Returns whether the blow got through.
function Ship:hurt()
  if self.shield > 0 then return false end
  self.lives, self.guns, self.shield = self.lives - 1, math.max(1, self.guns - 1), SHIELD_SECONDS
  effects.explode(self.position, colours.flame, 60)
  return true
end

-- Returns the name of what the ship gained.
function Ship:upgrade()
  if self.guns < MOST_GUNS then
    self.guns += 1
    return "extra gun"
  elseif self.lives < MOST_LIVES then
    self.lives += 1
    return "extra life"
  end
  self.shield = 3 * SHIELD_SECONDS
  return "shield"
end

function Ship:draw()
  graphics.polygon(WINGS, colours.wing, self.position, self.tilt)
  graphics.polygon(HULL, colours.hull, self.position, self.tilt)
  graphics.polygon(CANOPY, colours.dark, self.position, self.tilt)
  if self.shield > 0 then
    local strength = math.min(self.shield, 1) / 2
    graphics.circle(self.position, 36, colours.faded(colours.shot, 0), colours.faded(colours.shot, strength))
  end
end

function Ship.draw_icon(position)
  graphics.polygon(ICON, colours.hull, position)
end

return Ship
