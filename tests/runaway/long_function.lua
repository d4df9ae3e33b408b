local long = load("local a, t = 0, {} " .. ("t[a] = a + 1; "):rep(2e4))
while true do long() end
