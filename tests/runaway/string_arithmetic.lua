local numeral = (" "):rep(1e7) .. "1"
while true do local _ = numeral + 1, tonumber(numeral, 10), math.tointeger(numeral) end
