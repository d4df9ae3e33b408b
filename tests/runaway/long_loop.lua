load("local a, t = 0, {} while true do " .. ("t[a] = a + 1; "):rep(2e4) .. "end")()
