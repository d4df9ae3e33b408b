-- The sky, the stars that stream past, and the Moon.
local graphics = require "core.graphics"
local colours = require "colours"
local effects = require "effects"

local SKY_TOP, SKY_BOTTOM = {r = 6, g = 7, b = 22}, {r = 26, g = 18, b = 60}
local MOON, MOON_RADIUS = vec2(90, 520), 230
local SURFACE = {r = 58, g = 60, b = 98}
local CRATER, CRATER_RIM = {r = 44, g = 45, b = 80}, {r = 76, g = 78, b = 120}
local CRATERS = {
  vec3(20, -150, 36), vec3(125, -90, 26), vec3(-50, -70, 22), vec3(60, -55, 14),
  vec3(95, -165, 11), vec3(185, -40, 16), vec3(-55, -185, 13),
}

local scenery = {}
local screen
local stars = {}

function scenery.load(rect)
  screen = rect
  for index = 1, 140 do
    local nearness = math.random() ^ 2
    stars[index] = {
      position = vec2(math.random(), math.random()) * graphics.size,
      velocity = vec2(0, 15 + 130 * nearness),
      colour = colours.faded(colours.hull, 0.25 + 0.5 * nearness),
    }
  end
end

function scenery.update(seconds)
  for _, star in ipairs(stars) do
    local position = star.position + star.velocity * seconds
    star.position = position:with_y(position.y % screen.height)
  end
end

function scenery.draw()
  graphics.rectangle(screen, SKY_TOP, SKY_BOTTOM)
  for _, star in ipairs(stars) do
    graphics.line(star.position, star.position - star.velocity * 0.04 - vec2(0, 1), star.colour, 1.5)
  end
  effects.glow(MOON, MOON_RADIUS * 1.25, colours.wing, 0.9)
  graphics.circle(MOON, MOON_RADIUS, SURFACE)
  for _, crater in ipairs(CRATERS) do
    local centre = MOON + crater:truncate()
    graphics.circle(centre + vec2(-2, 2), crater.z, CRATER_RIM)
    graphics.circle(centre, crater.z, CRATER)
  end
end

return scenery
