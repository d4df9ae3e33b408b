while true do local _ = (""):rep(1e18) .. ("x"):rep(1e6) end
