-- An edit of main.lua that gives live sheep a new field, a wider type and new methods.
record Sheep : Entity { hunger: float = 1, wool: float = 3 }

function Sheep:bleat()
  return ("%s has %.1f wool and hunger %.1f"):format(self.name, self.wool, self.hunger)
end

function Sheep:graze(seconds: float)
  self.hunger -= seconds
  self.velocity *= 0.5
end

game.on("key", function()
  for _, sheep in ipairs(flock) do game.say(sheep:bleat()) end
end)

game.on("update", function(seconds)
  for _, sheep in ipairs(flock) do sheep:graze(seconds) end
end)

local mod = require "perilune.mod"
local rounds = mod.state.rounds or 0
mod.on_unload(function(state) state.rounds = rounds end)

game.start(function()
  while true do
    rounds = rounds + 1
    game.say("the shepherd does round " .. rounds)
    coroutine.yield()
  end
end)
