local object = setmetatable({}, { __name = ("x"):rep(1e7) })
while true do pcall(function() return object + 1 end) end
