local function dive() return 1 + dive() end
while true do xpcall(dive, dive) end
