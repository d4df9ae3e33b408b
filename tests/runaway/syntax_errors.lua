local source = "x = '" .. ("x"):rep(4e6)
while true do load(source) end
