local big = load(("a=1 "):rep(3e4))
while true do string.dump(big) end
