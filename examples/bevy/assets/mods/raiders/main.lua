-- Sends the waves one after another, each once the last has fallen.

local function send(wave)
  for index = 1, wave.count do
    local heading = quat.from_rotation_y(index) * vec3(1, 0, 0)
    world.spawn {
      Position = heading * 10,
      Velocity = -heading,
      Raider = { health = wave.health, bounty = wave.bounty },
    }
  end
end

task.spawn(function()
  for number, wave in ipairs(require "waves") do
    wait(1)
    print(("wave %d: %d raiders"):format(number, wave.count))
    send(wave)
    for _ = 1, wave.count do
      assert(world.wait_event("Slain", 30), "the tower has stopped shooting")
    end
  end
  world.write_message "MatchOver"
end)
