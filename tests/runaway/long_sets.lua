local set = "[" .. ("a"):rep(1e6) .. "]"
while true do ("b"):rep(100):find("%f" .. set) end
