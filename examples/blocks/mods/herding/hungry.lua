-- An edit of main.lua that gives live sheep a new field and new methods.
record Sheep : Entity { hunger: float = 1, wool: int = 3 }

function Sheep:bleat()
  return ("%s has %d wool and hunger %.1f"):format(self.name, self.wool, self.hunger)
end

function Sheep:graze(seconds: float)
  self.hunger -= seconds
  self.velocity *= 0.5
end

game.on("update", "herding", function(seconds)
  for _, sheep in ipairs(flock) do sheep:graze(seconds) end
end)
