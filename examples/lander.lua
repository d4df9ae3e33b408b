-- A Moon landing without a window: an autopilot flies, and the flight is drawn as text.
--
--     perilune examples/lander.lua [FUEL]

local GRAVITY = vec3(0, -1.62, 0)
local PAD = vec3(0, 0, 0)
local STEP = 1 / 60
local MAX_THRUST = 5

local Lander = {}
Lander.__index = Lander

function Lander.new(fuel)
  return setmetatable({ position = vec3(-900, 480, 60), velocity = vec3(38, 6, 4), fuel = fuel }, Lander)
end

-- Flies one frame with the engine pushing along `thrust`, and returns the power that it gave.
function Lander:fly(thrust)
  local power = math.min(thrust:length(), MAX_THRUST, self.fuel / STEP)
  self.fuel = math.max(self.fuel - power * STEP, 0)
  self.velocity += (GRAVITY + thrust:normalize() * power) * STEP
  self.position += self.velocity * STEP
  return power
end

-- The autopilot is a coroutine that yields the thrust for each frame.
local function autopilot(lander, say)
  local function steer_to(target, speed)
    local wanted = (target - lander.position):normalize() * speed
    coroutine.yield(wanted - lander.velocity - GRAVITY)
  end

  say("Coasting")
  while lander.position.x < -450 do coroutine.yield(vec3(0)) end
  say("Braking")
  local gate = PAD + vec3(0, 120, 0)
  repeat
    local distance = lander.position:distance(gate)
    steer_to(gate, math.sqrt(distance * 2.5))
  until distance < 4
  say("Final descent")
  while true do steer_to(PAD - vec3(0, 2, 0), 0.8 + lander.position.y / 10) end
end

-- A side view, with each character 14 m wide and 36 m high.
local CELL, CORNER, COLUMNS, ROWS = vec2(14, -36), vec2(-910, 520), 72, 15
local screen = {}
for row = 1, ROWS do
  screen[row] = {}
  for column = 1, COLUMNS do screen[row][column] = row == ROWS and "_" or " " end
end

local function plot(position, mark)
  local cell = (position.xy - CORNER) / CELL
  local row, column = screen[math.floor(cell.y) + 1], math.floor(cell.x) + 1
  if row and row[column] then row[column] = mark end
end

local lander, time = Lander.new(tonumber(arg[1]) or 200), 0
local function say(text)
  print(("%5.1f s  %-14s height %3.0f m  speed %4.1f m/s  fuel %3.0f"):format(
    time, text, math.abs(lander.position.y), lander.velocity:length(), lander.fuel))
end

local pilot = coroutine.wrap(autopilot)
while lander.position.y > 0 do
  local power = lander:fly(pilot(lander, say))
  plot(lander.position, power > 0 and "*" or ".")
  time += STEP
end
say("Contact")

local crashed, miss = lander.velocity:length() > 3, lander.position:distance(PAD)
plot(lander.position, crashed and "X" or "A")
for _, row in ipairs(screen) do print((table.concat(row):gsub(" +$", ""))) end
if crashed then
  print("The Moon has a new crater.")
elseif miss < 5 then
  print("Touchdown on the pad. Now try it with 100 units of fuel.")
else
  print(("Touchdown, with a walk of %.0f m to the pad."):format(miss))
end
