local text = ("x"):rep(2e7)
while true do text = text .. text:sub(1, 1e6) end
