-- Sparks, flashes and floating labels. None of them touches the rules.
local graphics = require "core.graphics"
local colours = require "colours"
local lists = require "lists"

local DRAG = 2.5

local effects = {}
local particles = {}

function effects.glow(position, radius, colour, opacity)
  graphics.circle(position, radius, colours.faded(colour, opacity), colours.faded(colour, 0))
end

-- Each way to draw a particle gets the share of its life that is left.
local function draw_spark(particle, left)
  local tail = particle.position - particle.velocity * 0.05
  graphics.line(particle.position, tail, colours.faded(particle.colour, left * 1.5), 2)
end

local function draw_flash(particle, left)
  effects.glow(particle.position, particle.size * (0.5 + left / 2), particle.colour, left)
end

local function draw_label(particle, left)
  graphics.text(particle.text, particle.position, colours.faded(colours.white, left * 2), 2, "centre")
end

local function add(draw, position, velocity, life, colour)
  local particle = {draw = draw, position = position, velocity = velocity, life = life, age = 0, colour = colour}
  table.insert(particles, particle)
  return particle
end

local function scatter(speed)
  return vec2.from_angle(2 * math.pi * math.random()) * speed * (0.3 + 0.7 * math.random())
end

function effects.sparks(position, colour, count)
  for _ = 1, count do
    add(draw_spark, position, scatter(340), 0.3 + 0.5 * math.random(), colour)
  end
end

function effects.explode(position, colour, size)
  effects.sparks(position, colour, size // 2)
  effects.sparks(position, colours.flame, size // 3)
  add(draw_flash, position, vec2.ZERO, 0.5, colour).size = 2 * size
  add(draw_flash, position, vec2.ZERO, 0.3, colours.white).size = size
end

function effects.exhaust(position, velocity)
  add(draw_flash, position, velocity + scatter(30), 0.22, colours.flame).size = 11
end

function effects.label(position, text)
  add(draw_label, position - vec2(0, 24), vec2(0, -90), 0.7).text = text
end

local function advance(particle, seconds)
  particle.age += seconds
  particle.position += particle.velocity * seconds
  particle.velocity *= (1 - DRAG * seconds)
  particle.gone = particle.age >= particle.life
end

function effects.update(seconds)
  lists.update(particles, advance, seconds)
end

function effects.draw()
  graphics.blend "add"
  for _, particle in ipairs(particles) do
    particle:draw(1 - particle.age / particle.life)
  end
  graphics.blend()
end

return effects
