-- Everything that this mod tries fails, and the game goes on.
game.say(select(2, pcall(function() string.rep = nil end)))

game.say(select(2, pcall(string.rep, "x", 2e6)))
hoard = array.new("u8", 900000)

game.on("key", function()
  while true do pcall(function() while true do end end) end
end)
