local one = (" "):rep(1e7) .. "1"
while true do pcall(function() for _ = 1, one do end end) end
