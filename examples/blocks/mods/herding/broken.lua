-- An edit of main.lua that live sheep could not follow. All that it does before it fails is undone.
for _, sheep in ipairs(flock) do sheep.name = "Mutton" end
game.on("key", function() game.say "never heard" end)
record Sheep : Entity { wool: string = "white" }
