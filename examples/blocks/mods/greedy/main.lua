-- Everything that this mod tries fails, and the game goes on.
game.say(select(2, pcall(function() string.rep = nil end)))
game.say(select(2, pcall(string.rep, "x", 1e9)))

game.on("key", "greedy", function()
  while true do pcall(function() while true do end end) end
end)
