local all = {}
pcall(function() while true do all = { all } end end)
while true do pcall(string.rep, "x", 1e6) end
