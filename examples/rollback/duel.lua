-- Two ships duel among drifting mines. The rules are scripts that wait, and nothing here knows of rollback.
local task = ...

local THRUST, LEFT, RIGHT, FIRE = 1, 2, 4, 8
local ARENA = 40

record Ship { at: vec2, velocity: vec2, heading: float, hull: int = 3, score: int, buttons: int }
record Hazard { at: vec2, velocity: vec2, owner: Ship }

ships, hazards = { Ship {}, Ship {} }, {}

local function drift(body)
  local at = body.at + body.velocity
  body.at = vec2(at.x % ARENA, at.y % ARENA)
end

local function anywhere() return vec2(math.random(), math.random()) * ARENA end

-- Flies a shot or a mine until it hits a ship or its time is up.
local function fly(hazard, frames)
  hazards[hazard] = true
  local listed <close> = setmetatable({}, { __close = function() hazards[hazard] = nil end })
  for _ = 1, frames do
    task.wait_frames()
    drift(hazard)
    for _, ship in ipairs(ships) do
      if ship ~= hazard.owner and ship.hull > 0 and ship.at:distance(hazard.at) < 2 then
        ship.hull = ship.hull - 1
        if hazard.owner then hazard.owner.score = hazard.owner.score + 1 end
        return
      end
    end
  end
end

local function steer(ship)
  while ship.hull > 0 do
    local buttons = ship.buttons
    ship.heading = ship.heading + ((buttons & LEFT) / LEFT - (buttons & RIGHT) / RIGHT) * 0.1
    ship.velocity = ship.velocity * 0.97 + vec2.from_angle(ship.heading) * (buttons & THRUST) * 0.02
    drift(ship)
    task.wait_frames()
  end
end

local function shoot(ship)
  while true do
    if ship.buttons & FIRE ~= 0 then
      task.spawn(fly, Hazard { at = ship.at, velocity = ship.velocity + vec2.from_angle(ship.heading), owner = ship }, 40)
      task.wait(0.2)
    else
      task.wait_frames()
    end
  end
end

for _, ship in ipairs(ships) do
  task.spawn(function()
    while true do
      ship.at, ship.velocity, ship.hull = anywhere(), vec2.ZERO, 3
      local gun = task.spawn(shoot, ship)
      steer(ship)
      task.cancel(gun)
      task.signal("wrecked", ship.at)
      task.wait(1.5)
    end
  end)
end

-- A wreck leaves a mine, and so does a long peace.
task.spawn(function()
  while true do
    local at = task.wait_event("wrecked", 4) or anywhere()
    task.spawn(fly, Hazard { at = at, velocity = vec2.from_angle(math.random() * 2 * math.pi) * 0.1 }, 600)
  end
end)

function press(first, second) ships[1].buttons, ships[2].buttons = first, second end

function score() return ("%d : %d"):format(ships[1].score, ships[2].score) end
