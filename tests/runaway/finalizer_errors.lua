local text = ("x"):rep(1e7)
local meta = { __gc = function() error(text) end }
while true do setmetatable({}, meta) end
