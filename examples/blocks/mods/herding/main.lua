record Sheep : Entity { wool: int = 3 }

function Sheep:bleat() return self.name .. " says baa" end

-- A global, so it survives a reload.
flock = flock or {}

game.define_block {
  name = "hay", id = 2, durability = 2, model = require("base").cube "hay",
  on_click = function(at)
    flock[#flock + 1] = game.spawn(Sheep { name = "Dolly", pos = at, velocity = vec3(0, 0, 2) })
  end,
}

game.on("key", function(key)
  if key ~= "b" then return end
  for _, sheep in ipairs(flock) do game.say(sheep:bleat()) end
end)

local mod = require "perilune.mod"
local rounds = mod.state.rounds or 0
mod.on_unload(function(state) state.rounds = rounds end)

game.start(function()
  while true do
    rounds = rounds + 1
    game.say("the dog does round " .. rounds)
    coroutine.yield()
  end
end)
