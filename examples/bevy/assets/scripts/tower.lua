-- Shoots the nearest raider in range, and keeps the score.

local RANGE <const>, DAMAGE <const> = 8, 10

local function nearest()
  local best, distance = nil, RANGE
  for entity, position in world.query("Position", "Raider") do
    if position.value:length() < distance then
      best, distance = entity, position.value:length()
    end
  end
  return best
end

task.spawn(function()
  while true do
    wait(0.2)
    local target: Entity? = nearest()
    if target then world.trigger("Shot", { target = target, damage = DAMAGE }) end
  end
end)

task.spawn(function()
  local score = world.resource "Score"
  while true do
    local slain = world.wait_event "Slain"
    score.slain, score.gold = score.slain + 1, score.gold + slain.bounty
  end
end)
