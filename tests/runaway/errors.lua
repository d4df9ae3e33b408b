while true do pcall(ipairs) end
