local one = (" "):rep(1e7) .. "1"
while true do math.sqrt(one) end
