local text = ("x"):rep(4e6)
local function fail() error(text, 0) end
while true do xpcall(fail, fail) end
